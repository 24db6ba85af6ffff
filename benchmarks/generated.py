"""Generated inputs, for measuring speed where no public set has the right shape."""

import random

import numpy as np

from benchmarks import datasets
from spep.events import Events, Texts
from tests.formats.samples import START, moment

MANY_NAMES = "20000-names"
HORIZONS = datasets.HORIZONS | {MANY_NAMES: "5m"}
CONTEXT_FIELDS = ("model", "age", "load", "spare")

_AS_LETTERS = str.maketrans("0123456789abcdef", "ghijklmnopqrstuv")


def load(folder, name, size=None):
    """A public set or the generated one, repeated or cut to `size`."""
    events = many_names(size or 1_000_000) if name == MANY_NAMES else datasets.load(folder, name)
    return datasets.repeated(events, size or events.size)


def many_names(size, names=20_000, keys=1000):
    """Ten events a second. A key's next name is a fixed successor of its last half of the time, and is
    otherwise drawn by Zipf's law."""
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, names + 1)
    drawn = rng.choice(names, size, p=weights / weights.sum()).tolist()
    successor, follows = rng.permutation(names).tolist(), (rng.random(size) < 0.5).tolist()
    owners, last, sequence = rng.integers(keys, size=size), [0] * keys, []
    for key, name, is_successor in zip(owners.tolist(), drawn, follows, strict=True):
        last[key] = successor[last[key]] if is_successor else name
        sequence.append(last[key])
    key_texts, name_texts = (
        Texts.of([f"{stem}-{n}" for n in range(count)]) for stem, count in (("key", keys), ("name", names))
    )
    return Events(
        START + 100 * np.arange(size),
        key_texts.take(owners),
        name_texts.take(np.array(sequence)),
        np.arange(size),
    )


def log_line(time, key, name, rng):
    """A syslog line of about 110 bytes. One word of its template spells the name."""
    word = name.encode()[-12:].hex().translate(_AS_LETTERS)
    return (
        f"{moment(time):%Y-%m-%dT%H:%M:%S+00:00} node{len(key)} agent[{rng.randrange(30_000)}]: "
        f"Raised {word} for job_{rng.randrange(10**9)} "
        f"from 10.0.{rng.randrange(256)}.{rng.randrange(256)} after {rng.randrange(900)} ms"
    )


def rich_records(rows, seed=0):
    """For each row of time, key and name: the event, CONTEXT_FIELDS (one of each type) and a log line."""
    rng = random.Random(seed)
    for time, key, name in rows:
        values = f"m{len(key) % 5}", rng.randrange(20), rng.gauss(170, 15), rng.random() < 0.1
        yield {
            "event": name,
            **dict(zip(CONTEXT_FIELDS, values, strict=True)),
            "line": log_line(time, key, name, rng),
        }


def alert_batches(rows, size=5):
    """The rows as Alertmanager sends them, `size` alerts to a notification."""
    for start in range(0, len(rows), size):
        alerts = [
            {
                "status": "firing",
                "labels": {"alertname": name, "instance": key},
                "startsAt": moment(time).isoformat(),
            }
            for time, key, name in rows[start : start + size]
        ]
        yield {"receiver": "kafka", "status": "firing", "alerts": alerts, "version": "4"}


ALERT_SETTINGS = {"each": "alerts", "event": "labels.alertname", "key": "labels.instance", "time": "startsAt"}
