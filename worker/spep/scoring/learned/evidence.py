"""Gathers what a key's history says about each event that might come next.

Which events turn up is unpredictable, so the loops here count and mask where they could have branched.
"""

from typing import NamedTuple

import numpy as np

from spep.kernels.jit import step
from spep.kernels.layout import NONE, Array, Record, one, record
from spep.kernels.simd import prefetch
from spep.scoring.learned.counts import FOLLOWERS
from spep.scoring.learned.rules import (
    CONSEQUENTS,
    LONGEST_PREFIX,
    Rules,
    preceded,
    prefetch_prefix,
    shrinkage_of,
    slot_of,
)

MEMORY = 62
"""The events of a key that the scorer weighs. Rules match only those within the lookback."""
DEFAULT_CANDIDATES = 32
NOMINATING_LANES = 4

_SINGLES = 5
_MATCHES = _SINGLES + 2 * LONGEST_PREFIX
_MOST_FOUND = MEMORY + _MATCHES * CONSEQUENTS + DEFAULT_CANDIDATES + NOMINATING_LANES * FOLLOWERS

LATEST, SECOND, OLDER, PAIR, LONGER = range(5)
"""The kinds of matched prefix."""
KINDS = 5

CANDIDATE_STATS = record(
    recency_mask="i8",  # bit n is set if this was the event n places back
    strengths=("f4", KINDS),  # of the rules that predict it, summed by kind
    strongest="i4",  # the bits of the strongest one's strength
)
_IS_NOMINATED = 1 << 30
"""Added to `strongest`, it outdoes every rule: no float below 2 has this bit."""

assert MEMORY < 63, "places are bits of an int64"

_MATCH_STATE = record(
    remembered="i8",  # `events` starts with those in the history, latest first
    found="i8",
    in_lookback="i8",
    matches="i8",
    onsets="i8",  # this and the next four are masks of places, for a timer: see `rhythms.scan_rhythms`
    yesterday="i8",
    earlier_days="i8",
    recently="i8",
    lately="i8",
    shrinkage=("f4", 2),  # of the latest event as a prefix, and of the prefix that reaches furthest back
    events=("u4", _MOST_FOUND + 1),
    promising=("u4", _MOST_FOUND + 1),
    codes=("i8", _MATCHES),
    kinds=("u4", _MATCHES),
    prefixes=("u4", _MATCHES),
)


class Evidence(NamedTuple):
    match_state: Array
    candidate_stats: Array
    """By event. All zero, but for the events that the latest scan found."""


def new_evidence(names: int) -> Evidence:
    return Evidence(one(_MATCH_STATE), np.zeros(names, CANDIDATE_STATS))


@step
def scan_history(match_state: Record, candidate_stats: Array, history: Array, at: int, edge: int) -> None:
    """The lookback holds the ticks after `edge`."""
    events = match_state.events
    for rank in range(match_state.found):
        stats = candidate_stats[events[rank]]
        stats.recency_mask = stats.strongest = 0
        for kind in range(KINDS):
            stats.strengths[kind] = 0.0
    found = in_lookback = 0
    for back in range(min(at + 1, MEMORY)):
        entry = history[at - back]
        stats, events[found] = candidate_stats[entry.event], entry.event
        found += stats.recency_mask == 0
        stats.recency_mask |= 1 << back
        in_lookback += entry.tick > edge
    match_state.remembered, match_state.found, match_state.in_lookback = found, found, in_lookback


@step
def lookback_bits(match_state: Record) -> int:
    return (1 << int(match_state.in_lookback)) - 1


@step
def nominate_targets(match_state: Record, candidate_stats: Array, events: Array) -> None:
    for event in events:
        if event == NONE:
            break
        nominate(match_state, candidate_stats, event)


@step
def nominate(match_state: Record, candidate_stats: Array, event: int) -> None:
    """Make it a candidate, however weak its rules are."""
    _list_event(match_state, candidate_stats, event, candidate_stats[event].strongest | _IS_NOMINATED)


@step
def _list_event(match_state: Record, candidate_stats: Array, event: int, strongest: int) -> None:
    stats = candidate_stats[event]
    match_state.events[match_state.found] = event
    match_state.found += (stats.recency_mask | stats.strongest) == 0
    stats.strongest = max(stats.strongest, strongest)


@step
def as_strongest(strength: float) -> int:
    """The bits of a float, which sort as it does. They are never 0, which means no rule."""
    return int(np.float32(strength).view(np.int32)) | 1


@step
def strength_of(stats: Record) -> float:
    return float(np.int32(stats.strongest % _IS_NOMINATED).view(np.float32))


@step
def find_prefixes(match_state: Record, index: Rules) -> None:
    """Keep the listed prefixes that the table has."""
    known = 0
    for match in range(match_state.matches):
        slot = slot_of(index.prefixes, match_state.codes[match])
        prefix = index.prefixes[slot]
        prefetch(index.rules, prefix.first_rule)
        match_state.prefixes[known], match_state.kinds[known] = slot, match_state.kinds[match]
        known += prefix.shrinkage != 0
    match_state.shrinkage[0] = match_state.shrinkage[1] = 0.0
    match_state.matches = known
    for match in range(known):
        kind, shrinkage = match_state.kinds[match], shrinkage_of(index.prefixes, match_state.prefixes[match])
        match_state.shrinkage[0] = shrinkage if kind == LATEST else match_state.shrinkage[0]
        match_state.shrinkage[1] = shrinkage if kind >= PAIR else match_state.shrinkage[1]


@step
def list_prefixes(
    match_state: Record, candidate_stats: Array, prefixes: Array, history: Array, at: int
) -> None:
    """The latest events alone, each of a few paired with the very latest, and the history's suffixes."""
    match_state.matches = 0
    if not match_state.in_lookback:
        return
    for rank in range(min(match_state.remembered, _SINGLES)):
        event = match_state.events[rank]
        if not candidate_stats[event].recency_mask & lookback_bits(match_state):
            break
        _list_prefix(match_state, prefixes, preceded(0, event, 1), min(rank, OLDER))

    suffix = latest = preceded(0, history[at].event, 1)
    back, tick = 0, history[at].tick
    for length in range(2, LONGEST_PREFIX + 1):
        while back < match_state.in_lookback and history[at - back].tick == tick:
            back += 1
        if back == match_state.in_lookback:
            break
        entry = history[at - back]
        suffix, tick = preceded(suffix, entry.event, length), entry.tick
        _list_prefix(match_state, prefixes, preceded(latest, entry.event, 2), PAIR)
        if length > 2:
            _list_prefix(match_state, prefixes, suffix, LONGER)


@step
def _list_prefix(match_state: Record, prefixes: Array, code: int, kind: int) -> None:
    prefetch_prefix(prefixes, code)
    match = match_state.matches
    match_state.codes[match], match_state.kinds[match] = code, kind
    match_state.matches += 1


@step
def match_rules(match_state: Record, candidate_stats: Array, index: Rules, weakest: float) -> None:
    for match in range(match_state.matches):
        prefix, kind = index.prefixes[match_state.prefixes[match]], match_state.kinds[match]
        for rule in range(prefix.first_rule, prefix.first_rule + prefix.rules):
            event, strength = index.rules[rule].event, index.rules[rule].strength
            if strength < weakest:
                break
            _list_event(match_state, candidate_stats, event, as_strongest(strength))
            candidate_stats[event].strengths[kind] += strength
