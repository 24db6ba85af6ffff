"""Whether a worker is alive, and whether it is ready."""

import time

STUCK_AFTER_SECONDS = 120
"""Longer than the first-ever compile, and than any one call to a broker that is away."""


class Health:
    """Written by the poll loop, read by the server's threads."""

    def __init__(self) -> None:
        self.waiting_for: str | None = "the first answer from the broker"
        """What keeps the worker from being ready, or None. It is served, so it holds no secret."""
        self.beat()

    def beat(self) -> None:
        """Call on every turn of the poll loop, and of any loop that waits for the broker."""
        self._last_beat = time.monotonic()

    def why_not_alive(self) -> str | None:
        silence = time.monotonic() - self._last_beat
        return f"the poll loop has not turned for {silence:.0f} s" if silence > STUCK_AFTER_SECONDS else None

    def why_not_ready(self) -> str | None:
        waiting_for = self.waiting_for
        return self.why_not_alive() or (waiting_for and f"waiting for {waiting_for}")
