"""Turns evidence into the network's inputs, which `inputs.py` declares.

What comes from the history falls into buckets, a row each. What comes from the pattern table scales a row
instead: it moves with every batch, and would land in buckets that have never been trained.
"""

import numpy as np

from spep.kernels.arithmetic import count_bits, log_bucket, lowest_bit
from spep.kernels.jit import step
from spep.kernels.layout import Array, Record
from spep.scoring.learned.evidence import KINDS, MEMORY, lookback_bits
from spep.scoring.learned.inputs import (
    AS_CANDIDATE,
    AS_LATEST,
    AS_REMEMBERED,
    BIAS,
    BUCKETS,
    COMMONNESS,
    COUNTS,
    CROWD,
    DAILY,
    EVENTS_AGO,
    GAP,
    GAP_BEFORE,
    INTERVAL,
    KEY_AGE,
    NEVER_SEEN,
    ONSET_AGO,
    PACE,
    PHASE,
    RECENT_ONSETS,
    REMEMBERED_NAMES,
    RULE_STRENGTHS,
    SEEN_ONCE,
    SHRINKAGE,
    SILENT_FOR,
    TIME_AGO,
    Block,
    embedding_row,
)
from spep.scoring.learned.rhythms import (
    daily_bucket,
    latest_tick,
    onset_count_bucket,
    phase_bucket,
)


@step
def _bucket(value: float, fine_bits: int, one_at: int) -> int:
    return min(max(log_bucket(value, fine_bits) + one_at, 0), BUCKETS - 1)


@step
def _count_bucket(places: int) -> int:
    return min(log_bucket(count_bits(places) + 1, 1), 7)


@step
def _time_bucket(history: Array, later: int, earlier: int, options: Record) -> int:
    new, old = history[later], history[earlier]
    if options.in_events:
        # Coarse: nothing bounds these gaps, and a new pace would land in buckets that were never trained.
        return _bucket(max(new.time - old.time, 0), 0, 1) // 7
    return _bucket((new.tick - old.tick) / options.horizon, 1, 20)


@step
def _add(example: Record, row: int, scale: float) -> None:
    example.rows[example.inputs], example.scales[example.inputs] = row, scale
    example.inputs += 1


@step
def _pick(candidate: Record, block: Block, bucket: int) -> None:
    candidate.rows[block.place] = block.row + bucket


@step
def _silence_bucket(ticks: int, options: Record) -> int:
    return _bucket(ticks / options.horizon, 1, 8)


@step
def describe_example(
    example: Record, match_state: Record, names: Array, history: Array, options: Record
) -> None:
    at, example.inputs, example.crowd = example.place, 0, max(match_state.in_lookback, 1)
    _add(example, BIAS.row, 1.0)
    if example.on_timer:
        _add(example, SILENT_FOR.row + _silence_bucket(example.tick - history[at].tick, options), 1.0)
    else:
        for back in range(min(at + 1, AS_LATEST.rows)):
            _add(
                example, embedding_row(names[history[at - back].event].embedding_slot, AS_LATEST) + back, 1.0
            )
    if at > 0:
        _add(example, GAP.row + _time_bucket(history, at, at - 1, options), 1.0)
    if at > 1:
        _add(example, GAP_BEFORE.row + _time_bucket(history, at - 1, at - 2, options), 1.0)
    if at > 7:
        _add(example, PACE.row + _time_bucket(history, at, at - 8, options), 1.0)
    _add(example, CROWD.row + _bucket(match_state.in_lookback, 2, 0), 1.0)
    _add(example, KEY_AGE.row + _bucket(min(at + 1, MEMORY), 2, 0), 1.0)
    _add(example, SHRINKAGE.row, match_state.shrinkage[0])
    _add(example, SHRINKAGE.row + 1, match_state.shrinkage[1])
    remembered = min(match_state.remembered, REMEMBERED_NAMES)
    scale = 1.0 / np.sqrt(max(remembered, 4))
    for rank in range(remembered):
        _add(example, embedding_row(names[match_state.events[rank]].embedding_slot, AS_REMEMBERED), scale)


@step
def describe_candidate(
    candidate: Record,
    match_state: Record,
    stats: Record,
    name: Record,
    history: Array,
    example: Record,
    options: Record,
) -> None:
    candidate.embedding_slot = name.embedding_slot
    candidate.rows[AS_CANDIDATE.place] = embedding_row(name.embedding_slot, AS_CANDIDATE)
    if example.on_timer:
        _describe_onsets(
            candidate, stats.recency_mask & match_state.onsets, match_state, history, example, options
        )
    else:
        _describe_occurrences(candidate, stats.recency_mask, match_state, history, example.place, options)
    for kind in range(KINDS):
        candidate.scales[RULE_STRENGTHS.place + kind] = np.sqrt(np.float32(3) * stats.strengths[kind])
    candidate.scales[COMMONNESS.place] = name.commonness


@step
def _describe_occurrences(
    candidate: Record, places: int, match_state: Record, history: Array, at: int, options: Record
) -> None:
    _pick(candidate, EVENTS_AGO, BUCKETS - 1)
    _pick(candidate, NEVER_SEEN, 0)
    _pick(candidate, SEEN_ONCE, 0)
    _pick(candidate, COUNTS, 0)
    if places:
        back, earlier = lowest_bit(places), places & (places - 1)
        _pick(candidate, EVENTS_AGO, log_bucket(back + 1, 2))
        _pick(candidate, TIME_AGO, _time_bucket(history, at, at - back, options))
        if earlier:
            _pick(candidate, INTERVAL, _time_bucket(history, at - back, at - lowest_bit(earlier), options))
        in_lookback = _count_bucket(places & lookback_bits(match_state))
        _pick(candidate, COUNTS, 8 * _count_bucket(places) + in_lookback)


@step
def _describe_onsets(
    candidate: Record, onsets: int, match_state: Record, history: Array, example: Record, options: Record
) -> None:
    at, now = example.place, example.tick
    _pick(
        candidate,
        ONSET_AGO,
        _silence_bucket(now - latest_tick(onsets, history, at), options) if onsets else 0,
    )
    _pick(candidate, PHASE, phase_bucket(onsets, history, at, now, options.horizon))
    _pick(candidate, DAILY, daily_bucket(onsets, match_state))
    _pick(candidate, RECENT_ONSETS, onset_count_bucket(onsets, match_state))
