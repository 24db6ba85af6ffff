"""The pattern table, indexed for matching: each prefix with its most confident consequents."""

from typing import NamedTuple

import numpy as np

from spep.kernels.jit import kernel, step
from spep.kernels.layout import Array, record
from spep.kernels.simd import prefetch
from spep.mining.trie import Nodes
from spep.scoring.learned.hyperparameters import PRIOR_TRIALS
from spep.state.names import TARGET

CONSEQUENTS = 8
LONGEST_PREFIX = 4

# Matching is bound by cache misses, so both records are as small as they can be.
_PREFIX = record(code="i8", first_rule="i4", rules="u2", shrinkage="u2")
_RULE = record(event="u4", strength="f4")
"""A rule's strength is its confidence times its prefix's shrinkage, which nears 1 as it recurs."""

_NO_SHRINKAGE = 65_535

# A prefix is known by a polynomial in its events, so that no look-up has to wait for that of a shorter one.
_MASK, _FACTOR = (1 << 62) - 1, 0x1E3779B97F4A7C15
_POWERS = np.array([_FACTOR**power & _MASK for power in range(LONGEST_PREFIX + 1)])


class Rules(NamedTuple):
    prefixes: Array
    """A hash table by code. An empty slot has a shrinkage of 0."""
    rules: Array


def index_rules(nodes: Nodes, names: Array) -> Rules:
    children = nodes["children"][1:]
    slots = 3 * np.count_nonzero(children) + 1
    index = Rules(np.zeros(slots, _PREFIX), np.zeros(np.minimum(children, CONSEQUENTS).sum(), _RULE))
    _fill(index, nodes, names, np.zeros(len(nodes), np.int64))
    return index


@step
def preceded(code: int, event: int, length: int) -> int:
    """The code of a prefix with this event in front, which makes it `length` long. The empty one's is 0."""
    return (int(code) + (int(event) + 1) * int(_POWERS[length])) & _MASK


@step
def _home_of(prefixes: Array, code: int) -> int:
    return (int(code) >> 30) * len(prefixes) >> 32


@step
def prefetch_prefix(prefixes: Array, code: int) -> None:
    prefetch(prefixes, _home_of(prefixes, code))


@step
def slot_of(prefixes: Array, code: int) -> int:
    """Where the prefix is, or else an empty slot."""
    slot = _home_of(prefixes, code)
    while True:
        prefix = prefixes[slot]
        if (prefix.shrinkage == 0) | (prefix.code == code):
            return slot
        slot = slot + 1 if slot + 1 < len(prefixes) else 0


@step
def shrinkage_of(prefixes: Array, prefix: int) -> float:
    return float(prefixes[prefix].shrinkage * (1 / _NO_SHRINKAGE))


@kernel
def _fill(index: Rules, nodes: Nodes, names: Array, codes: Array) -> None:
    first = 0
    for number in range(1, len(nodes)):
        node = nodes[number]
        if node["children"]:
            codes[number] = preceded(int(codes[node["parent"]]) * _FACTOR, node["event"], 1)
            slot = slot_of(index.prefixes, codes[number])
            prefix = index.prefixes[slot]
            prefix.code, prefix.first_rule = codes[number], first
            prefix.shrinkage = max(
                int(_NO_SHRINKAGE * node["occurrences"] / (node["occurrences"] + PRIOR_TRIALS)), 1
            )
            children = nodes[node["first_child"] : node["first_child"] + node["children"]]
            shrinkage = shrinkage_of(index.prefixes, slot)
            prefix.rules = _keep_strongest(index.rules[first:], children, names, shrinkage)
            first += prefix.rules


@step
def _keep_strongest(rules: Array, children: Nodes, names: Array, shrinkage: float) -> int:
    count = 0
    for child in range(len(children)):
        event, strength = children[child]["event"], children[child]["confidence"] * shrinkage
        if event < 0 or names[event].role != TARGET:
            continue
        place = count
        while place and rules[place - 1].strength < strength:
            if place < CONSEQUENTS:
                rules[place] = rules[place - 1]
            place -= 1
        if place < CONSEQUENTS:
            rules[place].event, rules[place].strength = event, strength
            count = min(count + 1, CONSEQUENTS)
    return count
