"""Sends admin requests, and repeats them while a broker is away or the cluster is changing."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from spep.kafka.client.clients import Clients
from spep.kafka.client.errors import ACL_ADVICE, NOT_ALLOWED, ClusterError, cause
from spep.kafka.client.retry import CALL_SECONDS, RetryPolicy

# A client keeps sending to a dead controller or leader until its next metadata refresh. A new one does not.
_BROKER_LOST = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._DESTROY_BROKER,
    KafkaError._NOENT,  # No partition has a leader.
    KafkaError._UNKNOWN_PARTITION,
    KafkaError.NOT_CONTROLLER,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.FENCED_LEADER_EPOCH,
}
# A new topic, leader or coordinator takes a moment to be known to every broker.
_TRANSIENT = {
    *_BROKER_LOST,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
}


class AdminRequests:
    """Several threads may share one."""

    def __init__(self, clients: Clients, seconds: float) -> None:
        """Each request is repeated for at most `seconds`."""
        self._clients, self._seconds = clients, seconds
        self._client, self._made_at = clients.admin(), time.monotonic()

    def about_one(
        self,
        action: str,
        method: Callable[..., Mapping[Any, Future[Any]]],
        subject: object,
        harmless: int | None = None,
    ) -> Any:
        """As `send`, for a method of AdminClient that gives a future for each member of a list."""

        def request(client: AdminClient, timeout: float) -> Any:
            (future,) = method(client, subject, request_timeout=timeout).values()
            return future.result()

        return self.send(action, request, harmless)

    def send[Result](
        self, action: str, request: Callable[[AdminClient, float], Result], harmless: int | None = None
    ) -> Result | None:
        """The request's result, or None if it fails with the `harmless` code. It is given a timeout."""

        def attempt(timeout: float) -> Result:
            client = self._client
            try:
                return request(client, timeout)
            except KafkaException as error:
                if error.args[0].code() in _BROKER_LOST and time.monotonic() > self._made_at + CALL_SECONDS:
                    self._client, self._made_at = self._clients.admin(), time.monotonic()
                # The client's own thread may still hold this exception. If its traceback held the last
                # reference to the client, that thread would destroy it, and librdkafka would abort.
                raise KafkaException(error.with_traceback(None).args[0]) from None
            finally:
                client.poll(0)  # Its log lines queue up otherwise.

        doing = f"a request to {action}"
        try:
            return RetryPolicy.of_seconds(self._seconds, doing).call(
                doing, attempt, lambda error: error.code() in _TRANSIENT - {harmless}
            )
        except KafkaException as error:
            code = error.args[0].code()
            if code == harmless:
                return None
            if code in NOT_ALLOWED:
                raise ClusterError(
                    f"Not allowed to {action}. {ACL_ADVICE}", refused=True, code=code
                ) from None
            raise ClusterError(f"Cannot {action}: {cause(error)}", code=code) from None
