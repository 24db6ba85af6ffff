"""CSV, TSV and their kin."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

from spep.errors import InputError
from spep.formats.sources import Source
from spep.formats.tables import HEADER_SEARCH_ROWS, Grid, Rows
from spep.formats.values import MAX_RECORD_BYTES

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
_BATCH_ROWS = 2048


class DelimitedTable:
    unit = "line"
    may_have_more_columns = False

    def __init__(self, source: Source, wanted: Sequence[str]) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        self._source = source
        top = list(islice(self._lines(), HEADER_SEARCH_ROWS))
        self._separator = max(_SEPARATORS, key=lambda separator: _regularity(top, separator))
        self._grid = Grid(list(_reader(top, self._separator)), wanted)
        self.columns = self._grid.columns
        self.description = f"text separated by {_SEPARATORS[self._separator]}"

    def share_read(self) -> float:
        return self._source.share_read

    def batches(self, columns: Sequence[str]) -> Iterator[Rows]:
        reader = _reader(self._lines(), self._separator)
        for _ in islice(reader, self._grid.first_row):
            pass
        while True:
            first = reader.line_num + 1
            try:
                rows = list(islice(reader, _BATCH_ROWS))
            except csv.Error as error:
                raise InputError(
                    f"{self._source.name}, before line {reader.line_num}: {error}. Is a quote left open?"
                ) from None
            if not rows:
                return
            places: Sequence[int] = range(first, reader.line_num + 1)
            if len(places) != len(rows):
                places = self._places(rows, first)
            yield self._grid.rows(rows, places)

    def _lines(self) -> Iterator[str]:
        return chain.from_iterable(map(io.StringIO, self._source.blocks()))

    def _places(self, rows: list[list[str]], line: int) -> list[int]:
        """Where rows start when some span lines, which is also how a stray quote swallows rows."""
        places = []
        for row in rows:
            places.append(line)
            for cell in row:
                inner = [part for part in cell.split("\n")[1:] if part]
                if inner and all(
                    part.count(self._separator) == self._grid.width - 1 > 1 for part in inner[:2]
                ):
                    raise InputError(
                        f"{self._source.name}, line {line}: a quote is left open and takes in the next rows. "
                        "Close it, or remove it."
                    )
                line += cell.count("\n")
            line += 1
        return places


def _reader(lines: Iterable[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many rows the separator cuts into the same number of fields, and that number."""
    widths = Counter(len(row) for row in _reader(lines, separator) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
