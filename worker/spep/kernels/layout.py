"""How state is laid out: arrays of records, which kernels update in place."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.kernels.jit import step

type Record = Any
type Array = NDArray[Any]

NONE = -1
"""No row: the end of a linked list, or a failed look-up."""
NEVER = -(2**62)
"""No time. It is before every real one."""


class FieldSpec(NamedTuple):
    """A record's field, with what a snapshot needs to know about it."""

    kind: Any
    default: Any = 0
    """In a new record, and in one from a snapshot that lacks the field."""
    low: float | None = None
    high: float | None = None
    index_of: str | None = None
    """The array that it is a row of. With `low=NONE` it may also be no row."""
    stored: bool = True
    """False for links and other values that loading works out again."""
    stored_as: str | None = None
    """Its name in snapshots, so that the attribute can be renamed."""


field = FieldSpec


def derived(kind: Any, default: Any = 0) -> FieldSpec:
    return FieldSpec(kind, default, stored=False)


def record(**fields: Any) -> np.dtype[Any]:
    """A record type whose fields read as attributes, compiled or not. Each is a NumPy type or a `field`."""
    declared = {
        name: spec if isinstance(spec, FieldSpec) else FieldSpec(spec) for name, spec in fields.items()
    }
    assert not any(hasattr(np.record, name) for name in fields), "a NumPy attribute would hide a field"
    plain = np.dtype([(name, spec.kind) for name, spec in declared.items()], align=True)
    return np.dtype((np.record, plain), metadata={"fields": declared})


def fields_of(layout: np.dtype[Any]) -> dict[str, FieldSpec]:
    assert layout.metadata is not None, "only a layout from `record` can be stored"
    return dict(layout.metadata["fields"])


def blank(layout: np.dtype[Any], length: int) -> Array:
    """Records that have their defaults."""
    records = np.zeros(length, layout)
    for name, spec in fields_of(layout).items():
        if spec.default:
            records[name] = spec.default
    return records


def one(layout: np.dtype[Any], **values: Any) -> Array:
    """A single record. Kernels take it as an array of one, which is what lets them change it."""
    records = blank(layout, 1)
    for name, value in values.items():
        records[name] = value
    return records


def with_room(array: Array, needed: int, spare: float = 0.5) -> Array:
    if needed <= len(array):
        return array
    grown = np.zeros(needed + int(needed * spare), array.dtype)
    copy_rows(array, grown)
    return grown


def copy_rows(source: Array, target: Array) -> None:
    """Copy to the start of `target`, as bytes: NumPy copies records field by field, many times slower."""
    target[: len(source)].view(np.uint8)[:] = source.view(np.uint8)


def copied(array: Array) -> Array:
    copy = np.empty_like(array)
    copy_rows(array, copy)
    return copy


POOL = record(used="i8", live="i8", free="i8")
"""Hands out the rows of an array with a `next` field. Which slot comes next never depends on capacity."""


def new_pool() -> Array:
    return one(POOL, free=NONE)


def full_pool(rows: Array) -> Array:
    """For an array whose rows are all in use."""
    return one(POOL, used=len(rows), live=len(rows), free=NONE)


@step
def allocate(pool: Record, array: Array) -> int:
    slot: int = pool.free
    if slot == NONE:
        slot = pool.used
        pool.used += 1
    else:
        pool.free = array[slot].next
    pool.live += 1
    return slot


@step
def release(pool: Record, array: Array, slot: int) -> None:
    array[slot].next = pool.free
    pool.free = slot
    pool.live -= 1
