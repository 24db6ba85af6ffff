"""Drives every kernel hard. test_kernels.py runs this with Numba's bounds checks on."""

import random
from compression import zstd

import msgspec
import numpy as np

from spep.errors import SnapshotError
from spep.model import forecasts, observe, snapshot
from spep.model.model import Model
from spep.settings.model import ModelSettings
from tests.model.streams import feed, messy_stream
from tests.snapshots.released_models import FORMAT_1

SETTINGS = [
    {"horizon": "40ms", "grace": "20ms", "event_sets": True, "target": ("n1*", "n2")},
    {"horizon": "30events", "max_keys": 5, "only_new": True, "max_length": 8, "max_patterns": 300},
    {"horizon": "20ms", "event_sets": True, "scorer": "combination", "min_confidence": 0.0, "top_k": 64},
]


def wide_stream(seed, size):
    """Thousands of names, a few of them common, and keys of the greatest length that all need escaping."""
    rng = random.Random(seed)
    common = [f"n{number}" for number in range(90)]
    return [
        (time, key and key.ljust(1024, "\x01"), f"rare-{rng.randrange(3000)}" if rng.random() < 0.3 else name)
        for time, key, name in messy_stream(seed, size, keys=4, names=common)
    ]


def survives(data, rows):
    """Whether it loads. One that does must go on without a fault."""
    try:
        model = Model.from_bytes(data)
    except SnapshotError:
        return False
    feed(model, rows)
    model.forecast(rows[-1][1]), model.forecast(rows[-9][1])
    model.open_predictions(), model.tally(whole=True).scores(), model.to_bytes()
    return True


def with_a_wrong_value(data, rng):
    stored = snapshot.decode(data)
    columns = stored.parts[rng.choice(sorted(stored.parts))]
    name = rng.choice(sorted(columns))
    column = columns[name] = columns[name].copy()
    if column.size:
        wrong = rng.choice([-(2**40), -2, -1, 0, 1, 40, 2**20, 2**40])
        column.flat[rng.randrange(column.size)] = np.array(wrong).astype(column.dtype)
    return snapshot.encode(stored)


def with_a_wrong_byte(format_1, rng):
    stored = msgspec.msgpack.decode(zstd.decompress(format_1[8:]))
    array = stored["arrays"][rng.choice(sorted(stored["arrays"]))]
    array["bytes"] = bytearray(array["bytes"])
    array["bytes"][rng.randrange(len(array["bytes"]))] = rng.choice([1, 0x7F, 0xFF])
    return format_1[:8] + zstd.compress(msgspec.msgpack.encode(stored))


def main():
    rng, loaded = random.Random(1), []
    for seed, settings in enumerate(SETTINGS):
        rows, model = wide_stream(seed, 9000), Model(ModelSettings(**settings))
        assert feed(model, rows[:5000])[0]
        model = Model.merged([model.split([0]), model])
        assert feed(model, rows[5000:])[0]
        model.finish(outcomes=True)

        rows, model = messy_stream(seed, 1400, names=["n1", "n2", "a", "b"]), Model(ModelSettings(**settings))
        feed(model, rows[:1200])
        data = model.to_bytes()
        loaded += [survives(with_a_wrong_value(data, rng), rows[1200:]) for _ in range(120)]
    format_1, rows = (FORMAT_1 / "targets.spep").read_bytes(), messy_stream(1, 200)
    loaded += [survives(with_a_wrong_byte(format_1, rng), rows) for _ in range(120)]
    print(f"{sum(loaded)} damaged snapshots loaded, and {len(loaded) - sum(loaded)} were refused")
    # Elsewhere these are called directly, which is only safe with one set of argument types.
    assert len(observe.observe.overloads) == len(forecasts._write_forecasts.overloads) == 1
    assert any(loaded) and not all(loaded)


if __name__ == "__main__":
    main()
