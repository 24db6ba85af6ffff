"""Puts the demo together. Apart from demo.py, so that `--help` need not import any of it."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager

from rich.console import Console

from spep.demo.embedded import EmbeddedCluster
from spep.demo.plant import Feeder, alarms
from spep.kafka.client.topics import Topics
from spep.kafka.tools.follow import Follower
from spep.kafka.tools.live_view import show
from spep.kafka.worker.deployment import prepare
from spep.kafka.worker.input import DirectInput
from spep.kafka.worker.loop import Worker
from spep.model.model import compile_kernels
from spep.monitoring.view import Screen
from spep.monitoring.view_model import ViewModel
from spep.settings.input import InputSettings
from spep.settings.lengths import DAY, MINUTE, SECOND
from spep.settings.model import ModelSettings
from spep.settings.worker import WorkerSettings

TOPIC = "plant"
HISTORY_DAYS = 7
HEAD_START_MINUTES = 20
"""Sent at once, so that the first screen is not empty."""

# The plant's clocks agree, so a silent machine's misses need not wait for the default hour.
_MODEL = ModelSettings(horizon="10m", grace="1m")
_WORKER = WorkerSettings(topic=(TOPIC,), outcomes=True, metrics_interval="500ms")


def run_demo(seconds: float) -> None:
    with _waiting("Starting a worker, and a Kafka cluster inside this process."):
        compile_kernels()
    cluster, now = EmbeddedCluster(), int(time.time() * SECOND)
    cluster.create(TOPIC)
    feeder = Feeder(
        cluster.clients.producer(), TOPIC, alarms(now - HISTORY_DAYS * DAY, machines_of_a_kind=28)
    )
    history = feeder.send_until(now)

    screen = Screen(ViewModel(), "demo · a generated plant, a minute every second · horizon 10 min")
    topics = Topics(_WORKER.deployment)
    with (
        _worker(cluster) as check_worker,
        closing(Follower(cluster.clients, topics, cluster.partitions, screen.view)) as follower,
    ):
        with _waiting(f"Learning from the plant's past {HISTORY_DAYS} days: {history:,} alarms."):
            while screen.view.total("events") + screen.view.total("duplicates") < history:
                check_worker()
                follower.poll(0.1)

        def advance(elapsed: float) -> None:
            check_worker()
            feeder.send_until(now + round((HEAD_START_MINUTES + elapsed) * MINUTE))
            screen.footer = f"{seconds - elapsed:.0f} s left · Ctrl-C stops"

        show(follower, screen, seconds, advance)


@contextmanager
def _worker(cluster: EmbeddedCluster) -> Iterator[Callable[[], object]]:
    """Run a worker on a thread. Yields a function that raises its error, if it has failed."""
    input = DirectInput(cluster.clients, cluster, _WORKER, InputSettings(), _MODEL)
    worker = Worker(prepare(cluster.clients, cluster, input, _WORKER, _MODEL))
    with ThreadPoolExecutor(1, "spep-worker") as thread:
        # Not `Future.done`: a Ctrl-C within it can leave its lock held, and the thread could never end.
        ended: list[Future[None]] = []
        thread.submit(worker.run).add_done_callback(ended.append)
        try:
            yield lambda: ended and ended[0].result()
        finally:
            worker.stop()


@contextmanager
def _waiting(message: str) -> Iterator[None]:
    console = Console(stderr=True)
    if not console.is_terminal:
        console.print(message, soft_wrap=True)
    with console.status(message):
        yield
