"""What a task has computed and not yet committed."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from spep.kafka.client.transactions import ANY_PARTITION, RecordBatch
from spep.kafka.state.records import Header
from spep.model.pages import PackedRecords
from spep.monitoring.catalog import Metric
from spep.records import Scores


@dataclass
class Outbox:
    batches: list[RecordBatch] = field(default_factory=list)
    size: int = 0
    """Roughly, in bytes."""
    state_bytes: int = 0
    """The part of that which goes to the state topic."""
    read_at: float | None = None
    """When the first of its input was read, by the monotonic clock."""
    counts: Counter[Metric] = field(default_factory=Counter)
    levels: dict[Metric, float] = field(default_factory=dict)
    snapshot_seconds: list[float] = field(default_factory=list)
    scores: Scores | None = None
    """These four go to Prometheus once the batches are committed."""

    def add(
        self, topic: str, records: Sequence[tuple[bytes, bytes | None]], partition: int = ANY_PARTITION
    ) -> None:
        if records:
            self.batches.append(RecordBatch(topic, lambda: records, partition))
            self.size += sum(len(value or b"") for _, value in records)

    def add_state(self, topic: str, records: Sequence[tuple[bytes, bytes | None]], partition: int) -> None:
        before = self.size
        self.add(topic, records, partition)
        self.state_bytes += self.size - before

    def extend(self, later: Outbox) -> None:
        self.batches += later.batches
        self.size, self.state_bytes = self.size + later.size, self.state_bytes + later.state_bytes
        self.read_at, self.scores = self.read_at or later.read_at, later.scores or self.scores
        self.counts += later.counts
        self.levels |= later.levels
        self.snapshot_seconds += later.snapshot_seconds

    def add_rendered(self, topic: str, records: PackedRecords) -> None:
        if records.count:
            self.batches.append(RecordBatch(topic, records.pairs))
            self.size += sum(map(len, records.pages))


def scores_record(home: int, header: Header, lag: int, scores: Scores, state_id: str) -> tuple[bytes, bytes]:
    """For the metrics topic."""
    record = {
        "partition": home,
        "at": time.time_ns() // 1_000_000,
        "partitions": len(header.cursors),
        "offset": sum(cursor.offset for cursor in header.cursors),
        "lag": lag,
        "state_id": state_id,
    }
    return b"%d" % home, msgspec.json.encode({**record, **scores})
