"""Cuts the stream into batches, and hands each to the pattern table."""

import numpy as np

from spep.kernels.jit import kernel, step
from spep.kernels.layout import NONE, Array, Record
from spep.kernels.string_pool import StringPool, free_string
from spep.mining.batch import AGE_STEPS, RUN, Batch, wrapped
from spep.mining.published.live import PublishedTable
from spep.mining.table import PatternTable
from spep.model.state import FIRST_BATCH, State
from spep.scoring.learned.evidence import MEMORY
from spep.scoring.learned.state import start_over
from spep.settings.lengths import DAY, Length
from spep.settings.model import ModelSettings
from spep.state.history import Histories, drop_oldest, history_of
from spep.state.keys import Keys
from spep.state.names import TARGET

LARGEST_BATCH = 32_000
_LARGEST_WIDE_BATCH = 128_000
"""The overlap, each key's last window, is mined again with every batch. A batch grows to match it."""
_SMALLEST_TIMED_BATCH = 256
_LARGEST_FIXED_BATCH = 100_000

_AUTO_HALF_LIFE = Length(1_000_000, in_events=True)
_HALF_LIVES_AT_A_CHANGE = 5
_LONGEST_STEP = 64
"""Half-lives that one batch can age by. By then nothing is left, and a wild clock cannot overflow the age."""

MAX_OVERLAP = 16_384
"""Events of one key's window that are carried into the next batch."""
MAX_HELD = 4_000_000
"""With more events than this in a model's histories, keys carry only `MEMORY` each."""


@step
def batch_is_due(schedule: Record, drift: Record, now: int) -> bool:
    if schedule.events >= schedule.full_at or (drift.changed and not schedule.fixed):
        return True
    return bool(schedule.events >= schedule.enough_at and now > schedule.closes_after)


def new_table(settings: ModelSettings) -> PatternTable:
    kind = PublishedTable if settings.method == "spep" else PatternTable
    return kind(settings.clock.window, settings.max_patterns, settings.max_length, settings.event_sets)


def plan_first_batch(state: State, settings: ModelSettings) -> None:
    if settings.batch_length:
        _plan_fixed_batch(state.schedule[0], settings.batch_length, None)


def _plan_fixed_batch(schedule: Record, length: Length, now: int | None) -> None:
    """Until an event has told the time, a batch in time cannot be placed, so that event is one."""
    schedule.fixed = True
    if length.in_events or now is None:
        schedule.full_at = schedule.enough_at = (
            min(length.amount, _LARGEST_FIXED_BATCH) if length.in_events else 1
        )
    else:
        schedule.full_at, schedule.enough_at = _LARGEST_FIXED_BATCH, 1
        schedule.closes_after = (now // length.amount + 1) * length.amount - 1


def close_batch(state: State, table: PatternTable, settings: ModelSettings) -> None:
    schedule, drift = state.schedule[0], state.drift[0]
    carried = mine_batch(state, table, settings)
    overlap = MAX_OVERLAP if state.histories.usage[0].held <= MAX_HELD else MEMORY
    schedule.events_dropped += _retire(
        state.keys, state.histories, state.key_texts, settings.clock.window, overlap, wrapped(table.age)
    )
    schedule.age, schedule.aged_at = _age_now(state, settings), state.clock[0].now
    schedule.learned = 0 if drift.changed else schedule.learned + schedule.events
    if drift.changed:
        start_over(state.scorer)
    drift.changed = False

    schedule.events = 0
    # The learned scorer counts as it goes, so it needs fresh rules less than one that has nothing else.
    growth = schedule.learned if settings.scorer == "learned" else schedule.learned // 4
    schedule.full_at = min(max(growth, FIRST_BATCH), LARGEST_BATCH)
    if carried > LARGEST_BATCH:
        schedule.full_at = max(schedule.full_at, min(carried, schedule.learned, _LARGEST_WIDE_BATCH))
    # Each batch walks the whole table, so a long-lived stream waits for more than a few hundred events.
    schedule.enough_at = min(max(growth // 2, _SMALLEST_TIMED_BATCH), LARGEST_BATCH)
    window = 0 if settings.clock.in_events else settings.clock.window * settings.clock.tick
    schedule.closes_after = state.clock[0].now + max(DAY, 100 * window)
    if settings.batch_length:
        _plan_fixed_batch(schedule, settings.batch_length, int(state.clock[0].now))


def mine_batch(state: State, table: PatternTable, settings: ModelSettings) -> int:
    """Mine the new events, and return how many earlier ones went with them. Only `table` changes."""
    if not state.schedule[0].events or settings.freeze:
        return 0
    age = int(_age_now(state, settings) * AGE_STEPS)
    runs = np.empty(state.schedule[0].events, RUN)
    runs = runs[: _find_runs(state.keys, state.histories, settings.clock.window, runs)]
    size = int((runs["stop"] - runs["start"]).sum())
    batch = Batch(np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size, np.int32), runs)
    _fill(batch, state.histories.entries, wrapped(age))
    if isinstance(table, PublishedTable):
        table.batch_patterns = settings.batch_patterns
    table.learn(batch, age, state.names["role"] == TARGET if settings.target else None)
    return size - int(state.schedule[0].events)


def _age_now(state: State, settings: ModelSettings) -> float:
    schedule = state.schedule[0]
    if settings.half_life == "off" or settings.method == "spep" or settings.freeze:
        return float(schedule.age)
    half_life = settings.fixed_half_life or _AUTO_HALF_LIFE
    if half_life.in_events:
        passed = schedule.events
    else:
        passed = max(state.clock[0].now - schedule.aged_at, 0) if state.nodes["count"][0] else 0
    leap = _HALF_LIVES_AT_A_CHANGE if state.drift[0].changed and settings.half_life == "auto" else 0
    return float(schedule.age + min(passed / half_life.amount, _LONGEST_STEP) + leap)


@kernel
def _find_runs(keys: Keys, histories: Histories, window: int, runs: Array) -> int:
    """Where in the histories each key's new events lie, with the overlap that shares a window with them."""
    count, number = 0, int(keys.heads[0].first_unmined)
    while number != NONE:
        key, run = keys.records[number], runs[count]
        history = history_of(histories, key)
        first = key.mined
        while first and history[first - 1].tick > history[key.mined].tick - window:
            first -= 1
        run["start"], run["fresh"] = key.start + first, key.start + key.mined
        run["stop"], run["whole_from"] = key.start + key.length, key.whole_from
        count, number = count + 1, key.next_unmined
    return count


@kernel
def _fill(batch: Batch, entries: Array, age: int) -> None:
    """Copy the runs into the batch, and point them at the copies."""
    size = 0
    for number in range(len(batch.runs)):
        run = batch.runs[number]
        shift = size - run["start"]
        for place in range(run["start"], run["stop"]):
            entry = entries[place]
            batch.ticks[size], batch.events[size] = entry.tick, entry.event
            batch.born[size] = entry.born if place < run["fresh"] else age
            size += 1
        run["start"], run["fresh"], run["stop"] = run["start"] + shift, run["fresh"] + shift, size


@kernel
def _retire(keys: Keys, histories: Histories, texts: StringPool, window: int, overlap: int, age: int) -> int:
    """Turn new events into overlap, and free forgotten keys. Return how many events left a window early."""
    dropped, number = 0, int(keys.heads[0].first_unmined)
    keys.heads[0].first_unmined = NONE
    while number != NONE:
        key = keys.records[number]
        history = history_of(histories, key)
        first = len(history)
        if not texts.entries[number].listed:
            free_string(texts, number)
        else:
            for place in range(key.mined, first):
                history[place].born = age
            while first and history[first - 1].tick > history[len(history) - 1].tick - window:
                first -= 1
            if len(history) - first > overlap:
                dropped += len(history) - first - overlap
                key.whole_from = history[len(history) - overlap - 1].tick + window
            first = max(min(first, key.trained - MEMORY), len(history) - overlap, 0)
        key.mined = key.length
        drop_oldest(histories, key, first)
        number = key.next_unmined
    return dropped
