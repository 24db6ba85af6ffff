"""Holds the events of whole files compactly, and hands them out in time order."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.events import Events, Texts
from spep.formats.diagnostics import lookalike_warning, rounding_warning, runs_backwards

_REMEMBERED_TEXTS, _REMEMBERED_VALUES = 2**18, 2**13
"""A context field has few values, or else mostly new ones, for which a large dictionary is only slower."""


class NumberedEvents(NamedTuple):
    """Whole columns in time order, with keys and names as places in lists. A list may hold a text twice."""

    times: NDArray[np.int64]
    key_numbers: NDArray[np.int32]
    key_texts: list[str]
    name_numbers: NDArray[np.int32]
    name_texts: list[str]


class EventStore:
    """Columns grow as byte arrays, which are enlarged in place and so never exist twice."""

    def __init__(self, context_fields: int = 0) -> None:
        self._times = bytearray()
        self._columns = list(
            map(_TextColumn, [_REMEMBERED_TEXTS] * 2 + [_REMEMBERED_VALUES] * context_fields)
        )
        self.keys, self.names, *self._context = self._columns
        self.size = 0
        self.rejected = 0
        self.filtered = 0
        """Rows dropped by --where or --ignore."""
        self.has_times = True
        """If not, every time is 0."""
        self.warnings: list[str] = []
        """For the user: rejected rows with their lines, and what was assumed."""

    def add(self, times: NDArray[np.int64], texts: list[list[str]]) -> None:
        """`texts` are the keys, the names and each context field."""
        self._times += times.tobytes()
        for column, values in zip(self._columns, texts, strict=True):
            column.add(values)
        self.size += len(times)

    def truncate(self, size: int) -> None:
        del self._times[8 * size :]
        for column in self._columns:
            column.truncate(size)
        self.size = size

    def reverse_if_newest_first(self, start: int) -> bool:
        """Judges the rows from `start` on. Returns whether that changed the order of equal times."""
        times = self.times[start:]
        if not runs_backwards(times, self.keys.numbers[start:]):
            return False
        times[:] = times[::-1]
        for column in self._columns:
            column.numbers[start:] = column.numbers[start:][::-1]
        return bool(np.any(times[1:] == times[:-1]))

    @property
    def times(self) -> NDArray[np.int64]:
        return np.frombuffer(self._times, np.int64)

    def chunks(self, size: int = 16_384) -> Iterator[Events]:
        """The events in stable time order, with offsets from 0."""
        order = self._order()
        for start in range(0, self.size, size):
            offsets = np.arange(start, min(start + size, self.size))
            yield self.take(offsets if order is None else order[offsets])._replace(offsets=offsets)

    def numbered(self) -> NumberedEvents:
        order = self._order()
        rows = slice(None) if order is None else order
        keys, names = self.keys, self.names
        return NumberedEvents(
            self.times[rows],
            keys.numbers[rows],
            keys.texts.to_list(),
            names.numbers[rows],
            names.texts.to_list(),
        )

    def _order(self) -> NDArray[np.int64] | None:
        times = self.times
        return None if np.all(times[:-1] <= times[1:]) else np.argsort(times, kind="stable")

    def take(self, rows: NDArray[np.int64]) -> Events:
        """By their places in the file."""
        keys, names, *context = (column.texts.take(column.numbers[rows]) for column in self._columns)
        return Events(self.times[rows], keys, names, rows, context=tuple(context))


class _TextColumn:
    """A number for each row, and each text once for as long as it is remembered."""

    def __init__(self, remembered: int) -> None:
        self._remembered = remembered
        self._numbers, self._data, self._bounds = bytearray(), bytearray(), bytearray(8)
        self._known: defaultdict[str, int] = defaultdict(count().__next__)

    def add(self, texts: list[str]) -> None:
        if len(self._known) > self._remembered:
            self._known.clear()
        before = len(self._known)
        self._numbers += np.fromiter(map(self._known.__getitem__, texts), np.int32, len(texts)).tobytes()
        fresh = Texts.of(list(islice(reversed(self._known), len(self._known) - before))[::-1])
        self._bounds += (fresh.bounds[1:] + len(self._data)).tobytes()
        self._data += fresh.data.tobytes()

    @property
    def numbers(self) -> NDArray[np.int32]:
        return np.frombuffer(self._numbers, np.int32)

    @property
    def texts(self) -> Texts:
        return Texts(np.frombuffer(self._data, np.uint8), np.frombuffer(self._bounds, np.int64))

    def truncate(self, size: int) -> None:
        del self._numbers[4 * size :]

    def doubts(self, noun: str) -> list[str]:
        """Warnings that one text may have been split in two, or several merged."""
        return lookalike_warning(self._known, noun) + rounding_warning(self._known, noun)
