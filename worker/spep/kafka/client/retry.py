"""Repeats calls to a broker that may be away. Each call is short, so a request to stop is soon heard."""

import logging
import time
from collections.abc import Callable

from confluent_kafka import KafkaError, KafkaException

from spep.kafka.client.errors import ClusterError, cause, raise_if_permanent

CALL_SECONDS = 2.0
"""How long a first call to the broker may block."""

_LONGEST_CALL_SECONDS = 8.0
_BACKOFF_SECONDS = 0.1

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """What was being waited for is no longer wanted."""


class RetryPolicy:
    """Repeats calls until they succeed. `between` runs after each failure, and may raise to end the wait."""

    def __init__(self, between: Callable[[], None]) -> None:
        self.between = between
        self.last_error: KafkaError | None = None
        """Why the call in progress is being repeated."""

    @classmethod
    def of_seconds(cls, seconds: float, doing: str) -> RetryPolicy:
        """Gives up with a ClusterError that many seconds from now."""
        deadline = time.monotonic() + seconds

        def give_up_when_late() -> None:
            if time.monotonic() > deadline:
                reason = f" {cause(policy.last_error)}" if policy.last_error else ""
                raise ClusterError(f"Kafka did not finish {doing} within {seconds:.0f} s.{reason}")

        policy = cls(give_up_when_late)
        return policy

    def call[Result](
        self,
        doing: str,
        attempt: Callable[[float], Result],
        retries: Callable[[KafkaError], bool] = lambda _: True,
    ) -> Result:
        """`attempt` takes a timeout in seconds. An error that `retries` turns down is raised as it is."""
        timeout = CALL_SECONDS
        try:
            while True:
                try:
                    return attempt(timeout)
                except KafkaException as exception:
                    error: KafkaError = exception.args[0]
                    if not retries(error):
                        raise
                    raise_if_permanent(error, doing)
                log.debug("Trying %s again: %s", doing, cause(error))
                if error.code() == KafkaError._TIMED_OUT:
                    # A new call starts afresh, so a slow broker would never finish a short one.
                    timeout = min(timeout + 1, _LONGEST_CALL_SECONDS)
                self.last_error = error
                self.between()
                time.sleep(_BACKOFF_SECONDS)
        finally:
            self.last_error = None
