"""Chooses what is likely enough to publish, by keeping a shadow ledger for every possible threshold."""

import numpy as np

from spep.kernels.jit import formula, step
from spep.kernels.layout import Array, Record, record
from spep.kernels.simd import WIDTH, broadcast, load, masked, store
from spep.scoring.learned.hyperparameters import (
    FIRST_REVIEW,
    LONGEST_REVIEW,
    THRESHOLD_MEMORY,
    THRESHOLD_SHARE,
)

LEVELS = WIDTH
"""Level n stands for a probability of (n / LEVELS) squared: rare targets need fine steps near zero."""

SHADOW = record(
    counts=("f4", (2, LEVELS)),  # hits and predictions, for each level
    events="f4",
    news="f4",  # events since the level was chosen
    chosen="i4",
    age="i4",
)
_HITS, _PREDICTIONS = range(2)

_LEVEL_NUMBERS = np.arange(LEVELS, dtype=np.float32).reshape(1, LEVELS)

LEAST_LOGITS = np.array([-np.inf, *(-np.log((LEVELS / np.arange(1, LEVELS)) ** 2 - 1) - 0.01), np.inf])
"""By level, a logit below which no probability reaches it. The margin covers every machine's logarithm."""


@step
def level_of(probability: float) -> int:
    return min(int(np.sqrt(probability) * LEVELS), LEVELS - 1)


@formula
def threshold_at(level: int) -> float:
    return (level / LEVELS) ** 2


@step
def is_free(level: int, busy: Array, row: int, place: int) -> bool:
    """In that ledger. `busy[row]` holds, by level, the place from which an event may be predicted."""
    return bool(busy[row, min(level, LEVELS - 1)] <= place)


@step
def shadow_predict(
    shadow: Record, busy: Array, row: int, level: int, place: int, until: int, hit: float
) -> None:
    """Open a prediction in each ledger up to `level` that has none open."""
    before = load(busy, row)
    opened = masked(broadcast(1.0), broadcast(level + 0.5) - load(_LEVEL_NUMBERS, 0))
    opened = masked(opened, broadcast(place + 0.5) - before)
    store(busy, row, before + opened * (broadcast(until) - before))
    store(shadow.counts, _PREDICTIONS, load(shadow.counts, _PREDICTIONS) + opened)
    store(shadow.counts, _HITS, load(shadow.counts, _HITS) + opened * broadcast(hit))


@step
def _f1(shadow: Record, level: int) -> float:
    return float(
        2.0 * shadow.counts[_HITS, level] / (shadow.counts[_PREDICTIONS, level] + shadow.events + 1.0)
    )


@step
def count_event(shadow: Record, weight: float) -> None:
    shadow.events += weight
    shadow.news += weight
    if shadow.news >= min(FIRST_REVIEW + shadow.age, LONGEST_REVIEW):
        _choose_level(shadow)


@step
def _choose_level(shadow: Record) -> None:
    """Set the threshold to a share of the best F1. Then decay the counts, as the network has changed since.

    F1 is flat and noisy near its peak, so the level that had the best would be a worse choice.
    """
    best_f1 = 0.0
    for level in range(1, LEVELS):
        if shadow.counts[_HITS, level] >= 2.0:
            best_f1 = max(best_f1, _f1(shadow, level))
    level = max(int(np.sqrt(THRESHOLD_SHARE * best_f1) * LEVELS + 0.5), 1) if best_f1 else LEVELS
    shadow.chosen, shadow.news = level, 0.0
    shadow.age += 1
    kept = 1.0 - 1.0 / min(4.0 + shadow.age / 4.0, THRESHOLD_MEMORY)
    shadow.events *= kept
    for kind in (_HITS, _PREDICTIONS):
        faded = load(shadow.counts, kind) * broadcast(kept)
        store(shadow.counts, kind, masked(faded, faded - broadcast(1e-6)))
