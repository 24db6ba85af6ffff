"""A topic of generated alarms on a real broker, workers to run on it, and a reader of their output."""

import json
import multiprocessing
import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache, partial
from itertools import count, islice
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from confluent_kafka import TopicPartition

from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.clients import Clients
from spep.kafka.client.offsets import UNCOMMITTED, offsets_at
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.sample import read_spans
from spep.kafka.client.topics import Topics, TopicSpec
from spep.kafka.state.reader import read_states
from spep.kafka.state.records import MANIFEST_KEY
from spep.model import snapshot
from spep.settings.connection import ConnectionSettings
from spep.settings.worker import LATEST
from tests.kafka import splits
from tests.kafka.undisturbed import differences, replay_of_the_journal

TIMEOUT_SECONDS = 120
FIRST_TIME = 1_700_000_000_000
ANY_TIME = {"message.timestamp.after.max.ms": str(2**63 - 1)}
"""Kafka 4 refuses a batch with a timestamp that is an hour ahead, as a wrong clock's is."""
CASCADES = [
    ["low-flow", "vibration", "overheat", "trip"],
    ["leak", "low-pressure", "low-flow"],
    ["surge", "breaker", "restart"],
]
PROTOCOLS = {
    "classic": ["-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=250"],
    "consumer": ["-X", "group.protocol=consumer"],
}


def alarms(seed=0, keys=24):
    """An endless stream of (time, key number, name): each key runs through cascades, with some noise."""
    rng, coming = random.Random(seed), defaultdict(list)
    for step in count():
        key = rng.randrange(keys)
        coming[key] = coming[key] or list(rng.choice(CASCADES))
        name = f"noise-{rng.randrange(6)}" if rng.random() < 0.2 else coming[key].pop(0)
        yield FIRST_TIME + step * 2_000, key, name


def wait_until(condition, what, seconds=TIMEOUT_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.1)
    return result


def _retry_policy():
    return RetryPolicy.of_seconds(TIMEOUT_SECONDS, "a look-up of offsets")


@cache
def _forker():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.kafka.worker_main"])
    return context


def _run(*arguments):
    from tests.kafka.worker_main import run

    run(*arguments)


class Process:
    """One `spep` command."""

    def __init__(self, arguments, stem, flaw=None):
        self._log, self._trap = stem.with_suffix(".log"), stem.with_suffix(".trap")
        self._log.touch()
        self._process = _forker().Process(
            target=_run, args=(arguments, self._log, self._trap, flaw), daemon=True
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def log(self):
        return self._log.read_text()

    @property
    def exit_code(self):
        return self._process.exitcode

    def signal(self, number):
        if self.exit_code is None:
            os.kill(self.pid, number)

    def wait(self, seconds=TIMEOUT_SECONDS):
        self._process.join(seconds)
        assert self.exit_code is not None, f"Still running after {seconds} s:\n{self.log}"
        assert "Traceback" not in self.log, self.log
        return self.exit_code

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log

    def kill(self):
        self.signal(signal.SIGKILL)
        self._process.join()

    def arm(self, place, signal_number):
        """See worker_main for the places."""
        draft = self._trap.with_suffix(".draft")
        draft.write_text(json.dumps([place, int(signal_number)]))
        draft.rename(self._trap)

    def has_sprung(self):
        return not self._trap.exists()

    def disarm(self):
        """Returns False if the trap has sprung already."""
        with suppress(FileNotFoundError):
            self._trap.unlink()
            return True
        return False

    def wait_for_log(self, text, times=1):
        def has_logged():
            ended, log = self.exit_code is not None, self.log
            assert log.count(text) >= times or not ended, f"Ended without {text!r}:\n{log}"
            return log.count(text) >= times

        try:
            wait_until(has_logged, repr(text))
        except TimeoutError as error:
            raise TimeoutError(f"{error} in:\n{self.log}") from None

    def get(self, path):
        """The status and the body of one of the worker's own HTTP pages."""
        self.wait_for_log("/readyz at ")
        address = self.log.split("/readyz at ")[1].split()[0]
        try:
            with build_opener(ProxyHandler({})).open(address + path, timeout=30) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name):
        """The sum of its series."""
        lines = self.get("/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name + "{"))


class Trial:
    """Inside `with`, so that no process outlives it."""

    def __init__(self, brokers, topic, folder, partitions=2, topic_settings=None, seed=0):
        self.brokers, self.topic, self.folder, self.partitions = brokers, topic, folder, partitions
        self.topics = Topics(f"{topic}.spep")
        self.clients = Clients(ConnectionSettings(brokers=brokers))
        self.admin = ClusterAdmin(self.clients)
        self.admin.ensure([TopicSpec(topic, partitions, advised=ANY_TIME | (topic_settings or {}))])
        self.processes = []
        self._alarms, self._kept = alarms(seed), []
        self._producer = self.new_producer()
        self._observer = self.clients.consumer(
            self.topics.name, UNCOMMITTED | {"reconnect.backoff.max.ms": 500}
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
        self._observer.close()

    def new_producer(self, **properties):
        producer = self.clients.producer({"log_level": 0, "reconnect.backoff.max.ms": 500, **properties})
        producer.list_topics(self.topic, 30)
        return producer

    def send(self, size, producer=None):
        self.send_alarms(self.next_alarms(size), producer)

    def next_alarms(self, size):
        return list(islice(self._alarms, size))

    def send_alarms(self, alarms, producer=None):
        producer = self._producer if producer is None else producer
        for at, key, name in alarms:
            value = json.dumps({"event": name})
            producer.produce(self.topic, value, f"pump-{key}", key % self.partitions, timestamp=at)
        assert producer.flush(TIMEOUT_SECONDS) == 0

    def send_untidily(self, size, rng):
        """Some clocks are years wrong, and now and then a partition's alarms are kept for the next call."""
        alarms, slow = self._kept, rng.randrange(2 * self.partitions)
        for at, key, name in self.next_alarms(size):
            alarms.append((rng.choice([1_000, at + 10**11]) if rng.random() < 0.03 else at, key, name))
        self._kept = [each for each in alarms if each[1] % self.partitions == slow]
        self.send_alarms(each for each in alarms if each[1] % self.partitions != slow)

    def send_record(self, value, key=b"odd", partition=0, topic=None):
        self._producer.produce(topic or self.topic, value, key, partition)
        assert self._producer.flush(TIMEOUT_SECONDS) == 0

    def spep(self, command, *arguments, flaw=None):
        arguments = [command, "--brokers", self.brokers, "--topic", self.topic, *arguments]
        self.processes.append(Process(arguments, self.folder / f"{command}-{len(self.processes)}", flaw))
        return self.processes[-1]

    def worker(self, *arguments, history=True, outcomes=True, horizon="5m", protocol="classic", flaw=None):
        usual = ["--horizon", horizon, "--metrics-port", "0", "--log-format", "text", *PROTOCOLS[protocol]]
        usual += ["-X", "transaction.timeout.ms=4000", "-X", "fetch.wait.max.ms=50"]
        usual += ["--metrics-interval", "500ms"] * ("--metrics-interval" not in arguments)
        usual += ["--publish-history"] * history + ["--outcomes"] * outcomes
        return self.spep("run", *usual, *arguments, flaw=flaw)

    def run_to_end(self, *arguments, **options):
        worker = self.worker("--stop-at-end", *arguments, **options)
        assert worker.wait() == 0, worker.log
        return worker

    def ask_for_split(self, home, target, leaving, trap=None):
        """Returns the worker that does it, once it has begun to. `trap` is a place and a signal."""
        draft = self.folder / "split.draft"
        draft.write_text(json.dumps([home, target, leaving, trap]))
        draft.rename(self.folder / splits.REQUEST)
        (granted,) = wait_until(lambda: list(self.folder.glob(f"{splits.GRANTED}.*")), "a split to begin")
        granted.unlink()
        return next(each for each in reversed(self.processes) if granted.suffix == f".{each.pid}")

    def pinned_splits(self, state=None):
        """A flaw that makes a worker split its models after the same records as this deployment did."""
        pins, before = [], {}
        for message in state or self.messages(self.topics.state):
            if message.key() == MANIFEST_KEY:
                header = json.loads(message.value())["header"]
                whole, now = (
                    before.get(message.partition(), []),
                    [number for _, number, *_ in header["cursors"]],
                )
                if 0 < len(now) < len(whole):
                    pins.append((whole, header["records"], sorted({*whole} - {*now})))
                before[message.partition()] = now
        return partial(splits.pin, pins)

    def ends(self, topic=None):
        topic = topic or self.topic
        # This also tells the observer of partitions that were added.
        described = _retry_policy().call("a look-up", partial(self._observer.list_topics, topic))
        partitions = range(len(described.topics[topic].partitions) or self.partitions)
        found = offsets_at(self._observer, topic, partitions, LATEST, _retry_policy())
        return [found[partition] for partition in partitions]

    def committed(self):
        return [entry.offset for entry in self._group_offsets()]

    def saved(self):
        """The offset of each partition's snapshot, as the group is told it."""
        return [int(entry.metadata or -1) for entry in self._group_offsets()]

    def _group_offsets(self):
        # The admin client's call for this can crash the process while the group has no coordinator.
        asked = [TopicPartition(self.topic, partition) for partition in range(self.partitions)]
        return _retry_policy().call("a look-up of offsets", partial(self._observer.committed, asked))

    def wait_until_caught_up(self):
        ends = self.ends()

        def has_caught_up():
            is_running = any(each.exit_code is None for each in self.processes)
            caught_up = all(map(int.__ge__, self.committed(), ends, strict=False))
            assert caught_up or is_running, self.processes[-1].log
            return caught_up

        try:
            wait_until(has_caught_up, "the workers to catch up")
        except TimeoutError as error:
            raise TimeoutError("\n".join([str(error), *(each.log for each in self.processes[-4:])])) from None

    def messages(self, topic):
        """All that is committed, once every transaction open now has ended."""
        ends = self.ends(topic)
        partitions = [(topic, partition) for partition in range(len(ends))]
        wait_until(
            lambda: all(
                end >= ends[partition] for (_, partition), end in self.admin.ends(partitions).items()
            ),
            f"the transactions on {topic} to end",
        )
        spans = {
            number: range(start, ends[number]) for (_, number), start in self.admin.starts(partitions).items()
        }
        return [message for _, messages in read_spans(self.clients, topic, spans) for message in messages]

    def read(self, topic):
        return [json.loads(message.value()) for message in self.messages(topic)]

    def states(self):
        """Of each home that has a model."""
        numbers = range(self.admin.require(self.topics.state).partitions)
        found = sorted(read_states(self.clients, self.topics, numbers, _retry_policy()))
        return {home: stored for home, stored in found if stored and not stored.header.is_stub}

    def budget_shares(self):
        """Each model's part of --max-false-alerts."""
        return [
            snapshot.decode(each.model).parts["aims"]["budget_share"][0] for each in self.states().values()
        ]

    def positions(self):
        """The committed offset of each input partition, as the state topic has it."""
        found = {}
        for stored in self.states().values():
            found |= dict(
                zip((each.number for each in stored.header.cursors), stored.position.offsets, strict=True)
            )
        return [found[number] for number in sorted(found)]

    def totals(self, topics=None):
        """Each home's latest metrics record, without what depends on the moment."""
        records = self.read((topics or self.topics).metrics)
        # Even the offset does: transaction markers after the last event may not have been passed yet.
        return {record["partition"]: record | dict.fromkeys(("at", "lag", "offset")) for record in records}

    def differences_from_undisturbed(self, state=None):
        """How the output differs, by kind, from that of plain models in the journal's order.

        `state` is every record that the state topic has had, for one that is being compacted.
        """
        expected = replay_of_the_journal(self.messages(self.topic), state or self.messages(self.topics.state))
        return self._differences(expected.output, expected.totals)

    def differences_from_a_calm_worker(self, *arguments, **options):
        """The same, from one worker that reads the whole topic in peace. For input that came as a backlog."""
        calm = Topics(f"{self.topic}.calm-{len(self.processes)}")
        self.run_to_end("--name", calm.name, *arguments, **options)
        output = {
            kind: self.messages(getattr(calm, kind)) for kind in ("predictions", "outcomes", "dead_letters")
        }
        return self._differences(output, totals={})

    def _differences(self, output, totals):
        found = Counter()
        for kind, expected in output.items():
            assert expected or kind == "dead_letters", f"No {kind} to compare"
            actual = self.messages(getattr(self.topics, kind))
            found.update({f"{kind} {how}": size for how, size in differences(actual, expected).items()})
        actual = self.totals()
        found["totals changed"] = sum(
            not actual.get(home, {}).items() >= scores.items() for home, scores in totals.items()
        )
        return dict(+found)
