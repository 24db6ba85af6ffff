"""The pattern table, indexed for matching: each prefix with its most confident consequents."""

from typing import NamedTuple

import numpy as np

from spep.jit import kernel, step
from spep.mining.trie import Nodes
from spep.prediction.layout import NONE, Table, record
from spep.prediction.names import TARGET

CONSEQUENTS = 16
LONGEST_PREFIX = 4

# Matching is bound by cache misses, so both records are as small as they can be.
_PREFIX = record(before="i4", event="i4", first_rule="i4", rules="u2", trust="u2")
_RULE = record(event="u4", strength="f4")
"""A rule's strength is its confidence times the trust in its prefix."""

_DOUBT = 2.0
"""Occurrences of a prefix that are assumed to have led nowhere, so that one example gives no certainty."""
_FULL_TRUST = 65_535
START = -2
"""The empty prefix."""


class Rules(NamedTuple):
    prefixes: Table
    """A hash table by the slot of the prefix before, and the event. An empty slot has no trust."""
    rules: Table


def index_rules(nodes: Nodes, names: Table) -> Rules:
    children = nodes["children"][1:]
    slots = 2 * np.count_nonzero(children) + 1
    index = Rules(np.zeros(slots, _PREFIX), np.zeros(np.minimum(children, CONSEQUENTS).sum(), _RULE))
    _fill(index, nodes, names, np.full(len(nodes), START, np.int32))
    return index


@step
def _slot_of(prefixes: Table, before: int, event: int) -> int:
    hashed = ((int(before) * 40503 + int(event)) & 0x7FFFFFFF) * 2654435761 & 0xFFFFFFFF
    slot = hashed * len(prefixes) >> 32
    while True:
        prefix = prefixes[np.uint32(slot)]
        if not prefix.trust or (prefix.before == before and prefix.event == event):
            return slot
        slot = slot + 1 if slot + 1 < len(prefixes) else 0


@step
def extended(prefixes: Table, prefix: int, event: int) -> int:
    """The slot of a prefix followed by an event, or NONE if no rule starts so."""
    if prefix == NONE:
        return NONE
    slot = _slot_of(prefixes, prefix, event)
    return slot if prefixes[np.uint32(slot)].trust else NONE


@step
def trust_in(prefixes: Table, prefix: int) -> float:
    return float(prefixes[np.uint32(prefix)].trust * (1 / _FULL_TRUST))


@kernel
def _fill(index: Rules, nodes: Nodes, names: Table, slots: Table) -> None:
    first = 0
    for number in range(1, len(nodes)):
        node = nodes[number]
        if node["children"]:
            before = slots[node["parent"]]
            slots[number] = _slot_of(index.prefixes, before, node["event"])
            prefix = index.prefixes[slots[number]]
            prefix.before, prefix.event, prefix.first_rule = before, node["event"], first
            prefix.trust = max(int(_FULL_TRUST * node["occurrences"] / (node["occurrences"] + _DOUBT)), 1)
            children = nodes[node["first_child"] : node["first_child"] + node["children"]]
            trust = trust_in(index.prefixes, slots[number])
            prefix.rules = _keep_strongest(index.rules[first:], children, names, trust)
            first += prefix.rules


@step
def _keep_strongest(rules: Table, children: Nodes, names: Table, trust: float) -> int:
    count = 0
    for child in range(len(children)):
        event, strength = children[child]["event"], children[child]["confidence"] * trust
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
