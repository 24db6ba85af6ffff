from itertools import islice
from typing import Annotated

from cyclopts import Parameter

from spep.errors import InputError
from spep.settings.connection import ConnectionSettings
from spep.settings.worker import DeploymentSettings
lazy from spep.cli.pattern_output import print_json, print_table
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.client.topics import Topics
lazy from spep.kafka.tools.learned import learned_patterns

TABLE_ROWS = 50


def patterns(
    *,
    deployment: Annotated[DeploymentSettings | None, Parameter(name="*")] = None,
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Connection")] = ConnectionSettings(),
    json: bool = False,
    top: int | None = None,
    min_length: int = 1,
    partition: int | None = None,
) -> None:
    """List what a deployment has learned, as of its latest snapshots, summed over partitions.

    Parameters
    ----------
    json
        Print JSON Lines.
    top
        List only this many of the commonest. Defaults to 50 in a table, and to all in JSON.
    min_length
        List only patterns of at least this many steps. With 2, only rules.
    partition
        List only the patterns of the model whose home is this partition.
    """
    if top is not None and top < 1:
        raise InputError(f"--top {top} must be at least 1.")
    topics, clients = Topics((deployment or DeploymentSettings()).deployment), Clients(connection)
    clients.check()
    found = learned_patterns(clients, topics, partition)
    records = (record for record in found.records() if len(record["pattern"]) >= min_length)
    if json:
        print_json(islice(records, top))
    elif not len(found):
        print(f"{topics.name} has saved no patterns yet. A running worker saves about once a minute.")
    else:
        shown = list(islice(records, top or TABLE_ROWS))
        print_table(shown)
        hint = " For rules alone, pass --min-length 2." if min_length < 2 else ""
        print(
            f"\n{len(shown):,} of {len(found):,} patterns, counted in {found.windows:,.0f} windows: one ends "
            f"at every tick. A pattern that is not held is in at most {found.error_bound:,.0f} of them.{hint}"
        )
