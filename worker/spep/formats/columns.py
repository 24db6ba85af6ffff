"""Values in memory as events: lists, and NumPy, pandas or Arrow columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spep.errors import InputError
from spep.events import Events
from spep.formats.context_columns import context_column
from spep.formats.diagnostics import SAMPLE, numbered, runs_backwards
from spep.formats.extraction import Extractor, as_utf8
from spep.formats.fields import packed
from spep.formats.times import TimeReader
from spep.formats.values import EpochMilliseconds, Unreadable, as_text, is_missing, kind_of, shown
from spep.settings.input import FieldTemplate, InputSettings

TIME_SETTINGS = ("time_format", "time_unit", "timezone")

_BACKWARD_STEPS = 3
_DEFAULTS = InputSettings()
_DEFAULT_TIMES = TimeReader(_DEFAULTS)


def events_of(
    names: Any,
    times: Any = None,
    keys: Any = None,
    *,
    settings: InputSettings = _DEFAULTS,
    first_offset: int = 0,
    context: Sequence[Any] = (),
) -> Events:
    """Events in the given order. Of the settings, only TIME_SETTINGS may be set. Without times, all are 0.

    `context` has a column, or None for no values, for each context field.
    """
    columns = {"event": as_list(names)}
    if keys is not None:
        columns["key"] = as_list(keys)
    if times is not None:
        columns["time"] = _time_column(times)
    size = len(columns["event"])
    if any(len(column) != size for column in columns.values()):
        sizes = ", ".join(f"{len(column):,} {name}s" for name, column in columns.items())
        raise InputError(f"The columns differ in length: {sizes}.")
    context = [[None] * size if column is None else as_list(column) for column in context]
    if wrong := [len(column) for column in context if len(column) != size]:
        raise InputError(f"The columns differ in length: {size:,} events, {wrong[0]:,} context values.")
    extractor = Extractor(
        settings,
        key=None if keys is None else FieldTemplate.of("key"),
        time=None if times is None else FieldTemplate.of("time"),
        needs_key=False,
    )
    events, causes, *_ = extractor.extract(columns.__getitem__, size, {})
    for row, cause in causes.items():
        values = ", ".join(shown(column[row]) for column in columns.values())
        raise InputError(f"At position {row:,} ({values}), {cause}.")
    # One step back is a late event. Only many in a row show that a whole column is the wrong way round.
    if np.count_nonzero(np.diff(events.times) < 0) >= _BACKWARD_STEPS and _runs_backwards(events):
        raise InputError(
            "The times run backwards: the newest event comes first. Events are taken in the order given, so "
            "sort them by time."
        )
    return events._replace(
        offsets=events.offsets + first_offset,
        context=tuple(packed(context_column(column)) for column in context),
    )


def _runs_backwards(events: Events) -> bool:
    start = events.between(0, SAMPLE)
    keys = numbered(start.keys.to_utf8())
    return int(keys.max()) + 1 < start.size and runs_backwards(start.times, keys)


def context_values(fields: Sequence[str], given: Any) -> list[Any]:
    """What a mapping, a row or a frame holds under each field, or None where it lacks the field."""
    if given is None:
        return [None] * len(fields)
    if not fields:
        raise InputError("Name the context fields first, as in Predictor(context=['model'], ...).")
    if type(given) is dict:
        try:
            return [given[field] for field in fields]
        except KeyError:
            pass
    names = given if isinstance(given, Mapping) else _names_in(given)
    # A whole row may hold other fields too. Beside an absent field, another name may be its misspelling.
    absent = [field for field in fields if field not in names]
    if absent and (unknown := [name for name in names if name not in fields]):
        raise InputError(
            f"The context has {shown(unknown[0])} but not {absent[0]!r}. For no value, pass None."
        )
    return [None if field in absent else given[field] for field in fields]


def _names_in(given: Any) -> list[Any]:
    for attribute in ("column_names", "columns"):
        if hasattr(given, attribute):
            return list(getattr(given, attribute))
    if not hasattr(given, "keys"):
        raise InputError(f"The context must map field names to values, and is {kind_of(given)}.")
    return list(given.keys())


def time_of(value: Any, reader: TimeReader = _DEFAULT_TIMES) -> int:
    """One time, in epoch milliseconds."""
    try:
        return reader.one(value)
    except Unreadable as error:
        raise InputError(f"The time {shown(value)} {error}.") from None


def utf8_of(value: Any) -> bytes:
    """One name or key. A missing one is empty."""
    try:
        return as_utf8(value if type(value) is str else "" if is_missing(value) else as_text(value))
    except Unreadable as error:
        raise InputError(f"The name or key {shown(value)} {error}.") from None


def as_list(column: Any) -> list[Any]:
    if isinstance(column, str | bytes) or not hasattr(column, "__iter__"):
        raise InputError(f"Expected a column of values, such as a list or an array, not {shown(column)}.")
    if hasattr(column, "to_pylist"):
        return from_arrow(column)
    if hasattr(column, "isna"):
        column = column.to_numpy(dtype=object, na_value=None)
    elif hasattr(column, "to_list"):
        return list(column.to_list())
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[ms]")
    return list(column.tolist() if isinstance(column, np.ndarray) else column)


def from_arrow(array: Any) -> list[Any]:
    import pyarrow

    if pyarrow.types.is_dictionary(array.type) and hasattr(array, "indices") and not array.null_count:
        return list(map(from_arrow(array.dictionary).__getitem__, array.indices.to_pylist()))
    if not pyarrow.types.is_timestamp(array.type):
        return list(array.to_pylist())
    # As numbers: far faster than datetime objects, and nanoseconds would need pandas.
    in_a_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[array.type.unit]
    times = array.cast(pyarrow.int64()).to_pylist()
    if in_a_second != 1000:
        times = [None if time is None else time * 1000 // in_a_second for time in times]
    if array.type.tz:
        return [None if time is None else EpochMilliseconds(time) for time in times]
    return list(np.array(times, "datetime64[ms]").tolist())


def _time_column(times: Any) -> Any:
    dtype: Any = getattr(times, "dtype", None)
    if getattr(dtype, "tz", None) is not None and not times.isna().any():
        return list(map(EpochMilliseconds, times.to_numpy("datetime64[ms]").view(np.int64).tolist()))
    if isinstance(dtype, np.dtype) and dtype.kind in "iM" and np.ndim(times) == 1:
        return np.asarray(times)
    return as_list(times)
