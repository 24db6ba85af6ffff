"""The counting kernel: from one pattern's minimal occurrences, those of all its extensions and their counts.

Windows are never built. A pattern's minimal occurrences rise in both start and end, so one scan after each
end, up to the next one's end, finds every minimal occurrence that is one event longer.

Indexes here are unsigned, which spares a test for negative ones on every access.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from spep.jit import step
from spep.mining.timeline import Timeline
from spep.mining.trie import Nodes

OCCURRENCE = np.dtype([("start", "u4"), ("end", "u4")])
"""The positions of its first event's origin and of its last event."""

TALLY = np.dtype(
    [
        ("gain", "f8"),  # the windows that it is in now and was not before
        ("covered", "f8"),  # how far along the line its occurrences reach
        ("spans", "i8"),  # the ticks in its new occurrences
        ("occurrences", "u4"),  # the new ones
        ("size", "u4"),  # all of them, with those in the context
    ]
)

Occurrences = NDArray[Any]


class Extensions(NamedTuple):
    """Scratch space for one pattern. An extension is known by its last event as a node spells it, so the
    arrays by extension take `~event` as an index from their end."""

    found: Occurrences
    """Of all the extensions together."""
    found_events: NDArray[np.int32]
    touched: NDArray[np.int32]
    """The extensions that occur."""
    tallies: NDArray[Any]
    seen: NDArray[np.int64]
    """By extension, the number of the last scan that met it."""
    cursors: NDArray[np.int64]
    """By extension, where its next occurrence is filed, or 0 if none is wanted."""


def make_extensions(events: int, names: int, event_sets: bool) -> Extensions:
    ways = 2 if event_sets else 1
    found = ways * events + 1
    return Extensions(
        np.empty(found, OCCURRENCE),
        np.empty(found, np.int32),
        np.empty(found, np.int32),
        np.zeros(ways * names, TALLY),
        np.zeros(ways * names, np.int64),
        np.zeros(ways * names, np.int64),
    )


@step
def _note(space: Extensions, found: int, event: Any, start: int, end: int, scan: int) -> int:
    """Keep a scan's first meeting with an event. Writing always and advancing sometimes beats a branch."""
    slot = uint64(found)
    space.found[slot]["start"], space.found[slot]["end"], space.found_events[slot] = start, end, event
    is_first: int = space.seen[event] != scan
    space.seen[event] = scan
    return found + is_first


@step
def find_events(line: Timeline, space: Extensions, scan: int) -> int:
    """The extensions of the empty pattern. Uses a scan number for each position, from `scan`."""
    found = 0
    for at in range(len(line.events)):
        found = _note(space, found, line.events[at], line.origin[at], at, scan + line.origin[at])
    return found


@step
def find_followers(line: Timeline, own: Occurrences, space: Extensions, scan: int) -> tuple[int, int]:
    """The extensions by a later event, and how many events were read. Uses a scan number an occurrence."""
    found = read = 0
    following = line.after[own[0]["end"]]
    for number in range(len(own)):
        start, first = own[uint64(number)]["start"], following
        following = line.after[own[uint64(number + 1)]["end"]] if number + 1 < len(own) else line.stop[start]
        stop = min(following, line.stop[start])
        read += max(0, stop - first)
        for at in range(uint64(first), uint64(stop)):
            found = _note(space, found, np.uint32(line.events[at]), start, at, scan + number)
    return found, read


@step
def add_up(line: Timeline, space: Extensions, found: int) -> int:
    """Tally what was found, and return how many extensions occur."""
    touched = 0
    for number in range(uint64(found)):
        touched = _tally(line, space, number, line.fresh[space.found[number]["end"]], touched)
    return touched


@step
def _tally(line: Timeline, space: Extensions, number: Any, is_new: Any, touched: int) -> int:
    start, end = space.found[number]["start"], space.found[number]["end"]
    tally = space.tallies[space.found_events[number]]
    space.touched[uint64(touched)] = space.found_events[number]
    is_first: int = tally["size"] == 0
    enter, leave = line.enter[end], line.leave[start]
    tally["gain"] += is_new * max(0.0, leave - max(enter, tally["covered"]))
    tally["covered"] = leave
    tally["spans"] += is_new * (line.ticks[end] - line.ticks[start] + 1)
    tally["occurrences"] += is_new
    tally["size"] += 1
    return touched + is_first


@step
def add_joiners(
    line: Timeline,
    own: Occurrences,
    space: Extensions,
    scan: int,
    rows: Nodes,
    row: int,
    found: int,
    touched: int,
) -> tuple[int, int]:
    """Find and tally the extensions that add an event to the last step.

    Any later tick that holds the whole step can serve, not only the one where an occurrence ends.
    """
    for number in range(len(own)):
        start, first = own[number]["start"], np.int64(own[number]["end"])
        stop = min(line.stop[start], own[number + 1]["end"]) if number + 1 < len(own) else line.stop[start]
        for last in range(first, stop):
            if line.events[last] == line.events[first] and last + 1 < line.after[last]:
                is_held, is_new = _holds_last_step(line, last, rows, row)
                for at in range(last + 1, line.after[last] if is_held else 0):
                    if _note(space, found, ~line.events[at], start, at, scan + number) > found:
                        touched = _tally(line, space, found, is_new or line.fresh[at], touched)
                        found += 1
    return found, touched


@step
def _holds_last_step(line: Timeline, last: int, rows: Nodes, row: int) -> tuple[bool, bool]:
    """Whether the rest of the row's last step lies before `last` at its tick, and any of the step is new."""
    at, is_new = last, bool(line.fresh[last])
    while rows[row]["event"] < 0:
        row = rows[row]["parent"]
        while line.events[at] != max(rows[row]["event"], ~rows[row]["event"]):
            at -= 1
            if at < 0 or line.after[at] != line.after[last]:
                return False, False
        is_new |= bool(line.fresh[at])
    return True, is_new


@step
def file_occurrences(space: Extensions, found: int, store: Occurrences) -> None:
    """Sort what was found by extension, into the places that the cursors name. `store[0]` takes the rest."""
    for number in range(uint64(found)):
        event = space.found_events[number]
        cursor = space.cursors[event]
        store[uint64(cursor)] = space.found[number]
        space.cursors[event] = cursor + (cursor != 0)


@step
def clear(space: Extensions, touched: int) -> None:
    for number in range(touched):
        event = space.touched[number]
        tally = space.tallies[event]
        tally["gain"] = tally["covered"] = 0.0
        tally["spans"] = tally["occurrences"] = tally["size"] = space.cursors[event] = 0


@step
def windows_with(line: Timeline, own: Occurrences) -> float:
    """The windows that hold the pattern, in context or not: all that an extension could gain."""
    total = covered = 0.0
    for number in range(len(own)):
        enter, leave = line.enter[own[number]["end"]], line.leave[own[number]["start"]]
        total += max(0.0, leave - max(enter, covered))
        covered = leave
    return total
