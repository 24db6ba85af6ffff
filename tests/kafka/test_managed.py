"""Clusters that allow less than plain Kafka does. A broker with a CreateTopicPolicy plays the services."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition

from spep.errors import SpepError
from spep.kafka.client import clients as clients_module
from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.api_versions import require_worker_apis
from spep.kafka.client.clients import Clients
from spep.kafka.client.errors import ClusterError
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.topics import Topics, TopicSpec
from spep.kafka.client.transactions import RecordBatch, Transactor
from spep.settings.connection import ConnectionSettings
from tests.broker import has_java, jars
from tests.kafka.quick_start import QuickStart


@pytest.fixture(scope="module")
def managed(new_broker):
    if not (has_java() and shutil.which("javac")):
        pytest.skip("This test needs a JDK and Maven.")
    broker = new_broker({"create.topic.policy.class.name": "ManagedPolicy"})
    source = Path(__file__).with_name("ManagedPolicy.java")
    subprocess.run(["javac", "--release=25", "-cp", f"{jars()}/*", "-d", broker.folder, source], check=True)
    with broker:
        yield broker.address


@pytest.mark.parametrize(
    ("service", "refused"),
    [
        ("confluent", "segment.bytes"),
        ("redpanda", "segment.ms"),
        ("strict", "segment.bytes, segment.ms, min.cleanable.dirty.ratio"),
    ],
)
def test_the_quick_start_works_under_a_policy(managed, tmp_path, service, refused):
    with QuickStart(managed, f"{service}-alarms", tmp_path) as quick_start:
        assert f"The cluster keeps its own {refused}" in quick_start.follow_the_tutorial()


def test_the_advice_leaves_out_settings_that_a_policy_may_refuse(managed):
    admin = ClusterAdmin(Clients(ConnectionSettings(brokers=managed)))
    with pytest.raises(ClusterError, match="may be set") as caught:
        admin.ensure(Topics("strict-rekeyed").rekey_specs(1))
    assert "retention.ms=-1" in str(caught.value) and "segment" not in str(caught.value)


@pytest.mark.parametrize(
    ("highest", "protocol", "need"),
    [
        ({0: 7}, "classic", "no transactions"),
        ({28: 2}, "classic", "Kafka 2.5"),
        ({28: 4}, "consumer", "Kafka 4.0"),
        ({28: 4, 68: 0}, "consumer", "Kafka 4.0"),
    ],
)
def test_a_broker_that_is_too_old_is_refused(highest, protocol, need):
    with pytest.raises(SpepError, match=need):
        require_worker_apis(highest, protocol)


def test_the_api_versions_of_a_real_broker_are_seen(brokers, monkeypatch):
    seen = {}
    monkeypatch.setattr(clients_module, "require_worker_apis", lambda highest, _: seen.update(highest))
    Clients(ConnectionSettings(brokers=brokers)).check(for_worker=True)
    require_worker_apis(seen, "consumer")


def test_batches_fit_a_small_limit_and_a_record_that_cannot_is_named(trial):
    small = f"{trial.topic}.small"
    trial.admin.ensure([TopicSpec(small, 1, {"max.message.bytes": "20000"})])
    transactor = Transactor(trial.clients, small, RetryPolicy.of_seconds(120, "a transaction"))
    consumer = trial.clients.consumer(small)

    def commit(values):
        batch = RecordBatch.of(small, [b"key"] * len(values), values)
        transactor.commit([batch], [TopicPartition(trial.topic, 0, 0)], consumer.consumer_group_metadata())

    values = [random.Random(seed).randbytes(1_000) for seed in range(300)]
    commit(values)
    assert [message.value() for message in trial.messages(small)] == values
    with pytest.raises(ClusterError, match=f"{small}.*Raise max.message.bytes"):
        commit([b"".join(values)])


def test_a_record_that_unpacks_to_120_mb_is_a_dead_letter(trial):
    trial.send(100)
    producer = trial.new_producer(**{"compression.type": "zstd", "message.max.bytes": 200_000_000})
    producer.produce(trial.topic, b" " * 120_000_000, b"huge", 0)
    assert producer.flush(60) == 0
    trial.send(100)
    trial.run_to_end()
    assert len(trial.read(trial.topics.dead_letters)) == 1
    assert sum(totals["events"] for totals in trial.totals().values()) == 200
