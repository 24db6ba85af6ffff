"""Reads snapshots, journals and positions back from the state topic."""

from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import closing

from spep.errors import SnapshotError
from spep.kafka.client.clients import Clients
from spep.kafka.client.offsets import UNCOMMITTED, offsets_at
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.spans import SpanReader
from spep.kafka.client.topics import Topics
from spep.kafka.state import format_1
from spep.kafka.state.records import (
    FORMAT,
    MANIFEST_KEY,
    POSITION_KEY,
    Latest,
    NewerSnapshot,
    Stored,
    Version,
    assemble,
    decode,
)
from spep.model.model import Model
from spep.settings.worker import LATEST

TAILS = (128, 1_024, 8_192, 65_536)
"""The latest state is sought in this many offsets from the end, so older snapshots cost little, even while
the broker has not compacted them."""

WHOLE_READS = 4
"""A read can race the cleaner or a live worker, and then finds parts of two states."""


def read_states(
    clients: Clients, topics: Topics, partitions: Collection[int], retry_policy: RetryPolicy
) -> Generator[tuple[int, Stored | None]]:
    """Each partition's stored state, or None, in the order in which they are ready."""
    with (
        closing(clients.consumer(topics.name, UNCOMMITTED)) as prober,
        closing(SpanReader(clients, topics.state, retry_policy, topics.name)) as reader,
    ):
        # Those with an open transaction come last, so that the others need not wait for it.
        stable, ends = (
            offsets_at(each, topics.state, partitions, LATEST, retry_policy)
            for each in (reader.consumer, prober)
        )
        blocked = {number for number in partitions if stable[number] < ends[number]}
        for unread in (set(partitions) - blocked, blocked):
            for attempt, tail in enumerate([*TAILS, *[None] * WHOLE_READS], 1):
                # A dead worker's open transaction would hide any later snapshot from the committed end.
                ends = offsets_at(prober, topics.state, unread, LATEST, retry_policy)
                spans = {number: range(end)[-(tail or end) :] for number, end in ends.items()}
                for number, latest in latest_values(reader, spans):
                    try:
                        stored = state_in(latest, topics, number)
                    except SnapshotError as error:
                        if attempt == len(TAILS) + WHOLE_READS or isinstance(error, NewerSnapshot):
                            raise unreadable(topics, number, error) from None
                        continue
                    if stored or spans[number].start == 0:
                        unread.remove(number)
                        yield number, stored
                if not unread:
                    break


def latest_values(reader: SpanReader, spans: Mapping[int, range]) -> Iterator[tuple[int, Latest]]:
    found: dict[int, dict[bytes | None, bytes | None]] = {number: {} for number in spans}
    for number, messages, is_last in reader.read(spans):
        found[number].update((message.key(), message.value()) for message in messages)
        if is_last:
            yield number, found.pop(number)


def state_in(latest: Latest, topics: Topics, number: int) -> Stored | None:
    """None if no snapshot has been completed there."""
    if not latest.get(MANIFEST_KEY) and not latest.get(POSITION_KEY):
        return None
    found = decode(latest, MANIFEST_KEY, Version).format
    if found > FORMAT:
        raise NewerSnapshot(f"it has format {found}, and this release reads up to {FORMAT}")
    return assemble(format_1.migrate_state(latest, topics, number) if found == 1 else latest)


def model_in(stored: Stored, topics: Topics, number: int) -> Model:
    """The snapshot's model, which repeats no notice that the wall clock has sent since."""
    try:
        model = Model.from_bytes(stored.model)
    except SnapshotError as error:
        raise unreadable(topics, number, error) from None
    if mark := stored.position.notices.mark:
        model.skip_notices(mark)
    model.share_budget(stored.header.layout.first_models)  # A migrated one has no share yet.
    return model


def unreadable(topics: Topics, partition: int, error: SnapshotError) -> SnapshotError:
    cure = (
        "Upgrade spep."
        if isinstance(error, NewerSnapshot)
        else f"To learn afresh, run `spep reset --name {topics.name}`, or choose another --name."
    )
    return SnapshotError(
        f"Cannot read the snapshot in partition {partition} of {topics.state}: "
        f"{str(error).rstrip('.')}. {cure}"
    )
