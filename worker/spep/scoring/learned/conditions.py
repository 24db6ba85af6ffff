"""Lists the conditions that hold for an example, such as "the last two events were a and b".

What follows under each is counted (`counts.py`), and each kind of condition has a lane (`lanes.py`).
"""

import numpy as np

from spep.kernels.arithmetic import log_bucket, lowest_bit
from spep.kernels.jit import step
from spep.kernels.layout import Array, Record
from spep.kernels.simd import WIDTH
from spep.scoring.learned.counts import extended, key_code, member, set_code
from spep.scoring.learned.evidence import lookback_bits
from spep.scoring.learned.examples import REASON_NAMES, KeyView
from spep.scoring.learned.fields import NO_VALUE, is_number
from spep.scoring.learned.inputs import (
    AFTER_GAP,
    ALWAYS,
    AT_HOUR,
    COMPANIONS,
    FIELD_LANES,
    FIRST_COMPANION,
    FIRST_FIELD,
    FIRST_SUFFIX,
    IN_LOOKBACK,
    LANE_ROWS,
    LATEST_EVENT,
    OF_KEY,
    OF_KEY_AFTER_LATEST,
    SUFFIXES,
    TOGETHER,
)
from spep.scoring.learned.samples import rank_of
from spep.settings.lengths import HOUR

_RANKS_PER_BUCKET = 4
_ALL_LANES = -1


@step
def _is_on(example: Record, lane: int) -> bool:
    return bool(example.lanes_on[lane // WIDTH] >> lane % WIDTH & 1)


@step
def _add(example: Record, lane: int, code: int) -> None:
    if _is_on(example, lane):
        place = example.conditions
        example.lanes[place], example.codes[place] = lane, code
        example.conditions += 1


@step
def list_conditions(
    example: Record,
    lanes_off: Array,
    ranks: Array,
    match_state: Record,
    stats: Array,
    key: KeyView,
    options: Record,
) -> None:
    for row in range(LANE_ROWS):
        example.lanes_on[row] = _ALL_LANES if key.is_probe else ~np.int64(lanes_off[row])
    example.conditions, example.lane_rows = 0, 1
    example.past_lanes = 1 << OF_KEY | 1 << OF_KEY_AFTER_LATEST
    entry = key.history[example.place]
    silence = example.tick - entry.tick
    always, latest = set_code(0), set_code(member(entry.event))
    if example.on_timer:
        always = extended(always, log_bucket(silence / options.horizon, 0))
        latest = extended(always, entry.event)
    _add(example, ALWAYS, always)
    _add(example, LATEST_EVENT, latest)
    _add(example, OF_KEY, key_code(key.hash, example.on_timer))
    _add(example, OF_KEY_AFTER_LATEST, extended(latest + OF_KEY, key.hash))
    hour = (entry.time + silence * options.tick) // HOUR % 24
    _add(example, AT_HOUR, extended((always if example.on_timer else latest) + AT_HOUR, hour))
    if not example.on_timer:
        _add_suffixes(example, key.history, latest)
        _add_sets(example, match_state, stats, key.history, options)
        _add_companions(example, match_state, stats, key.history, latest, options)
        _add_fields(example, ranks, key, latest)


@step
def _add_suffixes(example: Record, history: Array, latest: int) -> None:
    """The exact last few events, however long ago they were. A key's start counts as one."""
    at, code = example.place, latest
    for back in range(1, min(at + 2, SUFFIXES + 1)):
        code = extended(code, history[at - back].event + 1 if back <= at else 0)
        _add(example, FIRST_SUFFIX + back - 1, code)
    if at:
        eightfolds = log_bucket(max(history[at].time - history[at - 1].time, 0) + 1, 0) // 3
        _add(example, AFTER_GAP, extended(latest + AFTER_GAP, eightfolds))


@step
def _add_sets(example: Record, match_state: Record, stats: Array, history: Array, options: Record) -> None:
    """The names of the latest tick, and those of the lookback, each in whatever order they came."""
    together = in_lookback = example.names = 0
    for rank in range(min(match_state.remembered, REASON_NAMES)):
        event = match_state.events[rank]
        places = stats[event].recency_mask & lookback_bits(match_state)
        if not places:
            break
        example.recent[rank], example.members[rank], example.names = event, member(event), rank + 1
        in_lookback += example.members[rank]
        together += example.members[rank] * (history[example.place - lowest_bit(places)].tick == example.tick)
    if not options.in_events:
        _add(example, TOGETHER, extended(TOGETHER, together))
    _add(example, IN_LOOKBACK, extended(IN_LOOKBACK, in_lookback))


@step
def _add_companions(
    example: Record, match_state: Record, stats: Array, history: Array, latest: int, options: Record
) -> None:
    """The latest event with each other name and its age: an error may mean little just after a repair."""
    free = example.lanes_on[0] >> FIRST_COMPANION & (1 << COMPANIONS) - 1
    for rank in range(1, min(match_state.remembered, COMPANIONS) if free else 0):
        event = match_state.events[rank]
        if free >> event % COMPANIONS & 1:
            free ^= 1 << event % COMPANIONS
            lane = FIRST_COMPANION + event % COMPANIONS
            age = example.tick - history[example.place - lowest_bit(stats[event].recency_mask)].tick
            bucket = min(age, 1)
            if age >= options.lookback:
                bucket = 2 + log_bucket(age / options.lookback, 0) // 2
                example.past_lanes |= 1 << lane
            _add(example, lane, extended(latest + lane, event * 64 + bucket))


@step
def _add_fields(example: Record, ranks: Array, key: KeyView, latest: int) -> None:
    """Each value with the latest event. Then a number's rank, or a text with the event before as well."""
    at = example.place
    for field in range(key.values.shape[1]):
        value, lane = key.values[at, field], FIRST_FIELD + FIELD_LANES * field
        if value != NO_VALUE:
            code = extended(latest + lane, value)
            _add(example, lane, code)
            if is_number(value):
                code = extended(latest + lane + 1, rank_of(ranks[field], value) // _RANKS_PER_BUCKET)
            else:
                code = extended(code, key.history[at - 1].event + 1 if at else 0)
            _add(example, lane + 1, code)
            example.lane_rows = lane // WIDTH + 1
