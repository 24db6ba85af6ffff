"""The pattern table: bounded memory, bounded work, and a guaranteed bound on every count's error."""

import copy

import numpy as np
from numpy.typing import NDArray

from spep.kernels.layout import copied
from spep.mining import targets
from spep.mining.batch import NO_EVENTS, Batch
from spep.mining.search import Search
from spep.mining.timeline import fading, sliding
from spep.mining.trie import ROOT, Nodes, blank, empty_trie, round_up, without

_WORK_PER_EVENT = 4_000
_WORK_PER_PATTERN = 1_000
"""A batch's budget is the sum of these two allowances. Real streams need a few hundred an event."""

_OPENING_EVENTS = 40_000
_OPENING_EVENTS_PER_PATTERN = 40
"""A stream's opening ends when it outgrows either of these. No name is renumbered that early."""

_FADED_OUT = 1e-6
"""A pattern with less than this much of a window left is dropped, even if there is room."""


def work_budget(batch: Batch, max_patterns: int) -> float:
    return _WORK_PER_EVENT * len(batch.events) + _WORK_PER_PATTERN * max(max_patterns, 10_000)


class PatternTable:
    """For a pattern in the table, count <= true count <= count + error. For any other of at most
    `max_length` events, true count <= `error_bound`."""

    def __init__(self, window: int, max_patterns: int, max_length: int, event_sets: bool = False) -> None:
        self.window, self.max_patterns, self.max_length = window, max_patterns, max_length
        self.event_sets = event_sets
        self.nodes = empty_trie()
        """Replaced by each batch and never changed in place, so copies of the table share it."""
        self.stormed = False
        self.age = 0
        self.target_cut = 0.0
        self.opening: Batch | None = NO_EVENTS
        self.inherited: Nodes | None = None
        """After a split, the part of `nodes` that the parent has counted and goes on reporting."""
        self.epsilon_count, self.epsilon_windows = 0, 1
        """The published method's error bound, as a fraction of the windows."""

    @property
    def own_nodes(self) -> Nodes:
        return self.nodes if self.inherited is None else without(self.nodes, self.inherited)

    @property
    def windows(self) -> int:
        inherited = 0 if self.inherited is None else self.inherited["count"][ROOT]
        return round_up(self.nodes["count"][ROOT] - inherited)

    @property
    def error_bound(self) -> int:
        return min(round_up(self.nodes["floor"].max()), self.windows)

    def learn(self, batch: Batch, age: int = 0, is_target: NDArray[np.bool_] | None = None) -> None:
        self._fade(age)
        batch = self._with_opening(batch)
        self._allow_for_dropped_overlap(batch)
        line, windows = sliding(batch, self.window, age)
        budget = work_budget(batch, self.max_patterns)
        above = _FADED_OUT if age else 0.0
        room = self.max_patterns // 2
        if is_target is not None and room:
            self.nodes, is_new = targets.nominate(
                self.nodes, line, is_target, size=room, max_length=self.max_length, budget=budget / 4
            )
            self.nodes["credit"][is_new] = self.target_cut
        search = Search(
            self.nodes,
            line,
            windows,
            capacity=self.max_patterns,
            max_length=self.max_length,
            above=above,
            budget=budget,
            event_sets=self.event_sets,
        )
        scores = search.upper
        if is_target is not None and room:
            priorities = targets.priorities(search, is_target)
            protected = search.best(priorities, room, above)
            self.target_cut = max(self.target_cut, float(priorities[~protected].max(initial=0.0)))
            scores = np.where(protected, np.inf, scores)
        self.nodes = search.trie(search.best(scores, self.max_patterns, above))
        self.stormed = search.stormed

    def _with_opening(self, batch: Batch) -> Batch:
        """Count the stream's opening once more, as one batch, or its small batches' errors would stay."""
        if self.opening is None or self.stormed:
            self.opening = None
            return batch
        self.opening = self.opening.followed_by(batch)
        if len(self.opening.events) > min(_OPENING_EVENTS, _OPENING_EVENTS_PER_PATTERN * self.max_patterns):
            batch, self.opening = self.opening, None
            self.nodes, self.target_cut = blank(self.nodes), 0.0
        return batch

    def _fade(self, age: int) -> None:
        if age > self.age:
            weight = float(fading(age - self.age))
            self.nodes = _faded(self.nodes, weight)
            self.inherited = None if self.inherited is None else _faded(self.inherited, weight)
            self.target_cut *= weight
            self.age = age

    def _allow_for_dropped_overlap(self, batch: Batch) -> None:
        if unknown := batch.unknown_windows():
            self.nodes = copied(self.nodes)
            self.nodes["error"][1:] += unknown
            self.nodes["floor"] += unknown

    def copy(self) -> PatternTable:
        return copy.copy(self)


def _faded(nodes: Nodes, weight: float) -> Nodes:
    faded = copied(nodes)
    for name in ("count", "error", "floor", "occurrences", "parent_count", "credit"):
        faded[name] *= weight
    return faded
