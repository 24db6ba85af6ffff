"""What a producer's transactions have come to lately."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, ThrottleEvent


class CommitStatus:
    """How a Transactor is faring, for another thread to read. Times are monotonic."""

    def __init__(self) -> None:
        self.committed_at = time.monotonic()
        self.throttled_until = -math.inf
        """The end of the longest delay that a broker has set the producer, for exceeding its quota."""
        self.error: KafkaError | None = None
        """The latest since the last commit."""
        self._tried_until = -math.inf

    def is_pending(self, seconds: float) -> bool:
        """Whether a commit is under way, or has failed within so many seconds."""
        return time.monotonic() - self._tried_until < seconds

    @contextmanager
    def trying(self) -> Iterator[None]:
        before, self._tried_until = self._tried_until, math.inf
        try:
            yield
        except BaseException:
            before = time.monotonic()
            raise
        finally:
            self._tried_until = before

    def note_commit(self) -> None:
        self.committed_at, self.error, self._tried_until = time.monotonic(), None, -math.inf

    def note_throttle(self, event: ThrottleEvent) -> None:
        if event.throttle_time:
            self.throttled_until = max(self.throttled_until, time.monotonic() + event.throttle_time)

    def note_new_producer(self) -> None:
        self.throttled_until = min(self.throttled_until, time.monotonic())
