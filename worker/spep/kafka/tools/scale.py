"""Splits or merges the models of a deployment whose workers are stopped."""

import uuid
from contextlib import closing
from itertools import pairwise
from typing import Literal

from msgspec.structs import replace

from spep.errors import InputError, SpepError
from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.clients import Clients
from spep.kafka.client.membership import Membership
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.topics import Topics
from spep.kafka.client.transactions import Aborted, InDoubt, Transactor
from spep.kafka.input.cursors import partitions_of
from spep.kafka.scaling.autoscaler import CURE_FOR_WANDERING_KEYS
from spep.kafka.scaling.rearrangement import Rearrangement, SavedModel, fence_of
from spep.kafka.state.records import Stored
from spep.kafka.state.stored_settings import changes
from spep.kafka.tools.learned import stored_states
from spep.kafka.tools.reset import refuse_while_running

Wanted = int | Literal["partitions"]


def scale(clients: Clients, topics: Topics, wanted: Wanted) -> tuple[int, int]:
    """Returns the number of models before and after. Changes all of them, or none."""
    admin = ClusterAdmin(clients)
    refuse_while_running(admin, topics.name)
    if not (states := stored_states(clients, topics, [0])):
        raise InputError(f"{topics.name} has no model yet. Start a worker, and stop it, first.")
    subscription = states[0].header.layout.subscription
    partitions = admin.require(subscription).partitions
    retry_policy = RetryPolicy.of_seconds(600, f"the scaling of {topics.name}")
    with (
        closing(_alone_in_the_group(clients, topics.name, subscription, partitions)) as membership,
        closing(Transactor(clients, f"{topics.name}-{uuid.uuid4()}", retry_policy)) as transactor,
    ):
        states = _settled_states(clients, topics)
        rearrangement = Rearrangement(topics, states, admin.require(topics.state).id)
        placed = _placed(list(rearrangement.models.values()), wanted, min(partitions, len(states)))
        inputs = {cursor.topic for stored in states.values() for cursor in stored.header.cursors}
        existing = partitions_of({topic: admin.require(topic) for topic in inputs})
        try:
            rearrangement.commit(placed, transactor, fence_of(states, existing), membership.group_metadata)
        except Aborted as error:
            raise SpepError(f"Nothing was changed. Has a worker been started? {error}") from None
        except InDoubt as error:
            raise SpepError(f"Kafka has not confirmed the change. Run this again. {error}") from None
    return len(rearrangement.models), len(placed)


def _alone_in_the_group(clients: Clients, name: str, topic: str, partitions: int) -> Membership:
    """While it holds every number, no worker can write. If it loses them, the broker refuses its commit."""
    held: set[int] = set()
    membership = Membership(
        clients,
        name,
        topic,
        assigned=held.update,
        revoked=held.difference_update,
        lost=held.difference_update,
    )
    retry_policy = RetryPolicy.of_seconds(60, f"giving this command the group {name} to itself")
    try:
        while len(held) < partitions:
            retry_policy.between()
            membership.poll(0.1)
    except BaseException:
        membership.close()
        raise
    return membership


def _settled_states(clients: Clients, topics: Topics) -> dict[int, Stored]:
    states = stored_states(clients, topics)
    cure = "Run a worker with --stop-at-end first."
    if list(states) != list(range(len(states))):
        raise SpepError(f"Some partitions of {topics.name} have no model yet. {cure}")
    for home, stored in states.items():
        if stored.has_input_to_replay:
            raise SpepError(f"Model {home} of {topics.name} was not saved when its worker ended. {cure}")
        if any(cursor.is_in_history for cursor in stored.cursors):
            raise SpepError(f"Model {home} of {topics.name} is still learning its history. {cure}")
    first, *others = (stored.header.settings for stored in states.values() if not stored.header.is_stub)
    if any(changes(each, first) for each in others):
        raise SpepError(f"The models of {topics.name} have different settings. {cure} Add --update-settings.")
    return states


def _placed(models: list[SavedModel], wanted: Wanted, homes: int) -> dict[int, SavedModel]:
    partitions = sorted(partition for each in models for partition in each.partitions)
    known = {topic: number + 1 for topic, number in partitions}
    if wanted == "partitions" and (len(known) > 1 or len(partitions) > homes):
        raise InputError(
            f"Its input is not one topic of {len(partitions)} partitions. Give a number up to {homes}."
        )
    count = len(partitions) if wanted == "partitions" else wanted
    if not 1 <= count <= homes:
        raise InputError(
            f"It can have from 1 to {homes} models, one for each partition at most, and not {count}."
        )
    models = _merged(models, count) if count <= len(models) else _split(models, count)
    models.sort(key=lambda each: each.partitions)
    layout = replace(models[0].header.layout, per_partition=wanted == "partitions")
    placed = {}
    for place, saved in enumerate(models):
        adopts_from = known if place == 0 and not layout.per_partition else {}
        header = replace(saved.header, layout=layout, adopts_from=adopts_from)
        placed[_first_of_range(place, count, homes)] = saved._replace(header=header)
    return placed


def _first_of_range(place: int, count: int, size: int) -> int:
    """As Kafka's range assignor shares out partitions, so that `count` workers get a home each."""
    return place * (size // count) + min(place, size % count)


def _merged(models: list[SavedModel], count: int) -> list[SavedModel]:
    firsts = [_first_of_range(place, count, len(models)) for place in range(count + 1)]
    return [SavedModel.merged(models[start:stop]) for start, stop in pairwise(firsts)]


def _split(models: list[SavedModel], count: int) -> list[SavedModel]:
    parts = [1] * len(models)
    for _ in range(count - len(models)):
        parts[max(range(len(models)), key=lambda place: len(models[place].partitions) / parts[place])] += 1
    found = []
    for saved, its_parts in zip(models, parts, strict=True):
        if its_parts > 1 and saved.model.keys_wander:
            raise InputError(
                "Its keys come from several partitions, so a split would cut their histories apart. "
                f"{CURE_FOR_WANDERING_KEYS}"
            )
        partitions = saved.partitions
        for part in range(1, its_parts):
            saved, child = saved.split(partitions[part::its_parts])
            found.append(child)
        found.append(saved)
    return found
