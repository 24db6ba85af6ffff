"""Patterns with their names, as users see them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from spep.mining.table import PatternTable
from spep.mining.trie import NOISE, Nodes, arrange, empty_trie, graft

Step = str | list[str]


class CountedPatterns(Protocol):
    @property
    def nodes(self) -> Nodes: ...
    @property
    def windows(self) -> int: ...
    @property
    def error_bound(self) -> int: ...


@dataclass(frozen=True, eq=False)
class PatternSet:
    nodes: Nodes = field(repr=False)
    names: Sequence[str] = field(repr=False)
    windows: int
    error_bound: int
    """No pattern outside the set has a higher count."""

    @classmethod
    def of(cls, table: CountedPatterns, names: Sequence[str]) -> PatternSet:
        return cls(
            table.own_nodes if isinstance(table, PatternTable) else table.nodes,
            names,
            table.windows,
            table.error_bound,
        )

    @classmethod
    def summed(cls, sets: Iterable[PatternSet]) -> PatternSet:
        """The sum over models. Each one that lacks a pattern adds its bound to that pattern's error."""
        total, windows, bound = empty_trie(), 0, 0
        numbers: dict[str, int] = {}
        for part in sets:
            nodes = part._renumbered(numbers)
            rows, places = graft(total, nodes)
            errors = np.full(len(rows), float(part.error_bound))
            errors[places] = nodes["error"]
            errors[len(total) :] += bound
            rows["error"] += errors
            spans = (rows["mean_span"] * rows["occurrences"])[places] + nodes["mean_span"] * nodes[
                "occurrences"
            ]
            for name in ("count", "occurrences", "parent_count"):
                rows[name][places] += nodes[name]
            rows["mean_span"][places] = spans / np.maximum(rows["occurrences"][places], NOISE)
            total, _ = arrange(rows, np.ones(len(rows), np.bool_))
            windows, bound = windows + part.windows, bound + part.error_bound
        return cls(total, list(numbers), windows, bound)

    def _renumbered(self, numbers: dict[str, int]) -> Nodes:
        nodes = self.nodes.copy()
        events = nodes["event"][1:]
        used, places = np.unique(np.maximum(events, ~events), return_inverse=True)
        new = np.array([numbers.setdefault(self.names[event], len(numbers)) for event in used], np.int32)
        nodes["event"][1:] = np.where(events < 0, ~new[places], new[places])
        return nodes

    def __len__(self) -> int:
        return len(self.nodes) - 1

    def ranked(self) -> NDArray[np.intp]:
        """The nodes by falling count, and then by length."""
        return np.argsort(-self.nodes["count"][1:], kind="stable") + 1

    def records(self, order: NDArray[np.intp] | None = None) -> Iterator[dict[str, Any]]:
        """Every pattern by falling count, or just the given nodes. Faded counts are rounded outwards."""
        nodes = self.nodes
        counts = np.floor(nodes["count"] + NOISE)
        errors = np.clip(np.ceil(nodes["count"] + nodes["error"] - NOISE), counts, self.windows) - counts
        order = self.ranked() if order is None else order
        columns = (
            counts[order].astype(np.int64),
            np.maximum(errors[order], 0).astype(np.int64),
            counts[order] / max(self.windows, 1),
            self._confidences()[order],
            np.rint(nodes["occurrences"][order]).astype(np.int64),
        )
        parents, events = nodes["parent"].tolist(), nodes["event"].tolist()
        for node, count, error, support, confidence, occurrences in zip(
            order.tolist(), *(column.tolist() for column in columns), strict=True
        ):
            yield {
                "pattern": self._spell(node, parents, events),
                "count": count,
                "error": error,
                "support": support,
                "confidence": confidence,
                "occurrences": occurrences,
            }

    def _confidences(self) -> NDArray[np.float64]:
        """A pattern's count over its prefix's, as in the paper. For one event that is its support."""
        counts = self.nodes["count"]
        prefixes = counts[self.nodes["parent"]]
        ratios = np.zeros(len(counts))
        np.divide(counts, prefixes, out=ratios, where=prefixes > 0)
        return ratios.clip(max=1.0)

    def _spell(self, node: int, parents: list[int], events: list[int]) -> list[Step]:
        steps: list[Step] = []
        joined: list[str] = []
        while node:
            event = events[node]
            if event < 0:
                joined.append(self.names[~event])
            elif joined:
                steps.append(sorted([self.names[event], *joined]))
                joined = []
            else:
                steps.append(self.names[event])
            node = parents[node]
        return steps[::-1]
