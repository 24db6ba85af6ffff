"""`spep forecast`: what is likely for one key."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
lazy import msgspec
lazy import numpy as np

from spep.errors import InputError, SnapshotError
from spep.settings.connection import ConnectionSettings
from spep.settings.input import InputSettings
from spep.settings.model import ModelSettings
from spep.settings.worker import DeploymentSettings
lazy from spep.api.options import moment_of
lazy from spep.formats.files.reader import read_file
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.client.topics import Topics
lazy from spep.kafka.tools.catch_up import model_of_key
lazy from spep.kernels.jit import announcing_compilation
lazy from spep.model.model import Model
lazy from spep.monitoring.key_forecast import answer_for, print_answer
lazy from spep.monitoring.terminal import plain


def forecast(
    subject: Annotated[str, Parameter(name="KEY")],
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    model_file: Annotated[Path | None, Parameter(name="--model")] = None,
    at: str | None = None,
    top: int = 10,
    json: bool = False,
    deployment: Annotated[DeploymentSettings | None, Parameter(name="*")] = None,
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Connection")] = ConnectionSettings(),
    settings: Annotated[ModelSettings | None, Parameter(name="*", group="Model, with a file")] = None,
    input_settings: Annotated[InputSettings, Parameter(name="*", group="Input")] = InputSettings(),
) -> None:
    """Say what is likeliest for one key, whatever the threshold, and which of its predictions are open.

    Ask a deployment (--brokers, and --topic or --name), a saved model (--model), or a file of events.

    Parameters
    ----------
    subject
        The key to ask about, or '' for events without one.
    file
        Replay this file, and ask at its end.
    model_file
        Ask the model in this file, from `spep export`, --save-model or Predictor.save.
    at
        With a file of events: ask at this time, knowing nothing that came later.
    top
        List this many events at most.
    json
        Print one JSON object.
    """
    if top < 1:
        raise InputError(f"--top {top} must be at least 1.")
    if file is not None and model_file:
        raise InputError("Give a file of events or --model, and not both.")
    if at is not None and file is None:
        raise InputError("--at needs a file of events. A deployment or a saved model knows only its present.")

    with announcing_compilation(lambda message: print(message, file=sys.stderr)):
        if file is not None:
            model = _replayed(file, at, settings, input_settings)
        elif model_file:
            model = _loaded(model_file)
        elif deployment:
            model = _deployed(subject, deployment, connection, input_settings)
        else:
            raise InputError(
                "Say whom to ask: a deployment (--topic or --name), --model, or a file of events."
            )
        answer = answer_for(model, subject, top)
    if json:
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
    else:
        print_answer(answer, model.settings)


def _replayed(file: str, at: str | None, settings: ModelSettings | None, reading: InputSettings) -> Model:
    if settings is None:
        raise InputError("With a file, say how far ahead to predict, as in --horizon 10m.")
    until = moment_of(at, "--at", reading)
    needs_time = until is not None or not settings.clock.in_events
    source, model = read_file(file, reading, needs_time=needs_time, context=settings.context), Model(settings)
    for warning in source.warnings:
        print(f"spep: {plain(warning)}", file=sys.stderr)
    for events in source.chunks():
        size = events.size if until is None else int(np.searchsorted(events.times, until, "right"))
        model.observe(events.between(0, size), predictions=False)
        if size < events.size:
            break
    return model


def _loaded(path: Path) -> Model:
    try:
        return Model.from_bytes(path.read_bytes())
    except SnapshotError as error:
        raise InputError(f"--model {path}: {error}") from None


def _deployed(
    key: str, deployment: DeploymentSettings, connection: ConnectionSettings, access: InputSettings
) -> Model:
    clients = Clients(connection)
    clients.check()
    return model_of_key(clients, Topics(deployment.deployment), key, access)
