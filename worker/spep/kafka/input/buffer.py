"""The records of some partitions that have been decoded, and not yet taken."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.events import Events
from spep.formats.messages.decoder import Decoded, Reject
from spep.kafka.input import order
from spep.kafka.input.order import ENTRY, NO_EVENT, Queues, Taken
from spep.kafka.input.pool import EventPool
from spep.kernels.columns import block_rows
from spep.kernels.layout import copy_rows

Column = NDArray[np.int64]
Order = NDArray[np.uint16]
"""For each record in turn, the queue that it is taken from."""

NO_LIMIT = 2**62

_SPARE_ENTRIES = 128
"""For each queue, so that one that gets a few records at a time is seldom moved."""


class MergedRecords(NamedTuple):
    order: Order
    events: Events
    """Their sources are the numbers of their queues."""
    rejects: list[tuple[int, Reject]]
    """Each with its queue."""


class Buffer:
    """A queue for each partition. Python does no work for each record, and next to none for each queue."""

    def __init__(self, offsets: Sequence[int]) -> None:
        size = len(offsets)
        heads, tails, self._ends = (np.zeros(size, np.int64) for _ in range(3))
        self._queues = Queues(
            np.empty(0, ENTRY), heads, tails, np.array(offsets, np.int64), np.full(size, NO_LIMIT)
        )
        self._free = 0
        """The entries from here on are no queue's. A queue may grow up to its place in `_ends`."""
        self._pool = EventPool()
        self._rejects: dict[int, deque[tuple[int, Reject]]] = {}
        self._reject_bytes = 0
        self._scratch = np.empty((3, 2 * size), np.int64)

    @property
    def fetched(self) -> Column:
        """The next offset to add, for each queue."""
        return self._queues.fetched

    @property
    def lengths(self) -> Column:
        return self._queues.tails - self._queues.heads

    @property
    def nbytes(self) -> int:
        held = int(self.lengths.sum())
        return held * (ENTRY.itemsize + self._pool.nbytes // max(self._pool.size, 1)) + self._reject_bytes

    @property
    def positions(self) -> Column:
        """Every record before these offsets has been taken."""
        entries, heads, tails, fetched, limits = self._queues
        positions, held = fetched.copy(), heads < tails
        positions[held] = entries["offset"][heads[held]]
        return np.minimum(positions, limits)

    @property
    def is_at_limits(self) -> bool:
        return bool((self.positions == self._queues.limits).all())

    def limit_to(self, offsets: Sequence[int] | int) -> None:
        self._queues.limits[:] = offsets

    def skip_to(self, queue: int, offset: int) -> None:
        """No further record lies before this offset."""
        self.fetched[queue] = max(self.fetched[queue], offset)

    def add(self, queues: Column, offsets: Column, decoded: Decoded) -> None:
        """`queues` and `offsets` are those of the records that were decoded."""
        entries = np.maximum(np.bincount(decoded.rows, minlength=len(queues)), 1)
        self._make_room(np.bincount(queues, entries, len(self._ends)).astype(np.int64))
        rows, times = (
            np.require(each, np.int64, ["C", "W"]) for each in (decoded.rows, decoded.events.times)
        )
        order.append(self._queues, queues, offsets, rows, times, self._pool.add(decoded.events))
        for reject in sorted(decoded.rejects, key=lambda each: each.row):
            self._rejects.setdefault(int(queues[reject.row]), deque()).append((offsets[reject.row], reject))
            self._reject_bytes += len(reject.message)

    def take_by_time(self, needs: Column, ripe: Column, most: int) -> MergedRecords:
        taken = self._room_to_take(most)
        order.take_by_time(self._queues, needs, ripe, most, self._scratch, taken)
        return self._batch(taken)

    def take_in_order(self, wanted: Order) -> tuple[MergedRecords, int]:
        """Also returns how many steps of `wanted` are done."""
        taken = self._room_to_take(len(wanted))
        done = order.take_in_order(self._queues, wanted, taken)
        return self._batch(taken), done

    def _room_to_take(self, records: int) -> Taken:
        events = int(self.lengths.sum())
        return Taken(
            np.empty(records, np.uint16),
            np.empty(events, np.int64),
            np.empty(events, np.int32),
            np.zeros(2, np.int64),
        )

    def _batch(self, taken: Taken) -> MergedRecords:
        records, size = taken.counts.tolist()
        events = self._pool.take(taken.events[:size])._replace(sources=taken.queues[:size])
        batch = MergedRecords(
            taken.order[:records].copy(), events, self._take_rejects() if self._rejects else []
        )
        if self._free and not self.lengths.any():
            self._queues.heads[:] = self._queues.tails[:] = self._ends[:] = self._free = 0
            self._queues, self._pool = self._queues._replace(entries=np.empty(0, ENTRY)), EventPool()
        return batch

    def _take_rejects(self) -> list[tuple[int, Reject]]:
        found, positions = [], self.positions
        for queue, waiting in list(self._rejects.items()):
            while waiting and waiting[0][0] < positions[queue]:
                found.append((queue, waiting.popleft()[1]))
            if not waiting:
                del self._rejects[queue]
        self._reject_bytes -= sum(len(reject.message) for _, reject in found)
        return found

    def _make_room(self, incoming: Column) -> None:
        """Move each queue that is too small to the free entries or, with too few of those, all queues."""
        entries, heads, tails, _, _ = self._queues
        cramped = np.flatnonzero(tails + incoming > self._ends)
        rooms = 2 * (self.lengths + incoming)[cramped] + _SPARE_ENTRIES
        if self._free + rooms.sum() > len(entries):
            self._compact(incoming)
            return
        for queue, room in zip(cramped.tolist(), rooms.tolist(), strict=True):
            start, held = self._free, entries[heads[queue] : tails[queue]]
            copy_rows(held, entries[start:])
            heads[queue], tails[queue], self._ends[queue] = start, start + len(held), start + room
            self._free += room

    def _compact(self, incoming: Column) -> None:
        entries, heads, tails, _, _ = self._queues
        lengths = self.lengths
        held = entries.take(block_rows(heads, lengths))
        has_event = held["event"] != NO_EVENT
        self._pool.keep(held["event"][has_event])
        held["event"][has_event] = np.arange(self._pool.size)

        rooms = lengths + incoming + _SPARE_ENTRIES
        self._ends = np.cumsum(rooms)
        self._free = int(self._ends[-1])
        heads[:] = self._ends - rooms
        tails[:] = heads + lengths
        self._queues = self._queues._replace(entries=np.empty(4 * self._free, ENTRY))
        self._queues.entries.put(block_rows(heads, lengths), held)


def compile_merge() -> None:
    """Compile or load the kernels now, so that none is compiled while a consumer group waits."""
    buffer, zero = Buffer([0]), np.zeros(1, np.int64)
    buffer.add(zero, zero, Decoded(EventPool().take(zero[:0]), [], 1, 0, zero[:0]))
    buffer.take_by_time(zero, zero, 1)
    buffer.take_in_order(np.zeros(0, np.uint16))
