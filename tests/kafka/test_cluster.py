"""Workers on three brokers, of which a write needs two."""

import random
import threading
from contextlib import closing, contextmanager

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.clients import Clients
from spep.kafka.client.diagnosis import Diagnosis
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.topics import TopicSpec
from spep.kafka.client.transactions import Aborted, InDoubt, RecordBatch, Transactor
from spep.settings.connection import ConnectionSettings
from spep.settings.secret import Secret
from tests.broker import has_java
from tests.cluster import BROKER_IDS, GROUPS, TRANSACTIONS, Cluster
from tests.kafka.cluster_faults import ClusterHarness, ClusterTrial
from tests.kafka.stalls import impatient, wait_for_recovery, wait_for_stall
from tests.kafka.trial import wait_until


@pytest.fixture(scope="module")
def cluster():
    if not has_java():
        pytest.skip("This test needs Java 25 and Maven 3.10.")
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def trial(cluster, topic, tmp_path):
    cluster.wait_until_served_by(BROKER_IDS)
    with ClusterTrial(cluster, topic, tmp_path) as trial:
        yield trial


@contextmanager
def input_flowing(trial):
    enough = threading.Event()

    def feed():
        while not enough.wait(0.1):
            trial.send(20)

    trial.send(2_000)
    (feeder := threading.Thread(target=feed)).start()
    try:
        yield
    finally:
        enough.set()
        feeder.join()


def require_in_sync(trial, replicas):
    entry = ConfigEntry("min.insync.replicas", str(replicas), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", trial.topics.state, incremental_configs=[entry])
    client = trial.clients.admin()
    client.incremental_alter_configs([resource])[resource].result()


def test_new_topics_have_the_inputs_replicas_unless_told_otherwise(trial, caplog):
    like_input, told = ClusterAdmin(trial.clients, inputs=[trial.topic]), ClusterAdmin(trial.clients, 2)
    like_input.ensure([TopicSpec(trial.topics.metrics, 1)])
    told.ensure([TopicSpec(trial.topics.state, 1)])
    assert (like_input.copies(trial.topics.metrics), told.copies(trial.topics.state)) == (3, 2)

    def warns():
        like_input.warn_of_few_copies(trial.topics.state)
        return "has a replication factor of 2" in caplog.text

    wait_until(warns, "the broker that is asked to know of the topic")


def test_an_input_that_a_broker_does_not_know_yet_still_sets_the_replicas(trial):
    late = f"{trial.topic}.late"
    (creation := threading.Timer(1, trial.admin.ensure, [[TopicSpec(late, 1)]])).start()
    assert ClusterAdmin(trial.clients, inputs=[late]).replication_factor == 3
    creation.join()


def test_workers_carry_on_and_start_while_each_broker_in_turn_is_dead(cluster, trial):
    arguments = ["--commit-interval", "250ms"]
    with input_flowing(trial):
        worker = trial.worker(*arguments)
        trial.wait_until_at_work([worker])
        for number, broker in cluster.brokers.items():
            cluster.wait_until_served_by(BROKER_IDS)
            broker.kill()
            # At once, while the cluster still names the dead broker as a leader.
            assert min(trial.admin.ends((trial.topic, each) for each in range(trial.partitions)).values()) > 0
            cluster.wait_until_served_by([other for other in BROKER_IDS if other != number])
            assert trial.admin.copies(trial.topic) == 3
            trial.wait_until_at_work([worker])
            newcomer = trial.worker(*arguments)
            worker.stop()
            trial.wait_until_at_work([worker := newcomer])
            assert "is restored" in worker.log
            broker.launch()
    worker.stop()
    trial.run_to_end()
    assert trial.admin.copies(trial.topics.state) == 3
    assert trial.differences_from_undisturbed() == {}


def test_too_few_replicas_no_leader_and_a_quota_are_named(cluster, trial):
    with input_flowing(trial):
        worker = trial.worker("--commit-interval", "250ms", flaw=impatient)
        trial.wait_until_at_work([worker])
        require_in_sync(trial, 3)
        lone = f"{trial.topic}.lone"
        ClusterAdmin(trial.clients, 1).ensure([TopicSpec(lone, 3)])
        cluster.brokers[3].stop()
        assert "has 2 of 3, and min.insync.replicas is 3" in wait_for_stall(worker, "replicas")
        assert Diagnosis(trial.clients).no_leader([lone]).text.endswith(f"of {lone} (brokers 3)")
        trial.admin.delete_topic(lone)
        cluster.brokers[3].launch()
        cluster.wait_until_served_by(BROKER_IDS)
        wait_for_recovery(worker)

        cluster.set_producer_quota("spep", 10)
        try:
            wait_for_stall(worker, "quota")
        finally:
            cluster.set_producer_quota("spep", None)
        trial.wait_until_at_work([worker])


def test_commits_resume_once_a_quota_is_lifted_however_long_a_delay_it_set(cluster, trial):
    properties = (Secret(f"client.id={trial.topic}"), Secret("transaction.timeout.ms=4000"))
    clients = Clients(ConnectionSettings(brokers=cluster.address, client_property=properties))
    transactor = Transactor(clients, trial.topic, RetryPolicy.of_seconds(120, "a commit"))
    ClusterAdmin(clients, 3).ensure([TopicSpec(spread := f"{trial.topic}.spread", 3)])

    def commits(partition):
        batch = RecordBatch.of(spread, [b"key"], [random.Random(0).randbytes(100_000)], partition)
        try:
            transactor.commit([batch], [TopicPartition(spread, 0, 1)], group.consumer_group_metadata())
        except Aborted, InDoubt:
            return False
        return True

    with closing(clients.consumer(trial.topic)) as group, closing(transactor):
        wait_until(lambda: commits(0), "a first commit")
        # With both coordinators in reach, the abort succeeds and leaves the producer in working order.
        coordinators = {cluster.leader(GROUPS), cluster.leader(TRANSACTIONS)}
        partition = min(range(3), key=lambda each: cluster.leader(spread, each) in coordinators)
        cluster.set_producer_quota(trial.topic, 10)
        wait_until(lambda: not commits(partition), "the quota to fail a commit")
        cluster.set_producer_quota(trial.topic, None)
        wait_until(lambda: commits(partition), "a commit after the quota", 30)


def test_this_kafka_commits_to_a_partition_that_has_no_leader(cluster, trial):
    """A release with KAFKA-20734 fails here every time, and the tests that stop a broker only by chance."""
    lone = f"{trial.topic}.lone"
    ClusterAdmin(trial.clients, 1).ensure([TopicSpec(lone, 1)])
    leader = cluster.leader(lone)
    producer = trial.clients.producer({"transactional.id": lone, "log_level": 0})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(lone, b"written")
    assert producer.flush(60) == 0
    cluster.brokers[leader].stop()
    cluster.wait_until_listed([other for other in BROKER_IDS if other != leader])
    producer.commit_transaction(60)
    cluster.brokers[leader].launch()
    cluster.wait_until_served_by(BROKER_IDS)
    try:
        assert [each.value() for each in trial.messages(lone)] == [b"written"]
    finally:
        trial.admin.delete_topic(lone)


def test_a_short_run_of_cluster_faults(cluster, trial):
    faults = [("pause a broker", None), ("kill", "before the commit")]
    assert ClusterHarness(cluster, trial, seed=1, protocol="consumer").run(faults) == {}
