"""The pattern table's layout: a trie in one array, level by level, with the root at 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.jit import step

NODE = np.dtype(
    [
        ("count", "i8"),
        ("error", "i8"),
        ("floor", "i8"),  # no absent child has a higher count
        ("occurrences", "i8"),
        ("mean_span", "f4"),  # ticks in a minimal occurrence: the paper's wSum / wCount
        ("confidence", "f4"),  # of the rule parent => event, over the batches that counted both
        ("event", "i4"),
        ("parent", "i4"),
        ("first_child", "i4"),  # children lie together, in rising order of event
        ("children", "i4"),
    ],
    align=True,
)

ROOT = 0
ABSENT = -1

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
