"""`spep watch`: the live view of a running deployment."""

from collections.abc import Sequence
from contextlib import closing
from typing import Annotated

from cyclopts import Parameter, Token

from spep.errors import InputError
from spep.settings.connection import ConnectionSettings
from spep.settings.worker import DeploymentSettings
lazy from spep.kafka.client.admin import ClusterAdmin
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.client.topics import Topics
lazy from spep.kafka.tools.follow import Follower, ResetCheck
lazy from spep.kafka.tools.live_view import show
lazy from spep.monitoring.view import Screen
lazy from spep.monitoring.view_model import ViewModel


def _typed_only(_: type, tokens: Sequence[Token]) -> tuple[str, ...]:
    """In a worker's environment or settings file, `key` and `event` name fields, and would match nothing."""
    return tuple(token.value for token in tokens if token.source == "cli")


def watch(
    *,
    deployment: Annotated[DeploymentSettings | None, Parameter(name="*")] = None,
    key: Annotated[tuple[str, ...], Parameter(converter=_typed_only)] = (),
    event: Annotated[tuple[str, ...], Parameter(converter=_typed_only)] = (),
    seconds: float | None = None,
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Connection")] = ConnectionSettings(),
) -> None:
    """Show a running deployment's predictions as they are made.

    Parameters
    ----------
    key
        Show only this key's predictions. Repeatable; globs such as 'pump-*' work.
    event
        Show only predictions of this event. Repeatable; globs work.
    seconds
        Stop after this long, and not at Ctrl-C.
    """
    topics, clients = Topics((deployment or DeploymentSettings()).deployment), Clients(connection)
    clients.check()
    admin = ClusterAdmin(clients)
    published = (topics.predictions, topics.outcomes, topics.overdue, topics.metrics)
    partitions = {topic: info.partitions for topic in published if (info := admin.describe(topic))}
    if topics.predictions not in partitions:
        raise InputError(
            f"Kafka at {clients.brokers} has no topic {topics.predictions}. "
            "Start `spep run` first, or give the --name that it runs under."
        )

    screen = Screen(
        ViewModel(key, event), " ".join([f"watching {topics.name}", *(f"· {glob}" for glob in key + event)])
    )
    if topics.outcomes not in partitions:
        screen.has_results = topics.overdue in partitions
        screen.footer += " · with `spep run --outcomes`, hits and misses show here too"
    with closing(Follower(clients, topics, partitions, screen.view)) as follower:
        show(follower, screen, seconds, ResetCheck(admin, topics, screen.view))
