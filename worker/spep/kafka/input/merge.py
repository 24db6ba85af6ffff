"""Decides how long a merge of partitions waits for records that may be earlier than those it has."""

from collections.abc import Mapping, Sequence

import numpy as np

from spep.formats.messages.decoder import Decoded
from spep.kafka.input.buffer import Buffer, Column, MergedRecords
from spep.kafka.input.cursors import Bounds, InputPartition
from spep.kafka.input.hold import Hold
from spep.kafka.input.order import LOOKAHEAD

_FETCH_SECONDS = 5.0
"""How long live records that the broker has, and has not sent yet, may hold the other partitions back."""
_OPEN_TRANSACTION_SECONDS = 0.1
"""The same, where the broker has said that there are no more to read."""


class Merge:
    """Below the ends in `bounds` it waits without limit, so a backlog's order depends on the logs alone."""

    def __init__(self, starts: Mapping[InputPartition, int], bounds: Mapping[InputPartition, Bounds]) -> None:
        self.partitions = list(starts)
        """In the order of their queues."""
        self.existing = [queue for queue, partition in enumerate(starts) if partition in bounds]
        self.existing_partitions = [self.partitions[queue] for queue in self.existing]
        """A topic that was created again may have fewer than before."""
        self.buffer = Buffer(list(starts.values()))
        self.ends = np.array([bounds[each].end if each in bounds else 0 for each in starts], np.int64)
        """The high watermarks, as last heard."""
        self._backlog_ends = self.ends.copy()
        self._readable_ends = np.full(len(starts), -1)
        self._awaited_since = np.full(len(starts), np.inf)
        self._hold = Hold(len(starts))
        self._is_drained = False

    @property
    def has_fetched_all(self) -> bool:
        fetched = self.buffer.fetched
        return bool(((fetched >= self.ends) | (fetched == self._readable_ends)).all())

    @property
    def lags(self) -> Column:
        return (self.ends - self.buffer.positions).clip(0)

    def awaits_fetch(self, entries: int) -> bool:
        """Whether a queue has fewer entries than this, though its partition has more."""
        return bool(((self.buffer.fetched < self.ends) & (self.buffer.lengths < entries)).any())

    def add(self, queues: Column, decoded: Decoded, now: float) -> None:
        self.buffer.add(queues, decoded)
        self._awaited_since[queues] = np.inf
        self._hold.note_delivery(now, self.buffer.fetched, decoded.events.times)

    def note_readable_end(self, queue: int, offset: int) -> None:
        """Beyond this offset the partition has nothing, or an open transaction."""
        self.buffer.skip_to(queue, offset)
        self._readable_ends[queue] = offset
        self._backlog_ends[queue] = min(self._backlog_ends[queue], offset)

    def note_poll(self, ends: Sequence[int], is_drained: bool) -> None:
        """The high watermarks from before a poll, negative where unknown, and whether it left nothing."""
        heard = np.array(ends, np.int64)
        self.ends, self._is_drained = np.where(heard < 0, self.ends, heard), is_drained

    def take(self, now: float, most: int) -> MergedRecords:
        """Up to `most` records that nothing is expected to precede."""
        return self.buffer.take_by_time(self._needs(now), self._hold.ripe(now), most)

    def _needs(self, now: float) -> Column:
        """The entries that each queue must hold for any record to be taken."""
        if len(self.partitions) == 1:
            return np.zeros(1, np.int64)
        fetched = self.buffer.fetched
        is_behind = fetched < self.ends
        is_awaited = is_behind & (self.buffer.lengths == 0)
        self._awaited_since = np.where(is_awaited, np.minimum(self._awaited_since, now), np.inf)
        is_blocked = (fetched == self._readable_ends) & self._is_drained
        give_up_at = self._awaited_since + np.where(is_blocked, _OPEN_TRANSACTION_SECONDS, _FETCH_SECONDS)
        return np.where(fetched < self._backlog_ends, LOOKAHEAD + 1, is_behind & (now < give_up_at))
