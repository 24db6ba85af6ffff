"""Scores. A tally holds only counts, so those of several models add up."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

from spep.kernels.arithmetic import bucket_start
from spep.kernels.layout import Array, copied
from spep.kernels.string_pool import decoded
from spep.mining.table import PatternTable
from spep.model.state import State
from spep.records import BaselineScores, EventScores, Rates, RecentScores, Scores, f1_of, ratio
from spep.settings.globs import matcher
from spep.settings.lengths import DAY
from spep.settings.model import ModelSettings
from spep.state.due import DUE_BY_NAME, count_waiting
from spep.state.ledger import COMMONEST, LEAD_FINE_BITS, MODEL, REPEAT_LAST
from spep.state.names import NAME_COUNTS, TARGET
from spep.state.stream_time import period

EVENTS_LISTED = 100
ENOUGH_EXAMPLES = 30
_ENOUGH_EVENTS, _NEARLY = 500, 0.05
_LEVELS = ("patterns", "windows", "error_bound", "open", "onset_open", "keys", "rejected", "recent_scored")
"""Counts that leaving out a warm-up does not change."""


@dataclass(frozen=True)
class Tally:
    settings: ModelSettings
    counts: Counter[str]
    predictors: dict[str, Array]
    leads: Array
    periods: list[tuple[int, int]]
    due_periods: list[tuple[int, int]]
    """In which the predictions that are due were made."""
    stream_times: list[int]
    thresholds: list[float]
    names: list[_NameCounts] = field(repr=False)

    @classmethod
    def of(cls, state: State, table: PatternTable, settings: ModelSettings, threshold: float | None) -> Tally:
        totals, clock = state.ledger.totals[0], state.clock[0]
        predictors, due = copied(state.ledger.predictors), np.zeros(len(state.names), DUE_BY_NAME)
        stalest = int(state.keys.heads[0].stalest)
        still_open = count_waiting(
            state.ledger, state.keys.records, stalest, int(clock.now), state.options, predictors, due
        )
        counts = Counter({name: totals[name].item() for name in totals.dtype.names if name != "leads"})
        own = predictors[MODEL]
        settled_onsets = own["onset_hits"] + own["onset_misses"] + own["onset_averted"]
        counts.update(
            onset_open=max(int(own["onset_predictions"] - settled_onsets), 0),
            patterns=len(table.nodes) - 1,
            windows=table.windows,
            error_bound=table.error_bound,
            open=still_open,
            keys=int(state.keys.heads[0].live),
        )
        span, due_span = period(clock), period(clock, int(state.options[0].horizon_time))
        return cls(
            settings,
            counts,
            {name: predictors[name].copy() for name in predictors.dtype.names or ()},
            totals.leads.copy(),
            [span] if span else [],
            [due_span] if due_span else [],
            [int(clock.now)] if span else [],
            [] if threshold is None else [threshold],
            [_counts_by_name(state, due)],
        )

    def __add__(self, other: Tally) -> Tally:
        counts = self.counts.copy()
        counts.update(other.counts)
        return Tally(
            self.settings,
            counts,
            {name: column + other.predictors[name] for name, column in self.predictors.items()},
            self.leads + other.leads,
            self.periods + other.periods,
            self.due_periods + other.due_periods,
            self.stream_times + other.stream_times,
            self.thresholds + other.thresholds,
            self.names + other.names,
        )

    def since(self, earlier: Tally) -> Tally:
        """The events that came, and the predictions that fell due, after an earlier tally of these models."""
        counts = self.counts.copy()
        counts.subtract({name: count for name, count in earlier.counts.items() if name not in _LEVELS})
        return replace(
            self,
            counts=counts,
            predictors={
                name: column if name.startswith("recent_") else column - earlier.predictors[name]
                for name, column in self.predictors.items()
            },
            leads=self.leads - earlier.leads,
            periods=_after(self.periods, earlier.periods),
            due_periods=_after(self.due_periods, earlier.due_periods),
            names=self.names + [part._replace(counts=-part.counts) for part in earlier.names],
        )

    def scores(self, per_event: bool = True) -> Scores:
        counts, predictor = self.counts, self._counts_of(MODEL)
        rows = self._event_rows() if per_event or self.settings.target else []
        scores: Scores = {
            "events": counts["events"],
            "duplicates": counts["duplicates"],
            "late": counts["late"],
            "expired": counts["expired"],
            "rejected": counts["rejected"],
            "predictions": predictor["predictions"],
            "open": counts["open"],
            "averted": predictor["averted"],
            **_rates(predictor, counts["scored"]),
            "patterns": counts["patterns"],
            "windows": counts["windows"],
            "error_bound": counts["error_bound"],
            "epsilon": ratio(counts["error_bound"], counts["windows"]) or 0.0,
            "keys": counts["keys"],
            "scored_events": counts["scored"],
            "threshold": ratio(sum(self.thresholds), len(self.thresholds)),
            "median_lead": _median(self.leads[0]),
            "mean_lead": ratio(counts["lead_sum"], predictor["hits"]),
            "false_alerts_per_day": self._false_alerts(predictor),
            "days": _days(self.periods),
            "stream_time": max(self.stream_times, default=None),
            "onsets": {
                "events": counts["onsets"],
                "foreseeable": counts["foreseeable"],
                "predictions": predictor["onset_predictions"],
                "open": counts["onset_open"],
                **_rates(predictor, counts["onsets"], "onset_"),
                "median_lead": _median(self.leads[1]),
                "false_alerts_per_day": self._false_alerts(predictor, "onset_"),
            },
            "recent": self._recent(predictor),
            "baselines": {"repeat_last": self._baseline(REPEAT_LAST), "commonest": self._baseline(COMMONEST)},
            "per_event": rows[:EVENTS_LISTED],
            "warnings": self._warnings(rows) + self._aim_warnings(predictor),
        }
        if not per_event:
            del scores["per_event"]
        return scores

    def _counts_of(self, predictor: int) -> dict[str, Any]:
        return {name: column[predictor].item() for name, column in self.predictors.items()}

    def _false_alerts(self, predictor: dict[str, Any], prefix: str = "") -> float | None:
        due = predictor[f"{prefix}due"]
        return ratio(due - predictor[f"{prefix}due_hits"], _days(self.due_periods)) if due else None

    def _recent(self, predictor: dict[str, Any]) -> RecentScores:
        events = self.counts["recent_scored"]
        return cast(RecentScores, {"events": events, **_rates(predictor, events, "recent_")})

    def _baseline(self, number: int) -> BaselineScores:
        predictor = self._counts_of(number)
        return {
            **_rates(predictor, self.counts["scored"]),
            "false_alerts_per_day": self._false_alerts(predictor),
            "onset_hits": predictor["onset_hits"],
            "onset_misses": predictor["onset_misses"],
            "onset_due": predictor["onset_due"],
            "onset_due_hits": predictor["onset_due_hits"],
            "recent": self._recent(predictor),
        }

    def _event_rows(self) -> list[EventScores]:
        summed: dict[str, Array] = {}
        for part in self.names:
            for name, row in zip(decoded(part.entries, part.text), part.counts, strict=True):
                summed[name] = summed[name] + row if name in summed else row
        rows: list[EventScores] = []
        for name, row in summed.items():
            counts = dict(zip(NAME_COUNTS, row.tolist(), strict=True))
            if counts["events"] >= 0:  # It is negative if the name was forgotten after the warm-up.
                rows.append(
                    {
                        "event": name,
                        "events": counts["events"],
                        "predictions": counts["predictions"],
                        "averted": counts["averted"],
                        **_rates(counts, counts["events"]),
                    }
                )
        return sorted(rows, key=lambda row: (-row["events"], row["event"]))

    def _aim_warnings(self, predictor: dict[str, Any]) -> list[str]:
        aim, due = self.settings.min_precision, predictor["due"]
        if (
            self.settings.max_false_alerts
            and self.counts["events"] >= _ENOUGH_EVENTS
            and not _days(self.periods)
        ):
            return ["--max-false-alerts needs times to count days by, and these events have none."]
        if aim and due >= ENOUGH_EXAMPLES and predictor["due_hits"] < (aim - _NEARLY) * due:
            return [f"--min-precision {aim} is not held: precision is {predictor['due_hits'] / due:.2f}."]
        if aim and self.counts["scored"] >= _ENOUGH_EVENTS and predictor["predictions"] < ENOUGH_EXAMPLES:
            return [
                f"--min-precision {aim} cannot be reached so far, so next to nothing is published. "
                "Try a lower one."
            ]
        return []

    def _warnings(self, rows: list[EventScores]) -> list[str]:
        warnings = []
        if self.settings.freeze and not self.counts["patterns"]:
            warnings.append("--freeze keeps a model that has learned nothing. Give it one with --start-from.")
        for target in self.settings.target:
            is_target, group = matcher([target]), target.partition("=")[0].strip()
            matched = [row["events"] for row in rows if is_target(row["event"]) or row["event"] == group]
            if not matched:
                warnings.append(f"--target {target!r} matches no event so far. Names are case-sensitive.")
            elif max(matched) < ENOUGH_EXAMPLES:
                warnings.append(
                    f"--target {target!r} has too few examples to learn from: {max(matched)}, "
                    f"where it takes about {ENOUGH_EXAMPLES}."
                )
        return warnings


class _NameCounts(NamedTuple):
    """Decoding names is slow, so it waits until they are wanted. A string pool never overwrites text."""

    entries: Array
    text: Array
    counts: Array


def _counts_by_name(state: State, due: Array) -> _NameCounts:
    events = np.flatnonzero(state.names["role"] == TARGET)
    counts = np.column_stack([state.names[name][events] for name in NAME_COUNTS])
    for name in ("due", "due_hits"):
        counts[:, NAME_COUNTS.index(name)] += due[name][events]
    return _NameCounts(state.name_texts.entries.take(events), state.name_texts.text, counts)


def _after(periods: list[tuple[int, int]], earlier: list[tuple[int, int]]) -> list[tuple[int, int]]:
    if not earlier:
        return periods
    start = max(last for _, last in earlier)
    return [(max(first, start), max(last, start)) for first, last in periods]


def _days(periods: list[tuple[int, int]]) -> float:
    return (max(last for _, last in periods) - min(first for first, _ in periods)) / DAY if periods else 0.0


def _rates(counts: dict[str, Any], events: float, prefix: str = "") -> Rates:
    hits, misses, due, due_hits = (counts[prefix + name] for name in ("hits", "misses", "due", "due_hits"))
    precision, recall = ratio(due_hits, due), ratio(hits, events)
    return {
        "hits": hits,
        "misses": misses,
        "due": due,
        "due_hits": due_hits,
        "precision": precision,
        "recall": recall,
        "f1": f1_of(precision, recall),
    }


def _median(histogram: Array) -> int | None:
    """Within 2%, and exact below 64."""
    if not histogram.any():
        return None
    bucket = int(np.searchsorted(histogram.cumsum(), histogram.sum() / 2))
    return int((bucket_start(bucket, LEAD_FINE_BITS) + bucket_start(bucket + 1, LEAD_FINE_BITS)) / 2)
