"""A real Apache Kafka node on loopback, for tests and benchmarks. `make kafka` runs one by hand."""

import argparse
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

KAFKA_VERSION = "4.3.2"
HOST = "127.0.0.1"
HOW_TO_GET_ONE = "This test needs Kafka: install Java 17+ and Maven, or start Docker."

_JARS = Path(__file__).parent.parent / ".kafka" / KAFKA_VERSION
_CLUSTER_ID = "c3BlcC10ZXN0LWJyb2tlcg"
_START_SECONDS = 180
_QUICK_START = ["-XX:TieredStopAtLevel=1"]
_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 2,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    # The defaults of these make a test wait for tens of seconds.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.consumer.min.session.timeout.ms": 6000,
    "group.consumer.session.timeout.ms": 6000,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "group.consumer.heartbeat.interval.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    # Retention would delete the old events that tests send, at a moment that no test chose.
    "log.retention.ms": -1,
    "num.network.threads": 2,
    "num.io.threads": 4,
}
# Kafka's default. If Kafka 4.3 times a transaction out while it is still starting, it can record the abort
# without writing the markers, and the transaction then hangs or is committed with the next.
_AFTER_A_RESTART = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 10_000}


@contextmanager
def reserved_port(port=0):
    """A loopback port that refuses connections until a server of ours listens on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, port))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()  # Only Linux lets a server bind beside the holder.
        yield port


def can_start():
    return _has_java() or (
        shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    )


class Broker:
    """One KRaft node. Inside `with`, it runs at `address`; its ports and data outlast `stop` and `kill`.

    `listeners` maps the names of further listeners to security protocols; see `addresses`. Files that
    `properties` name belong in `folder`. `optimised` trades a slower start for the JVM's full speed.
    """

    def __init__(self, properties=None, *, listeners=None, port=0, optimised=False):
        self._resources = ExitStack()
        self.folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="spep-kafka-")))
        self.properties = dict(properties or {})
        self.system_properties = {"log4j2.level": "WARN"}
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"} | (listeners or {})
        self._ports = {
            name: self._resources.enter_context(reserved_port(port if name == "PLAINTEXT" else 0))
            for name in self._protocols
        }
        self.addresses = {name: f"{HOST}:{port}" for name, port in self._ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        self._optimised = optimised
        self._node = None

    def __enter__(self):
        self._resources.callback(self.kill)
        try:
            self.start()
        except BaseException:
            self._resources.close()
            raise
        return self

    def __exit__(self, *_):
        self._resources.close()

    def start(self):
        runtime = _Process if _has_java() else _Container
        is_new = not (self.folder / "data").exists()
        config = self._write_config(runtime.bind_host, {} if is_new else _AFTER_A_RESTART)
        defines = " ".join(f"'-D{name}={value}'" for name, value in self.system_properties.items())
        java = f"java -Xmx1g -XX:+UseSerialGC {defines} -cp '{runtime.jars()}/*'"
        quick = " ".join([java, *_QUICK_START])
        script = f"exec {java if self._optimised else quick} kafka.Kafka '{config}'"
        if is_new:
            script = f"{quick} kafka.tools.StorageTool format -t {_CLUSTER_ID} -c '{config}' && {script}"
        self._node = runtime(f"exec >>'{self.folder}/log' 2>&1; {script}", self.folder, self._ports.values())
        self._wait_until_ready()

    def stop(self):
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def restart(self):
        self.stop()
        self.start()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _end(self, signal_number):
        if self._node:
            self._node.end(signal_number)
            self._node = None

    def _write_config(self, bind_host, further):
        advertised = {name: address for name, address in self.addresses.items() if name != "CONTROLLER"}
        own = {
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "listeners": ",".join(f"{name}://{bind_host}:{port}" for name, port in self._ports.items()),
            "advertised.listeners": ",".join(f"{name}://{address}" for name, address in advertised.items()),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
        }
        path = self.folder / "server.properties"
        properties = _PROPERTIES | further | own | self.properties
        path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        return path

    def _wait_until_ready(self):
        admin = AdminClient(
            {
                "bootstrap.servers": self.address,
                "log_level": 0,
                "reconnect.backoff.max.ms": 250,
                "error_cb": lambda _: None,
            }
        )
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and self._node.is_running():
            with suppress(KafkaException):
                if admin.list_topics(timeout=1).brokers:
                    return
            time.sleep(0.1)
        raise RuntimeError(f"Kafka did not start. Its log ends:\n{self.log()[-4000:]}")


def _has_java():
    return bool(shutil.which("java") and (_JARS.exists() or shutil.which("mvn")))


class _Process:
    bind_host = HOST

    @staticmethod
    def jars():
        _JARS.parent.mkdir(exist_ok=True)
        with (_JARS.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _JARS.exists():
                partial = _JARS.with_name("partial")
                pom = Path(__file__).with_name("kafka-pom.xml")
                options = [
                    f"-Dkafka.version={KAFKA_VERSION}",
                    f"-DoutputDirectory={partial}",
                    "dependency:copy-dependencies",
                ]
                subprocess.run(["mvn", "-q", "-B", "-f", pom, *options], check=True)
                partial.rename(_JARS)
        return _JARS

    def __init__(self, script, folder, ports):
        self._process = subprocess.Popen(["sh", "-c", script], stdin=subprocess.DEVNULL)

    def is_running(self):
        return self._process.poll() is None

    def end(self, signal_number):
        self._process.send_signal(signal_number)
        self._process.wait()


class _Container:
    bind_host = "0.0.0.0"

    @staticmethod
    def jars():
        return "/opt/kafka/libs"

    def __init__(self, script, folder, ports):
        from testcontainers.core.container import DockerContainer

        self._container = DockerContainer(f"apache/kafka:{KAFKA_VERSION}", user=os.getuid())
        self._container.with_command(["sh", "-c", script]).with_volume_mapping(str(folder), str(folder), "rw")
        for port in ports:
            self._container.with_bind_ports(port, (HOST, port))
        self._container.start()

    def is_running(self):
        self._container.get_wrapped_container().reload()
        return self._container.get_wrapped_container().status != "exited"

    def end(self, signal_number):
        if self.is_running():
            self._container.get_wrapped_container().kill(int(signal_number))
            self._container.get_wrapped_container().wait()
        self._container.stop()


def main():
    parser = argparse.ArgumentParser(description="Run Apache Kafka on loopback until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092, help="0 picks a free one")
    port = parser.parse_args().port
    if not can_start():
        sys.exit(HOW_TO_GET_ONE)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Broker(port=port) as broker:
        print(
            f"Kafka {KAFKA_VERSION} is at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True
        )
        signal.pause()


if __name__ == "__main__":
    main()
