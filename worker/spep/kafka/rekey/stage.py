"""Copies the input topics to `<name>.events`, exactly once.

Every stage of a deployment has the same transactional id. Starting one ends the others' transactions for
good, so the checkpoint that it reads afterwards is the last word.
"""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import NamedTuple

from confluent_kafka import TopicPartition
from msgspec.structs import replace

from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.clients import Clients
from spep.kafka.client.fetcher import Fetcher
from spep.kafka.client.offsets import UNCOMMITTED
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.topics import Topics
from spep.kafka.client.transactions import RecordBatch, Transactor
from spep.kafka.input.buffer import NO_LIMIT
from spep.kafka.input.cursors import Cursor, bounds_of, reconcile
from spep.kafka.input.merge import Merge
from spep.kafka.input.reader import IDLE_POLL_SECONDS, InputReader
from spep.kafka.input.validator import InputValidator
from spep.kafka.rekey.checkpoint import Checkpoint, Checkpoints
from spep.kafka.rekey.records import event_values, rejected_note, skipped_note
from spep.kafka.worker.dead_letters import DeadLetters
from spep.monitoring.catalog import Metric
from spep.settings.worker import WorkerSettings

REVIEW_SECONDS, PURGE_SECONDS = 3, 60

_RECORDS_A_COMMIT = 30_000
_BUSY_COMMIT_SECONDS = 1

log = logging.getLogger(__name__)


class InputChanged(Exception):
    """An input topic is not what it was, so the stage must start again from its checkpoint."""


class StageContext(NamedTuple):
    """What every stage that one worker runs has in common."""

    clients: Clients
    admin: ClusterAdmin
    settings: WorkerSettings
    validator: InputValidator
    checkpoints: Checkpoints
    dead_letters: DeadLetters


class Stage:
    def __init__(
        self,
        context: StageContext,
        retry_policy: RetryPolicy,
        *,
        on_checkpoint: Callable[[Checkpoint], None],
        on_gap: Callable[[str], None],
    ) -> None:
        """`on_checkpoint` sees each checkpoint that is committed."""
        self.backlog = 0
        """Input records that have not been copied."""
        self.has_started = False
        self._on_checkpoint, self._on_gap = on_checkpoint, on_gap
        self._clients, self._admin, self._settings, self._validator, self._checkpoints, self._letters = (
            context
        )
        self._topics = Topics(self._settings.deployment)
        self._retry_policy = retry_policy
        self._transactor = Transactor(self._clients, self._topics.rekey, retry_policy)
        self._keys: list[bytes] = []
        self._values: list[bytes] = []
        self._committed_at = self._next_review = self._next_purge = 0.0

    @property
    def is_registry_away(self) -> bool:
        return self._reader.is_registry_away

    def run(self) -> None:
        """Copy until the retry policy raises."""
        with ExitStack() as closers:
            self._start(closers)
            is_full = False
            while True:
                self._retry_policy.between()
                if not is_full:
                    self._read()
                is_full = self._take()
                self._commit_if_due(is_full)
                self._review()

    def _start(self, closers: ExitStack) -> None:
        closers.callback(self._transactor.close)
        self._transactor.start()
        self._committed = stored = self._checkpoints.read(self._retry_policy)
        if stored:
            self._on_checkpoint(stored)
            if stored.has_events:
                self._validator.trust()

        while absent := [topic for topic in self._settings.topic if not self._admin.describe(topic)]:
            log.warning("Re-keying waits for the topic %s, which was deleted.", absent[0])
            time.sleep(REVIEW_SECONDS)
            self._retry_policy.between()
        self._infos = {topic: self._admin.require(topic) for topic in self._settings.topic}
        with closing(self._clients.consumer(self._topics.rekey, UNCOMMITTED)) as outsider:
            self._group_metadata = outsider.consumer_group_metadata()
            bounds = bounds_of(outsider, self._infos, self._retry_policy)

        checkpoint = stored or self._checkpoints.first()
        known, cursors = {cursor.partition: cursor for cursor in checkpoint.cursors}, []
        for partition, found in bounds.items():
            cursor, gap = reconcile(known.get(partition, Cursor(*partition, "", found.start)), found)
            cursors.append(cursor)
            if gap:
                self._on_gap(gap)
        self._checkpoint = replace(checkpoint, cursors=cursors, settings=self._checkpoints.stored_settings)
        self._first = self._checkpoint
        self._merge = Merge({cursor.partition: cursor.offset for cursor in cursors}, bounds)
        if checkpoint.publish_from is None:
            self._merge.buffer.limit_to([max(cursor.offset, cursor.publish_from) for cursor in cursors])
        fetcher = Fetcher(self._clients, self._topics.rekey, self._retry_policy)
        closers.callback(fetcher.close)
        self._reader = InputReader(fetcher, self._validator.read)
        self._reader.attach(self._merge)
        self.has_started = True
        log.info("This worker re-keys %s into %s.", ", ".join(self._infos), self._topics.events)

    def _read(self) -> None:
        if self._reader.is_idle and not self._keys:
            self._reader.read(IDLE_POLL_SECONDS, until_first=True)
        else:
            self._reader.read(self._settings.seconds("commit_interval") / 2)

    def _take(self) -> bool:
        """Encode the records that are due. Returns whether they fill a transaction."""
        _, events, rejects = self._merge.take(time.monotonic(), _RECORDS_A_COMMIT)
        if events.size:
            self._keys += events.keys.to_utf8()
            self._values += event_values(events)
            self._checkpoint = replace(self._checkpoint, has_events=True)
        self._keys += [b""] * len(rejects)
        self._values += [rejected_note(reject, self._letters.payload_bytes) for _, reject in rejects]
        return len(self._keys) >= _RECORDS_A_COMMIT

    def _commit_if_due(self, is_full: bool) -> None:
        now = time.monotonic()
        interval = max(
            self._settings.seconds("commit_interval"), _BUSY_COMMIT_SECONDS * self._reader.is_behind
        )
        if is_full or now >= self._committed_at + interval:
            self._committed_at = now
            if self._validator.allows_commit(
                lambda: is_full or self._reader.is_full or self._merge.has_fetched_all
            ):
                self._commit_news()
            self.backlog = int(self._merge.lags.sum())

    def _commit_news(self) -> None:
        if self._committed is None:
            # Alone, so that records in the events topic without a checkpoint always mean that it was lost.
            self._commit(self._first, [])
        positions = zip(self._checkpoint.cursors, self._merge.buffer.positions.tolist(), strict=True)
        self._checkpoint = replace(self._checkpoint, cursors=[replace(c, offset=at) for c, at in positions])
        if self._checkpoint != self._committed:
            if (skipped := self._reader.take_skipped()).total():
                self._keys.append(b"")
                self._values.append(skipped_note(skipped[Metric.TOMBSTONES], skipped[Metric.FILTERED]))
            self._commit(self._checkpoint, [RecordBatch.of(self._topics.events, self._keys, self._values)])
            self._keys, self._values = [], []
        if self._checkpoint.publish_from is None and self._merge.buffer.is_at_limits:
            self._checkpoint = replace(self._checkpoint, publish_from=self._checkpoints.events_ends())
            self._commit(self._checkpoint, [])
            self._merge.buffer.limit_to(NO_LIMIT)

    def _commit(self, checkpoint: Checkpoint, batches: list[RecordBatch]) -> None:
        # The group's offsets are for tools that show lag. They can expire, so the stage never reads them.
        offsets = [TopicPartition(*cursor.partition, cursor.offset) for cursor in checkpoint.cursors]
        self._transactor.commit(
            [*batches, self._checkpoints.batch(checkpoint)], offsets, self._group_metadata
        )
        self._committed = checkpoint
        self._on_checkpoint(checkpoint)

    def _review(self) -> None:
        if self._reader.is_out_of_range(self._merge):
            raise InputChanged
        if (now := time.monotonic()) < self._next_review:
            return
        self._next_review = now + REVIEW_SECONDS
        if any(self._admin.describe(topic) != info for topic, info in self._infos.items()):
            raise InputChanged
        if now >= self._next_purge:
            self._next_purge = now + PURGE_SECONDS
            # Each offset that a worker commits carries that of its model's snapshot, if there is one.
            told = self._admin.group_offsets(self._topics.name, self._topics.events)
            saved = {(each.topic, each.partition): each.metadata or "" for each in told}
            self._admin.purge({partition: int(at) for partition, at in saved.items() if at.isdecimal()})
