"""The fault harness on three brokers. It adds faults of the cluster, and judges availability too.

    python -m tests.kafka.cluster_faults --faults 200 --seed 1 --protocol consumer

The run fails if the output differs from an undisturbed run's, if a worker exits, or if the workers take over
20 s to be at work again once the cluster has recovered. SIGUSR1 skips the remaining faults.
"""

import argparse
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from itertools import takewhile
from pathlib import Path
from signal import SIGUSR1, signal
from typing import NamedTuple

from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.clients import Clients
from spep.kafka.client.topics import TopicSpec
from spep.settings.connection import ConnectionSettings
from tests.cluster import BROKER_IDS, GROUPS, TRANSACTIONS, Cluster
from tests.kafka.faults import (
    IN_A_SPLIT,
    NEVER_COMPACTED,
    OF_WORKERS,
    PARTITIONS,
    TINY_SEGMENTS,
    Harness,
    shuffled_faults,
)
from tests.kafka.trial import PROTOCOLS, Trial, wait_until

RESUME_SECONDS = 20
SPELL_SECONDS = 6
"""How long replicas are too few, or a quota holds: longer than the workers' transactions may last."""
QUOTA_BYTES = 2_000
"""A second, which is far less than the workers write."""
COMPACTION_LAG_SECONDS = 60

OF_THE_CLUSTER = [
    "rolling restart",
    "kill group coordinator",
    "kill transaction coordinator",
    "kill leader",
    "pause a broker",
    "too few replicas",
    "quota",
]
# One fault a round splits or moves a model, so that several workers have transactions.
_OF_WORKERS = [*OF_WORKERS, ("kill", "after the commit" + IN_A_SPLIT)]


class Pause(NamedTuple):
    fault: str
    since_fault: float
    since_recovery: float
    """Seconds until the workers were at work again. A fault of a worker ends when it has been inflicted."""


class ClusterTrial(Trial):
    """Its input has three replicas. Workers find that out for themselves."""

    def __init__(self, cluster, topic, folder, partitions=PARTITIONS, seed=0):
        admin = ClusterAdmin(Clients(ConnectionSettings(brokers=cluster.address)), len(BROKER_IDS))
        admin.ensure([TopicSpec(topic, partitions)])
        super().__init__(cluster.address, topic, folder, partitions, seed=seed)
        self.admin = admin

    def new_producer(self, **properties):
        # The input must flow again before the workers are judged on it, and their quota is not its own.
        return super().new_producer(**{"client.id": "input", "socket.timeout.ms": 3000} | properties)

    def wait_until_at_work(self, workers, seconds=120):
        """Until each partition has committed a record that is not there yet, and every worker is ready."""
        ends = self.ends()

        def is_at_work():
            for worker in workers:
                assert worker.exit_code is None, f"A worker exited with {worker.exit_code}:\n{worker.log}"
            has_moved = all(map(int.__gt__, self.committed(), ends, strict=False))
            return has_moved and all(worker.get("/readyz")[0] == 200 for worker in workers)

        wait_until(is_at_work, "the workers to be at work", seconds)


class ClusterHarness(Harness):
    def __init__(self, cluster, trial, seed, protocol="classic", flaw=None):
        # The archive of the state topic is held up by these faults too, and must stay ahead of the cleaner.
        settings = TINY_SEGMENTS | {"min.compaction.lag.ms": str(COMPACTION_LAG_SECONDS * 1000)}
        trial.admin.ensure(
            [TopicSpec(trial.topics.state, trial.partitions, {"cleanup.policy": "compact"}, settings)]
        )
        self._made_at = time.monotonic()
        # Every transaction is replicated, and the four nodes share the machine with the workers.
        super().__init__(None, trial, seed, protocol, flaw, ["--commit-interval", "250ms"])
        self.pauses = []
        self._cluster = cluster

    def _inflict(self, kind, place):
        if kind in OF_THE_CLUSTER:
            # A broker that was killed starts during the workers' faults that follow, and is back by now.
            self._cluster.wait_until_served_by(BROKER_IDS)
            self._fault, self._began = kind, time.monotonic()
            getattr(self, "_" + kind.replace(" ", "_"))()
        else:
            super()._inflict(kind, place)
            self._fault, self._began = " ".join(filter(None, (kind, place))), time.monotonic()
            self._judge()

    def _judge(self):
        """Call at the moment when the cluster has recovered."""
        recovered = time.monotonic()
        self._trial.wait_until_at_work(self._workers)
        now = time.monotonic()
        self.pauses.append(Pause(self._fault, now - self._began, now - recovered))

    def _rolling_restart(self):
        for number, broker in self._cluster.brokers.items():
            self._cluster.wait_until_served_by(BROKER_IDS)
            self._began = time.monotonic()
            self._while_away(number, broker.stop, broker.launch)

    def _kill_group_coordinator(self):
        self._kill(self._cluster.leader(GROUPS))

    def _kill_transaction_coordinator(self):
        self._kill(self._cluster.leader(TRANSACTIONS))

    def _kill_leader(self):
        topics = self._trial.topics
        topic = self._rng.choice([self._trial.topic, topics.state, topics.predictions])
        self._kill(self._cluster.leader(topic))

    def _kill(self, number):
        broker = self._cluster.brokers[number]
        self._while_away(number, broker.kill, broker.launch)

    def _pause_a_broker(self):
        number = self._rng.choice(BROKER_IDS)
        self._while_away(number, self._cluster.brokers[number].pause, self._cluster.brokers[number].resume)

    def _while_away(self, number, take_away, bring_back):
        """The workers must get back to work with the other two brokers."""
        take_away()
        self._cluster.wait_until_served_by([other for other in BROKER_IDS if other != number])
        self._judge()
        bring_back()

    def _too_few_replicas(self):
        last, *paused = self._rng.sample(BROKER_IDS, len(BROKER_IDS))
        for number in paused:
            self._cluster.brokers[number].pause()
        self._cluster.wait_until_listed([last])
        time.sleep(SPELL_SECONDS)
        for number in paused:
            self._cluster.brokers[number].resume()
        self._cluster.wait_until_served_by([last, *paused])
        self._judge()

    def _quota(self):
        self._cluster.set_producer_quota("spep", QUOTA_BYTES)
        time.sleep(SPELL_SECONDS)
        self._cluster.set_producer_quota("spep", None)
        self._judge()

    def _finish(self):
        self._cluster.wait_until_served_by(BROKER_IDS)
        is_too_short_to_compact = time.monotonic() < self._made_at + 3 * COMPACTION_LAG_SECONDS
        wrong = Counter(super()._finish())
        if is_too_short_to_compact:
            del wrong[NEVER_COMPACTED]
        wrong["slow to resume"] = sum(pause.since_recovery > RESUME_SECONDS for pause in self.pauses)
        return dict(+wrong)


def print_pauses(pauses):
    by_fault = defaultdict(list)
    for pause in pauses:
        by_fault[pause.fault].append(pause)
    print(f"{'Seconds to resume after':32}times  median  longest  longest with the fault")
    for fault, found in sorted(by_fault.items()):
        _, whole, seconds = zip(*found, strict=True)
        print(
            f"{fault:32}{len(found):5}{statistics.median(seconds):8.1f}{max(seconds):9.1f}{max(whole):9.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--protocol", choices=list(PROTOCOLS), default="classic")
    parser.add_argument("--only", choices=OF_THE_CLUSTER, nargs="+", help="inflict no other faults")
    options = parser.parse_args()
    kinds = [(kind, None) for kind in options.only or OF_THE_CLUSTER] + ([] if options.only else _OF_WORKERS)
    folder, began = Path(tempfile.mkdtemp(prefix="spep-faults-")), time.monotonic()
    enough = threading.Event()
    signal(SIGUSR1, lambda *_: enough.set())
    print(f"The workers' logs are in {folder}", flush=True)
    with Cluster() as cluster, ClusterTrial(cluster, "alarms", folder, seed=options.seed) as trial:
        harness = ClusterHarness(cluster, trial, options.seed, options.protocol)

        def tell(text):
            seconds = harness.pauses[-1].since_recovery
            print(f"{time.monotonic() - began:6.0f} s  {text}, at work after {seconds:.1f} s", flush=True)

        faults = shuffled_faults(options.faults, options.seed, kinds)
        try:
            wrong = harness.run(takewhile(lambda _: not enough.is_set(), faults), tell)
        finally:
            print_pauses(harness.pauses)
    if wrong:
        sys.exit(f"FAILED after {harness.done.total()} faults: {wrong}")
    print(
        f"{harness.done.total()} faults. Nothing was lost, repeated, changed or reordered, or slow to resume."
    )


if __name__ == "__main__":
    main()
