"""Arrays of records in their stored form, a column for each field, and the checks on the way back.

Kernels check no index, so everything that is loaded passes through here first.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spep.errors import SnapshotError
from spep.kernels.jit import kernel
from spep.kernels.layout import NONE, Array, FieldSpec, blank, fields_of

type Columns = dict[str, Array]
type Parts = dict[str, Columns]
"""Stored arrays by name."""

_LARGEST_NUMBER = 2**62


def require(condition: Any, problem: str) -> None:
    """`condition` may be an array, and must hold everywhere."""
    if not np.all(condition):
        raise SnapshotError(f"The snapshot is damaged: {problem}.")


def to_columns(records: Array, rows: Array | slice = slice(None)) -> Columns:
    """Copies of the stored fields."""
    chosen = records[rows] if isinstance(rows, slice) else records.take(rows)
    declared = fields_of(records.dtype).items()
    return {spec.stored_as or name: chosen[name].copy() for name, spec in declared if spec.stored}


def from_columns(parts: Parts, part: str, layout: np.dtype[Any], **sizes: int) -> Array:
    """Copy a part by field name. A missing field gets its default, and an unknown one is ignored.

    `sizes` gives the length of each array that a field is declared to be an index of.
    """
    require(part in parts, f"it lacks {part}")
    stored = {
        name: (spec, parts[part][spec.stored_as or name])
        for name, spec in fields_of(layout).items()
        if spec.stored and (spec.stored_as or name) in parts[part]
    }
    require(bool(stored), f"{part} has no known field")
    length = min(column.size // max(math.prod(column.shape[1:]), 1) for _, column in stored.values())
    records = blank(layout, int(length))
    for name, (spec, column) in stored.items():
        require(column.shape == records[name].shape, f"{part}.{name} has the wrong shape")
        _check_values(column, records[name].dtype, spec, sizes, f"{part}.{name}")
        records[name] = column
    return records


def one_from_columns(parts: Parts, part: str, layout: np.dtype[Any], **sizes: int) -> Array:
    """For a part that is a single record. One that the snapshot lacks has its defaults."""
    records = from_columns(parts, part, layout, **sizes) if part in parts else blank(layout, 1)
    require(len(records) == 1, f"{part} is not one record")
    return records


def _check_values(
    column: Array, kind: np.dtype[Any], spec: FieldSpec, sizes: Mapping[str, int], name: str
) -> None:
    require(np.can_cast(column.dtype, kind, "same_kind"), f"{name} has the wrong type")
    if not column.size or kind.kind == "b":
        return
    limits = np.finfo(kind) if kind.kind == "f" else np.iinfo(kind)
    low = max(float(limits.min), -_LARGEST_NUMBER) if spec.low is None else spec.low
    high = min(float(limits.max), _LARGEST_NUMBER) if spec.high is None else spec.high
    if spec.index_of:
        low, high = spec.low or 0, sizes[spec.index_of] - 1
    # A NaN fails both comparisons.
    require(low <= column.min().item() and column.max().item() <= high, f"{name} is out of range")


def taken(columns: Columns, rows: Array) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([columns[name] for columns in parts]) for name in parts[0]}


def starts_of(lengths: Array, total: int, what: str) -> Array:
    """Where each block begins, when blocks of these lengths lie end to end and fill `total` rows."""
    require((lengths >= 0) & (lengths <= total), f"a length in {what} is out of range")
    require(lengths.sum(dtype=np.int64) == total, f"the lengths in {what} do not add up")
    return np.cumsum(lengths, dtype=np.int64) - lengths


def block_rows(starts: Array, lengths: Array) -> Array:
    """The rows of each block in turn."""
    ends = np.cumsum(lengths, dtype=np.int64)
    rows: Array = np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1] if len(ends) else 0)
    return rows


def list_rows(following: Array, firsts: Array) -> tuple[Array, Array]:
    """The rows of each linked list in turn, and the length of each list."""
    rows, lengths = np.empty(len(following), np.int64), np.zeros(len(firsts), np.int32)
    size = _follow(np.array(following, np.int32), np.array(firsts, np.int32), rows, lengths)
    require(size != NONE, "a linked list is broken")
    return rows[:size], lengths


@kernel
def _follow(following: Array, firsts: Array, rows: Array, lengths: Array) -> int:
    size = 0
    for number in range(len(firsts)):
        row = firsts[number]
        while row != NONE:
            if row < 0 or row >= len(following) or size == len(rows):
                return NONE
            rows[size], row = row, following[row]
            size += 1
            lengths[number] += 1
    return size


def linked(lengths: Array, first_row: int = 0) -> tuple[Array, Array, Array]:
    """Link lists that lie end to end. Gives each row's successor, and each list's first and last row."""
    ends = np.cumsum(lengths, dtype=np.int64)
    following = np.arange(ends[-1] if len(ends) else 0) + first_row + 1
    following[ends[lengths > 0] - 1] = NONE
    ends += first_row
    return following, np.where(lengths, ends - lengths, NONE), np.where(lengths, ends - 1, NONE)
