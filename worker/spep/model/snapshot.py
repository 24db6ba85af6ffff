"""A model as bytes: `spep`, a format number, and zstd over msgpack that holds named columns."""

import math
import struct
from compression import zstd
from typing import Any, Literal

import msgspec
import numpy as np

from spep.errors import SnapshotError
from spep.events import Source
from spep.kernels.columns import Parts, require
from spep.kernels.layout import Array
from spep.model import migration
from spep.model.storage import Snapshot

FORMAT = 2
_HEADER = struct.Struct("<4sI")
_MAGIC = b"spep"

_MAX_EXPANSION, _ALWAYS_UNPACKED = 200, 64 << 20
"""A small file may not claim much memory. Real snapshots unpack to under ten times their size."""


class _Column(msgspec.Struct):
    type: Literal["|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"]
    shape: list[int]
    data: memoryview


class _Document(msgspec.Struct):
    settings: dict[str, Any]
    partition: int
    sources: list[Source]
    fields: dict[str, Any]
    parts: dict[str, dict[str, _Column]]


def encode(snapshot: Snapshot) -> bytes:
    parts = {
        part: {name: _column_of(array) for name, array in columns.items()}
        for part, columns in snapshot.parts.items()
    }
    body = msgspec.msgpack.encode(
        _Document(snapshot.settings, snapshot.partition, snapshot.sources, snapshot.fields, parts)
    )
    packed = compressed(body)
    # Padding keeps even the most regular model within the limit that `decode` sets.
    least = (len(body) - _ALWAYS_UNPACKED) // _MAX_EXPANSION + 1
    return _HEADER.pack(_MAGIC, FORMAT) + packed.ljust(least, b"\0")


def decode(data: bytes) -> Snapshot:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise SnapshotError("This is not a spep snapshot.")
    _, version = _HEADER.unpack_from(data)
    if version > FORMAT:
        raise SnapshotError(
            f"The snapshot has format {version}, and this spep reads up to {FORMAT}. Upgrade it."
        )
    try:
        body = _unpacked(memoryview(data)[_HEADER.size :])
        if version < FORMAT:
            return migration.from_format_1(body)
        stored = msgspec.msgpack.decode(body, type=_Document)
        parts: Parts = {
            part: {name: _array_of(column) for name, column in columns.items()}
            for part, columns in stored.parts.items()
        }
    except (zstd.ZstdError, msgspec.DecodeError, ValueError, RecursionError) as error:
        raise SnapshotError(f"The snapshot is damaged: {error}") from error
    return Snapshot(stored.settings, stored.partition, stored.sources, stored.fields, parts)


def compressed(data: bytes) -> bytes:
    """Quickly, and with a checksum."""
    parameter = zstd.CompressionParameter
    return zstd.compress(data, options={parameter.compression_level: 1, parameter.checksum_flag: True})


def _unpacked(packed: memoryview) -> bytes:
    size = zstd.get_frame_info(packed).decompressed_size or 0
    limit = _ALWAYS_UNPACKED + _MAX_EXPANSION * len(packed)
    require(size <= limit, f"its {len(packed):,} bytes claim to unpack to {size:,}")
    decompressor = zstd.ZstdDecompressor()
    body = decompressor.decompress(packed, size + 1)
    require(decompressor.eof, "it does not end where it should")
    return body


def _column_of(array: Array) -> _Column:
    kind: Any = array.dtype.str
    return _Column(kind, list(array.shape), np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def _array_of(column: _Column) -> Array:
    values = np.frombuffer(column.data, column.type)
    require(bool(column.shape) and math.prod(column.shape) == len(values), "a column does not fill its shape")
    return values.reshape(column.shape)
