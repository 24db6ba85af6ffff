"""Accuracy with default settings: F1, calibration, what operators ask for, and drift.

One pass, predicting before learning. Scores are those of the second half of the events, where every
prediction made counts, closed or not.
"""

from collections import Counter
from functools import reduce
from operator import add
from statistics import fmean

import msgspec
import numpy as np

from benchmarks import datasets
from spep.api.partitioning import partitions_of
from spep.events import Events, Texts
from spep.model.model import Model
from spep.settings.model import ModelSettings

TOP_KS = range(1, 9)
CONFIDENCES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


class Run:
    """What a model scored from row `start` on."""

    def __init__(self, events, start=None, partitions=1, outcomes=False, **settings):
        start = events.size // 2 if start is None else start
        models = [Model(ModelSettings(**settings)) for _ in range(partitions)]
        places = partitions_of(events.keys, partitions)
        marks, self.outcomes = [], []
        for rows in (np.arange(start), np.arange(start, events.size)):
            for partition, model in enumerate(models):
                part = events.take(rows[places[rows] == partition])
                self.outcomes += model.observe(part, predictions=False, outcomes=outcomes).outcomes.values
            marks.append(reduce(add, (model.tally() for model in models)).scores())
        self.outcomes += [v for model in models for v in model.finish(outcomes=outcomes).outcomes.values]
        self._start, (self._before, self._after) = start, marks

    @property
    def f1(self):
        return _f1(self._before, self._after, "scored_events")

    @property
    def mean_f1(self):
        """The mean over the event names that are scored."""
        before = {row["event"]: row for row in self._before["per_event"]}
        return fmean(
            _f1(before.get(row["event"], Counter()), row, "events") for row in self._after["per_event"]
        )

    @property
    def mean_lead(self):
        before, after = self._before, self._after
        total = (after["mean_lead"] or 0) * after["hits"] - (before["mean_lead"] or 0) * before["hits"]
        return total / max(after["hits"] - before["hits"], 1)

    @property
    def calibration_error(self):
        """Over ten bins, the gap between stated probability and share of hits, weighted by predictions."""
        rows = [row for row in map(msgspec.json.decode, self.outcomes) if row["offset"] >= self._start]
        stated = np.array([row["probability"] for row in rows])
        surplus = np.array([row["outcome"] == "hit" for row in rows]) - stated
        return np.abs(np.bincount((stated * 10).astype(int), surplus)).sum() / len(rows)


def _f1(before, after, events):
    hits, predictions, count = (after[name] - before[name] for name in ("hits", "predictions", events))
    return 2 * hits / max(predictions + count, 1)


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def learned(data, sets):
    row("Set", "F1", "Calibration error")
    for name in sets:
        run = Run(datasets.load(data, name), outcomes=True, horizon=datasets.HORIZONS[name])
        row(name, run.f1, run.calibration_error)


def paper(data, sets):
    row("Set", "`combination` at confidence 0.3", "best k")
    for name in sets:
        events, horizon = datasets.load(data, name), datasets.HORIZONS[name]
        row(name, *max((Run(events, horizon=horizon, scorer="combination", top_k=k).f1, k) for k in TOP_KS))


def rare_names(events):
    """The 20 commonest names that are under 1% of events."""
    counts = Counter(events.names.to_list())
    return tuple([name for name, count in counts.most_common() if count < events.size / 100][:20])


def operators(data, sets):
    row("Set", "Aim", "learned", "`combination` at its best", "k, confidence", "Ratio", "Ratio of mean lead")
    for name in {"microwave", "nasa"}.intersection(sets):
        events = datasets.load(data, name)
        horizon, rare = datasets.HORIZONS[name], rare_names(events)
        aims = {"onsets": ("f1", {"only_new": True}), "rare targets": ("mean_f1", {"target": rare})}
        if name == "microwave":
            aims["rare targets, lead 5m, horizon 30m"] = (
                "mean_f1",
                {"target": rare, "lead": "5m", "horizon": "30m"},
            )
            aims["rare targets, 24 partitions"] = ("mean_f1", {"target": rare, "partitions": 24})
        for aim, (measure, extra) in aims.items():
            settings = {"horizon": horizon} | extra
            ours = Run(events, **settings)
            rivals = {
                (k, confidence): Run(
                    events, scorer="combination", top_k=k, min_confidence=confidence, **settings
                )
                for k in (1, 2, 3, 4, 6, 8)
                for confidence in CONFIDENCES
            }
            choice, best = max(rivals.items(), key=lambda rival: getattr(rival[1], measure))
            scores = getattr(ours, measure), getattr(best, measure)
            row(name, aim, *scores, choice, scores[0] / scores[1], ours.mean_lead / best.mean_lead)


def drift(data, _):
    """nasa eight times with shifted times and new keys, then once with its names permuted."""
    events = datasets.load(data, "nasa")
    keys, names, period = events.keys.to_list(), events.names.to_list(), np.ptp(events.times) + 1000
    vocabulary = sorted(set(names))
    swap = dict(zip(vocabulary, np.random.default_rng(1).permutation(vocabulary).tolist(), strict=True))
    played = Events(
        np.concatenate([events.times + turn * period for turn in range(9)]),
        Texts.of([f"{key}/{turn}" for turn in range(9) for key in keys]),
        Texts.of(names * 8 + [swap[name] for name in names]),
        np.arange(9 * events.size),
    )
    fresh = Run(played.between(8 * events.size, played.size), horizon="60s").f1
    changed = Run(played, 8 * events.size + events.size // 2, horizon="60s").f1
    row("Fresh model", "After the change", "Ratio")
    row(fresh, changed, changed / fresh)


PARTS = {part.__name__: part for part in (learned, paper, operators, drift)}

if __name__ == "__main__":
    parser = datasets.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.data, arguments.sets)
        print()
