from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from spep.settings.connection import ConnectionSettings
from spep.settings.worker import DeploymentSettings
lazy from spep.formats.model_files import write_model
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.client.topics import Topics
lazy from spep.kafka.tools.learned import learned_model
lazy from spep.monitoring.wording import counted


def export(
    file: Path,
    /,
    *,
    deployment: Annotated[DeploymentSettings | None, Parameter(name="*")] = None,
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Connection")] = ConnectionSettings(),
) -> None:
    """Write a deployment's model to a file, as of its latest snapshots. Several models are merged into one.

    Parameters
    ----------
    file
        For --start-from, or for Predictor.load in Python.
    """
    topics, clients = Topics((deployment or DeploymentSettings()).deployment), Clients(connection)
    clients.check()
    model = learned_model(clients, topics)
    write_model(file, model)
    events = model.tally().scores(per_event=False)["events"]
    print(f"Wrote {file}: what {topics.name} has learned from {counted(events, 'event')}.")
