import sys
from typing import Annotated

from cyclopts import Parameter

from spep.errors import InputError
from spep.settings.connection import ConnectionSettings
from spep.settings.worker import DeploymentSettings
lazy from spep.kafka.client.admin import ClusterAdmin
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.client.topics import Topics
lazy from spep.kafka.tools.reset import Reset


def reset(
    *,
    deployment: Annotated[DeploymentSettings | None, Parameter(name="*")] = None,
    connection: Annotated[ConnectionSettings, Parameter(name="*")] = ConnectionSettings(),
    yes: bool = False,
) -> None:
    """Delete what a deployment has learned. What it has published stays.

    Parameters
    ----------
    yes
        Do not ask first.
    """
    topics, clients = Topics((deployment or DeploymentSettings()).deployment), Clients(connection)
    clients.check()
    plan = Reset(ClusterAdmin(clients), topics)
    if not yes:
        _confirm(f"This deletes {plan}, and with them all that {topics.name} has learned.")
    plan.carry_out()
    print(f"Deleted {plan}. The next worker learns afresh.")


def _confirm(warning: str) -> None:
    print(f"{warning} Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was deleted. Answer yes, or add --yes.")
