"""A depth-first walk that counts a trie's patterns in a timeline and adds the extensions that beat a cut."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.kernels.jit import kernel, step
from spep.mining.extensions import (
    Extensions,
    Occurrences,
    add_set_extensions,
    clear,
    extension_of,
    find_events,
    find_followers,
    list_touched,
    new_occurrences,
    size_of,
    store_occurrences,
    windows_with,
)
from spep.mining.timeline import Timeline
from spep.mining.trie import ROOT, Nodes

MARK = np.dtype(
    [
        ("gain", "f8"),
        ("unknown", "f8"),  # the most that the extensions gained, if they went uncounted
        ("length", "i4"),
        ("first_new", "i4"),  # the children that this batch added lie together too
        ("new_children", "i4"),
        ("extended", "?"),
        ("wanted", "?"),  # it is to be extended, or leads to a row that is
    ],
    align=True,
)

VISIT = np.dtype([("row", "i8"), ("first", "i8"), ("stop", "i8")])
"""A row to visit, and where its occurrences are stored."""

STATUS = np.dtype(
    [
        ("cut", "f8"),  # a newcomer's count + error must be above it
        ("budget", "f8"),
        ("residents", "i8"),  # rows from here on are newcomers
        ("rows", "i8"),
        ("pause_at", "i8"),  # rows
        ("visits", "i8"),
        ("work", "i8"),
        ("max_length", "i8"),
        ("descend_to", "i8"),  # longer newcomers wait for a later walk
        ("names", "i8"),
        ("event_sets", "i8"),
        ("stormed", "i8"),
    ]
)

_WORK_PER_ROW = 30
"""A unit of work takes about 2 ns."""


class Walk(NamedTuple):
    rows: Nodes
    marks: NDArray[Any]
    visits: NDArray[Any]
    """A stack, as is `store`."""
    store: Occurrences
    status: NDArray[Any]


@kernel
def advance(walk: Walk, line: Timeline, space: Extensions) -> None:
    """Visit rows until none is left, the cut is due to be raised, or the store may be too small."""
    status = walk.status[0]
    while status["visits"] and status["rows"] < status["pause_at"]:
        visit = walk.visits[status["visits"] - 1]
        row, first = visit["row"], visit["first"]
        if first + len(space.found) > len(walk.store):
            return
        status["visits"] -= 1
        own = walk.store[first : visit["stop"]]
        if row == ROOT:
            found = read = find_events(line, space)
        elif _is_worth_extending(walk, line, row, own):
            found, read = find_followers(own, space)
        else:
            continue
        status["work"] += read // 4 + 2 * found + len(own) + _WORK_PER_ROW
        if status["event_sets"] and row != ROOT:
            found = add_set_extensions(line, own, space, walk.rows, row, found)
            status["work"] += read
        touched = list_touched(space, found)
        if not walk.marks[row]["extended"]:
            _extend(walk, space, row, touched)
        if walk.marks[row]["length"] + 1 < status["max_length"] and _plan_visits(walk, space, row, first):
            store_occurrences(space, found, walk.store)
        clear(space, touched)


@step
def _is_worth_extending(walk: Walk, line: Timeline, row: int, own: Occurrences) -> bool:
    status, node, mark = walk.status[0], walk.rows[row], walk.marks[row]
    if row >= status["residents"] and node["count"] + node["error"] < status["cut"]:
        return False
    if row < status["residents"] and not node["children"] and not mark["extended"]:
        # No extension can beat the cut, so a bound serves as well as a count.
        most = windows_with(line, own)
        if node["floor"] + most <= status["cut"]:
            mark["unknown"] = most
            return False
    # Short patterns may overdraw the budget further, so that a storm costs the long ones first.
    if status["work"] > status["budget"] * (2 - mark["length"] / status["max_length"]):
        status["stormed"] = True
        if not mark["extended"]:
            mark["unknown"] = windows_with(line, own)
        return False
    return True


@step
def _extend(walk: Walk, space: Extensions, row: int, touched: int) -> None:
    """Count the residents among a row's extensions, admit those that beat the cut, and bound the rest."""
    status, node, mark = walk.status[0], walk.rows[row], walk.marks[row]
    for child in range(node["first_child"], node["first_child"] + node["children"]):
        _count(walk, child, space.counts[extension_of(space, walk.rows[child]["event"])], mark["gain"])
    floor = node["floor"]
    mark["extended"], mark["first_new"] = True, status["rows"]
    best_dropped = 0.0
    for number in range(touched):
        extension = space.touched[number]
        counts = space.counts[extension]
        if floor + counts["gain"] > status["cut"] and counts["gain"] > 0:
            event = space.touched[number] - (0 if extension < status["names"] else len(space.counts))
            _count(walk, _add_row(walk, row, event, floor), counts, mark["gain"])
        best_dropped = max(best_dropped, counts["gain"])
    node["floor"] = floor + best_dropped
    mark["new_children"] = status["rows"] - mark["first_new"]


@step
def _count(walk: Walk, row: int, counts: Any, parents_gain: float) -> None:
    """Add an extension's new windows and occurrences to its row."""
    node = walk.rows[row]
    node["count"] += counts["gain"]
    node["parent_count"] += parents_gain
    new = new_occurrences(counts)
    node["occurrences"] += new
    node["mean_span"] += (counts["spans"] + new * (1.0 - node["mean_span"])) / max(node["occurrences"], 1.0)
    walk.marks[row]["gain"], counts["gain"] = counts["gain"], 0.0


@step
def _add_row(walk: Walk, parent: int, event: Any, floor: float) -> int:
    status = walk.status[0]
    row: int = status["rows"]
    status["rows"] += 1
    status["work"] += _WORK_PER_ROW
    node, mark = walk.rows[row], walk.marks[row]
    node["parent"], node["event"], node["error"], node["floor"] = parent, event, floor, floor
    node["count"] = node["occurrences"] = node["mean_span"] = node["parent_count"] = node["credit"] = 0
    node["first_child"] = node["children"] = mark["first_new"] = mark["new_children"] = 0
    mark["unknown"], mark["extended"] = 0.0, False
    mark["length"] = walk.marks[parent]["length"] + 1
    mark["wanted"] = mark["length"] <= status["descend_to"]
    return row


@step
def _plan_visits(walk: Walk, space: Extensions, row: int, free: int) -> bool:
    """Give each wanted child that occurs a visit, and room in the store from `free` on."""
    status, node, mark = walk.status[0], walk.rows[row], walk.marks[row]
    before = status["visits"]
    for number in range(node["children"] + mark["new_children"]):
        is_new = number >= node["children"]
        child = mark["first_new"] + number - node["children"] if is_new else node["first_child"] + number
        extension = extension_of(space, walk.rows[child]["event"])
        if walk.marks[child]["wanted"] and size_of(space.counts[extension]):
            visit = walk.visits[status["visits"]]
            status["visits"] += 1
            visit["row"], visit["first"], space.slots[extension] = child, free, free
            free += size_of(space.counts[extension])
            visit["stop"] = free
    is_any: bool = status["visits"] > before
    return is_any
