"""Notices that a worker has stopped committing, and finds out why.

It has its own thread, because the poll loop may be inside the very call that does not end.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial

from confluent_kafka import KafkaError

from spep.kafka.client.commit_status import CommitStatus
from spep.kafka.client.diagnosis import Diagnosis
from spep.kafka.client.errors import ClusterError, cause
from spep.kafka.worker.deployment import Deployment
from spep.monitoring.health import Health, StallCause, Wait

Check = Callable[[], Wait | None]

STALL_SECONDS = 25
"""Longer than a broker's failover or a dead worker's session, and short enough to alert within a minute."""

_LOG_SECONDS = 60
# No other producer has a worker's transactional id, so it is fenced only when the broker times it out.
_TOO_SLOW = (KafkaError._FENCED, KafkaError._MSG_TIMED_OUT)
_FORMAT_REFUSED = (KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT, KafkaError.UNSUPPORTED_COMPRESSION_TYPE)
_FORMAT_ADVICE = (
    " Azure Event Hubs needs -X compression.type=gzip, and Kafka a message format of 0.11 or later."
)

log = logging.getLogger(__name__)


class StallMonitor:
    """Sets `health.stall`."""

    def __init__(self, deployment: Deployment, health: Health, commits: CommitStatus) -> None:
        self.has_lag = False
        """Whether the worker's partitions hold input that it has not committed."""
        self._clients, self._health, self._commits = deployment.clients, health, commits
        topics, settings = deployment.topics, deployment.settings
        self._inputs = list(dict.fromkeys([*settings.topic, *deployment.input.topics]))
        self._outputs = [spec.name for spec in topics.specs_for(1, settings, deployment.model_settings)]
        self._state = topics.state
        self._well_at = self._logged_at = time.monotonic()
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="spep-stall-monitor", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self._clients)

    def _run(self) -> None:
        while not self._closed.wait(STALL_SECONDS / 10):
            if (symptom := self._symptom()) is None:
                self._well_at = time.monotonic()
            elif symptom.cause not in (StallCause.GROUP, StallCause.RESTORE, StallCause.REGISTRY):
                # A commit disproves these. One model may commit while another waits for the rest.
                self._well_at = max(self._well_at, self._commits.committed_at)
            is_stalled = time.monotonic() - self._well_at > STALL_SECONDS
            self._report(self._diagnose(symptom) if symptom and is_stalled else None)

    def _symptom(self) -> Wait | None:
        """What the worker itself knows."""
        waiting_for = self._health.waiting_for
        if self._commits.is_pending(STALL_SECONDS / 10):
            return self._commit_failure()
        if self._health.silence() > STALL_SECONDS / 10 + 1:
            return Wait(StallCause.OTHER, "its own poll loop, which is busy or stuck")
        if waiting_for or self.has_lag:
            return waiting_for or Wait(StallCause.INPUT, "input that exists, but has not been delivered")
        # A partition with no leader shows no lag, so a worker that seems idle looks for one.
        if time.monotonic() - self._commits.committed_at > STALL_SECONDS / 10:
            return _first([partial(self._diagnosis.no_leader, self._inputs)])
        return None

    def _commit_failure(self) -> Wait:
        if time.monotonic() - self._commits.throttled_until < STALL_SECONDS:
            return Wait(StallCause.QUOTA, "a broker that holds it back, as it writes more than its quota")
        if (error := self._commits.error) is None:
            return Wait(StallCause.TRANSACTION, "the transaction coordinator")
        if error.code() in _TOO_SLOW:
            return Wait(
                StallCause.TRANSACTION, f"a transaction to end within its timeout: {cause(error)}".rstrip(".")
            )
        advice = _FORMAT_ADVICE if error.code() in _FORMAT_REFUSED else ""
        return Wait(
            StallCause.TRANSACTION, f"Kafka to accept a transaction: {cause(error)}{advice}".rstrip(".")
        )

    def _diagnose(self, symptom: Wait) -> Wait:
        """The deepest cause: a dead broker also fails transactions, restores and the group."""
        if symptom.cause is StallCause.REGISTRY:
            return symptom
        diagnosis = self._diagnosis
        checks: list[Check] = [
            diagnosis.no_connection,
            partial(diagnosis.no_leader, [*self._inputs, *self._outputs]),
        ]
        if symptom.cause is StallCause.INPUT:
            checks.append(partial(diagnosis.open_transaction, self._inputs))
        checks.append(partial(diagnosis.too_few_replicas, self._outputs))
        if symptom.cause is StallCause.RESTORE:
            checks.append(partial(diagnosis.open_transaction, [self._state]))
        # A failed transaction is followed by a restore, which is not the cause.
        return _first(checks) or (
            self._commit_failure() if self._commits.is_pending(STALL_SECONDS) else symptom
        )

    def _report(self, stall: Wait | None) -> None:
        before, self._health.stall, now = self._health.stall, stall, time.monotonic()
        if stall and (stall != before or now > self._logged_at + _LOG_SECONDS):
            self._logged_at = now
            text = "This worker has been stalled for %.0f s. It is waiting for %s."
            log.warning(text, now - self._well_at, stall.text, extra={"cause": stall.cause})
        elif before and not stall:
            log.info("This worker is no longer stalled.")


def _first(checks: Sequence[Check]) -> Wait | None:
    for check in checks:
        with suppress(ClusterError):
            if found := check():
                return found
    return None
