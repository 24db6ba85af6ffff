"""`spep.inspect`: what a file or a topic holds, and the settings that suit it."""

from typing import Any

from spep.api.options import checked, naming_keywords, settings_from
from spep.errors import InputError
from spep.inspection.findings import Inspection
from spep.settings.connection import ConnectionSettings
from spep.settings.input import SAMPLE_SIZE, InputSettings
lazy from spep.inspection.file import inspect_file
lazy from spep.inspection.topic import inspect_topic


@naming_keywords
def inspect(
    file: Any = None,
    *,
    topic: str | None = None,
    sample: int = SAMPLE_SIZE,
    **settings: Any,
) -> Inspection:
    """Look at a file, a data frame, or a topic's newest records. No group is joined and nothing is written.

    `settings` are the input and connection flags of the command line, such as `event="code"` or
    `brokers="localhost:9092"`. Those given are kept, and the others are guessed.
    """
    reading, connection = settings_from(settings, "inspect", InputSettings, ConnectionSettings)
    return inspect_with(file, topic, checked("sample", sample, int), reading, connection)


def inspect_with(
    file: Any,
    topic: str | None,
    sample: int,
    settings: InputSettings,
    connection: ConnectionSettings,
) -> Inspection:
    if sample < 1:
        raise InputError("--sample must be at least 1.")
    # A file wins, because the topic may come from a configuration that is there for `run`.
    if file is not None:
        return inspect_file(file, settings, sample)
    if topic is None:
        raise InputError("Give a file to inspect, or --brokers and --topic.")
    return inspect_topic(topic, connection, settings, sample)
