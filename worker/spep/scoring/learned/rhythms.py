"""The rhythm of a name's onsets in a key's history: inputs for a timer, and when to set the next one.

Sets of events are bit masks, as in `evidence.py`: bit n stands for the event n places before `at`.
"""

from spep.kernels.arithmetic import count_bits, log_bucket, lowest_bit
from spep.kernels.jit import step
from spep.kernels.layout import NEVER, Array, Record
from spep.scoring.learned.evidence import MEMORY
from spep.settings.lengths import DAY
from spep.state.names import TARGET

PHASES, DAILY_PATTERNS, ONSET_COUNTS = 1 + 5 * 4 * 2 * 3, 2 * 4, 8 * 8


@step
def latest_tick(places: int, history: Array, at: int) -> int:
    return int(history[at - lowest_bit(places)].tick)


@step
def scan_rhythms(match_state: Record, stats: Array, history: Array, example: Record, options: Record) -> None:
    """Mark the places that are onsets, those at the coming horizon's time of day, and the recent ones."""
    at, day, horizon = example.place, _day(options), options.horizon
    onsets = yesterday = earlier_days = recently = lately = whole_days = 0
    for back in range(min(at + 1, MEMORY)):
        entry = history[at - back]
        earlier = stats[entry.event].recency_mask & -2 << back
        gap = entry.tick - latest_tick(earlier if earlier else 1, history, at)
        onsets |= ((earlier == 0) | (gap > options.lookback)) << back
        age = example.tick - entry.tick
        recently |= (age < 6 * horizon) << back
        lately |= (age < 48 * horizon) << back
        if day and age + horizon - whole_days >= day:
            whole_days = (age + horizon) // day * day
        is_at_that_time = age < whole_days
        yesterday |= (is_at_that_time & (whole_days == day)) << back
        earlier_days |= (is_at_that_time & (whole_days > day)) << back
    match_state.onsets, match_state.yesterday, match_state.earlier_days = onsets, yesterday, earlier_days
    match_state.recently, match_state.lately = recently, lately


@step
def _last_gap(onsets: int, history: Array, at: int) -> int:
    """Between the latest two, or 0 if there are fewer."""
    earlier = onsets & (onsets - 1)
    return latest_tick(onsets, history, at) - latest_tick(earlier, history, at) if earlier else 0


@step
def _day(options: Record) -> int:
    """In ticks, or 0 if the horizon is too long to tell one time of day from another."""
    return int(DAY // options.tick) if 4 * options.horizon_time < DAY else 0


@step
def phase_bucket(onsets: int, history: Array, at: int, now: int, horizon: int) -> int:
    """Taking the last gap for a beat: where the next one lies, and how steady, overdue and long beats are."""
    gap, gap_before = _last_gap(onsets, history, at), _last_gap(onsets & (onsets - 1), history, at)
    if not gap:
        return 0
    missed, since = divmod(now - latest_tick(onsets, history, at), gap)
    half_horizons = min(2 * (gap - since - 1) // horizon, 3)
    if half_horizons == 3 and missed and 2 * since < horizon:  # it may just be late
        half_horizons = 4
    wobble = abs(gap - gap_before)
    steadiness = 1 + (2 * wobble < horizon) + (8 * wobble < horizon) if gap_before else 0
    length = int(gap > 3 * horizon) + int(gap > 12 * horizon)
    return 1 + ((half_horizons * 4 + steadiness) * 2 + min(missed, 1)) * 3 + length


@step
def daily_bucket(onsets: int, match_state: Record) -> int:
    """Whether the coming horizon's time of day had an onset yesterday, and how often on earlier days."""
    return 4 * bool(onsets & match_state.yesterday) + min(count_bits(onsets & match_state.earlier_days), 3)


@step
def onset_count_bucket(onsets: int, match_state: Record) -> int:
    """Onsets in the last 6 horizons, and in the last 48."""
    recent, lately = count_bits(onsets & match_state.recently), count_bits(onsets & match_state.lately)
    return 8 * min(recent, 7) + min(log_bucket(lately + 1, 1), 7)


@step
def next_beat(
    match_state: Record, stats: Array, names: Array, history: Array, beyond: int, options: Record
) -> int:
    """The first tick after `beyond` at which a name is due: a gap or two after its last onset, or a day."""
    at, due, of_targets = len(history) - 1, -NEVER, 0
    for event in match_state.events[: match_state.remembered]:
        if names[event].role == TARGET:
            onsets = stats[event].recency_mask & match_state.onsets
            last, gap = latest_tick(onsets, history, at), _last_gap(onsets, history, at)
            for beat in (last + gap, last + 2 * gap):
                due = min(due, beat) if beat > beyond else due
            of_targets |= onsets
    day = _day(options)
    while of_targets and latest_tick(of_targets, history, at) + day > beyond:
        due = min(due, latest_tick(of_targets, history, at) + day)
        of_targets &= of_targets - 1
    return due
