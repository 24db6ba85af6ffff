"""A min-heap of things to do at a time. `order` breaks ties, so a rebuilt heap pops in the same order."""

from typing import NamedTuple

import numpy as np

from spep.kernels.jit import step
from spep.kernels.layout import Array, record

ENTRY = record(at="i8", order="i8", key="i4", row="i4")


class Heap(NamedTuple):
    size: Array
    entries: Array


def heap_of(entries: Array, room: int = 0) -> Heap:
    """A sorted array is a heap."""
    ordered = np.zeros(len(entries) + room, ENTRY)
    ordered[: len(entries)] = entries[np.lexsort((entries["order"], entries["at"]))]
    return Heap(np.array([len(entries)], np.int64), ordered)


@step
def has_entry_before(heap: Heap, time: int) -> bool:
    return bool(heap.size[0] > 0 and heap.entries[0].at < time)


@step
def push(heap: Heap, at: int, order: int, key: int, row: int) -> None:
    entries, place = heap.entries, heap.size[0]
    heap.size[0] += 1
    while place and (at, order) < (entries[(place - 1) // 2].at, entries[(place - 1) // 2].order):
        entries[place] = entries[(place - 1) // 2]
        place = (place - 1) // 2
    entry = entries[place]
    entry.at, entry.order, entry.key, entry.row = at, order, key, row


@step
def drop_first(heap: Heap) -> None:
    heap.size[0] -= 1
    entries, size, place = heap.entries, heap.size[0], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += (child + 1 < size) & _is_before(entries, child + 1, child)
        if _is_before(entries, size, child):
            break
        entries[place], place = entries[child], child
    entries[place] = entries[size]


@step
def _is_before(entries: Array, one: int, other: int) -> bool:
    """Without a branch, as ties are common and hard to guess."""
    return bool(entries[one].at < entries[other].at + (entries[one].order < entries[other].order))
