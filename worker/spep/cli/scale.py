from typing import Annotated, Literal

from cyclopts import Parameter

from spep.settings.connection import ConnectionSettings
from spep.settings.worker import DeploymentSettings
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.client.topics import Topics
lazy from spep.kafka.tools import scale as tool
lazy from spep.monitoring.wording import counted


def scale(
    count: Annotated[Literal["partitions"] | int, Parameter(env_var=(), show_choices=False)],
    /,
    *,
    deployment: Annotated[DeploymentSettings | None, Parameter(name="*")] = None,
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Connection")] = ConnectionSettings(),
) -> None:
    """Split or merge the models of a deployment whose workers are stopped. What they have learned is kept.

    Parameters
    ----------
    count
        How many models it is to have, or 'partitions' for one each. With 1, every key learns from all others.
    """
    topics, clients = Topics((deployment or DeploymentSettings()).deployment), Clients(connection)
    clients.check()
    before, after = tool.scale(clients, topics, count)
    print(f"{topics.name} had {counted(before, 'model')}, and now has {after}. Its workers may be started.")
