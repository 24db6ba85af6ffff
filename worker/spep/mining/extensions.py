"""The counting kernel: from one pattern's minimal occurrences, those of all its extensions and their counts.

Windows are never built. A pattern's minimal occurrences rise in both start and end, so one scan after each
end, up to the next one's end, finds every minimal occurrence that is one event longer.

These loops are most of spep's work. A scan reads bit masks, so that it steps over repeats.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from spep.kernels.arithmetic import lowest_bit
from spep.kernels.jit import kernel, step
from spep.mining.timeline import Timeline
from spep.mining.trie import Nodes

EXTENSION_COUNTS = np.dtype(
    [
        ("gain", "f8"),  # the windows that it is in now and was not before
        ("covered", "f8"),  # how far along the line its occurrences reach
        ("spans", "i8"),  # the ticks from start to end in its new occurrences
        ("sizes", "u8"),  # in the low half the number of its occurrences, in the high half of the new ones
    ]
)

POSITION = np.dtype(
    [
        ("enter", "f8"),
        ("leave", "f8"),
        ("tick", "u4"),  # its low half, which is enough for differences within a window
        ("code", "u4"),  # the event, doubled, plus 1 if it is fresh
        ("after", "i4"),
        ("stop", "i4"),
    ]
)
"""A position of the timeline, packed into half a cache line."""

SCAN = np.dtype([("first", "i4"), ("size", "i4"), ("firsts", "u8")])

Occurrences = NDArray[np.uint64]
"""Each has its start's position in the high half, and its end's in the low half."""

_ONE, _HALF, _LOW = uint64(1), uint64(32), uint64(2**32 - 1)
_REACH = 63


class Extensions(NamedTuple):
    """Scratch space. An extension is known by its last event: see `extension_of`."""

    positions: NDArray[Any]
    previous: NDArray[np.int32]
    """By position, the one before with the same event."""
    firsts: NDArray[np.uint64]
    """By position, a bit for each of the next 63 from there on: set if its event has not come since."""
    scans: NDArray[Any]
    """One for each occurrence of the pattern in hand."""
    found: Occurrences
    """Of all one pattern's extensions together."""
    labels: NDArray[np.uint64]
    """For each of those, its rank within its extension in the high half, and the extension in the low."""
    touched: NDArray[np.int32]
    """The extensions that occur."""
    counts: NDArray[Any]
    slots: NDArray[np.uint32]
    """By extension, where in the store its occurrences go, or 0 if they are not wanted."""


def make_extensions(line: Timeline, names: int, event_sets: bool) -> Extensions:
    previous = np.empty(len(line.events), np.int32)
    firsts = np.zeros(len(line.events) + 1, np.uint64)
    block = np.empty((len(line.events) + 1) * POSITION.itemsize, np.uint8)
    positions = block[-block.ctypes.data % POSITION.itemsize :][: len(block) - POSITION.itemsize].view(
        POSITION
    )
    _pack(line, np.zeros(names, np.int32), positions, previous, firsts)
    ways = 2 if event_sets else 1
    found = ways * len(line.events) + 1
    return Extensions(
        positions,
        previous,
        firsts,
        np.empty(len(line.events), SCAN),
        np.empty(found, np.uint64),
        np.empty(found, np.uint64),
        np.empty(min(found, ways * names + 1), np.int32),
        np.zeros(ways * names, EXTENSION_COUNTS),
        np.zeros(ways * names, np.uint32),
    )


@kernel
def _pack(
    line: Timeline,
    latest: NDArray[np.int32],
    positions: NDArray[Any],
    previous: NDArray[np.int32],
    firsts: NDArray[np.uint64],
) -> None:
    for at in range(len(line.events) - 1, -1, -1):
        position, event = positions[at], line.events[at]
        position["enter"], position["leave"], position["tick"] = (
            line.enter[at],
            line.leave[at],
            line.ticks[at] & 0xFFFFFFFF,
        )
        position["code"], position["after"], position["stop"] = (
            2 * event + line.fresh[at],
            line.after[at],
            line.stop[at],
        )
        repeat, latest[event], previous[at] = latest[event], at, -1
        firsts[at] = firsts[at + 1] << _ONE | _ONE
        if repeat:
            previous[repeat] = at
            firsts[at] &= ~(uint64(repeat - at < _REACH) << uint64(min(repeat - at, _REACH)))


@step
def extension_of(space: Extensions, event: int) -> int:
    """For an event as a node spells it. Those that join a set count from the end."""
    return event if event >= 0 else len(space.counts) + event


@step
def size_of(counts: Any) -> int:
    return int(np.int64(counts["sizes"] & _LOW))


@step
def new_occurrences(counts: Any) -> int:
    return int(np.int64(counts["sizes"] >> _HALF))


@step
def find_events(line: Timeline, space: Extensions) -> int:
    """The extensions of the empty pattern."""
    found = 0
    for at in range(len(line.events)):
        if space.previous[at] < line.origin[at]:
            found = _take(space, found, uint64(line.origin[at]), uint64(at))
    return found


@step
def find_followers(own: Occurrences, space: Extensions) -> tuple[int, int]:
    """Find and count the extensions by a later event. Also return how many events the scans span."""
    _plan_scans(own, space)
    found = spanned = 0
    for number in range(len(own)):
        scan, start = space.scans[number], own[number] >> _HALF
        first, size, bits = scan["first"], scan["size"], scan["firsts"]
        while bits:
            found = _take(space, found, start, uint64(first) + lowest_bit(bits))
            bits &= bits - _ONE
        for at in range(first + _REACH, first + size, _REACH):
            bits = _firsts(space, at, first + size - at)
            while bits:
                end = uint64(at) + lowest_bit(bits)
                bits &= bits - _ONE
                if space.previous[end] < first:
                    found = _take(space, found, start, end)
        spanned += size
    return found, spanned


@step
def _plan_scans(own: Occurrences, space: Extensions) -> None:
    """A loop of its own, without branches, so that the processor can wait for many cache lines at once."""
    following = len(space.positions)
    for number in range(len(own) - 1, -1, -1):
        scan, occurrence = space.scans[number], own[number]
        first = space.positions[occurrence & _LOW]["after"]
        size = max(min(following, space.positions[occurrence >> _HALF]["stop"]) - first, 0)
        scan["first"], scan["size"], scan["firsts"] = first, size, _firsts(space, first, size)
        following = first


@step
def _firsts(space: Extensions, at: int, size: int) -> Any:
    return space.firsts[at] & ((_ONE << uint64(min(size, _REACH))) - _ONE)


@step
def _take(space: Extensions, found: int, start: Any, end: Any) -> int:
    code = space.positions[end]["code"]
    return _count_occurrence(space, found, start, end, uint64(code >> 1), code & 1 != 0)


@step
def _count_occurrence(
    space: Extensions, found: int, first: Any, last: Any, extension: Any, is_new: Any
) -> int:
    start, end, number = space.positions[first], space.positions[last], uint64(found)
    space.found[number] = first << _HALF | last
    counts, leave = space.counts[extension], start["leave"]
    space.labels[number] = counts["sizes"] << _HALF | extension
    counts["gain"] += is_new * max(0.0, leave - max(end["enter"], counts["covered"]))
    counts["covered"] = leave
    counts["spans"] += is_new * np.uint32(end["tick"] - start["tick"])
    counts["sizes"] += (uint64(is_new) << _HALF) + _ONE
    return found + 1


@step
def add_set_extensions(
    line: Timeline, own: Occurrences, space: Extensions, rows: Nodes, row: int, found: int
) -> int:
    """Find and count the extensions that add an event to the last step.

    Any later tick that holds the whole step can serve, not only the one where an occurrence ends. An event
    at several of them gives one minimal occurrence, which `slots` remembers during the scan.
    """
    for number in range(len(own)):
        start, first, before = own[number] >> _HALF, np.int64(own[number] & _LOW), found
        following = np.int64(own[number + 1] & _LOW) if number + 1 < len(own) else len(line.events)
        for last in range(first, min(line.stop[start], following)):
            if line.events[last] == line.events[first] and last + 1 < line.after[last]:
                is_held, is_new = _holds_last_step(line, last, rows, row)
                for at in range(last + 1, line.after[last] if is_held else 0):
                    extension = uint64(extension_of(space, ~line.events[at]))
                    if not space.slots[extension]:
                        space.slots[extension] = 1
                        found = _count_occurrence(
                            space, found, start, uint64(at), extension, is_new or line.fresh[at]
                        )
        for extension_number in range(before, found):
            space.slots[space.labels[extension_number] & _LOW] = 0
    return found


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
def list_touched(space: Extensions, found: int) -> int:
    """Return how many extensions occur."""
    touched = 0
    if len(space.counts) < found:
        for extension in range(len(space.counts)):
            space.touched[touched] = extension
            touched += space.counts[extension]["sizes"] != 0
    else:
        for number in range(found):
            space.touched[touched] = space.labels[number] & _LOW
            touched += space.labels[number] <= _LOW
    return touched


@step
def store_occurrences(space: Extensions, found: int, store: Occurrences) -> None:
    """Group the occurrences by extension in `store`. Unwanted ones go to `store[0]`, to spare a branch."""
    for number in range(found):
        label = space.labels[number]
        slot = uint64(space.slots[label & _LOW])
        store[slot + (label >> _HALF) * uint64(slot != 0)] = space.found[number]


@step
def clear(space: Extensions, touched: int) -> None:
    for number in range(touched):
        extension = space.touched[number]
        counts = space.counts[extension]
        counts["gain"] = counts["covered"] = 0.0
        counts["spans"] = counts["sizes"] = space.slots[extension] = 0


@step
def windows_with(line: Timeline, own: Occurrences) -> float:
    """The windows that hold the pattern, in the overlap or not: all that an extension could gain."""
    total = covered = 0.0
    for number in range(len(own)):
        enter, leave = line.enter[own[number] & _LOW], line.leave[own[number] >> _HALF]
        total += max(0.0, leave - max(enter, covered))
        covered = leave
    return total
