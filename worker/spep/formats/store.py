"""Holds a whole file's events compactly, and hands them out in time order."""

from collections.abc import Iterator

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

    def add(self, events: Events) -> None:
        self._times += events.times.tobytes()
        self._keys.add(events.keys)
        self._names.add(events.names)
        self.size += events.size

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
        self._known: dict[bytes, int] = {}

    def add(self, column: Texts) -> None:
        if len(self._known) > _REMEMBERED_TEXTS:
            self._known.clear()
        texts = column.to_utf8()
        fresh = [text for text in dict.fromkeys(texts) if text not in self._known]
        count = len(self._bounds) // 8 - 1
        self._known.update(zip(fresh, range(count, count + len(fresh)), strict=True))
        added = Texts.of_utf8(fresh)
        self._bounds += (added.bounds[1:] + len(self._data)).tobytes()
        self._data += added.data.tobytes()
        self._numbers += np.fromiter(map(self._known.__getitem__, texts), np.int32, len(texts)).tobytes()

    def take(self, rows: NDArray[np.int64]) -> Texts:
        distinct = Texts(np.frombuffer(self._data, np.uint8), np.frombuffer(self._bounds, np.int64))
        return distinct.take(np.frombuffer(self._numbers, np.int32)[rows])
