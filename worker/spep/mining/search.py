"""Finds the best patterns of a trie and a timeline together. Every mining method starts here."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.kernels.jit import kernel
from spep.kernels.layout import copy_rows
from spep.mining.extensions import make_extensions
from spep.mining.timeline import Timeline, sorted_within_ticks
from spep.mining.trie import NODE, ROOT, Nodes, arrange, lengths
from spep.mining.walk import MARK, STATUS, VISIT, Walk, advance


class Search:
    """Counts the patterns of `nodes` in `line`, with every newcomer that may be among the best `capacity`.

    Residents are the patterns that the trie has already, and newcomers the others. The cut is the count that
    a newcomer must beat. The residents are counted first. That brings the cut close to its final value, so
    that little work goes into extending newcomers that are then dropped. `nodes` is left unchanged.
    """

    def __init__(
        self,
        nodes: Nodes,
        line: Timeline,
        windows: float,
        *,
        capacity: int,
        max_length: int,
        above: float = 0.0,
        budget: float = math.inf,
        max_rows: float = math.inf,
        event_sets: bool = False,
    ) -> None:
        has_ties = event_sets and bool(np.any(line.after[1:] == line.after[:-1]))
        self._line, self._capacity = sorted_within_ticks(line) if has_ties else line, capacity
        names = max(line.events.max(initial=0), np.abs(nodes["event"]).max()) + 1
        self._max_rows = max_rows
        self._space = make_extensions(self._line, int(names), event_sets)
        self._most_children = min(len(self._space.counts), len(self._space.found))
        # Memory that is never touched costs nothing, and growing does.
        room = len(nodes) + 4 * min(capacity, 100_000)
        self._walk = Walk(
            np.empty(room, NODE),
            np.empty(room, MARK),
            np.empty(room, VISIT),
            np.empty(0, np.uint64),
            np.zeros(1, STATUS),
        )
        copy_rows(nodes, self._walk.rows)
        self._status = status = self._walk.status[0]
        status["rows"] = status["residents"] = len(nodes)
        status["cut"], status["budget"], status["max_length"], status["names"] = (
            above,
            budget,
            max_length,
            names,
        )
        status["event_sets"] = has_ties
        self._walk.rows[ROOT]["count"] += windows
        marks = self._walk.marks[: len(nodes)]
        marks.view(np.uint8)[:] = 0
        marks["gain"][ROOT], marks["length"], marks["wanted"] = windows, lengths(nodes), True

        self._raise_cut()
        self._walk_from_root()
        if self.is_whole and _mark_newcomers(self._walk):
            status["descend_to"] = max_length
            self._walk_from_root()

        self.rows = self._walk.rows[: status["rows"]]
        self.lengths = self._walk.marks["length"][: status["rows"]]
        self.upper = np.empty(status["rows"])
        """Each row's count + error. No row's is above its parent's."""
        _bound_errors(self._walk, self.upper)

    @property
    def stormed(self) -> bool:
        return bool(self._status["stormed"])

    @property
    def is_whole(self) -> bool:
        """Whether it kept within both `budget` and `max_rows`."""
        return not self.stormed and self._status["rows"] <= self._max_rows

    @property
    def work(self) -> int:
        return int(self._status["work"])

    def best(self, scores: NDArray[np.float64], size: int, above: float = 0.0) -> NDArray[np.bool_]:
        """The root and the `size` rows with the highest scores. Ties go to the shorter, then the older."""
        cut = _nth_highest(scores[1:], size)
        keep = scores > max(cut, above)
        keep[ROOT] = True
        if cut > above:
            tied = np.flatnonzero(scores[1:] == cut) + 1
            room = size + 1 - np.count_nonzero(keep)
            keep[tied[np.argsort(self.lengths[tied], kind="stable")[:room]]] = True
        return keep

    def trie(self, keep: NDArray[np.bool_]) -> Nodes:
        """The kept rows, with floors that cover the others."""
        dropped = np.flatnonzero(~keep)
        np.maximum.at(self.rows["floor"], self.rows["parent"][dropped], self.upper[dropped])
        return arrange(self.rows, keep)[0]

    def _walk_from_root(self) -> None:
        self._walk.visits[0] = (ROOT, 1, 1)
        self._status["visits"] = 1
        while self._status["visits"] and self._status["rows"] <= self._max_rows:
            self._make_room()
            advance(self._walk, self._line, self._space)
            self._raise_cut()

    def _raise_cut(self) -> None:
        rows = self._walk.rows[1 : self._status["rows"]]
        if len(rows) >= self._capacity:
            cut = _nth_highest(rows["count"] + rows["error"], self._capacity)
            self._status["cut"] = max(self._status["cut"], cut)

    def _make_room(self) -> None:
        walk, status = self._walk, self._status
        status["pause_at"] = status["rows"] + max(status["rows"] // 4, 1000)
        rows = status["pause_at"] + self._most_children
        stored = walk.visits[status["visits"] - 1]["stop"]
        self._walk = walk._replace(
            rows=_at_least(walk.rows, rows),
            marks=_at_least(walk.marks, rows),
            visits=_at_least(walk.visits, status["visits"] + rows),
            store=_at_least(walk.store, stored + 3 * len(self._space.found)),
        )


def _at_least(array: NDArray[Any], size: int) -> NDArray[Any]:
    if len(array) >= size:
        return array
    larger = np.empty(2 * size, array.dtype)
    copy_rows(array, larger)
    return larger


def _nth_highest(values: NDArray[np.float64], n: int) -> float:
    if n == 0:
        return math.inf
    return float(np.partition(values, -n)[-n]) if n <= len(values) else 0.0


@kernel
def _mark_newcomers(walk: Walk) -> bool:
    """Mark the way to each newcomer that is still to be extended, and say whether there is one."""
    status = walk.status[0]
    for row in range(status["rows"]):
        walk.marks[row]["wanted"] = False
    for row in range(status["rows"] - 1, ROOT, -1):
        node, mark = walk.rows[row], walk.marks[row]
        if row >= status["residents"] and not mark["extended"] and mark["length"] < status["max_length"]:
            mark["wanted"] = node["count"] + node["error"] >= status["cut"]
        walk.marks[node["parent"]]["wanted"] |= mark["wanted"]
    is_any: bool = walk.marks[ROOT]["wanted"]
    return is_any


@kernel
def _bound_errors(walk: Walk, upper: NDArray[np.float64]) -> None:
    """Account for what went uncounted, and tighten: no pattern is in more windows than its prefix."""
    status = walk.status[0]
    upper[ROOT] = np.inf
    for row in range(1, len(upper)):
        node, mark = walk.rows[row], walk.marks[row]
        inherited = walk.marks[node["parent"]]["unknown"]
        mark["unknown"] += inherited
        upper[row] = min(node["count"] + node["error"] + inherited, upper[node["parent"]])
        node["error"] = max(0.0, upper[row] - node["count"])
        if mark["length"] == status["max_length"]:
            node["floor"] = 0.0
        elif row >= status["residents"] and not mark["extended"]:
            node["floor"] = upper[row]
        else:
            node["floor"] = min(node["floor"] + mark["unknown"], upper[row])
        node["confidence"] = (
            node["count"] / node["parent_count"] if node["count"] < node["parent_count"] else 1.0
        )
        if node["count"] == 0:
            node["confidence"] = 0.0
