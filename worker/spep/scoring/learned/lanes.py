"""Turns the counts under an example's conditions into evidence about each candidate.

A lane holds the log odds that its condition's counts add to those after the latest event alone, and the
network learns how far to believe each lane. That is logistic context mixing, as in the PAQ compressors.
"""

from spep.kernels.arithmetic import logit, sigmoid
from spep.kernels.jit import step
from spep.kernels.layout import Array, Record, field, record
from spep.kernels.simd import WIDTH, Vector, broadcast, load, rough_log, store
from spep.scoring.learned.counts import EVENT_BITS, FOLLOWERS, count, hits_of, line_of, prefetch_line
from spep.scoring.learned.evidence import NOMINATING_LANES, nominate
from spep.scoring.learned.hyperparameters import (
    LANE_REVIEW,
    LEAST_LANE_GAIN,
    PRIOR_LOGIT,
    PRIOR_TRIALS,
    RATE_LIMIT,
)
from spep.scoring.learned.inputs import (
    ALWAYS,
    FIRST_SUFFIX,
    LANE_ROWS,
    LATEST_EVENT,
    OF_KEY_AFTER_LATEST,
    STRONGEST_RULE,
)

LANE_USE = record(
    squared_terms=("f4", (LANE_ROWS, WIDTH)),  # each lane's part in the logit, squared and weighted
    weight=field("f8", low=0),  # the sum of those weights
    examples="i8",
    off=("u4", LANE_ROWS),  # a bit for each lane
)

_NOMINATING = 1 << LATEST_EVENT | 1 << OF_KEY_AFTER_LATEST | 1 << FIRST_SUFFIX
assert (_NOMINATING | 1 << ALWAYS).bit_count() <= NOMINATING_LANES


@step
def prefetch_lines(example: Record, counts: Array) -> None:
    for i in range(example.conditions):
        prefetch_line(counts, example.codes[i])


@step
def find_lines(example: Record, counts: Array, match_state: Record, stats: Array, least: float) -> None:
    """Look the conditions up, and nominate what has followed one of the telling ones `least` often."""
    for row in range(example.lane_rows):
        store(example.trials, row, broadcast(0.0))
    for i in range(example.conditions):
        lane, example.lines[i] = example.lanes[i], line_of(counts, example.codes[i])
        line = counts[example.lines[i]]
        example.trials[lane // WIDTH, lane % WIDTH] = line.trials
        if lane < WIDTH and (_NOMINATING | example.is_forecast << ALWAYS) >> lane & 1:
            enough = int(least * (line.trials + PRIOR_TRIALS))
            for place in range(FOLLOWERS):
                if line.hits[place] > enough:
                    nominate(match_state, stats, line.events[place] & EVENT_BITS)


@step
def gather_hits(example: Record, counts: Array, candidate: Record) -> None:
    for row in range(example.lane_rows):
        store(candidate.lanes, row, broadcast(0.0))
    for i in range(example.conditions):
        lane = example.lanes[i]
        hits = hits_of(counts[example.lines[i]], candidate.event)
        candidate.lanes[lane // WIDTH, lane % WIDTH] = hits


@step
def _smoothed(example: Record, candidate: Record, lane: int, prior_rate: float) -> float:
    rate = (candidate.lanes[0, lane] + PRIOR_TRIALS * prior_rate) / (example.trials[0, lane] + PRIOR_TRIALS)
    return float(min(max(rate, RATE_LIMIT), 1 - RATE_LIMIT))


@step
def to_log_odds(example: Record, candidate: Record, rule_strength: float) -> None:
    """Turn each lane's hits into log odds. Every rate is smoothed towards that of a coarser condition."""
    lanes, base = candidate.lanes, _smoothed(example, candidate, ALWAYS, sigmoid(PRIOR_LOGIT))
    rate, candidate.base_rate = _smoothed(example, candidate, LATEST_EVENT, base), base
    prior_hits, prior_misses = broadcast(PRIOR_TRIALS * rate), broadcast(PRIOR_TRIALS * (1 - rate))
    prior = rough_log(prior_hits) - rough_log(prior_misses)
    for row in range(example.lane_rows):
        hits = load(lanes, row)
        misses = load(example.trials, row) - hits
        store(lanes, row, rough_log(hits + prior_hits) - rough_log(misses + prior_misses) - prior)
    lanes[0, ALWAYS], lanes[0, LATEST_EVENT] = logit(base) - PRIOR_LOGIT, logit(rate) - logit(base)
    lanes[0, STRONGEST_RULE] = logit(0.02 + 0.9 * rule_strength) - PRIOR_LOGIT


@step
def count_conditions(example: Record, counts: Array) -> None:
    for i in range(example.conditions):
        count(counts, example.codes[i], example.followers[: example.followed])


@step
def note_familiarity(progress: Record, example: Record, counts: Array) -> None:
    line = counts[line_of(counts, example.codes[LATEST_EVENT])]
    for event in example.followers[: example.followed]:
        progress.followers += 1
        progress.familiarity += hits_of(line, event) / (line.trials + PRIOR_TRIALS)


@step
def note_terms(use: Record, row: int, terms: Vector, weight: float) -> None:
    store(use.squared_terms, row, load(use.squared_terms, row) + terms * terms * broadcast(weight))


@step
def review_lanes(use: Record) -> None:
    """Count an example of a probe. Now and then, switch off the lanes that do next to nothing."""
    use.examples += 1
    if use.examples % LANE_REVIEW == 0:
        for row in range(LANE_ROWS):
            off = 0
            for lane in range(LATEST_EVENT + 1 if row == 0 else 0, WIDTH):
                off |= (use.squared_terms[row, lane] < LEAST_LANE_GAIN * use.weight) << lane
                use.squared_terms[row, lane] /= 2
            use.off[row] = off
        use.weight /= 2
