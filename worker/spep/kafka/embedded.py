"""A Kafka cluster inside this process: librdkafka's mock, for `demo` only.

It has groups, but no isolation, fencing, compaction or admin API, and keeps 5 MiB a partition.
"""

from collections.abc import Sequence

from confluent_kafka import Producer

from spep.kafka.clients import Clients
from spep.kafka.topics import TopicInfo, TopicSpec
from spep.settings.connection import ConnectionSettings


class EmbeddedCluster:
    """Listens on loopback for as long as this object lives, and is its own `TopicAdmin`."""

    def __init__(self) -> None:
        self._host = Producer({"test.mock.num.brokers": 1, "log_level": 3})
        (broker,) = self._host.list_topics(timeout=30).brokers.values()
        self.clients = Clients(ConnectionSettings(brokers=f"{broker.host}:{broker.port}"))

    def require(self, topic: str) -> TopicInfo:
        # Asking for a topic creates it, always with the same number of partitions.
        return TopicInfo(len(self._host.list_topics(topic, timeout=30).topics[topic].partitions), id="")

    def ensure(self, specs: Sequence[TopicSpec]) -> None:
        for spec in specs:
            self.require(spec.name)
