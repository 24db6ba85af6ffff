"""Real processes for the tests that need them."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
SPEP = [sys.executable, "-m", "spep"]
TIMEOUT_SECONDS = 180


@contextmanager
def running(*command, **options):
    with subprocess.Popen([str(part) for part in command], text=True, **options) as process:
        # A test that reads the output would otherwise wait for ever.
        watchdog = threading.Timer(2 * TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def eventually(check):
    """Retry until the assertions in `check` hold."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            return check()
        except AssertionError, OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.3)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
