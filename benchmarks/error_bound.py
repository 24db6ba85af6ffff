"""The pattern table alone: its error bound on each set, and the CPU time that it takes for an event."""

import time
from unittest.mock import patch

import numpy as np

import spep
from benchmarks import datasets
from spep.events import Texts
from spep.mining.table import PatternTable
from spep.model.model import Model
from spep.settings.lengths import Length
from spep.settings.model import ModelSettings

PATTERNS, LENGTH = 50_000, 5


def batches_of(events, **settings):
    """The batches that a model cuts from the events, and its window in ticks."""
    batches, model = [], Model(ModelSettings(half_life="off", scorer="support", **settings))
    with patch.object(PatternTable, "learn", lambda _, batch, *__: batches.append(batch)):
        model.observe(events, predictions=False)
        model.patterns()
    return batches, model.settings.clock.window


def bounds(folder, name):
    horizon = Length.parse(datasets.HORIZONS[name], "horizon")
    tick = {} if horizon.in_events else {"tick": "1s"}
    batches, window = batches_of(datasets.load(folder, name), horizon=str(horizon), **tick)
    table = PatternTable(window, PATTERNS, LENGTH)
    for batch in batches:
        table.learn(batch)
    exact = spep.mine(
        datasets.path(folder, name),
        window=str(horizon._replace(amount=2 * horizon.amount)),
        top_k=PATTERNS + 1,
        max_length=LENGTH,
        **tick,
    )
    return table.error_bound, exact.error_bound


def microseconds(events, horizon, patterns=PATTERNS):
    """An event, over the second half."""
    batches, window = batches_of(events, horizon=str(horizon))
    table, seen, spent, timed = PatternTable(window, patterns, LENGTH), 0, 0.0, 0
    for batch in batches:
        fresh, began = int((batch.runs["stop"] - batch.runs["fresh"]).sum()), time.process_time()
        table.learn(batch)
        if 2 * seen >= events.size:
            spent, timed = spent + time.process_time() - began, timed + fresh
        seen += fresh
    return spent / timed * 1e6


def with_tenfold_names(events):
    """Each stretch of a thousand events speaks one of ten dialects."""
    dialects = np.arange(events.size) // 1000 % 10
    return events._replace(
        names=Texts.of(list(map("{}/{}".format, events.names.to_list(), dialects, strict=True)))
    )


def main():
    parser = datasets.parser(__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="for timing; a short set is repeated")
    parser.add_argument("--growth", action="store_true", help="also time ten times the table, names, horizon")
    arguments = parser.parse_args()
    headings = ["Set", "Error bound", "Limit", "µs an event"]
    headings += ["10x table", "10x names", "10x horizon"] * arguments.growth
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for name in arguments.sets:
        events = datasets.repeated(datasets.load(arguments.data, name), arguments.events)
        horizon = Length.parse(datasets.HORIZONS[name], "horizon")
        times = [microseconds(events, horizon)]
        if arguments.growth:
            times.append(microseconds(events, horizon, 10 * PATTERNS))
            times.append(microseconds(with_tenfold_names(events), horizon))
            times.append(microseconds(events, horizon._replace(amount=10 * horizon.amount)))
        cells = [name, *map("{:,}".format, bounds(arguments.data, name)), *map("{:.2f}".format, times)]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
