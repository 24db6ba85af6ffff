"""The pattern table's layout: a trie in one array, level by level, with the root at 0."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.kernels.jit import kernel, step
from spep.kernels.layout import copy_rows, derived, field, record

# Floats, because counts fade. Lifetime counts are whole numbers, and exact up to 2**53.
_COUNT = field("f8", low=0)

NODE = record(
    count=_COUNT,
    error=_COUNT,
    floor=_COUNT,  # no absent child has a higher count
    occurrences=_COUNT,
    mean_span=field("f4", low=0),  # ticks in a minimal occurrence: the paper's wSum / wCount
    confidence=field("f4", low=0, high=1),  # of the rule parent => event, over the batches that counted both
    parent_count=field("f4", low=0),  # what the parent gained in those batches
    credit=field("f4", low=0),  # added to the count when ranking patterns for the room kept for targets
    event="i4",  # or ~event, if it joins the parent's last step in an event set
    parent=derived("i4"),
    first_child=derived("i4"),  # children lie together, in rising order of event
    children="i4",
)

ROOT = 0
ABSENT = -1
NOISE = 1e-4

Nodes = NDArray[Any]


@step
def find_child(nodes: Nodes, parent: int, event: int) -> int:
    low: int = nodes[parent]["first_child"]
    high = stop = low + nodes[parent]["children"]
    while low < high:
        middle = (low + high) >> 1
        if nodes[middle]["event"] < event:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and nodes[low]["event"] == event else ABSENT


def empty_trie() -> Nodes:
    nodes = np.zeros(1, NODE)
    nodes["event"] = nodes["parent"] = ABSENT
    nodes["first_child"] = 1
    return nodes


def blank(nodes: Nodes) -> Nodes:
    """The same patterns, with nothing counted."""
    cleared = np.zeros(len(nodes), NODE)
    for name in ("event", "parent", "first_child", "children"):
        cleared[name] = nodes[name]
    return cleared


def levels(nodes: Nodes) -> list[slice]:
    """Where the patterns of each length lie, from length 1."""
    found, start = [], 1
    while start < len(nodes):
        found.append(slice(start, int(nodes["first_child"][start])))
        start = found[-1].stop
    return found


def lengths(nodes: Nodes) -> NDArray[np.int32]:
    sizes = [1, *(level.stop - level.start for level in levels(nodes))]
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def arrange(rows: Nodes, keep: NDArray[np.bool_]) -> tuple[Nodes, NDArray[np.int32]]:
    """Make a trie of the kept rows whose prefixes are all kept, and say which row each node was.

    Rows need only `parent` and `event` to be right.
    """
    kept = np.flatnonzero(keep[1:]) + 1
    parents = rows["parent"][kept].astype(np.int64)
    # Most rows come from a trie and so are in order already, which a stable sort exploits.
    siblings = kept[np.argsort((parents << 32) + rows["event"][kept], kind="stable")]
    bounds = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(np.bincount(parents, minlength=len(rows)), out=bounds[1:])
    nodes, sources = np.empty(len(kept) + 1, NODE), np.zeros(len(kept) + 1, np.int32)
    size = _copy_by_level(rows, siblings, bounds, nodes, sources)
    return nodes[:size], sources[:size]


@kernel
def _copy_by_level(
    rows: Nodes,
    siblings: NDArray[np.int64],
    bounds: NDArray[np.int64],
    nodes: Nodes,
    sources: NDArray[np.int32],
) -> int:
    nodes[ROOT] = rows[ROOT]
    parent, size = 0, 1
    while parent < size:
        first, stop = bounds[sources[parent]], bounds[sources[parent] + 1]
        nodes[parent]["first_child"] = size
        nodes[parent]["children"] = stop - first
        for sibling in range(first, stop):
            sources[size] = siblings[sibling]
            nodes[size] = rows[siblings[sibling]]
            nodes[size]["parent"] = parent
            size += 1
        parent += 1
    return size


def graft(nodes: Nodes, other: Nodes) -> tuple[Nodes, NDArray[np.int32]]:
    """Rows for `arrange`: `nodes`, then a blank for each pattern that only `other` has.

    Also gives the row of each of `other`'s nodes. Their events need not be in order.
    """
    places = np.zeros(len(other), np.int32)
    rows = np.zeros(_place(nodes, other, places), NODE)
    copy_rows(nodes, rows)
    added = np.flatnonzero(places >= len(nodes))
    rows["event"][len(nodes) :] = other["event"][added]
    rows["parent"][len(nodes) :] = places[other["parent"][added]]
    return rows, places


@kernel
def _place(nodes: Nodes, other: Nodes, places: NDArray[np.int32]) -> int:
    size = len(nodes)
    for node in range(1, len(other)):
        parent = places[other[node]["parent"]]
        place = find_child(nodes, parent, other[node]["event"]) if parent < len(nodes) else ABSENT
        if place == ABSENT:
            place = size
            size += 1
        places[node] = place
    return size


def without(nodes: Nodes, earlier: Nodes) -> Nodes:
    """A copy that counts only what was added to `earlier`. Each bound falls by that pattern's count there."""
    rows, places = graft(nodes, earlier)
    upper = rows["count"] + rows["error"]
    upper[places] -= earlier["count"]
    for name in ("count", "occurrences", "parent_count"):
        rows[name][places] = np.maximum(rows[name][places] - earlier[name], 0)
    rows["error"] = np.maximum(upper - rows["count"], 0)
    return rows[: len(nodes)]


def renumbered(nodes: Nodes, numbers: NDArray[np.int32]) -> Nodes:
    """A copy in which event i is `numbers[i]`."""
    changed = nodes.copy()
    events = nodes["event"][1:]
    new = numbers[np.maximum(events, ~events)]
    changed["event"][1:] = np.where(events < 0, ~new, new)
    return changed


def events_in(nodes: Nodes) -> NDArray[np.int32]:
    """The numbers of the events that any pattern has, in rising order."""
    events = nodes["event"][1:]
    return np.unique(np.maximum(events, ~events))


def round_up(count: float) -> int:
    """A faded count as a whole number of windows, not misled by the last bits of a float."""
    return math.ceil(count - NOISE)
