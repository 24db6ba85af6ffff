"""What every kind of file looks like once it is open: named columns, read in batches."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol

from spep.formats.values import Causes

HEADER_SEARCH_ROWS = 100
BATCH_ROWS = 4096

_LOOKS_LIKE_DATA = re.compile(r"[+-]?[\d.,]+|.*\d[-/.:]\d\d?[-/.:]\d.*")


class Rows(NamedTuple):
    places: Sequence[int]
    """Each row's line in the file, from 1."""
    column: Callable[[str], Any]
    """A column's values, as `extraction.Fetch` gives them."""
    causes: Causes
    """Rows that could not be split into fields."""


class Table(Protocol):
    description: str
    unit: str
    """What places count: lines or rows."""
    columns: list[str]
    may_have_more_columns: bool

    def batches(self, columns: Sequence[str]) -> Iterator[Rows]:
        """From the first row on, each time that it is called."""

    def share_read(self) -> float: ...


def folded(name: str) -> str:
    """The same for `Device ID`, `device_id` and `deviceId`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(columns: Collection[str], field: str) -> str | None:
    if field in columns:
        return field
    alike = [column for column in columns if folded(column) == folded(field)]
    return alike[0] if len(alike) == 1 else None


def tidy(values: list[Any]) -> list[Any]:
    """Text without the differences that a person cannot see: outer spaces, and how accents are stored."""
    try:
        joined = "".join(values)
    except TypeError:
        return [_tidy(value) if type(value) is str else value for value in values]
    return list(map(str.strip if joined.isascii() else _tidy, values))


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


class Grid:
    """The columns of a sheet or a delimited file, whose header may lie below a title."""

    def __init__(self, top: Sequence[Sequence[Any]], wanted: Sequence[str]) -> None:
        cells = [tidy(["" if cell is None else str(cell) for cell in row]) for row in top]
        found, self.first_row = _find_header(cells, {folded(name) for name in wanted})
        self._header = list(top[self.first_row - 1]) if found else None
        names = cells[self.first_row - 1] if found else []
        self.width = len(names) or max(map(len, cells), default=0)
        self._places: dict[str, int] = {}
        for place, name in zip_longest(range(self.width), names):
            if not name or name in self._places:
                name = f"{name}_{place + 1}" if name else str(place + 1)
            self._places[name] = place
        self.columns = list(self._places)

    def rows(self, rows: list[Any], places: Sequence[int]) -> Rows:
        """Leaves out empty rows, and the header where files were joined end to end."""
        causes: Causes = {}
        firsts = [row[0] if len(row) == self.width else None for row in rows]
        if not all(tidy(firsts)) or self._header in rows:
            kept = [at for at, row in enumerate(rows) if _filled(row) and row != self._header]
            rows, places = [rows[at] for at in kept], [places[at] for at in kept]
            for at, row in enumerate(rows):
                if _filled(row[self.width :]):
                    causes[at] = f"the row has {len(row)} fields and the header {self.width}"
                row += [None] * (self.width - len(row))

        def column(name: str) -> list[Any]:
            place = self._places[name]
            return tidy([row[place] for row in rows])

        return Rows(places, column, causes)


def _filled(row: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def _find_header(cells: list[list[str]], wanted: set[str]) -> tuple[bool, int]:
    """Whether there is a header, and the first row of data."""
    widths = Counter(filled for row in cells if (filled := _filled(row)))
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    wanted = {name for name in wanted if not name.isdigit()}
    named = [len(wanted & set(map(folded, row))) if 2 * _filled(row) > usual else 0 for row in cells]
    if any(named):
        return True, named.index(max(named)) + 1
    for at, row in enumerate(cells):
        # An exported index column has no name.
        if _filled(row) and _filled(row) + (not row[0] and usual > 2) >= usual:
            if not any(_LOOKS_LIKE_DATA.fullmatch(cell) for cell in row):
                return True, at + 1
            return False, at
    return False, 0
