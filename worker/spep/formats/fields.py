"""The forms in which readers hand over a field's values, for a batch of records at a time."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.events import Texts
from spep.formats.values import Causes

Fetch = Callable[[str], Any]
"""Gives a field's value in each record: a list with None for no value, `Texts`, or an `Unparsed` column.
Times may also be an array."""

TextColumn = list[str] | Texts
"""Whichever form is at hand, as converting costs as much as decoding."""


class Unparsed(ABC):
    """Values that are still bytes in their payloads. Each shortcut gives None unless all values suit it."""

    @abstractmethod
    def values(self) -> list[Any]: ...

    @abstractmethod
    def texts(self, *, may_be_missing: bool) -> Texts | None:
        """`as_text` of each value, and the empty text for a missing one."""

    @abstractmethod
    def context_texts(self) -> Texts | None:
        """`context_text` of each value."""

    @abstractmethod
    def integers(self) -> NDArray[np.int64] | None: ...


def values_of(column: Any) -> Any:
    """A list, or an array of times."""
    if isinstance(column, Unparsed):
        return column.values()
    return column.to_list() if isinstance(column, Texts) else column


def by_group[Label: Hashable](
    labels: list[Label],
    payloads: Sequence[bytes],
    causes: Causes,
    read: Callable[[Label, Sequence[bytes], Causes], dict[str, Any]],
) -> dict[str, Any]:
    """Read the payloads of each label into columns, and merge those in the payloads' order. At least one."""
    if labels.count(labels[0]) == len(labels):
        return read(labels[0], payloads, causes)
    groups = defaultdict(list)
    for row, label in enumerate(labels):
        groups[label].append(row)
    columns: dict[str, list[Any]] = defaultdict(lambda: [None] * len(labels))
    for label, rows in groups.items():
        fill_rows(columns, rows, payloads, causes, partial(read, label))
    return dict(columns)


def fill_rows(
    columns: dict[str, list[Any]],
    rows: list[int],
    payloads: Sequence[bytes],
    causes: Causes,
    read: Callable[[Sequence[bytes], Causes], dict[str, Any]],
) -> None:
    """Read some of the payloads into their places in the columns."""
    found: Causes = {}
    for path, values in read([payloads[row] for row in rows], found).items():
        column = columns[path]
        for row, value in zip(rows, values_of(values), strict=True):
            column[row] = value
    causes.update((rows[place], cause) for place, cause in found.items())


def packed(column: TextColumn) -> Texts:
    return column if isinstance(column, Texts) else Texts.of(column)
