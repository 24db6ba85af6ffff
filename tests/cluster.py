"""Three real brokers on loopback. Kafka's own topics have three replicas, and a write needs two in sync."""

import socket
import struct
from contextlib import ExitStack, suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.broker import Broker
from tests.kafka.trial import wait_until

BROKER_IDS = (1, 2, 3)
GROUPS, TRANSACTIONS = "__consumer_offsets", "__transaction_state"
MIN_IN_SYNC = 2

_CONTROLLER_ID = 9
_PROPERTIES = {
    # default.replication.factor stays at 1, as it often does by oversight.
    "min.insync.replicas": MIN_IN_SYNC,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": MIN_IN_SYNC,
    # So the leader of partition 0 is the coordinator of every group, or of every transaction.
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    # A broker that is back soon leads again, so that the next fault finds work on it.
    "leader.imbalance.check.interval.seconds": 5,
    # A coordinator waits this long for a frozen broker to take a transaction's markers. The default is 30 s,
    # and until then no client can end that transaction or read past it.
    "request.timeout.ms": 4000,
    "num.network.threads": 1,
    "num.io.threads": 2,
}


class _Node(Broker):
    def __init__(self, node_id, controller=None):
        super().__init__(_PROPERTIES)
        self.heap = "384m"
        self._id, self._controller = node_id, controller or self

    def _identity(self):
        is_controller = self._controller is self
        return self._listening(["CONTROLLER" if is_controller else "PLAINTEXT"]) | {
            "process.roles": "controller" if is_controller else "broker",
            "node.id": self._id,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"{_CONTROLLER_ID}@{self._controller.addresses['CONTROLLER']}",
        }


class Cluster:
    """Inside `with`, it runs at `address`. The controller is a fourth node, so two brokers can be away."""

    def __enter__(self):
        with ExitStack() as nodes:
            controller = _Node(_CONTROLLER_ID)
            self.brokers = {number: _Node(number, controller) for number in BROKER_IDS}
            for node in (controller, *self.brokers.values()):
                nodes.callback(node.close)
                node.launch()
            self.address = ",".join(broker.address for broker in self.brokers.values())
            self.wait_until_served_by(BROKER_IDS)
            self._nodes = nodes.pop_all()
        return self

    def __exit__(self, *_):
        self._nodes.close()

    def leader(self, topic, partition=0):
        def described():
            metadata = self._metadata(BROKER_IDS[0])
            return metadata and metadata.topics.get(topic)

        return wait_until(described, f"a broker to know of {topic}").partitions[partition].leader

    def wait_until_served_by(self, numbers):
        """Until the cluster lists just these brokers, and each partition has a leader and them in sync."""

        def is_settled(metadata):
            partitions = [each for topic in metadata.topics.values() for each in topic.partitions.values()]
            return set(metadata.brokers) == set(numbers) and all(
                each.leader in numbers and set(each.isrs) == set(each.replicas) & set(numbers)
                for each in partitions
            )

        self._wait_for(is_settled, numbers[0], f"brokers {numbers} to serve every partition")

    def wait_until_listed(self, numbers):
        self._wait_for(lambda metadata: set(metadata.brokers) == set(numbers), numbers[0], f"only {numbers}")

    def set_producer_quota(self, client_id, bytes_a_second):
        set_producer_quota(self.brokers[BROKER_IDS[0]].address, client_id, bytes_a_second)

    def _wait_for(self, condition, asked, what):
        wait_until(lambda: (metadata := self._metadata(asked)) and condition(metadata), what, 180)

    def _metadata(self, asked):
        """By a new client each time: an old one may be waiting for the very broker that is away."""
        client = AdminClient({"bootstrap.servers": self.brokers[asked].address, "log_level": 0})
        with suppress(KafkaException):
            return client.list_topics(timeout=1)


def _string(text):
    return struct.pack(">h", len(text)) + text.encode()


def set_producer_quota(address, client_id, bytes_a_second):
    """None lifts it. confluent-kafka has no call for this, so here is AlterClientQuotas, version 0."""
    entry = struct.pack(">ii", 1, 1) + _string("client-id") + _string(client_id)
    entry += struct.pack(">i", 1) + _string("producer_byte_rate")
    entry += struct.pack(">d?", bytes_a_second or 0, bytes_a_second is None)
    request = struct.pack(">hhi", 49, 0, 1) + _string("tests") + entry + struct.pack(">?", False)
    host, port = address.split(":")
    with socket.create_connection((host, port), 60) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        *_, error_code = struct.unpack(">iiiih", connection.recv(18, socket.MSG_WAITALL))
    assert error_code == 0
