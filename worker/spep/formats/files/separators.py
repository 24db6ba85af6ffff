"""What separates the fields of a table, or the events of a sequence."""

import csv
import re
from _csv import Reader
from collections import Counter
from collections.abc import Iterable, Sequence

from spep.formats.values import MAX_RECORD_BYTES

SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", "│": "bars", " ": "spaces"}

_MILLISECONDS_AFTER_COMMA = re.compile(r"(?<=:\d\d),(?=\d{3}[] ])")


def split_rows(lines: Iterable[str], separator: str) -> Reader:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def without_commas_in_times(lines: Iterable[str]) -> list[str]:
    """Many logs write `08:00:00,250`."""
    return [_MILLISECONDS_AFTER_COMMA.sub(".", line) for line in lines]


def guess_separator(lines: Sequence[str], marks: str = ",\t;|│") -> str | None:
    """The mark that cuts the most lines, and most evenly. None if none cuts any."""
    lines = without_commas_in_times(lines)

    def regularity(mark: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in split_rows(lines, mark) if len(row) > 1)
        return max(((count + widths.total(), width) for width, count in widths.items()), default=(0, 0))

    scores = {mark: regularity(mark) for mark in marks}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else None
