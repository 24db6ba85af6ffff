"""A hash table of what has followed under each condition, such as "the last two events were a and b".

A line holds one condition's trials, and the hits of the names that followed it most. Lines compete for room,
so the table is bounded whatever the stream holds.
"""

import numpy as np

from spep.kernels.jit import kernel, step
from spep.kernels.layout import Array, Record, record
from spep.kernels.simd import aligned, place_of, prefetch
from spep.scoring.learned.hyperparameters import COUNT_MEMORY

FOLLOWERS = 14
_LISTED, EVENT_BITS = 0x8000, 0x7FFF
OF_A_KEY = 1 << 30
"""Marks the codes that depend on a key alone, and so mean the same in every model."""

LINE = record(
    events=("u2", FOLLOWERS),  # the low bits of their numbers, with `_LISTED`
    code="u4",  # of the condition; 0 in an empty line
    hits=("u2", FOLLOWERS + 1),  # the last stays 0, and answers for every event that is not listed
    trials="u2",
)
assert LINE.itemsize == 64, "a line is one cache line"

FIRST_LINES, _USUAL_LINES, MOST_LINES, _LINES_PER_KEY = 2**12, 2**16, 2**20, 8


def new_counts(lines: int = FIRST_LINES) -> Array:
    """After the last line comes one that stays empty, and answers for every unknown condition."""
    return aligned(lines + 1, LINE)


def with_room_for_counts(counts: Array, keys: int) -> Array:
    """Twice as large if it is a quarter full, within a limit that rises with the keys that are known."""
    lines = len(counts) - 1
    limit = min(max(_USUAL_LINES, _LINES_PER_KEY * keys), MOST_LINES)
    if 2 * lines > limit or 4 * np.count_nonzero(counts["code"]) < lines:
        return counts
    grown = new_counts(2 * lines)
    put_lines(grown, counts)
    return grown


@kernel
def put_lines(counts: Array, lines: Array) -> None:
    """Of two lines for one condition, the more tried is kept."""
    for line in range(len(lines)):
        if lines[line].code:
            place = _claim(counts, lines[line].code)
            if lines[line].trials >= counts[place].trials:
                counts[place] = lines[line]


def forget_most(counts: Array) -> None:
    counts["hits"] //= 64
    counts["trials"] //= 64


@step
def extended(code: int, part: int) -> int:
    """The code of a condition with one more part. It is a hash, and never 0."""
    mixed = ((int(code) + int(part) * 0x3779B1) & 0xFFFFFFFF) * 0x7FEB352D & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 15) * 0x46CA68B5 & 0xFFFFFFFF
    return (mixed ^ mixed >> 16) & ~OF_A_KEY | 1 << 31


@step
def member(event: int) -> int:
    """Sum these to get a part that stands for a set of events, in whatever order."""
    return extended(0x5E7, event)


@step
def set_code(members: int) -> int:
    """The condition that the latest event has completed this set, within the lookback."""
    return extended(0x5E75, members)


@step
def key_code(key_hash: int, on_timer: bool) -> int:
    return extended(on_timer + 0, key_hash) | OF_A_KEY


@step
def _home(counts: Array, code: int) -> int:
    """A condition lies in this line or in its neighbour."""
    return int(code) & (len(counts) - 2)


@step
def prefetch_line(counts: Array, code: int) -> None:
    prefetch(counts, _home(counts, code))
    prefetch(counts, _home(counts, code) ^ 1)


@step
def line_of(counts: Array, code: int) -> int:
    home = _home(counts, code)
    other = home ^ 1 if counts[home ^ 1].code == code else len(counts) - 1
    return home if counts[home].code == code else other


@step
def hits_of(line: Record, event: int) -> int:
    return int(line.hits[place_of(line.events, event & EVENT_BITS | _LISTED)])


@step
def _claim(counts: Array, code: int) -> int:
    """The condition's line. A new condition takes that of the less tried of two."""
    place = line_of(counts, code)
    if place == len(counts) - 1:
        home = _home(counts, code)
        place = home ^ (counts[home ^ 1].trials < counts[home].trials)
        counts[place] = counts[len(counts) - 1]
        counts[place].code = code
    return place


@step
def count(counts: Array, code: int, followers: Array) -> int:
    """Note one trial of a condition, and what followed it. Return the trials that it had before."""
    line = counts[_claim(counts, code)]
    before = int(line.trials)
    line.trials += 1
    for event in followers:
        tag = event & EVENT_BITS | _LISTED
        place = place_of(line.events, tag)
        if place < FOLLOWERS:
            line.hits[place] = min(line.hits[place] + 1, line.trials)
        else:
            _admit(line, tag)
    if line.trials > COUNT_MEMORY:
        line.trials //= 2
        for place in range(FOLLOWERS):
            line.hits[place] //= 2
    return before


@step
def _admit(line: Record, tag: int) -> None:
    """Unlisted events count the rarest follower down, and then take its place."""
    rarest = place_of(line.events, 0)
    if rarest == FOLLOWERS:
        rarest = 0
        for place in range(1, FOLLOWERS):
            rarest = place if line.hits[place] < line.hits[rarest] else rarest
    if line.hits[rarest] <= 1:
        line.events[rarest], line.hits[rarest] = tag, 1
    else:
        line.hits[rarest] -= 1
