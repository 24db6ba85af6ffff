"""Gathers what a key's history says about each event that might come next.

Which events turn up is unpredictable, so the loops here count and mask where they could have branched.
"""

from typing import NamedTuple

import numpy as np

from spep.jit import step
from spep.prediction.layout import NONE, Record, Table, one, record
from spep.prediction.learned.rules import CONSEQUENTS, LONGEST_PREFIX, START, Rules, extended, trust_in

MEMORY = 62
"""The events of a key that the scorer weighs. Rules match only those within the lookback."""
STANDING_CANDIDATES = 32

_SINGLES = 5
_MATCHES = _SINGLES + 2 * LONGEST_PREFIX

LATEST, SECOND, OLDER, PAIR, LONGER = range(5)
"""The kinds of matched prefix."""
KINDS = 5

CLUE = record(
    recalled="i8",  # bit n is set if this was the event n places back
    strengths=("f4", KINDS),  # of the rules that predict it, summed by kind
    strongest="i4",  # one of those rules: strength, match and place among the consequents, in one number
)
_STRENGTH_STEPS = 1 << 16

_SURVEY = record(
    remembered="i8",  # `events` starts with those in the history, latest first
    found="i8",
    in_lookback="i8",
    matches="i8",
    trust=("f4", 2),  # in the latest event as a prefix, and in the longest prefix
    events=("u4", MEMORY + _MATCHES * CONSEQUENTS + STANDING_CANDIDATES + 1),
    prefixes=("i4", _MATCHES),
    places=("i8", _MATCHES),  # of each match's events, as bits like `recalled`
)


class Evidence(NamedTuple):
    survey: Table
    clues: Table
    """By event. All zero, but for the events of the latest survey."""


def new_evidence(names: int) -> Evidence:
    return Evidence(one(_SURVEY), np.zeros(names, CLUE))


@step
def survey_history(survey: Record, clues: Table, history: Table, at: int, lookback: int) -> None:
    events = survey.events
    for rank in range(survey.found):
        clue = clues[events[np.uint32(rank)]]
        clue.recalled = clue.strongest = 0
        for kind in range(KINDS):
            clue.strengths[kind] = 0.0
    edge, found, in_lookback = history[at].tick - lookback, 0, 0
    for back in range(min(at + 1, MEMORY)):
        entry = history[np.uint32(at - back)]
        event = np.uint32(entry.event)
        events[np.uint32(found)] = event
        found += clues[event].recalled == 0
        clues[event].recalled |= 1 << back
        in_lookback += entry.tick > edge
    survey.remembered, survey.found, survey.in_lookback = found, found, in_lookback


@step
def lookback_bits(survey: Record) -> int:
    return (1 << int(survey.in_lookback)) - 1


@step
def nominate(survey: Record, clues: Table, event: int, strongest: int) -> None:
    clue = clues[np.uint32(event)]
    survey.events[np.uint32(survey.found)] = event
    survey.found += (clue.recalled | clue.strongest) == 0
    clue.strongest = max(clue.strongest, strongest)


@step
def as_strongest(strength: float) -> int:
    """The low byte is left for the rule's match and place."""
    return (int(strength * _STRENGTH_STEPS) + 1) << 8


@step
def strength_of(clue: Record) -> float:
    return float((clue.strongest >> 8) / _STRENGTH_STEPS)


@step
def strongest_rule(survey: Record, clue: Record, index: Rules) -> tuple[int, float]:
    """The places that it matched and its confidence, or zeros if no rule predicts this event."""
    if clue.strongest < as_strongest(0.0):
        return 0, 0.0
    match, place = divmod(clue.strongest & 0xFF, CONSEQUENTS)
    prefix = survey.prefixes[match]
    strength = index.rules[index.prefixes[prefix].first_rule + place].strength
    return survey.places[match], min(strength / trust_in(index.prefixes, prefix), 1.0)


@step
def match_rules(survey: Record, clues: Table, index: Rules, history: Table, at: int, faintest: float) -> None:
    """Match the latest events alone, each of a few paired with the very latest, and the history's endings."""
    prefixes, latest = index.prefixes, history[at].event
    survey.matches = 0
    survey.trust[0] = survey.trust[1] = 0.0
    for rank in range(min(survey.remembered, _SINGLES)):
        event = survey.events[rank]
        places = clues[event].recalled & lookback_bits(survey)
        if not places:
            break
        prefix = extended(prefixes, START, event)
        if prefix != NONE:
            if rank == 0:
                survey.trust[0] = trust_in(prefixes, prefix)
            _weigh(survey, clues, index, prefix, places & -places, min(rank, OLDER), faintest)

    ending, back, tick = 1, 0, history[at].tick
    for length in range(2, LONGEST_PREFIX + 1):
        while back < survey.in_lookback and history[at - back].tick == tick:
            back += 1
        if back == survey.in_lookback:
            break
        ending, tick = ending | 1 << back, history[at - back].tick
        start = extended(prefixes, START, history[at - back].event)
        prefix = pair = extended(prefixes, start, latest)
        if pair != NONE:
            _weigh(survey, clues, index, pair, 1 | 1 << back, PAIR, faintest)
        if length > 2:
            prefix = start
            for later in range(back - 1, -1, -1):
                if ending >> later & 1:
                    prefix = extended(prefixes, prefix, history[at - later].event)
            if prefix != NONE:
                _weigh(survey, clues, index, prefix, ending, LONGER, faintest)
        if prefix != NONE:
            survey.trust[1] = trust_in(prefixes, prefix)


@step
def _weigh(
    survey: Record, clues: Table, index: Rules, prefix: int, places: int, kind: int, faintest: float
) -> None:
    match, first = survey.matches, index.prefixes[prefix].first_rule
    survey.prefixes[match], survey.places[match] = prefix, places
    survey.matches += 1
    for place in range(index.prefixes[prefix].rules):
        rule = index.rules[np.uint32(first + place)]
        if rule.strength < faintest:
            break
        nominate(survey, clues, rule.event, as_strongest(rule.strength) + match * CONSEQUENTS + place)
        clues[np.uint32(rule.event)].strengths[np.uint32(kind)] += rule.strength
