"""Decides whether a worker may commit, and commits its tasks' output, state and offsets together."""

import logging
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from confluent_kafka import TopicPartition

from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.transactions import Aborted, InDoubt, Transactor
from spep.kafka.input.reader import InputReader
from spep.kafka.state.writer import TRANSACTION_CHUNK_BYTES
from spep.kafka.worker.assignment import Assignment
from spep.kafka.worker.deployment import Deployment
from spep.kafka.worker.outbox import Outbox
from spep.kafka.worker.task import Task
from spep.monitoring.catalog import Metric
from spep.monitoring.metrics import Metrics

OUTBOX_BYTES = 16 << 20
"""All outboxes together. Beyond this a worker commits before it computes more."""

MOST_TASKS = 32
"""In one transaction. Each costs its own requests, and a slow broker must answer all in time."""

log = logging.getLogger(__name__)


class Transaction(NamedTuple):
    outboxes: dict[Task, Outbox]
    offsets: list[TopicPartition]


@dataclass
class Commit:
    transactions: list[Transaction]
    group_metadata: bytes
    sent: int = 0
    """How many of the transactions have been committed."""
    error: Aborted | InDoubt | None = None


class Committer:
    """A commit has three steps: `stage`, `send` and `conclude`. Tasks may advance while it is sent."""

    def __init__(
        self,
        deployment: Deployment,
        assignment: Assignment,
        reader: InputReader,
        metrics: Metrics,
        retry_policy: RetryPolicy,
    ) -> None:
        name = deployment.topics.name
        self.transactor = Transactor(deployment.clients, f"{name}-{uuid.uuid4()}", retry_policy)
        self._validator = deployment.input.validator
        self._assignment, self._reader, self._metrics = assignment, reader, metrics

    @property
    def waiting_bytes(self) -> int:
        return sum([task.outbox.size for task in self._assignment.tasks.values()])

    @property
    def is_full(self) -> bool:
        return self.waiting_bytes >= OUTBOX_BYTES

    def may_commit(self) -> bool:
        """Once the input has shown that the settings suit it, or no more of it can be read first.

        Two more things can hold a commit back. A task that is replaying has no news, and the broker refuses
        the offsets of a worker that its group has dropped.
        """
        return self._validator is None or self._validator.allows_commit(self._cannot_read_more)

    def commit(self, tasks: Iterable[Task], group_metadata: bytes) -> bool:
        if (commit := self.stage(tasks, group_metadata)) is None:
            return False
        self.send(commit)
        return self.conclude(commit)

    def stage(self, tasks: Iterable[Task], group_metadata: bytes) -> Commit | None:
        """Take each outbox, with the journal, a part of any snapshot and the position beside its output."""
        if not self.may_commit():
            return None
        sending = [task for task in tasks if task.has_news]
        starts = range(0, len(sending), MOST_TASKS)
        return Commit([_transaction(sending[start : start + MOST_TASKS]) for start in starts], group_metadata)

    def send(self, commit: Commit) -> None:
        """It touches no task, so another thread may call it."""
        try:
            for outboxes, offsets in commit.transactions:
                batches = [batch for outbox in outboxes.values() for batch in outbox.batches]
                self.transactor.commit(batches, offsets, commit.group_metadata)
                commit.sent += 1
        except (Aborted, InDoubt) as error:
            commit.error = error

    def conclude(self, commit: Commit) -> bool:
        """Prometheus sees what was committed. The tasks get the rest back, to send it again."""
        for outboxes, _ in commit.transactions[: commit.sent]:
            self._count(outboxes)
        for outboxes, _ in commit.transactions[commit.sent :]:
            for task, outbox in outboxes.items():
                task.on_abort(outbox)
        if isinstance(error := commit.error, Aborted):
            log.warning("A transaction was aborted. It is sent again unless its partitions move. %s", error)
            self._metrics.add(Metric.ABORTS)
            time.sleep(0.2)
        elif error:
            log.warning("A transaction failed, so every model is restored from Kafka. %s", error)
            self._metrics.add(Metric.PRODUCER_RESTARTS)
            self._assignment.restore(sorted(self._assignment.owned))
            self.transactor.start()  # Ends the old transaction, which the restore must wait for.
        return error is None

    def _cannot_read_more(self) -> bool:
        tasks = self._assignment.tasks.values()
        has_read_all = not self._assignment.restoring and all(task.merge.has_fetched_all for task in tasks)
        return has_read_all or self.is_full or self._reader.is_full

    def _count(self, outboxes: dict[Task, Outbox]) -> None:
        if read_at := [outbox.read_at for outbox in outboxes.values() if outbox.read_at]:
            self._metrics.observe(Metric.LATENCY, time.monotonic() - min(read_at))
        for task, outbox in outboxes.items():
            task.on_commit(outbox, self._metrics)
        for metric, count in self._reader.take_skipped().items():
            self._metrics.add(metric, count)


def _transaction(tasks: list[Task]) -> Transaction:
    outboxes, offsets = {}, []
    room = TRANSACTION_CHUNK_BYTES - sum(task.outbox.state_bytes for task in tasks)
    for task in tasks:
        waiting = task.outbox.state_bytes
        outboxes[task], own = task.stage(room)
        room -= outboxes[task].state_bytes - waiting
        offsets += own
    return Transaction(outboxes, offsets)
