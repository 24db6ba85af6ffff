import sys
from typing import Annotated

from cyclopts import Parameter
lazy from rich.console import Console
lazy from rich.progress import Progress

from spep.errors import InputError
from spep.settings.connection import ConnectionSettings
from spep.settings.input import InputSettings
lazy from spep.formats.files.reader import read_file
lazy from spep.kafka.client.admin import ClusterAdmin
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.tools.feed import paced, prepare_topic, send, stamped
lazy from spep.monitoring.terminal import plain


def feed(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    topic: str,
    partitions: int | None = None,
    rate: float | None = None,
    input_settings: Annotated[InputSettings, Parameter(name="*", group="Input")] = InputSettings(),
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Connection")] = ConnectionSettings(),
) -> None:
    """Send the events in a file to a topic, in time order, as JSON that `spep run` reads by default. The
    other columns go along, for --context and --where.

    Parameters
    ----------
    file
        Any file that `spep replay` reads, or - for standard input.
    topic
        The topic to send to. If it does not exist, it is created, and keeps its records for ever.
    partitions
        The partitions of a new topic. Defaults to 1.
    rate
        Events a second. Defaults to as fast as Kafka takes them.
    """
    if partitions is not None and not 1 <= partitions <= 10_000:
        raise InputError(f"--partitions {partitions} must be from 1 to 10,000.")
    if rate is not None and not 0.001 <= rate <= 10**9:
        raise InputError(f"--rate {rate} must be from 0.001 to 1,000,000,000 events a second.")

    clients = Clients(connection)
    clients.check()
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        reading = bar.add_task("Reading", total=1)
        events = read_file(
            file,
            input_settings,
            needs_time=False,
            keep_all=True,
            progress=lambda share: bar.update(reading, completed=share),
        )
        for warning in events.warnings:
            print(f"spep: {plain(warning)}", file=sys.stderr)
        prepare_topic(ClusterAdmin(clients), topic, partitions, events.chunks() if events.has_times else ())
        chunks = paced(events.chunks(), rate) if rate else events.chunks()
        sending = bar.add_task("Sending", total=events.size)
        for size in send(
            clients, topic, chunks if events.has_times else map(stamped, chunks), with_fields=True
        ):
            bar.advance(sending, size)
    print(f"Sent {events.size:,} events to {topic}.")
