"""Runs the tutorial's Kafka commands on generated events. As a program, it does so on other releases.

python -m tests.kafka.quick_start 2.8.2 3.9.1
"""

import argparse
import tempfile
import time
from itertools import islice
from pathlib import Path

from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.clients import Clients
from spep.kafka.client.sample import sample
from spep.kafka.client.topics import TopicSpec
from spep.settings.connection import ConnectionSettings
from tests.broker import Broker, ZooKeeperBroker
from tests.kafka.stalls import wait_for_stall
from tests.kafka.trial import Process, alarms, wait_until


class QuickStart:
    def __init__(self, brokers, topic, folder):
        self._brokers, self._topic, self._folder = brokers, topic, folder
        self._clients = Clients(ConnectionSettings(brokers=brokers))
        self._alarms = alarms()
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()

    def start(self, command, *arguments):
        arguments = [command, *arguments, "--brokers", self._brokers, "--topic", self._topic]
        self._started.append(Process(arguments, self._folder / f"{self._topic}-{len(self._started)}"))
        return self._started[-1]

    def finish(self, command, *arguments, exit_code=0):
        process = self.start(command, *arguments)
        assert process.wait() == exit_code, process.log
        return process.log

    def feed(self, size, *arguments):
        rows = (f"{at},pump-{key},{name}\n" for at, key, name in islice(self._alarms, size))
        (file := self._folder / "events.csv").write_text("time,key,event\n" + "".join(rows))
        self.finish("feed", str(file), *arguments)

    def follow_the_tutorial(self):
        """Returns the first worker's log."""
        self.feed(3_000, "--partitions", "2")
        first_log = self.finish("run", "--horizon", "10m", "--outcomes", "--stop-at-end")
        assert "overheat" in self.finish("patterns")

        before = self._predictions()
        worker = self.start("run", "--horizon", "10m", "--outcomes")
        self.feed(1_000)
        wait_until(lambda: worker.exit_code is not None or self._predictions() > before + 100, "predictions")
        watch = self.start("watch")
        watch.wait_for_log("pump-")
        watch.kill()
        worker.stop()
        self.finish("reset", "--yes")
        return first_log

    def stall_on_an_old_message_format(self):
        """It has no transactions. The stall must be reported within a minute."""
        old = TopicSpec("old.metrics", 1, {"message.format.version": "0.10.2"})
        ClusterAdmin(self._clients).ensure([old])
        worker = self.start("run", "--horizon", "10m", "--name", "old", "--log-format", "text")
        worker.wait_for_log("Assigned")
        began = time.monotonic()
        assert "a message format of 0.11" in wait_for_stall(worker, "transaction")
        assert time.monotonic() - began < 60

    def _predictions(self):
        return sample(self._clients, f"{self._topic}.spep.predictions", 1).total


def check_release(version, folder):
    release = tuple(map(int, version.split(".")))
    kind = Broker if release >= (3, 3) else ZooKeeperBroker
    with kind(version=version) as broker, QuickStart(broker.address, "alarms", folder) as quick_start:
        if release < (2, 5):
            assert "needs Kafka 2.5" in quick_start.finish("run", "--horizon", "10m", exit_code=1)
            return "refused, as it cannot fence a worker"
        quick_start.follow_the_tutorial()
        if release < (4, 0):
            kip_848 = ["--horizon", "10m", "-X", "group.protocol=consumer"]
            assert "needs Kafka 4.0" in quick_start.finish("run", *kip_848, exit_code=1)
        if release < (3, 0):
            quick_start.stall_on_an_old_message_format()
        return "the quick start works"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("versions", nargs="*", default=["2.4.1", "2.8.2", "3.9.1", "4.3.2", "4.4.0"])
    for version in parser.parse_args().versions:
        with tempfile.TemporaryDirectory() as folder:
            print(f"Kafka {version}: {check_release(version, Path(folder))}.", flush=True)


if __name__ == "__main__":
    main()
