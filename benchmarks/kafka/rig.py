"""What the Kafka benchmarks share: a broker, input topics, and one way to measure a process."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks import datasets
from spep.events import Texts
from spep.kafka.admin import ClusterAdmin
from spep.kafka.clients import Clients
from spep.kafka.feed import prepare_topic, send
from spep.kafka.sample import topic_spans
from spep.kafka.topics import TopicSpec
from spep.settings.connection import ConnectionSettings
from tests.broker import Broker

START_UP_EVENTS = 1000
"""A run on this many events is taken to be all start-up and shutdown."""

_HERE = Path(__file__).parent


class Cost(NamedTuple):
    cpu: float
    """User plus system seconds of the whole process, librdkafka's threads included."""
    wall: float


class Rate(NamedTuple):
    events: int
    whole: Cost
    start_up: Cost

    @property
    def steady(self):
        """Events per CPU-second, start-up left out."""
        return (self.events - START_UP_EVENTS) / (self.whole.cpu - self.start_up.cpu)

    @property
    def overall(self):
        return self.events / self.whole.cpu


class Input(NamedTuple):
    topic: str
    events: int
    horizon: str


def parser(description, sets=tuple(datasets.HORIZONS), events=1_000_000):
    arguments = datasets.parser(description, sets)
    arguments.add_argument("--events", type=int, default=events, help="each set is repeated or cut to this")
    arguments.add_argument(
        "--brokers", help="a running Kafka, where topics are left behind; else one is started"
    )
    return arguments


def load(folder, name, size):
    events = datasets.repeated(datasets.load(folder, name), size)
    if not events.keys.lengths().any():
        return events._replace(keys=Texts.of(["all"] * size))  # Quix keeps no state without a key.
    return events


@contextmanager
def open_rig(brokers):
    with ExitStack() as stack:
        yield Rig(brokers or stack.enter_context(Broker(optimised=True)).address)


class Rig:
    def __init__(self, brokers):
        self.brokers = brokers
        self.clients = Clients(ConnectionSettings(brokers=brokers))
        self.admin = ClusterAdmin(self.clients)

    def new_topic(self, partitions=1):
        topic = new_name()
        self.admin.ensure([TopicSpec(topic, partitions)])
        return topic

    def fill(self, events, horizon, partitions=1):
        topic = new_name()
        prepare_topic(self.admin, topic, partitions, [events])
        return Input(topic, sum(send(self.clients, topic, [events])), horizon)

    def fill_pair(self, events, horizon, partitions=1):
        """The input, and its first events alone for measuring start-up."""
        return [self.fill(part, horizon, partitions) for part in (events, events.between(0, START_UP_EVENTS))]

    def spep_command(self, topic, horizon, name, *flags):
        where = ["--brokers", self.brokers, "--topic", topic, "--name", name]
        return [sys.executable, "-m", "spep", "run", *where, "--horizon", horizon, *flags]

    def spep(self, source, *flags):
        flags = ["--publish-history", "--stop-at-end", *flags]
        name = new_name()
        cost = measure(self.spep_command(source.topic, source.horizon, name, *flags))
        self.check_consumed(name, source)
        return cost

    def check_consumed(self, name, source):
        consumed = sum(position.offset for position in self.admin.group_offsets(name))
        if consumed < source.events:
            sys.exit(f"{name} committed only {consumed:,} of {source.events:,} events.")

    def bare(self, source):
        return self._peer([sys.executable, _HERE / "bare_loop.py"], source)

    def quix(self, source, python):
        return self._peer([python, _HERE / "quix_counter.py"], source)

    def _peer(self, program, source):
        output = self.new_topic()
        cost = measure([*program, self.brokers, source.topic, output, str(source.events)])
        written = sum(map(len, topic_spans(self.clients, output).values()))
        if written != source.events:
            sys.exit(f"{program[-1]} wrote {written:,} records for {source.events:,} events.")
        self.admin.delete_topic(output)
        return cost


def rate(run, pair):
    """Measure `run` on both inputs of a pair. A first run on the small one warms every cache."""
    whole, small = pair
    run(small)
    start_up = run(small)
    return Rate(whole.events, run(whole), start_up)


def new_name():
    return f"bench-{uuid.uuid4().hex[:8]}"


class Process:
    """A child whose output is shown only if it fails. Leaving `with` kills it, if it still runs."""

    def __init__(self, command):
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._began = time.monotonic()
        self.child = subprocess.Popen(command, stdout=self._output, stderr=self._output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()
        self._output.close()

    def finish(self):
        _, status, usage = os.wait4(self.child.pid, 0)
        self.child.returncode = os.waitstatus_to_exitcode(status)
        if self.child.returncode:
            self._output.seek(0)
            sys.exit(f"{self.child.args} failed:\n{self._output.read()[-3000:]}")
        return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - self._began)


def measure(command):
    with Process(command) as process:
        return process.finish()
