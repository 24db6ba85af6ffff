"""Parses Avro schemas as leniently as Java's reader does, since that is what producers test against.

fastavro refuses a default that does not fit its type, and a decimal with a wrong precision. It also fails a
whole record on one value that Python cannot hold, such as the year 300,000 for "never". Reading with the
writer's schema needs no defaults, so they are dropped, and logical types get readers that never fail.
"""

import json
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from spep.formats.values import EpochMilliseconds

_OURS = "spep."
"""fastavro's table of readers is global, so ours have names of their own."""
_UNITS = {"millis": 1, "micros": 10**3, "nanos": 10**6}
EPOCH_UNITS = {f"{_OURS}timestamp-{unit}": size for unit, size in _UNITS.items()}
"""By logical type, how many make a millisecond."""

_LEFT_TO_FASTAVRO = ("int-date", "int-time-millis", "long-time-micros", "bytes-decimal", "fixed-decimal")
_MAX_DECIMAL_BYTES = 128
"""Converting one takes quadratic time."""


def parsed(text: str, references: Sequence[str]) -> tuple[Any, dict[str, Any]]:
    """A record whose one field, `value`, has the schema; and all named types. The record changes no byte,
    and is the only kind of schema that fastavro links to the types in its references."""
    named: dict[str, Any] = {}
    for source in references:
        fastavro.parse_schema(_lenient(_loaded(source)), named)
    fields = [{"name": "value", "type": _lenient(_loaded(text))}]
    return fastavro.parse_schema({"type": "record", "name": "_SpepPayload", "fields": fields}, named), named


def _loaded(source: str) -> Any:
    return json.loads(source) if source.lstrip()[0] in '{["' else source


def _lenient(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_lenient, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {
        name: _lenient(part) if name in ("type", "fields", "items", "values") else part
        for name, part in schema.items()
        if name not in ("default", "logicalType")
    }
    logical = f"{_OURS}{schema.get('logicalType')}"
    return kept | {"logicalType": logical} if f"{schema.get('type')}-{logical}" in LOGICAL_READERS else kept


def _epoch_time(size: int, number: int, *_: Any) -> EpochMilliseconds:
    return EpochMilliseconds(number // size)


def _local_time(size: int, number: int, *_: Any) -> datetime | EpochMilliseconds:
    try:
        return datetime(1970, 1, 1) + timedelta(milliseconds=number // size)
    except OverflowError:
        return _epoch_time(size, number)  # which is out of range too, and is rejected if it is the time


def _converted_or_raw(convert: Callable[..., Any], value: Any, schema: Any, *rest: Any) -> Any:
    try:
        if isinstance(value, bytes):
            is_valid = schema["precision"] > 0 and 0 <= schema.get("scale", 0) <= schema["precision"]
            if not is_valid or len(value) > _MAX_DECIMAL_BYTES:
                return value
        return convert(value, schema, *rest)
    except ValueError, TypeError, KeyError, ArithmeticError:
        return value


def _register_readers() -> None:
    readers: dict[str, Any] = LOGICAL_READERS
    for unit, size in _UNITS.items():
        readers[f"long-{_OURS}timestamp-{unit}"] = partial(_epoch_time, size)
        readers[f"long-{_OURS}local-timestamp-{unit}"] = partial(_local_time, size)
    for name in _LEFT_TO_FASTAVRO:
        readers[name.replace("-", f"-{_OURS}", 1)] = partial(_converted_or_raw, readers[name])


_register_readers()
