"""Models in files, and whether one suits the input that a new deployment or replay would go on with."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

from spep.errors import InputError, SnapshotError
from spep.model.model import Model
from spep.settings.input import NONE, RECORD_KEY, InputSettings
from spep.settings.model import MEANING, ModelSettings, flag, spell

FilePath = str | os.PathLike[str]

_FIELD = "input"
_FED = (("event", InputSettings().event), ("key", RECORD_KEY))


class EventFields(NamedTuple):
    """The input settings that decide what a model's names and keys stand for."""

    is_topic: bool
    event: str
    key: str
    templates: bool

    @classmethod
    def of(cls, meaning: Mapping[str, Any], *, is_topic: bool) -> EventFields:
        """From `InputSettings.meaning`, or from a deployment's stored settings."""
        key = "key" if meaning["key"] == RECORD_KEY and not is_topic else meaning["key"]
        return cls(is_topic, meaning["event"], key, meaning.get("templates", False))

    def fits(self, other: EventFields, name: str) -> bool:
        """A topic's defaults are where `spep feed` puts any file's event and key."""
        values = {getattr(self, name), getattr(other, name)}
        topic = self if self.is_topic else other
        is_fed = (
            self.is_topic != other.is_topic and (name, getattr(topic, name)) in _FED and NONE not in values
        )
        return len(values) == 1 or is_fed


def as_one(models: Sequence[Model], fields: EventFields) -> Model:
    """For a file: the models merged, with a note of the fields that they have learned from."""
    model = Model.merged(models) if len(models) > 1 else models[0]
    model.fields = model.fields | {_FIELD: fields._asdict()}
    return model


def new_model(starting_model: Model | None, settings: ModelSettings, partition: int) -> Model:
    return (
        Model.started_from(starting_model, settings, partition)
        if starting_model
        else Model(settings, partition)
    )


def write_model(path: FilePath, model: Model) -> None:
    """An earlier file is replaced only by a whole one."""
    data = model.to_bytes()
    with NamedTemporaryFile(dir=Path(path).parent, prefix=Path(path).name, delete=False) as file:
        file.write(data)
    os.replace(file.name, path)


def read_starting_model(path: FilePath | None, settings: ModelSettings, fields: EventFields) -> Model | None:
    """For `new_model`. Refuses one whose learning would mean something else here."""
    if path is None:
        return None
    try:
        saved = Model.from_bytes(Path(path).read_bytes())
    except SnapshotError as error:
        raise InputError(f"--start-from {path}: {error}") from None
    old, new = saved.settings.resolved(), settings.resolved()
    differences = [(name, old[name], new[name]) for name in MEANING if old[name] != new[name]]
    if _FIELD in saved.fields:  # A Predictor is given its events, and names no fields.
        its = EventFields(**saved.fields[_FIELD])
        names = [name for name in EventFields._fields[1:] if not its.fits(fields, name)]
        differences += [(name, getattr(its, name), getattr(fields, name)) for name in names]
    if differences:
        listing = "; ".join(
            f"{flag(name)} is {spell(its)} there, and {spell(own)} here" for name, its, own in differences
        )
        raise InputError(f"The model in {path} has learned with other settings: {listing}.")
    return saved
