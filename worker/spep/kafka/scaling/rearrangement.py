"""Splits, merges and moves saved models, and commits the result in one transaction."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from confluent_kafka import TopicPartition
from msgspec.structs import replace

from spep.kafka.client.topics import Topics
from spep.kafka.client.transactions import RecordBatch, Transactor
from spep.kafka.input.cursors import InputPartition
from spep.kafka.state.reader import model_in
from spep.kafka.state.records import Header, Stored
from spep.kafka.state.writer import CHUNK_BYTES, TRANSACTION_CHUNK_BYTES, StateRecords, replacement
from spep.kafka.worker.outbox import scores_record
from spep.kafka.worker.sources import source_numbers_ever
from spep.model.model import Model
from spep.monitoring.metrics import counters_of


class SavedModel(NamedTuple):
    header: Header
    model: Model
    delay: int | None
    """As in `NoticeProgress`. The mark is in the model."""

    @property
    def partitions(self) -> list[InputPartition]:
        return [cursor.partition for cursor in self.header.cursors]

    def split(self, leaving: Collection[InputPartition]) -> tuple[SavedModel, SavedModel]:
        """The parent, which keeps the totals and takes added partitions if this one did, and the child."""
        header, model, delay = self
        stays = [cursor for cursor in header.cursors if cursor.partition not in leaving]
        leaves = [cursor for cursor in header.cursors if cursor.partition in leaving]
        child = model.split(
            [each for cursor in leaves for each in source_numbers_ever(model, header, cursor)]
        )
        child_header = replace(header, cursors=leaves, records=0, digest=child.digest, adopts_from={})
        parent_header = replace(header, cursors=stays, digest=model.digest)
        return SavedModel(parent_header, model, delay), SavedModel(child_header, child, delay)

    @classmethod
    def merged(cls, parts: Sequence[SavedModel]) -> SavedModel:
        if len(parts) == 1:
            return parts[0]
        model, headers = Model.merged([part.model for part in parts]), [part.header for part in parts]
        header = replace(
            headers[0],
            cursors=sorted(
                (cursor for each in headers for cursor in each.cursors), key=attrgetter("partition")
            ),
            records=sum(each.records for each in headers),
            digest=model.digest,
        )
        return cls(header, model, max((part.delay for part in parts if part.delay is not None), default=None))


class Rearrangement:
    """Of some state partitions, none of which has input to replay."""

    def __init__(self, topics: Topics, states: Mapping[int, Stored], state_id: str) -> None:
        self.models: dict[int, SavedModel] = {}
        """As they are now, by home."""
        self._topics, self._states, self._state_id = topics, states, state_id
        self._counters = {number: Counter(stored.header.counter_shifts) for number, stored in states.items()}
        for number, stored in states.items():
            if not stored.header.is_stub:
                header, model = (
                    replace(stored.header, cursors=stored.cursors),
                    model_in(stored, topics, number),
                )
                self.models[number] = SavedModel(header, model, stored.position.notices.delay)
                self._counters[number].update(counters_of(model.tally().scores(per_event=False)))

    def commit(
        self,
        placed: Mapping[int, SavedModel],
        transactor: Transactor,
        fence: TopicPartition,
        group_metadata: bytes,
    ) -> None:
        """Make these the models, and the other numbers stubs. `fence` is an offset for the group to check."""
        chunks: list[RecordBatch] = []
        rest: list[RecordBatch] = []
        example = next(iter(placed.values()))
        stub = Header(example.header.layout, example.header.settings)
        nothing = Model(example.model.settings).tally().scores(per_event=False)
        for number, stored in self._states.items():
            header, data, scores, delay = stub, b"", nothing, None
            if number in placed:
                header, model, delay = placed[number]
                data, scores = model.to_bytes(), model.tally().scores(per_event=False)
            # Each number's counters go on from where they were, whatever model it has now.
            shifts = self._counters[number].copy()
            shifts.subtract(counters_of(scores))
            header = replace(header, counter_shifts={name: shift for name, shift in shifts.items() if shift})
            its_chunks, its_rest = replacement(stored, header, data, delay)
            chunks += [self._batch([chunk], number) for chunk in its_chunks]
            rest.append(self._batch(its_rest, number))
            if number in placed or number in self.models:
                key, value = scores_record(number, header, 0, scores, self._state_id)
                rest.append(RecordBatch.of(self._topics.metrics, [key], [value]))

        most = max(TRANSACTION_CHUNK_BYTES // CHUNK_BYTES, 1)
        while len(chunks) > most:
            transactor.commit(chunks[:most], [fence], group_metadata)
            del chunks[:most]
        transactor.commit(chunks + rest, [fence], group_metadata)

    def _batch(self, records: StateRecords, number: int) -> RecordBatch:
        return RecordBatch(self._topics.state, lambda: records, number)


def fence_of(states: Mapping[int, Stored], existing: Collection[InputPartition]) -> TopicPartition:
    """An offset that the group has been told already, so that sending it changes nothing."""
    return next(
        TopicPartition(*cursor.partition, cursor.offset, str(saved.offset))
        for stored in states.values()
        for saved, cursor in zip(stored.header.cursors, stored.cursors, strict=True)
        if cursor.partition in existing
    )
