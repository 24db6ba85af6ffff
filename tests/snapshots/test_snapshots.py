"""Released models open, and a snapshot is read by name and trusted in nothing."""

import json
import struct
import tracemalloc
from compression import zstd

import numpy as np
import pytest

import spep
from spep.errors import SnapshotError
from spep.kernels.columns import from_columns, to_columns
from spep.kernels.layout import field, one, record
from spep.model import snapshot
from spep.model.model import Model
from spep.settings.model import ModelSettings
from tests.model.streams import feed, messy_stream
from tests.snapshots import layout, released_models


@pytest.mark.parametrize("case", released_models.CASES)
def test_a_released_model_opens_whole_and_predicts_as_well(case, tmp_path):
    expected = json.loads((released_models.FORMAT_1 / f"{case}.json").read_text())
    spep.Predictor.load(released_models.FORMAT_1 / f"{case}.spep").save(tmp_path / "again.spep")
    predictor, f1 = spep.Predictor.load(tmp_path / "again.spep"), expected.pop("later_f1")
    assert expected["open"] and released_models.summary(predictor) == expected
    assert released_models.later_f1(predictor) >= f1 - 0.01


def test_the_stored_layout_is_that_of_its_format():
    """An added column only needs recording. Any other change needs a new format, and a migration."""
    assert layout.stored_layout() == json.loads(layout.RECORDED.read_text())


def test_fields_are_copied_by_name():
    old = one(
        record(retired="i8", kept="i4", swapped="f4", renamed="i8"), retired=1, kept=2, swapped=3, renamed=4
    )
    new = record(swapped="f8", added=field("i4", default=7), kept="i8", now=field("i8", stored_as="renamed"))
    assert from_columns({"part": to_columns(old)}, "part", new).tolist() == [(3.0, 7, 2, 4)]


@pytest.fixture(scope="module")
def saved():
    model = Model(ModelSettings(horizon="8ms", grace="20ms"))
    feed(model, messy_stream(1))
    return model.to_bytes()


def test_a_missing_setting_has_its_default_and_a_retired_one_is_ignored(saved):
    stored = snapshot.decode(saved)
    del stored.settings["max_keys"]
    stored.settings["retired"] = 3
    assert Model.from_bytes(snapshot.encode(stored)).to_bytes() == saved


@pytest.mark.parametrize(
    ("part", "column", "value"),
    [
        ("history", "event", 10**6),
        ("history", "tick", -5),
        ("keys", "length", 10**6),
        ("keys", "mined", 10**6),
        ("keys", "source", 1),
        ("key_places", "heap_place", 10**6),
        ("key_strings", "length", 2000),
        ("name_text", "byte", 0xFF),
        ("predictions", "event", -2),
        ("details", "reasons", 31),
        ("details", "probability", np.nan),
        ("patterns", "children", 10**6),
        ("patterns", "event", 10**6),
        ("names", "embedding_slot", 1000),
        ("opening_runs", "stop", 10**9),
    ],
)
def test_a_bad_index_under_a_valid_checksum_is_refused(saved, part, column, value):
    stored = snapshot.decode(saved)
    stored.parts[part][column] = stored.parts[part][column].copy()
    stored.parts[part][column][-1] = value
    with pytest.raises(SnapshotError, match="damaged"):
        Model.from_bytes(snapshot.encode(stored))


def test_damaged_and_newer_snapshots_are_refused(saved):
    flipped = saved[:500] + bytes([saved[500] ^ 1]) + saved[501:]
    as_format_1, as_format_99 = (saved[:4] + struct.pack("<I", number) + saved[8:] for number in (1, 99))
    for bad, cause in [
        (b"", "not a spep"),
        (saved[:-9], "damaged"),
        (flipped, "damaged"),
        (as_format_1, "damaged"),
        (as_format_99, "format 99"),
    ]:
        with pytest.raises(SnapshotError, match=cause):
            Model.from_bytes(bad)


def test_a_small_file_cannot_claim_much_memory(saved):
    packer = zstd.ZstdCompressor(level=1)
    packer.set_pledged_input_size(2**28)
    packed = b"".join(packer.compress(bytes(2**20)) for _ in range(2**8)) + packer.flush()
    tracemalloc.start()
    with pytest.raises(SnapshotError, match="claim to unpack"):
        Model.from_bytes(saved[:8] + packed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
