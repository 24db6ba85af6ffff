"""Looks at and changes a real cluster's topics and groups."""

import difflib
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, ResourceType

from spep.errors import InputError
from spep.kafka.client.admin_requests import AdminRequests
from spep.kafka.client.clients import Clients
from spep.kafka.client.creation import BROKER_DEFAULT, SETTINGS_REFUSED, create_topic
from spep.kafka.client.errors import ClusterError
from spep.kafka.client.offsets import UNCOMMITTED, group_offsets, offsets_at
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.topics import Replicas, TopicInfo, TopicSpec, check_name
from spep.settings.worker import EARLIEST, LATEST

log = logging.getLogger(__name__)

Partition = tuple[str, int]

DEFAULT_RECORD_BYTES = 1_000_000
"""librdkafka sends no larger record, and Kafka's default limit is just above it."""

_NO_TOPIC_ID = "A" * 22


class ClusterAdmin:
    def __init__(
        self,
        clients: Clients,
        replication_factor: int | None = None,
        inputs: Sequence[str] = (),
        seconds: float = 30,
    ) -> None:
        """New topics get `replication_factor` copies, or else as many as the `inputs` have.

        A request that fails for a passing cause is repeated for `seconds`.
        """
        self._requests = AdminRequests(clients, seconds)
        self._clients, self._seconds = clients, seconds
        self._given_factor, self._inputs = replication_factor, inputs

    @cached_property
    def replication_factor(self) -> int:
        """That of new topics. It may be BROKER_DEFAULT, which is never less than an input's one copy."""
        if self._given_factor:
            return self._given_factor
        most = max(map(self.copies, self._inputs), default=0)
        return most if most > 1 else BROKER_DEFAULT

    def describe(self, topic: str) -> TopicInfo | None:
        found = self._requests.send(
            f"describe the topic {topic}",
            lambda client, timeout: _description(client, topic, timeout),
            harmless=KafkaError.UNKNOWN_TOPIC_OR_PART,
        )
        return found and TopicInfo(len(found.partitions), str(found.topic_id).replace(_NO_TOPIC_ID, ""))

    def require(self, topic: str) -> TopicInfo:
        check_name(topic, "--topic")
        if info := self.describe(topic):
            return info
        similar = []
        with suppress(ClusterError):
            names = self._requests.send(
                "list topics", lambda client, timeout: client.list_topics(None, timeout)
            )
            similar = difflib.get_close_matches(topic, names.topics if names else [], 3)
        hint = f" Did you mean {' or '.join(similar)}?" if similar else ""
        raise InputError(f"Kafka at {self._clients.brokers} has no topic {topic}.{hint}")

    def replicas(self, topic: str) -> dict[int, Replicas]:
        """By partition. Empty if there is no such topic."""
        found = self._requests.send(
            f"describe the topic {topic}", lambda client, timeout: client.list_topics(topic, timeout)
        )
        partitions = found.topics[topic].partitions if found else {}
        return {
            number: Replicas(each.leader if each.leader >= 0 else None, each.replicas, each.isrs)
            for number, each in sorted(partitions.items())
        }

    def copies(self, topic: str) -> int:
        """The replication factor of a topic that exists, though the broker asked may not know of it yet."""
        found: Any = self._requests.send(
            f"describe the topic {topic}", lambda client, timeout: _description(client, topic, timeout)
        )
        # A partition that is being moved has more, for a while.
        return min(len(each.replicas) for each in found.partitions)

    def warn_of_few_copies(self, topic: str) -> None:
        if self.describe(topic) and (copies := self.copies(topic)) < self.replication_factor:
            log.warning(
                "The topic %s has a replication factor of %d, so a lost broker can take what was learned "
                "with it. Raise that to %d with `kafka-reassign-partitions.sh`.",
                topic,
                copies,
                self.replication_factor,
            )

    def settings(self, topic: str) -> dict[str, str]:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        entries = self._requests.about_one(
            f"read the settings of the topic {topic}",
            AdminClient.describe_configs,
            [resource],
        )
        return {name: entry.value for name, entry in (entries or {}).items()}

    def max_record_bytes(self, topics: Iterable[str]) -> int:
        """The largest batch of records that each of these topics takes, as far as this user may know."""
        limits = [DEFAULT_RECORD_BYTES]
        for topic in topics:
            try:
                limits.append(int(self.settings(topic).get("max.message.bytes") or DEFAULT_RECORD_BYTES))
            except ClusterError as error:
                if not error.refused:
                    raise
        return min(limits)

    def missing(self, specs: Sequence[TopicSpec]) -> list[TopicSpec]:
        """The topics that `ensure` would create. Refuses what it would refuse, and writes nothing."""
        absent = [spec for spec in specs if self.describe(spec.name) is None]
        for spec in specs:
            if spec not in absent:
                self._check_settings(spec)
        return absent

    def ensure(self, specs: Sequence[TopicSpec]) -> None:
        absent = self.missing(specs)
        for place, spec in enumerate(absent):
            try:
                create_topic(self._requests, spec, self.replication_factor)
            except ClusterError as error:
                raise _with_advice(error, absent[place:]) from None
        for spec in specs:
            if self._once_visible(spec.name) < spec.partitions and spec.grows:
                self._grow(spec)

    def delete_topic(self, topic: str) -> None:
        self._requests.about_one(
            f"delete the topic {topic}",
            AdminClient.delete_topics,
            [topic],
            harmless=KafkaError.UNKNOWN_TOPIC_OR_PART,
        )

    def delete_group(self, group: str) -> None:
        self._requests.about_one(
            f"delete the group {group}",
            AdminClient.delete_consumer_groups,
            [group],
            harmless=KafkaError.GROUP_ID_NOT_FOUND,
        )

    def group_members(self, group: str) -> list[str]:
        """The host of each member."""
        return [member.host.lstrip("/") for member in self._members(group)]

    def group_assignments(self, group: str) -> list[list[int]]:
        """The partition numbers of each member."""
        return [
            sorted(each.partition for each in member.assignment.topic_partitions)
            for member in self._members(group)
        ]

    def group_offsets(self, group: str, topic: str) -> list[TopicPartition]:
        """For each partition of the topic, if it exists. The offset is negative where the group has none."""
        if not (info := self.describe(topic)):
            return []
        # The admin client's own call crashes the process while the group has no coordinator.
        with closing(self._clients.consumer(group, UNCOMMITTED)) as consumer:
            retry_policy = RetryPolicy.of_seconds(self._seconds, f"a look-up of the group {group}")
            return group_offsets(consumer, topic, range(info.partitions), retry_policy)

    def starts(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, EARLIEST)

    def ends(self, partitions: Iterable[Partition], *, committed: bool = True) -> dict[Partition, int]:
        """Where each partition ends. For a `committed` reader, that is before any open transaction."""
        return self._offsets(partitions, LATEST, committed=committed)

    def first_since(self, partitions: Iterable[Partition], time_ms: int) -> dict[Partition, int]:
        """The first offset whose record's timestamp is not before `time_ms`, or else the end."""
        ends = self.ends(partitions)
        found = self._offsets(ends, max(time_ms, 0))
        return {partition: offset if offset >= 0 else ends[partition] for partition, offset in found.items()}

    def purge(self, below: Mapping[Partition, int]) -> None:
        for (topic, partition), offset in below.items():
            action = f"delete old records of the topic {topic}"
            self._requests.about_one(
                action, AdminClient.delete_records, [TopicPartition(topic, partition, offset)]
            )

    def _members(self, group: str) -> list[Any]:
        found = self._requests.about_one(
            f"describe the group {group}",
            AdminClient.describe_consumer_groups,
            [group],
            harmless=KafkaError.GROUP_ID_NOT_FOUND,
        )
        return found.members if found else []

    def _offsets(
        self, partitions: Iterable[Partition], time: int, *, committed: bool = True
    ) -> dict[Partition, int]:
        """Asks through a consumer: the admin client's call gives -1001, and no error, for a dead leader."""
        found: dict[Partition, int] = {}
        with closing(self._clients.consumer("spep", {} if committed else UNCOMMITTED)) as consumer:
            for topic, of_topic in groupby(partitions, itemgetter(0)):
                retry_policy = RetryPolicy.of_seconds(self._seconds, f"a look-up of offsets in {topic}")
                offsets = offsets_at(consumer, topic, map(itemgetter(1), of_topic), time, retry_policy)
                found |= {(topic, number): offset for number, offset in offsets.items()}
        return found

    def _check_settings(self, spec: TopicSpec) -> None:
        actual = self.settings(spec.name) if spec.required else {}
        for name, value in spec.required.items():
            if actual.get(name, value) != value:
                raise InputError(
                    f"The topic {spec.name} has {name}={actual[name]}, so Kafka could delete records that "
                    f"spep needs. Set {name}={value} on it."
                )

    def _grow(self, spec: TopicSpec) -> None:
        more = NewPartitions(spec.name, spec.partitions)
        self._requests.about_one(
            f"grow the topic {spec.name} to {spec.partitions} partitions",
            AdminClient.create_partitions,
            [more],
            harmless=KafkaError.INVALID_PARTITIONS,  # Another worker was quicker.
        )
        self._once_visible(spec.name, spec.partitions)
        log.info("Grew the topic %s to %d partitions", spec.name, spec.partitions)

    def _once_visible(self, topic: str, least: int = 1) -> int:
        """The topic's number of partitions, once a broker lists at least so many."""

        def count(client: AdminClient, timeout: float) -> int:
            if (partitions := len(_description(client, topic, timeout).partitions)) < least:
                raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
            return partitions

        return self._requests.send(f"list the partitions of the topic {topic}", count) or 0


def _description(client: AdminClient, topic: str, timeout: float) -> Any:
    return client.describe_topics(TopicCollection([topic]), request_timeout=timeout)[topic].result()


def _with_advice(error: ClusterError, uncreated: Sequence[TopicSpec]) -> ClusterError:
    if error.code in SETTINGS_REFUSED:
        uncreated = [spec._replace(advised={}) for spec in uncreated]
    lines = [str(error), "To create the topics by hand:", *(f"  {spec}" for spec in uncreated)]
    if error.code in (KafkaError.INVALID_REPLICATION_FACTOR, KafkaError.POLICY_VIOLATION):
        lines.append("`spep run --replication-factor` sets their number of replicas.")
    return ClusterError("\n".join(lines), refused=error.refused, code=error.code)
