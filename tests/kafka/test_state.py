"""The state topic's records and the worker's settings, without a broker."""

import json
import random
from compression import zstd

import numpy as np
import pytest
from confluent_kafka import Message
from msgspec.structs import replace

from spep.errors import InputError, SnapshotError
from spep.events import Events, Texts
from spep.formats.messages.decoder import Reject
from spep.kafka.client.topics import Topics
from spep.kafka.input.cursors import Cursor
from spep.kafka.rekey import records as rekey_records
from spep.kafka.rekey.checkpoint import Checkpoint
from spep.kafka.state import journal
from spep.kafka.state.reader import state_in
from spep.kafka.state.records import FORMAT, MANIFEST_KEY, Header, Layout, Manifest, Position, assemble
from spep.kafka.state.stored_settings import changes, refuse_unless_like
from spep.kafka.state.writer import CHUNK_BYTES, StateWriter
from spep.model.model import Model
from spep.settings.worker import EARLIEST, LATEST, WorkerSettings
from tests.kafka import snapshot_fixture as fixture

CURSORS = [Cursor("alarms", number, "id", 0) for number in range(3)]
HEADER = Header(Layout("alarms", False, 3), fixture.stored_settings(), CURSORS)

LAYOUTS = {
    2: {
        "Manifest": "format chunk_prefix chunks checksum header",
        "Header": "layout settings cursors records digest adopts_from counter_shifts release written_at",
        "Layout": "subscription per_partition first_partitions",
        "Cursor": "topic number topic_id offset publish_from generation",
        "Position": "snapshot offsets records digest segments notices",
        "Checkpoint": "format settings events_id cursors publish_from has_events",
        "segment": "0700000000000000 01000201",
        "event": b"\x00\x00\x00\x00\x00\x00\x01\x02leak\xffm3",
        "notes": [
            b'{"type":"skipped","tombstones":1,"filtered":2}',
            b'{"type":"rejected","cause":"why","topic":"t","partition":1,"offset":2,"key":"aw==","value":"dg=="}',
        ],
    }
}


def test_the_stored_layouts_are_those_of_the_format_number():
    """A change to a released layout needs a new format, a migration, and new fixtures beside the old."""
    found = {
        kind.__name__: " ".join(kind.__struct_encode_fields__)
        for kind in (Manifest, Header, Layout, Cursor, Position, Checkpoint)
    }
    (segment,) = journal.encode(np.array([1, 258], np.uint16), 7)
    found["segment"] = f"{segment[:8].hex()} {zstd.decompress(segment[8:]).hex()}"
    event = Events(
        np.array([258]), Texts.of(["k"]), Texts.of(["leak"]), np.zeros(1), None, (Texts.of(["m3"]),)
    )
    (found["event"],) = rekey_records.event_values(event)
    reject = Reject(Message("t", 1, 2, key=b"k", value=b"v"), "why", 0)
    found["notes"] = [rekey_records.skipped_note(1, 2), rekey_records.rejected_note(reject, 9)]
    assert found == LAYOUTS[FORMAT]


def test_the_format_1_fixture_opens_and_its_model_goes_on():
    records = {path.stem.encode(): path.read_bytes() for path in fixture.FOLDER.glob("*.record")}
    stored = state_in(records, Topics("alarms.spep"), 0)
    refuse_unless_like(stored.header.settings, fixture.stored_settings(), fixture.WORKER)
    model, (offset,) = Model.from_bytes(stored.model), stored.position.offsets
    expected = json.loads((fixture.FOLDER / "expected.json").read_text())
    assert fixture.summary(model) == expected
    later = model.observe(fixture.events(offset, offset + 1_000), outcomes=True)
    assert later.predictions.values
    assert {json.loads(value)["id"] for value in later.outcomes.values} >= set(expected["open"]) != set()


def test_a_setting_that_the_state_lacks_has_its_default_and_a_retired_one_is_ignored():
    given = fixture.stored_settings()
    stored = {name: given[name] for name in ("topic", "horizon", "max_patterns")} | {"retired": 1}
    assert changes(stored, given) == ""
    assert changes(stored, given | {"lookback": "9m"}) == "--lookback is 5m in its state, and 9m here"


@pytest.mark.parametrize("seed", range(10))
def test_after_every_commit_the_compacted_records_give_the_last_whole_snapshot_and_the_order_since(seed):
    rng, writer, compacted, taken, models = random.Random(seed), StateWriter(None), {}, [], {}
    for _ in range(60):
        if not writer.is_uploading and len(taken) not in models and (not models or rng.random() < 0.3):
            models[len(taken)] = rng.randbytes(rng.randrange(1, 4 * CHUNK_BYTES))
            writer.begin_snapshot(replace(HEADER, records=len(taken)), models[len(taken)])
        if writer.manifest:
            order = rng.choices(range(3), k=rng.choice([1, 5, 5, journal.SEGMENT_RECORDS + 1]))
            taken += order
            writer.add_to_journal(np.array(order, np.uint16))
        compacted.update(writer.take_chunks(CHUNK_BYTES if writer.manifest else 10**9))
        compacted.update([writer.position([0, 0, 0], len(taken), 0)])
        stored = assemble(compacted)
        assert stored.model == models[stored.header.records]
        assert stored.order.tolist() == taken[stored.header.records :]
        if not writer.is_uploading:
            held = [key for key, value in compacted.items() if value and key.startswith(b"chunk")]
            assert sorted(held) == sorted(stored.manifest.chunk_keys)
    assert stored.header.records > 0


def test_every_changed_byte_and_every_missing_or_stale_record_is_noticed():
    writer = StateWriter(None)
    writer.begin_snapshot(replace(HEADER, records=5), b"a model")
    writer.add_to_journal(np.array([0, 2], np.uint16))
    records = dict([*writer.take_chunks(1), writer.position([1, 0, 1], 7, 0)])
    assert assemble(records).order.tolist() == [0, 2]
    (stale,) = journal.encode(np.array([0, 2], np.uint16), 3)
    for change in [*({key: None} for key in records), {journal.key(0): stale}]:
        with pytest.raises(SnapshotError):
            assemble(records | change)
    for key in (b"chunk-a-0", MANIFEST_KEY):
        for place in range(len(b'{"format":2') * (key == MANIFEST_KEY), len(records[key])):
            damaged = bytearray(records[key])
            damaged[place] ^= 2
            with pytest.raises(SnapshotError):
                assemble(records | {key: bytes(damaged)})


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("Earliest", EARLIEST),
        ("latest", LATEST),
        ("2026-01-01", 1_767_225_600_000),
        ("2026-01-01 01:00+01:00", 1_767_225_600_000),
        ("1767225600000", 1_767_225_600_000),
    ],
)
def test_from_takes_ends_and_times(text, start):
    assert WorkerSettings(topic=("t",), from_=text).start() == start


@pytest.mark.parametrize(
    "settings",
    [
        {"from_": "yesterday"},
        {"from_": "42"},
        {"commit_interval": "0s"},
        {"models": 0},
        {"models": "many"},
        {"topic": ("a", "b")},
    ],
)
def test_bad_settings_name_their_flag(settings):
    with pytest.raises(InputError, match="--"):
        WorkerSettings(**{"topic": ("t",)} | settings)
