"""The journal makes a live merge repeatable: it says from which partition each record was taken.

A segment is the number of records that the model had taken before it, in 8 bytes, then zstd over 2 bytes
a record: the place of its partition among the snapshot's cursors. Both are little-endian.
"""

import struct
from collections.abc import Iterable, Iterator
from compression import zstd

import numpy as np

from spep.errors import SnapshotError
from spep.kafka.input.buffer import Order
from spep.model.snapshot import compressed

SEGMENT_RECORDS = 30_000
"""So that a segment is no larger than a chunk, even if it does not compress."""

_FIRST = struct.Struct("<q")
_STEP = np.dtype("<u2")


def key(number: int) -> bytes:
    return b"journal-%d" % number


def encode(order: Order, first: int) -> Iterator[bytes]:
    for start in range(0, len(order), SEGMENT_RECORDS):
        steps = order[start : start + SEGMENT_RECORDS].astype(_STEP)
        yield _FIRST.pack(first + start) + compressed(steps.tobytes())


def decode_segment(segment: bytes) -> tuple[int, Order]:
    try:
        steps = zstd.decompress(segment[_FIRST.size :])
        return _FIRST.unpack_from(segment)[0], np.frombuffer(steps, _STEP)
    except (zstd.ZstdError, ValueError) as error:
        raise SnapshotError(f"its journal is damaged ({error})") from None


def decode(segments: Iterable[bytes], records: range, partitions: int) -> Order:
    """The order of exactly these records. A segment left over from an earlier snapshot does not fit."""
    parts, reached = [np.zeros(0, np.uint16)], records.start
    for first, order in map(decode_segment, segments):
        if first != reached or order.max(initial=0) >= partitions:
            raise SnapshotError("its journal belongs to another snapshot")
        parts.append(order)
        reached += len(order)
    if reached != records.stop:
        raise SnapshotError("its journal does not end at its position")
    return np.concatenate(parts, dtype=np.uint16)
