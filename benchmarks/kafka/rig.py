"""What the Kafka benchmarks share: a broker, input topics, and one way to measure a process."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from benchmarks import datasets, generated
from spep.events import Texts
from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.clients import Clients
from spep.kafka.client.sample import topic_spans
from spep.kafka.client.topics import Topics, TopicSpec
from spep.kafka.tools.feed import prepare_topic, send
from spep.settings.connection import ConnectionSettings
from tests.broker import Broker, jars
from tests.kafka.trial import ANY_TIME

START_UP_EVENTS = 1000
"""A run on this many events is taken to be all start-up and shutdown."""

HORIZONS = generated.HORIZONS
STREAMS_VERSION = "4.4.0"
STORES = ("rocksdb", "memory")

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
    def by_wall(self):
        return (self.events - START_UP_EVENTS) / (self.whole.wall - self.start_up.wall)

    @property
    def overall(self):
        return self.events / self.whole.cpu


class Input(NamedTuple):
    topic: str
    events: int
    horizon: str


def parser(description, sets=tuple(datasets.HORIZONS), events=1_000_000):
    arguments = datasets.parser(description, sets, choices=HORIZONS)
    arguments.add_argument("--events", type=int, default=events, help="each set is repeated or cut to this")
    arguments.add_argument("--rounds", type=int, default=3, help="of which a rate is the median")
    arguments.add_argument(
        "--brokers", help="a running Kafka, where topics are left behind; else one is started"
    )
    return arguments


def load(folder, name, size=None):
    events = generated.load(folder, name, size)
    if not events.keys.lengths().any():
        return events._replace(keys=Texts.of(["all"] * events.size))  # Quix keeps no state without a key.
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
        # Quix passes timestamps on, and a set that is repeated often enough reaches the future.
        self.admin.ensure([TopicSpec(topic, partitions, advised=ANY_TIME)])
        return topic

    def fill(self, events, horizon, partitions=1):
        topic = new_name()
        prepare_topic(self.admin, topic, partitions, [events])
        return Input(topic, sum(send(self.clients, topic, [events])), horizon)

    def fill_pair(self, events, horizon, partitions=1):
        """The input, and its first events alone for measuring start-up."""
        return [self.fill(part, horizon, partitions) for part in (events, events.between(0, START_UP_EVENTS))]

    def spep(self, source, workers=1, flags=()):
        name = new_name()
        command = self._command(
            source.topic, source.horizon, name, "--publish-history", "--stop-at-end", *flags
        )
        cost = measure(*[command] * workers)
        self.check_consumed(name, source.topic, source.events)
        return cost

    @contextmanager
    def running_worker(self, topic, horizon, *flags, name=None):
        """A worker whose deployment has made its first commit."""
        name = name or new_name()
        with Process(self._command(topic, horizon, name, *flags), name) as worker:
            while worker.is_running() and not self._has_state(name):
                time.sleep(0.2)
            yield worker

    def check_consumed(self, group, topic, events):
        consumed = sum(max(each.offset, 0) for each in self.admin.group_offsets(group, topic))
        if consumed < events:
            sys.exit(f"{group} committed only {consumed:,} of {events:,} events.")

    def _has_state(self, name):
        state = Topics(name).state
        return self.admin.describe(state) and any(topic_spans(self.clients, state).values())

    def _command(self, topic, horizon, name, *flags):
        where = ["--brokers", self.brokers, "--topic", topic, "--name", name]
        return [sys.executable, "-m", "spep", "run", *where, "--horizon", horizon, *flags]

    def bare(self, source):
        return self._peer([sys.executable, _HERE / "bare_loop.py"], source)

    def quix(self, source, python):
        return self._peer([python, _HERE / "quix_counter.py"], source)

    def streams(self, source, store):
        with tempfile.TemporaryDirectory() as state:
            program = ["java", "-cp", _streams_class_path(), "StreamsCounter", store, state]
            return self._peer(program, source, is_transactional=True)

    def _peer(self, program, source, is_transactional=False):
        output = self.new_topic()
        cost = measure([*program, self.brokers, source.topic, output, str(source.events)])
        written = sum(map(len, topic_spans(self.clients, output).values()))
        if is_transactional:  # Then the markers take offsets too, and the group is named after the output.
            self.check_consumed(output, source.topic, source.events)
            self.admin.delete_topic(f"{output}-counts-changelog")
        if written < source.events or (written > source.events and not is_transactional):
            sys.exit(f"{program} wrote {written:,} records for {source.events:,} events.")
        self.admin.delete_topic(output)
        return cost


@cache
def _streams_class_path():
    folder = jars(STREAMS_VERSION, _HERE / "streams-pom.xml")
    source = _HERE / "StreamsCounter.java"
    subprocess.run(["javac", "--release=25", "-cp", f"{folder}/*", "-d", folder, source], check=True)
    return f"{folder}:{folder}/*"


def rate(run, pair):
    """Measure `run` on both inputs of a pair. A first run on the small one warms every cache."""
    whole, small = pair
    run(small)
    start_up = run(small)
    return Rate(whole.events, run(whole), start_up)


def rates(runs, rounds):
    """For each run and its pair, the median rate. They take turns, as a shared machine's speed drifts."""
    found = [[rate(run, pair) for run, pair in runs] for _ in range(rounds)]
    return [sorted(each, key=attrgetter("steady"))[rounds // 2] for each in zip(*found, strict=True)]


def new_name():
    return f"bench-{uuid.uuid4().hex[:8]}"


def print_row(*cells):
    print("|", " | ".join(cell or "" for cell in cells), "|", flush=True)


class Process(AbstractContextManager):
    """A child whose output is shown only if it fails. Leaving `with` kills it, if it still runs."""

    def __init__(self, command, name=None):
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._child = subprocess.Popen(command, stdout=self._output, stderr=self._output)
        self.name, self.pid = name, self._child.pid

    def __exit__(self, *_):
        self._child.kill()
        self._child.wait()
        self._output.close()

    def is_running(self):
        self._child.poll()
        self._exit_if_failed()
        return self._child.returncode is None

    def cpu_at_exit(self):
        _, status, usage = os.wait4(self.pid, 0)
        self._child.returncode = os.waitstatus_to_exitcode(status)
        self._exit_if_failed()
        return usage.ru_utime + usage.ru_stime

    def _exit_if_failed(self):
        if self._child.returncode:
            self._output.seek(0)
            sys.exit(f"{self._child.args} failed:\n{self._output.read()[-3000:]}")


def measure(*commands):
    """Run these side by side, to their ends."""
    began = time.monotonic()
    with ExitStack() as stack:
        processes = [stack.enter_context(Process(command)) for command in commands]
        return Cost(sum(process.cpu_at_exit() for process in processes), time.monotonic() - began)
