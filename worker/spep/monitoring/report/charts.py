"""The report's charts of accuracy. Each is a section's content, or nothing if it has no data."""

import math
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from spep.monitoring.report.markup import legend, note
from spep.monitoring.report.plot import FULL, HALF, Axis, Plot, unit_axis
from spep.monitoring.report.track_record import TrackRecord
from spep.monitoring.summary import ENOUGH_CASES
from spep.monitoring.wording import BASELINES, length, moment, percent
from spep.records import Rates, Scores, f1_of, ratio
from spep.settings.lengths import DAY

SERIES = {"spep": "spep", **BASELINES, "onsets": "spep, onsets alone"}
MAX_STRETCHES = 40


class Mark(NamedTuple):
    """The running totals at one place in the file."""

    events: int
    time: int
    totals: dict[str, tuple[int, int, int, int]]
    """For each of `SERIES`: due hits, due predictions, hits and events to predict."""

    @classmethod
    def of(cls, scores: Scores, time: int) -> Mark:
        parts: dict[str, Rates] = {"spep": scores, **scores["baselines"], "onsets": scores["onsets"]}
        events = dict.fromkeys(parts, scores["scored_events"]) | {"onsets": scores["onsets"]["events"]}
        totals = {
            name: (part["due_hits"], part["due"], part["hits"], events[name]) for name, part in parts.items()
        }
        return cls(scores["events"], time, totals)


def f1_over_time(marks: list[Mark], in_events: bool) -> list[Element]:
    if len(marks) < 3:
        return []
    stretches = min(MAX_STRETCHES, len(marks) - 1)
    edges = [marks[step * (len(marks) - 1) // stretches] for step in range(stretches + 1)]
    labelled = [edges[step * stretches // 4] for step in range(5)]
    if in_events:
        title, ticks = "events read", [(mark.events, f"{mark.events:,}") for mark in labelled]
    else:
        span = edges[-1].time - edges[0].time
        title = "time (UTC), spaced by events"
        ticks = [(mark.events, moment(mark.time)[: 10 if span > 8 * DAY else 16]) for mark in labelled]
    plot = Plot("F1 over time", Axis(title, 0, edges[-1].events, ticks), unit_axis("F1"), width=FULL)
    for series in reversed(SERIES):
        points = []
        for before, after in pairwise(edges):
            due_hits, due, hits, events = (
                b - a for a, b in zip(before.totals[series], after.totals[series], strict=True)
            )
            if events and (due > 0 or not after.totals[series][2]):
                f1 = f1_of(ratio(due_hits, due), ratio(hits, events)) or 0.0
                points.append(((before.events + after.events) / 2, min(f1, 1)))
        plot.line(points, series)
    explanation = "spep starts from nothing and predicts each event before it learns from it."
    return [note(f"{explanation} Each point scores one stretch of the file."), legend(SERIES), plot.svg]


def calibration(record: TrackRecord) -> list[Element]:
    groups = [group for group in record.by_strength if group.due >= ENOUGH_CASES]
    if not groups:
        return []
    stated = "probability" if record.has_probabilities else "confidence"
    plot = Plot("Calibration", unit_axis(f"stated {stated}"), unit_axis("share that came true"), width=HALF)
    plot.line([(0, 0), (1, 1)], "ideal")
    points = [(group.total_strength / group.due, group.precision) for group in groups]
    plot.line(points, "spep")
    most = max(group.due for group in groups)
    for point, group in zip(points, groups, strict=True):
        hint = f"Stated {percent(point[0])}: {group.hits:,} of {group.due:,} came true"
        plot.dot(point, "spep", hint, 3 + 5 * math.sqrt(group.due / most))
    return [
        note(
            f"On the diagonal, a {stated} of 0.8 comes true 8 times in 10. Larger dots hold more predictions."
        ),
        legend({"spep": "spep", "ideal": "perfect"}),
        plot.svg,
    ]


def lead_times(record: TrackRecord, *, repeat: bool) -> list[Element]:
    leads, step, (horizon, in_events) = record.leads[repeat], record.lead_step, record.horizon
    if not leads:
        return []
    bins = math.ceil(horizon / step)
    if in_events:
        ticks = [(index + 0.5, str((index + 1) * step)) for index in range(0, bins, math.ceil(bins / 10))]
    else:
        ticks = [(horizon / step * n / 4, length(horizon * n / 4) if n else "0") for n in range(5)]
    top = math.ceil(max(leads.values()) / leads.total() * 5) / 5
    y = Axis("share of hits", 0, top, [(top * n / 4, f"{top * n / 4:.0%}") for n in range(5)])
    x = Axis("warning, in events" if in_events else "warning", 0, bins, ticks)
    plot = Plot("Lead times", x, y, width=HALF, height=240)
    for index, hits in leads.items():
        hint = f"Up to {length((index + 1) * step, in_events)}: {hits:,}"
        plot.box(
            (index + 0.06, 0), (index + 0.94, hits / leads.total()), "spep" if repeat else "onsets", hint
        )
    what = "an event that the key had just had" if repeat else "an event new to the key"
    return [note(f"Correct predictions of {what}."), plot.svg]
