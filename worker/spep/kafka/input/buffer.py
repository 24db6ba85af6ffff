"""The records of some partitions that have been decoded, and not yet taken."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.events import Events, Texts
from spep.formats.messages.decoder import Decoded, Reject
from spep.kafka.input import order
from spep.kafka.input.fifos import Fifos, TextFifos
from spep.kafka.input.order import ENTRY, Queues, Taken

Column = NDArray[np.int64]
Order = NDArray[np.uint16]
"""For each record in turn, the queue that it is taken from."""

NO_LIMIT = 2**62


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
        self.fetched: Column = np.array(offsets, np.int64)
        """The next offset to add, for each queue."""
        self._limits = np.full(size, NO_LIMIT)
        self._entries = Fifos(size, ENTRY)
        self._texts = [TextFifos(size), TextFifos(size)]
        """The events' keys, their names, and then each context field."""
        self._rejects: dict[int, deque[tuple[int, Reject]]] = {}
        self._reject_bytes = 0
        self._scratch = np.empty((3, 2 * size), np.int64)

    @property
    def lengths(self) -> Column:
        return self._entries.lengths

    @property
    def nbytes(self) -> int:
        return sum(fifos.nbytes for fifos in (self._entries, *self._texts)) + self._reject_bytes

    @property
    def positions(self) -> Column:
        """Every record before these offsets has been taken."""
        entries, heads, tails, fetched, limits = self._queues
        positions, held = fetched.copy(), heads < tails
        positions[held] = entries["offset"][heads[held]]
        return np.minimum(positions, limits)

    @property
    def is_at_limits(self) -> bool:
        return bool((self.positions == self._limits).all())

    def limit_to(self, offsets: Sequence[int] | int) -> None:
        self._limits[:] = offsets

    def skip_to(self, queue: int, offset: int) -> None:
        """No further record lies before this offset."""
        self.fetched[queue] = max(self.fetched[queue], offset)

    def add(self, queues: Column, decoded: Decoded) -> None:
        """`queues` has that of each record."""
        entries = np.maximum(np.bincount(decoded.rows, minlength=len(queues)), 1)
        self._entries.make_room(np.bincount(queues, entries, len(self.fetched)).astype(np.int64))
        events = decoded.events
        rows, times = (np.require(each, np.int64, ["C", "W"]) for each in (decoded.rows, events.times))
        order.append(self._queues, queues, decoded.offsets, rows, times)
        if events.size:
            columns, of_events = (events.keys, events.names, *events.context), queues[rows]
            self._texts += [TextFifos(len(self.fetched)) for _ in columns[len(self._texts) :]]
            for fifos, texts in zip(self._texts, columns, strict=True):
                fifos.add(of_events, texts)
        for reject in sorted(decoded.rejects, key=lambda each: each.row):
            waiting = self._rejects.setdefault(int(queues[reject.row]), deque())
            waiting.append((decoded.offsets[reject.row], reject))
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

    @property
    def _queues(self) -> Queues:
        entries = self._entries
        return Queues(entries.items, entries.heads, entries.tails, self.fetched, self._limits)

    def _room_to_take(self, records: int) -> Taken:
        events = int(self.lengths.sum())
        times, offsets, queues = (np.empty(events, kind) for kind in (np.int64, np.int64, np.int32))
        return Taken(np.empty(records, np.uint16), times, offsets, queues, np.zeros(2, np.int64))

    def _batch(self, taken: Taken) -> MergedRecords:
        records, size = taken.counts.tolist()
        queues = taken.queues[:size]
        keys, names, *context = (fifos.take(queues) for fifos in self._texts)
        events = Events(taken.times[:size], keys, names, taken.offsets[:size], queues, tuple(context))
        self._entries.shrink_if_empty()
        return MergedRecords(
            taken.order[:records].copy(), events, self._take_rejects() if self._rejects else []
        )

    def _take_rejects(self) -> list[tuple[int, Reject]]:
        found, positions = [], self.positions
        for queue, waiting in list(self._rejects.items()):
            while waiting and waiting[0][0] < positions[queue]:
                found.append((queue, waiting.popleft()[1]))
            if not waiting:
                del self._rejects[queue]
        self._reject_bytes -= sum(len(reject.message) for _, reject in found)
        return found


def compile_merge() -> None:
    """Compile or load the kernels now, so that none is compiled while a consumer group waits."""
    buffer, zero, name = Buffer([0]), np.zeros(1, np.int64), Texts.of(["a"])
    buffer.add(zero, Decoded(Events(zero, name, name, zero), [], 0, 0, zero, zero))
    buffer.take_by_time(zero, zero, 1)
    buffer.take_in_order(np.zeros(0, np.uint16))
