"""Polls every partition of some merges with one consumer, and decodes each poll in one call."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np
from confluent_kafka import Message
from numpy.typing import NDArray

from spep.formats.messages.decoder import Decoded, RegistryUnavailable, record_offsets
from spep.kafka.client.fetcher import Fetcher, PollResult
from spep.kafka.input.buffer import Column
from spep.kafka.input.cursors import InputPartition
from spep.kafka.input.hold import HOLD_SECONDS
from spep.kafka.input.merge import Merge
from spep.kafka.input.order import LOOKAHEAD
from spep.monitoring.catalog import Metric

BUFFER_BYTES = 32 << 20
"""Of all merges together. Beyond this, the partitions that are ahead are paused."""

_READ_AHEAD_RECORDS, _READ_AHEAD_POLLS = 50_000, 4
"""So many records keep the models busy during a commit and these polls."""

IDLE_POLL_SECONDS = 0.1
_HOLDING_POLL_SECONDS = 1.25 * HOLD_SECONDS
"""One poll outlasts the hold, and fits the default commit interval."""

Decode = Callable[[list[Message]], Decoded]

log = logging.getLogger(__name__)


class ReplayedRange(NamedTuple):
    """The records below these offsets have been processed before, and are decoded as they were then."""

    offsets: Column
    decode: Decode


class _Part(NamedTuple):
    """Records that were decoded together, with the merge and the queue of each."""

    owners: Column
    queues: Column
    decoded: Decoded
    is_replayed: bool


class Fetched(NamedTuple):
    """A poll that has been decoded, and has not reached the merges yet."""

    poll: PollResult
    """Without its messages."""
    parts: list[_Part] | RegistryUnavailable
    ends: list[list[int]]
    """The high watermarks of each merge."""
    is_drained: bool
    at: float


class InputReader:
    def __init__(self, fetcher: Fetcher, decode: Decode) -> None:
        self.is_registry_away = self.is_full = False
        self.read_at = 0.0
        """When the latest poll with records began, by the monotonic clock."""
        self._fetcher, self._decode = fetcher, decode
        self._merges: list[Merge] = []
        self._replayed: dict[Merge, ReplayedRange] = {}
        self._out_of_range: set[Merge] = set()
        self._paused: set[InputPartition] = set()
        self._share = 0
        """How many records each partition may hold when the buffer is full."""
        self._skipped: Counter[Metric] = Counter()
        self._index()

    @property
    def is_behind(self) -> bool:
        return self._fetcher.was_full

    @property
    def is_idle(self) -> bool:
        return self._fetcher.was_empty and not any(merge.buffer.lengths.any() for merge in self._merges)

    @property
    def is_running_low(self) -> bool:
        """Whether a merge will soon have to wait for a partition's backlog. Call `regulate` first."""
        enough = LOOKAHEAD + min(_READ_AHEAD_RECORDS, self._share // 2)
        return any(merge.awaits_fetch(enough) for merge in self._merges)

    def attach(self, merge: Merge, replayed: ReplayedRange | None = None) -> None:
        self._merges.append(merge)
        if replayed:
            self._replayed[merge] = replayed
        self._index()
        for queue in merge.existing:
            self._resume(merge, queue)

    def detach(self, merge: Merge) -> None:
        self._merges.remove(merge)
        self._replayed.pop(merge, None)
        self._out_of_range.discard(merge)
        self._paused.difference_update(merge.partitions)
        self._index()
        for partition in merge.partitions:
            self._fetcher.stop(partition)

    def is_out_of_range(self, merge: Merge) -> bool:
        """Whether one of its partitions lacks the next offset, and is no longer fetched."""
        return merge in self._out_of_range

    def take_skipped(self) -> Counter[Metric]:
        """The tombstones and filtered records since the last call, apart from those replayed."""
        skipped, self._skipped = self._skipped, Counter()
        return skipped

    def read(self, seconds: float, *, until_first: bool = False) -> None:
        """Gather records for at most this long. With `until_first`, return as soon as there are any."""
        self.regulate()
        if not until_first and any(len(merge.partitions) > 1 for merge in self._merges):
            seconds = min(seconds, _HOLDING_POLL_SECONDS)
        self.deliver(self._fetch(seconds, until_first))

    def fetch_ahead(self) -> list[Fetched]:
        """A few polls of a backlog. It touches no merge, so another thread may call it.

        Call `regulate` before it, and `deliver` each poll after it, with no other call between.
        """
        polls = [self._fetch(_HOLDING_POLL_SECONDS, False)]
        while len(polls) < _READ_AHEAD_POLLS and self.is_behind and isinstance(polls[-1].parts, list):
            polls.append(self._fetch(_HOLDING_POLL_SECONDS, False))
        return polls

    def deliver(self, fetched: Fetched) -> None:
        if isinstance(fetched.parts, RegistryUnavailable):
            self._wait_for_registry(fetched.parts)
            return
        for part in fetched.parts:
            self.is_registry_away, self.read_at = False, fetched.at
            self._add(part)
        for partition, offset in fetched.poll.readable_ends.items():
            merge, queue = self._places[partition]
            merge.note_readable_end(queue, offset)
        self._out_of_range.update(self._places[partition][0] for partition in fetched.poll.out_of_range)
        for merge, heard in zip(self._merges, fetched.ends, strict=True):
            merge.note_poll(heard, is_drained=fetched.is_drained)
        for merge, replayed in list(self._replayed.items()):
            if (merge.buffer.fetched >= replayed.offsets).all():
                del self._replayed[merge]

    def regulate(self) -> None:
        """Pausing throws away what was fetched ahead, so a partition resumes only at half its share."""
        size = sum(merge.buffer.nbytes for merge in self._merges)
        held = sum(int(merge.buffer.lengths.sum()) for merge in self._merges)
        share = max(held * BUFFER_BYTES // max(size, 1) // max(len(self._places), 1), 2 * LOOKAHEAD)
        self.is_full, self._share = size > BUFFER_BYTES, share
        if not self.is_full and not self._paused:
            return
        for merge in self._merges:
            lengths = merge.buffer.lengths.tolist()
            for queue in merge.existing:
                if merge.partitions[queue] not in self._paused:
                    if self.is_full and lengths[queue] > share:
                        self._pause(merge, queue)
                elif lengths[queue] <= share // 2:
                    self._resume(merge, queue)

    def _index(self) -> None:
        self._places: dict[tuple[str, int], tuple[Merge, int]] = {
            partition: (merge, queue)
            for merge in self._merges
            for queue, partition in enumerate(merge.partitions)
        }
        self._topics = {topic: row for row, topic in enumerate({topic for topic, _ in self._places})}
        width = 1 + max((number for _, number in self._places), default=0)
        self._routes = np.zeros((2, len(self._topics), width), np.int64)
        """The merge and the queue, by topic and partition."""
        for owner, merge in enumerate(self._merges):
            for queue, (topic, number) in enumerate(merge.partitions):
                self._routes[:, self._topics[topic], number] = owner, queue

    def _fetch(self, seconds: float, until_first: bool) -> Fetched:
        # From before the poll: a record that is fetched during it would look overdue, and stall the merge.
        ends = [self._fetcher.ends(merge.partitions) for merge in self._merges]
        started = time.monotonic()
        poll = self._fetcher.fetch(seconds, until_first=until_first)
        at = time.monotonic() if until_first else started
        parts: list[_Part] | RegistryUnavailable
        try:
            parts = self._decoded(poll.messages) if poll.messages else []
        except RegistryUnavailable as error:
            parts = error
        return Fetched(poll._replace(messages=[]), parts, ends, not self._fetcher.was_full, at)

    def _wait_for_registry(self, error: RegistryUnavailable) -> None:
        if not self.is_registry_away:
            log.warning("Waiting for the schema registry. %s", error)
        self.is_registry_away = True
        for merge, queue in self._places.values():
            if queue in merge.existing:
                self._pause(merge, queue)  # Resuming fetches the same records again.
        time.sleep(0.5)

    def _decoded(self, messages: list[Message]) -> list[_Part]:
        size = len(messages)
        numbers = np.fromiter(map(Message.partition, messages), np.int64, size)
        topics: Column | int = 0
        if len(self._topics) > 1:
            names = map(Message.topic, messages)
            topics = np.fromiter(map(self._topics.get, names), np.int64, size)  # type: ignore[arg-type]
        owners, queues = self._routes[0][topics, numbers], self._routes[1][topics, numbers]

        parts = []
        for merge, replayed in self._replayed.items():
            is_old = owners == self._merges.index(merge)
            its = list(compress(messages, is_old.tolist()))
            is_old[is_old] = record_offsets(its) < replayed.offsets[queues[is_old]]
            if is_old.any():
                decoded = replayed.decode(list(compress(messages, is_old.tolist())))
                parts.append(_Part(owners[is_old], queues[is_old], decoded, True))
                messages = list(compress(messages, (~is_old).tolist()))
                owners, queues = owners[~is_old], queues[~is_old]
        if messages:
            parts.append(_Part(owners, queues, self._decode(messages), False))
        return parts

    def _add(self, part: _Part) -> None:
        owners, queues, decoded, is_replayed = part
        if not is_replayed:
            self._skipped.update({Metric.TOMBSTONES: decoded.tombstones, Metric.FILTERED: decoded.filtered})
        now = time.monotonic()
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            is_its = owners == owner
            self._merges[owner].add(queues[is_its], _kept(decoded, is_its), now)

    def _pause(self, merge: Merge, queue: int) -> None:
        self._paused.add(merge.partitions[queue])
        self._fetcher.stop(merge.partitions[queue])

    def _resume(self, merge: Merge, queue: int) -> None:
        self._paused.discard(merge.partitions[queue])
        self._fetcher.start(merge.partitions[queue], int(merge.buffer.fetched[queue]))


def _kept(decoded: Decoded, is_kept: NDArray[np.bool_]) -> Decoded:
    """The events and rejects of some of the records."""
    if is_kept.all():
        return decoded
    events, places = np.flatnonzero(is_kept[decoded.rows]), np.cumsum(is_kept) - 1
    return decoded._replace(
        events=decoded.events.take(events),
        rows=places[decoded.rows[events]],
        offsets=decoded.offsets[is_kept],
        rejects=[each._replace(row=int(places[each.row])) for each in decoded.rejects if is_kept[each.row]],
    )
