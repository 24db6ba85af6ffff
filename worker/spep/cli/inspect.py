import json
from typing import Annotated

from cyclopts import Parameter

from spep.errors import InputError
from spep.settings.connection import ConnectionSettings
from spep.settings.input import SAMPLE_SIZE, InputSettings
lazy from spep.api.inspect import inspect_with


def inspect(
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    topic: tuple[str, ...] = (),
    sample: int = SAMPLE_SIZE,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    input_settings: Annotated[InputSettings, Parameter(name="*", group="Input")] = InputSettings(),
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Connection")] = ConnectionSettings(),
) -> None:
    """Look at a topic or a file, and print the command that suits it. Input flags that are given are kept,
    and the others are guessed.

    Parameters
    ----------
    file
        A file of events, or - for standard input.
    topic
        The topic to look at, instead of a file. No group is joined and nothing is written.
    sample
        About how many records to judge the fields by.
    as_json
        Print one JSON object.
    """
    if file is None and len(topic) > 1:
        raise InputError("Inspect one --topic at a time.")
    inspection = inspect_with(file, topic[0] if topic else None, sample, input_settings, connection)
    print(json.dumps(inspection.to_dict()) if as_json else inspection)
