"""The records of one partition of the state topic. Keys are used again, so compaction keeps one state.

| Key                        | Holds |
| `manifest`                 | The latest snapshot's header, and where its chunks are |
| `chunk-a-N`, `chunk-b-N`   | Its model. Snapshots take turns, so that one can be written over many commits |
| `journal-N`                | The order in which the input since that snapshot was taken |
| `position`                 | How far the output goes |

A partition that is no model's home holds a stub: a manifest with no cursors and no chunks.
"""

import hashlib
import time
from collections.abc import Mapping
from importlib.metadata import version
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from spep.errors import SnapshotError
from spep.kafka.input.buffer import Order
from spep.kafka.input.cursors import Cursor
from spep.kafka.state import journal
from spep.kafka.state.stored_settings import StoredSettings
from spep.state.overdue import NoticeMark

FORMAT = 2
"""Of the state topic and of the re-keying topics."""
RELEASE = version("spep")

POSITION_KEY, MANIFEST_KEY = b"position", b"manifest"

Latest = Mapping[bytes | None, bytes | None]
"""The latest value of each key."""


class Layout(msgspec.Struct, frozen=True):
    """How a deployment's models are placed. All its state partitions agree on it."""

    subscription: str
    """The topic whose partition numbers the group hands out."""
    per_partition: bool
    """Whether each partition has a model of its own, so that an added one gets a new model."""
    first_partitions: int
    """How many that topic had at the first start. Those added since have no history."""

    @property
    def first_models(self) -> int:
        return self.first_partitions if self.per_partition else 1


class Header(msgspec.Struct, frozen=True):
    """What a snapshot holds beside the model."""

    layout: Layout
    settings: StoredSettings
    cursors: list[Cursor] = []
    """The model's input partitions."""
    records: int = 0
    digest: int = 0
    """As in a position."""
    adopts_from: dict[str, int] = {}
    """For the one model that takes added partitions: the first number of each topic that no model has."""
    counter_shifts: dict[str, int] = {}
    """Added to this home's Prometheus counters, so that none jumps when models merge or move."""
    release: str = RELEASE
    written_at: int = 0

    @property
    def is_stub(self) -> bool:
        return not self.cursors

    def stamped(self) -> Header:
        return replace(self, release=RELEASE, written_at=time.time_ns() // 1_000_000)


class NoticeProgress(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the wall clock has done for --overdue, which no replay of the input could tell."""

    mark: NoticeMark | None = None
    delay: int | None = None
    """Milliseconds by which events were last seen to lag the wall clock. None if they were not live."""


class Position(msgspec.Struct, frozen=True):
    """How far a model's output goes. A faithful replay ends with the same records and digest."""

    snapshot: str
    """The checksum of the snapshot that it follows."""
    offsets: list[int]
    """The next to read, for each of that snapshot's cursors."""
    records: int
    """Input records taken so far."""
    digest: int
    """A running CRC of the predictions made so far."""
    segments: int = 0
    """Of the journal."""
    notices: NoticeProgress = NoticeProgress()


class Version(msgspec.Struct):
    format: int


class Manifest(Version):
    chunk_prefix: str
    chunks: int
    checksum: str
    header: msgspec.Raw

    @classmethod
    def of(cls, header: Header, model: bytes, chunk_prefix: str, chunks: int) -> Manifest:
        encoded = msgspec.json.encode(header)
        return cls(FORMAT, chunk_prefix, chunks, checksum_of(encoded, model), msgspec.Raw(encoded))

    @property
    def chunk_keys(self) -> list[bytes]:
        return [f"{self.chunk_prefix}{number}".encode() for number in range(self.chunks)]


class Stored(NamedTuple):
    manifest: Manifest
    header: Header
    model: bytes
    position: Position
    order: Order
    """From the snapshot to the position. Empty for a model of one partition, which needs no journal."""

    @property
    def cursors(self) -> list[Cursor]:
        """At the position. The header's are at the snapshot."""
        reached = zip(self.header.cursors, self.position.offsets, strict=True)
        return [replace(cursor, offset=offset) for cursor, offset in reached]

    @property
    def has_input_to_replay(self) -> bool:
        return self.position.records != self.header.records


class NewerSnapshot(SnapshotError):
    """Nothing is damaged, so reading again cannot help, and a reset would be the wrong cure."""


def assemble(latest: Latest) -> Stored:
    """Raises SnapshotError if the records are damaged, or are parts of different states."""
    manifest = decode(latest, MANIFEST_KEY, Manifest)
    model = checked_model(latest, manifest)
    header = msgspec.json.decode(manifest.header, type=Header)
    order = np.zeros(0, np.uint16)
    if header.is_stub:
        return Stored(manifest, header, model, Position(manifest.checksum, [], 0, 0), order)
    position = decode(latest, POSITION_KEY, Position)
    if position.snapshot != manifest.checksum or len(position.offsets) != len(header.cursors):
        raise SnapshotError("its position belongs to another snapshot")
    if len(header.cursors) > 1:
        segments = [_value(latest, journal.key(number)) for number in range(position.segments)]
        order = journal.decode(segments, range(header.records, position.records), len(header.cursors))
    return Stored(manifest, header, model, position, order)


def checked_model(latest: Latest, manifest: Manifest) -> bytes:
    model = b"".join(_value(latest, key) for key in manifest.chunk_keys)
    if checksum_of(bytes(manifest.header), model) != manifest.checksum:
        raise SnapshotError("its checksum does not match")
    return model


def checksum_of(header: bytes, model: bytes) -> str:
    checksum = hashlib.sha256(header)
    checksum.update(model)
    return checksum.hexdigest()


def decode[Record](latest: Latest, key: bytes, kind: type[Record]) -> Record:
    try:
        return msgspec.json.decode(_value(latest, key), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SnapshotError(f"its record {key.decode()!r} is damaged ({error})") from None


def _value(latest: Latest, key: bytes) -> bytes:
    if (value := latest.get(key)) is None:
        raise SnapshotError(f"its record {key.decode()!r} is missing")
    return value
