"""Files with one payload a line: JSON Lines and plain text."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from spep.formats.paths import dig, leaves
from spep.formats.payloads import PayloadDecoder
from spep.formats.sources import Source
from spep.formats.tables import Rows, tidy
from spep.formats.values import Causes
from spep.settings.input import InputSettings


class LineTable:
    unit = "line"
    may_have_more_columns = True

    def __init__(self, source: Source, settings: InputSettings) -> None:
        self._source, self._settings = source, settings
        self.description = "plain text" if settings.is_text else "JSON Lines"
        _, first = next(self._payloads(), ((), []))
        self.columns = paths_in(PayloadDecoder(settings, None).decode_all(first, {}))

    def share_read(self) -> float:
        return self._source.share_read

    def batches(self, columns: Sequence[str]) -> Iterator[Rows]:
        decoder = PayloadDecoder(self._settings, columns)
        for places, payloads in self._payloads():
            causes: Causes = {}
            yield Rows(places, partial(column_of, decoder.decode_all(payloads, causes)), causes)

    def _payloads(self) -> Iterator[tuple[Sequence[int], list[bytes]]]:
        first = 1
        for block in self._source.blocks():
            lines = block.encode(errors="surrogateescape").splitlines()
            places: Sequence[int] = range(first, first + len(lines))
            first += len(lines)
            if not all(map(bytes.strip, lines)):
                places = [place for place, line in zip(places, lines, strict=True) if line.strip()]
                lines = list(filter(bytes.strip, lines))
            yield places, lines


def paths_in(documents: list[Any]) -> list[str]:
    return list({path: None for document in documents for path, _ in leaves(document)})


def column_of(documents: list[Any], path: str) -> list[Any]:
    return tidy(dig(documents, path))
