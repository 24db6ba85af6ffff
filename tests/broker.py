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

KAFKA_VERSION = "4.2.2"
"""4.3.0 to 4.4.0 end a transaction without the markers of a partition that has no leader (KAFKA-20734)."""
HOST = "127.0.0.1"
HOW_TO_GET_ONE = "This test needs Kafka: install Java 25 and Maven 3.10, or start Docker."

_JARS = Path(__file__).parent.parent / ".kafka"
_BROKER_POM = Path(__file__).with_name("kafka-pom.xml")
_CLUSTER_ID = "c3BlcC10ZXN0LWJyb2tlcg"
_START_SECONDS = 180
_QUICK_START = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]
_PROPERTIES = {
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


def jars(version=KAFKA_VERSION, pom=_BROKER_POM):
    """The folder of the jars that the pom lists for that release. Maven fetches them the first time."""
    folder = _JARS / (version if pom == _BROKER_POM else f"{pom.stem}-{version}")
    _JARS.mkdir(exist_ok=True)
    with (_JARS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = _JARS / f"{folder.name}.partial"
            options = [f"-Dkafka.version={version}", f"-DoutputDirectory={partial}"]
            subprocess.run(
                ["mvn", "-q", "-B", "-f", pom, *options, "dependency:copy-dependencies"], check=True
            )
            partial.rename(folder)
    return folder


def can_start():
    return has_java() or (
        shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    )


class Broker:
    """One KRaft node. Inside `with`, it runs at `address`; its ports and data outlast `stop` and `kill`.

    `listeners` maps the names of further listeners to security protocols; see `addresses`. Files that
    `properties` name belong in `folder`, and so do plug-in classes. `optimised` trades a slower start for
    the JVM's full speed.
    """

    def __init__(self, properties=None, *, listeners=None, port=0, optimised=False, version=KAFKA_VERSION):
        self._resources = ExitStack()
        self.folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="spep-kafka-")))
        self.properties = dict(properties or {})
        self.system_properties = {"log4j2.level": "WARN"}
        self.version, self.heap = version, "1g"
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
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.kill()
        self._resources.close()

    def start(self):
        self.launch()
        self._wait_until_ready()

    def launch(self):
        """Start, without waiting for it to answer."""
        is_new = not (self.folder / "data").exists()
        properties = _PROPERTIES | self._identity() | self.properties
        config = self.folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        script = f"exec {self._java(self._optimised)} kafka.Kafka '{config}'"
        if is_new and "process.roles" in properties:
            script = (
                f"{self._java()} kafka.tools.StorageTool format -t {_CLUSTER_ID} -c '{config}' && {script}"
            )
        self._node = self._run(script)

    def stop(self):
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def restart(self):
        self.stop()
        self.start()

    def pause(self):
        self._node.signal(signal.SIGSTOP)

    def resume(self):
        self._node.signal(signal.SIGCONT)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _end(self, signal_number):
        if self._node:
            self._node.end(signal_number)
            self._node = None

    def _java(self, optimised=False):
        options = [f"-Xmx{self.heap}", "-XX:+UseSerialGC", *([] if optimised else _QUICK_START)]
        options += [f"'-D{name}={value}'" for name, value in self.system_properties.items()]
        return f"java {' '.join(options)} -cp '{_runtime().jars(self.version)}/*:{self.folder}'"

    def _run(self, script):
        return _runtime()(f"exec >>'{self.folder}/log' 2>&1; {script}", self.folder, self._ports.values())

    def _identity(self):
        """The properties that say what this node is, and where."""
        return self._listening(self._ports) | {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
        }

    def _listening(self, names):
        advertised = ",".join(f"{name}://{self.addresses[name]}" for name in names if name != "CONTROLLER")
        return {
            "log.dirs": self.folder / "data",
            "listeners": ",".join(f"{name}://{_runtime().bind_host}:{self._ports[name]}" for name in names),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
        } | ({"advertised.listeners": advertised} if advertised else {})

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


class ZooKeeperBroker(Broker):
    """A release from before KRaft. ZooKeeper runs beside it, on the port that a controller would have."""

    def launch(self):
        server = f"org.apache.zookeeper.server.ZooKeeperServerMain '{self.folder}/zookeeper.properties'"
        (self.folder / "zookeeper.properties").write_text(
            f"dataDir={self.folder}/zookeeper\nclientPortAddress={HOST}\n"
            f"clientPort={self._ports['CONTROLLER']}\nadmin.enableServer=false\n"
        )
        self.system_properties["zookeeper.jmx.log4j.disable"] = "true"
        self._resources.callback(self._run(f"exec {self._java()} {server}").end, signal.SIGKILL)
        super().launch()

    def _identity(self):
        return self._listening(["PLAINTEXT"]) | {
            "zookeeper.connect": self.addresses["CONTROLLER"],
            "zookeeper.connection.timeout.ms": _START_SECONDS * 1000,
        }


def has_java():
    """Without it, a single node of the usual release runs in Docker."""
    return bool(shutil.which("java") and ((_JARS / KAFKA_VERSION).exists() or shutil.which("mvn")))


def _runtime():
    return _Process if has_java() else _Container


class _Process:
    bind_host = HOST
    jars = staticmethod(jars)

    def __init__(self, script, folder, ports):
        self._process = subprocess.Popen(["sh", "-c", script], stdin=subprocess.DEVNULL)

    def is_running(self):
        return self._process.poll() is None

    def signal(self, signal_number):
        self._process.send_signal(signal_number)

    def end(self, signal_number):
        self.signal(signal_number)
        self._process.wait()


class _Container:
    bind_host = "0.0.0.0"

    @staticmethod
    def jars(_version):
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
