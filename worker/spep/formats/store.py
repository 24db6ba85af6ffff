"""Holds a whole file's events compactly, and hands them out in time order."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from spep.events import Events, Texts

_REMEMBERED_TEXTS = 2**18


class EventStore:
    """Columns grow as byte arrays, which are enlarged in place and so never exist twice."""

    def __init__(self) -> None:
        self._times = bytearray()
        self._keys, self._names = _TextColumn(), _TextColumn()
        self.size = 0

    def add(self, times: NDArray[np.int64], keys: list[str], names: list[str]) -> None:
        self._times += times.tobytes()
        self._keys.add(keys)
        self._names.add(names)
        self.size += len(times)

    def in_time_order(self, size: int) -> Iterator[Events]:
        times = np.frombuffer(self._times, np.int64)
        order = None if np.all(times[:-1] <= times[1:]) else np.argsort(times, kind="stable")
        for start in range(0, self.size, size):
            offsets = np.arange(start, min(start + size, self.size))
            yield self.take(offsets if order is None else order[offsets])._replace(offsets=offsets)

    def take(self, rows: NDArray[np.int64]) -> Events:
        return Events(
            np.frombuffer(self._times, np.int64)[rows], self._keys.take(rows), self._names.take(rows), rows
        )


class _TextColumn:
    """A number for each row, and each text once for as long as it is remembered."""

    def __init__(self) -> None:
        self._numbers, self._data, self._bounds = bytearray(), bytearray(), bytearray(8)
        self._known: defaultdict[str, int] = defaultdict(count().__next__)

    def add(self, texts: list[str]) -> None:
        if len(self._known) > _REMEMBERED_TEXTS:
            self._known.clear()
        before = len(self._known)
        self._numbers += np.fromiter(map(self._known.__getitem__, texts), np.int32, len(texts)).tobytes()
        fresh = Texts.of(list(islice(reversed(self._known), len(self._known) - before))[::-1])
        self._bounds += (fresh.bounds[1:] + len(self._data)).tobytes()
        self._data += fresh.data.tobytes()

    def take(self, rows: NDArray[np.int64]) -> Texts:
        distinct = Texts(np.frombuffer(self._data, np.uint8), np.frombuffer(self._bounds, np.int64))
        return distinct.take(np.frombuffer(self._numbers, np.int32)[rows])
