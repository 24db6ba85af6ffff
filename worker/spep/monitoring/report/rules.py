"""The reasons that spep gave, as rules, and how often each holds in the data."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from spep.monitoring.report.event_index import EventIndex, count_between
from spep.monitoring.report.results import Results
from spep.records import Prediction
from spep.settings.model import Clock

ENOUGH_HITS = 10
_RECOUNTED = 200


class Rule(NamedTuple):
    causes: tuple[str, ...]
    """Sorted, as they may come in any order."""
    event: str
    repeat: bool

    @classmethod
    def of(cls, prediction: Prediction, clock: Clock) -> Rule:
        """One that a timer made, long after its key's events, has no causes."""
        because = prediction.because
        if (
            because
            and not clock.in_events
            and prediction.made_at - (because[-1].at or 0) >= clock.lookback * clock.tick
        ):
            because = ()
        return cls(tuple(sorted({step.event for step in because})), prediction.event, prediction.repeat)


class RuleRecord(NamedTuple):
    rule: Rule
    in_data: Results
    as_reason: Results


def strongest_rules(
    by_rule: dict[Rule, Results], index: EventIndex, *, repeat: bool, limit: int
) -> list[RuleRecord]:
    """At most two for an event, or the variants of one rule would fill the list."""
    used = [
        rule
        for rule in by_rule
        if rule.repeat == repeat and rule.causes and by_rule[rule].hits >= ENOUGH_HITS
    ]
    used.sort(key=lambda rule: -by_rule[rule].proven_precision)
    records = [RuleRecord(rule, recount(rule, index), by_rule[rule]) for rule in used[:_RECOUNTED]]
    shown: Counter[str] = Counter()
    strongest = []
    for record in sorted((r for r in records if r.in_data.hits), key=lambda r: -r.in_data.proven_precision):
        shown[record.rule.event] += 1
        if shown[record.rule.event] <= 2:
            strongest.append(record)
    return strongest[:limit]


def recount(rule: Rule, index: EventIndex) -> Results:
    """Of the ticks at which one cause came with the others in the lookback, those that the event followed.

    As for a prediction, the event was new to the key there, or else a repeat, and the horizon has passed.
    """
    clock, causes = index.settings.clock, [index.occurrences(cause) for cause in rule.causes]
    ends, firsts = np.unique(np.concatenate([cause.places for cause in causes]), return_index=True)
    rows, starts = np.concatenate([cause.rows for cause in causes])[firsts], ends - clock.lookback + 1
    events = index.occurrences(rule.event).places
    is_case = (count_between(events, starts, ends) > 0) == rule.repeat
    for cause in causes:
        is_case &= count_between(cause.places, starts, ends) > 0
    if not clock.in_events:
        is_case &= index.times[rows] + clock.horizon * clock.tick < index.times[-1]
    cases = ends[is_case]
    followed = count_between(events, cases + clock.lead + 1, cases + clock.horizon) > 0
    return Results(hits=int(followed.sum()), due=len(cases))
