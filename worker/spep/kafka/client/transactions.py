"""Commits records and offsets together, and sorts Kafka's errors by what the caller must do next."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from spep.kafka.client.clients import Clients
from spep.kafka.client.commit_status import CommitStatus
from spep.kafka.client.errors import TOO_LARGE, ClusterError, cause, raise_if_permanent
from spep.kafka.client.retry import CALL_SECONDS, RetryPolicy

ANY_PARTITION = -1

STUCK_SECONDS = 12
"""A producer whose step has not ended by then is replaced. Its transaction has timed out anyway."""

_BATCH_BYTES, _LEAST_BATCH_BYTES = 1_000_000, 1_000

_PRODUCER = {
    # A dead worker's open transaction holds up readers and restores for this long.
    "transaction.timeout.ms": 10_000,
    # The commit sends whatever lingers, so a long wait only makes batches full.
    "linger.ms": 200,
    "compression.type": "lz4",
    "queue.buffering.max.messages": 1_000_000,
    # A producer that is stuck is replaced, and the new one bootstraps anyway.
    "metadata.recovery.strategy": "none",
    # confluent-kafka 2.16 crashes if `flush` serves a log line after a fatal error. Callers log the cause.
    "log_level": 0,
}

log = logging.getLogger(__name__)


class RecordBatch(NamedTuple):
    """Records for one topic, in order."""

    topic: str
    pairs: Callable[[], Iterable[tuple[bytes, bytes | None]]]
    """Gives each key with its value, afresh for every attempt."""
    partition: int = ANY_PARTITION

    @classmethod
    def of(
        cls, topic: str, keys: Sequence[bytes], values: Sequence[bytes | None], partition: int = ANY_PARTITION
    ) -> RecordBatch:
        return cls(topic, lambda: zip(keys, values, strict=True), partition)


class Aborted(Exception):
    """Nothing was committed. The same records may be sent again."""


class InDoubt(Exception):
    """The transaction may or may not have been committed. Only Kafka's own record can tell."""


class Transactor:
    def __init__(self, clients: Clients, transactional_id: str, retry_policy: RetryPolicy) -> None:
        self.status = CommitStatus()
        self._clients = clients
        self._id = transactional_id
        self._retry_policy = retry_policy
        self._producer: Producer | None = None
        self._known: set[tuple[str, int]] = set()
        self._batch_bytes = _BATCH_BYTES

    def start(self) -> Producer:
        """Make a producer if there is none. That ends whatever an earlier one with this id left open."""
        while self._producer is None:
            own = {"transactional.id": self._id, "batch.size": self._batch_bytes}
            producer = self._clients.producer({**_PRODUCER, **own, "throttle_cb": self.status.note_throttle})
            try:
                with self.status.trying():
                    self._finish(producer.init_transactions)
            except KafkaException as error:
                self._note_failure(error, "the start of transactions")
                log.warning("Cannot start transactions yet: %s", cause(error))
                self._retry_policy.between()
            else:
                self._producer, self._known = producer, set()
                self.status.note_new_producer()
        return self._producer

    def commit(self, batches: Iterable[RecordBatch], offsets: list[TopicPartition], group: bytes) -> None:
        """`group` is a consumer's group metadata: the broker refuses that of a member it has dropped."""
        # With no valid offset librdkafka would skip the broker, and with it that check.
        assert offsets and all(entry.offset >= 0 for entry in offsets)
        batches = list(batches)
        while True:
            try:
                with self.status.trying():
                    self._commit(batches, offsets, group)
                return self.status.note_commit()
            except ClusterError as error:
                if error.code not in TOO_LARGE:
                    raise
                self._shrink_batches(error)

    def close(self) -> None:
        """Abort what is open, so that no reader waits for it to time out. May block if the broker is away."""
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(KafkaException):
                producer.abort_transaction(CALL_SECONDS)
            producer.purge(blocking=False)

    def _shrink_batches(self, error: ClusterError) -> None:
        """For a topic with a small max.message.bytes. Unlike Java's producer, librdkafka splits no batch."""
        self.close()
        if self._batch_bytes < _LEAST_BATCH_BYTES:
            message = f"{error} Raise max.message.bytes on that topic."
            raise ClusterError(message, refused=True, code=error.code) from None
        self._batch_bytes //= 4
        log.info("A topic takes no batch that large, so batches now hold up to %d bytes.", self._batch_bytes)

    def _commit(self, batches: list[RecordBatch], offsets: list[TopicPartition], group: bytes) -> None:
        producer = self.start()
        self._look_up(producer, {(batch.topic, batch.partition) for batch in batches})
        try:
            producer.begin_transaction()
            self._send(producer, batches)
            # Records first: once its offsets are accepted a transaction may commit, whoever owns the
            # partition by then, so the next owner must be able to see it open in the state topic.
            while producer.flush(CALL_SECONDS):
                self._retry_policy.between()
            self._finish(partial(self._send_offsets, producer, offsets, group))
        except KafkaException as error:
            self._abort(producer, error)
            raise Aborted(cause(error)) from None
        try:
            self._finish(producer.commit_transaction)
        except KafkaException as error:
            raise self._discard(error) from None

    def _look_up(self, producer: Producer, destinations: set[tuple[str, int]]) -> None:
        """Left alone, librdkafka takes a second to find a new topic, and minutes to find a new partition."""
        for topic in {topic for topic, _ in destinations - self._known}:
            found = self._retry_policy.call(f"a look-up of {topic}", partial(producer.list_topics, topic))
            self._known |= {(topic, number) for number in (ANY_PARTITION, *found.topics[topic].partitions)}

    def _send(self, producer: Producer, batches: list[RecordBatch]) -> None:
        produce = producer.produce
        try:
            for topic, pairs, partition in batches:
                for key, value in pairs():
                    try:
                        produce(topic, value, key, partition)
                    except BufferError:
                        self._send_when_there_is_room(producer, topic, key, value, partition)
        except KafkaException as error:
            if error.args[0].code() == KafkaError._STATE:
                # That is all `produce` says once a delivery has failed. This call fails with the cause.
                producer.begin_transaction()
            raise

    def _send_when_there_is_room(
        self, producer: Producer, topic: str, key: bytes, value: bytes | None, partition: int
    ) -> None:
        while True:
            producer.flush(0.1)
            with suppress(BufferError):
                return producer.produce(topic, value, key, partition)
            self._retry_policy.between()

    def _send_offsets(
        self, producer: Producer, offsets: list[TopicPartition], group: bytes, timeout: float
    ) -> None:
        """After a broker's restart librdkafka 2.16 can hang in this call, whatever its timeout."""
        sent: Future[None] = Future()

        def send() -> None:
            try:
                producer.send_offsets_to_transaction(offsets, group, timeout)
                sent.set_result(None)
            except Exception as error:
                sent.set_exception(error)

        threading.Thread(target=send, name="spep-offsets", daemon=True).start()
        try:
            sent.result(timeout + CALL_SECONDS)
        except TimeoutError:
            self._producer = None  # It cannot be closed. The next one fences it.
            raise InDoubt("The producer hung while it sent offsets.") from None

    def _finish(self, step: Callable[[float], object]) -> None:
        """A step that timed out goes on in the background, and calling it again picks it up."""
        give_up_at = time.monotonic() + STUCK_SECONDS
        self._retry_policy.call(
            "a transaction",
            lambda _: step(CALL_SECONDS),
            lambda error: error.retriable() and time.monotonic() < give_up_at,
        )

    def _abort(self, producer: Producer, error: KafkaException) -> None:
        self._note_failure(error, "a transaction")
        self._known.clear()
        try:
            self._finish(producer.abort_transaction)
        except KafkaException:
            raise self._discard(error) from None
        # librdkafka waits out a quota's whole delay, even once it is lifted. A new producer asks again.
        if time.monotonic() < self.status.throttled_until:
            self.close()

    def _discard(self, error: KafkaException) -> InDoubt:
        self.close()
        self._note_failure(error, "a transaction")
        return InDoubt(cause(error))

    def _note_failure(self, error: KafkaException, doing: str) -> None:
        self.status.error = error.args[0]
        raise_if_permanent(error.args[0], doing)
