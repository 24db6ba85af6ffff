"""The kernels that put the records of several partitions in one order.

Each partition has a queue of entries: one for each event, and one for each record that has none. The next
record is the head with the lowest time; ties go by offset, then by queue. A head with a time far in the
future would block its queue, so a record that is later than most of those behind it is taken at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.kernels.jit import kernel, step

Array = NDArray[Any]

VOTES, FAR_STRIDE = 31, 16
"""A head is compared with its next 31 entries, and with 31 spread further, to see past a burst."""
LOOKAHEAD = VOTES * FAR_STRIDE

_AT_ONCE, _NEVER = -(2**62), 2**62

ENTRY = np.dtype([("offset", "i8"), ("time", "i8"), ("descents", "i8")])
"""`descents` counts how often time has fallen in its queue."""

_NO_EVENT = _NEVER
"""The time of a record that has none. With that it votes against no head."""


class Queues(NamedTuple):
    """Queue q is `entries[heads[q]:tails[q]]`. The other arrays also have an element for each queue."""

    entries: Array
    heads: Array
    tails: Array
    fetched: Array
    """Every record before this offset has been added."""
    limits: Array
    """No record is taken from this offset on."""


class Taken(NamedTuple):
    order: Array
    """The queue of each record."""
    times: Array
    offsets: Array
    queues: Array
    """These three are of each event."""
    counts: Array
    """Of the records, and of the events."""


@kernel
def append(queues: Queues, numbers: Array, offsets: Array, rows: Array, times: Array) -> None:
    """Add records to the queues `numbers`. Event i is of record `rows[i]`."""
    event = 0
    for row in range(len(numbers)):
        queue, offset = numbers[row], offsets[row]
        if event == len(rows) or rows[event] != row:
            _push(queues, queue, offset, _NO_EVENT)
        while event < len(rows) and rows[event] == row:
            _push(queues, queue, offset, times[event])
            event += 1
        queues.fetched[queue] = offset + 1


@kernel
def take_by_time(queues: Queues, needs: Array, ripe: Array, most: int, scratch: Array, taken: Taken) -> None:
    """Take up to `most` records, for as long as it is known which is next.

    It is not known while a queue has fewer entries than it `needs`. An empty queue that needs none may
    still get an earlier record, so then only records below their queue's `ripe` offset must go.
    `scratch` has three rows of twice the number of queues: a tournament tree, and its leaves' sort keys.
    """
    size, tree, times, offsets = len(queues.heads), scratch[0], scratch[1], scratch[2]
    ripe_heads, is_any_empty = 0, False
    for queue in range(size):
        if _is_short(queues, queue, needs[queue]):
            return
        is_any_empty |= _is_short(queues, queue, 1)
        times[queue], offsets[queue] = _sort_key(queues, queue)
        ripe_heads += offsets[queue] < ripe[queue]
        tree[size + queue] = queue
    for node in range(size - 1, 0, -1):
        tree[node] = _earlier(times, offsets, tree[2 * node], tree[2 * node + 1])

    while taken.counts[0] < most and offsets[tree[1]] != _NEVER and (ripe_heads or not is_any_empty):
        queue = tree[1]
        ripe_heads -= offsets[queue] < ripe[queue]
        _take_record(queues, queue, taken)
        if _is_short(queues, queue, needs[queue]):
            return
        is_any_empty |= _is_short(queues, queue, 1)
        times[queue], offsets[queue] = _sort_key(queues, queue)
        ripe_heads += offsets[queue] < ripe[queue]
        node = (size + queue) // 2
        while node:
            tree[node] = _earlier(times, offsets, tree[2 * node], tree[2 * node + 1])
            node //= 2


@kernel
def take_in_order(queues: Queues, order: Array, taken: Taken) -> int:
    """Take a record from each queue of `order` in turn, until one has yet to come. Returns the steps done.

    It also stops when all queues are at their limits. One that gets there early has lost records, and its
    steps are passed over.
    """
    for done in range(len(order)):
        queue = np.int64(order[done])
        if _is_short(queues, queue, 1):
            return done
        if not _is_at_limit(queues, queue):
            _take_record(queues, queue, taken)
        elif not _has_more_to_take(queues):
            return done
    return len(order)


@step
def _has_more_to_take(queues: Queues) -> bool:
    """An empty queue may turn out to be at its limit too, so it is no evidence."""
    for queue in range(len(queues.heads)):
        if queues.heads[queue] < queues.tails[queue] and not _is_at_limit(queues, queue):
            return True
    return False


@step
def _push(queues: Queues, queue: int, offset: int, time: int) -> None:
    tail = queues.tails[queue]
    entry = queues.entries[tail]
    entry["descents"] = 0
    if tail > queues.heads[queue]:
        entry["descents"] = queues.entries[tail - 1]["descents"] + (time < queues.entries[tail - 1]["time"])
    entry["offset"], entry["time"] = offset, time
    queues.tails[queue] += 1


@step
def _take_record(queues: Queues, queue: Any, taken: Taken) -> None:
    """The events of one record stay together."""
    entries, head, counts = queues.entries, queues.heads[queue], taken.counts
    offset = entries[head]["offset"]
    while head < queues.tails[queue] and entries[head]["offset"] == offset:
        if entries[head]["time"] != _NO_EVENT:
            taken.times[counts[1]], taken.offsets[counts[1]] = entries[head]["time"], offset
            taken.queues[counts[1]] = queue
            counts[1] += 1
        head += 1
    queues.heads[queue] = head
    taken.order[counts[0]] = queue
    counts[0] += 1


@step
def _is_at_limit(queues: Queues, queue: Any) -> bool:
    head = queues.heads[queue]
    position = queues.entries[head]["offset"] if head < queues.tails[queue] else queues.fetched[queue]
    return bool(position >= queues.limits[queue])


@step
def _is_short(queues: Queues, queue: Any, entries: int) -> bool:
    return bool(queues.tails[queue] - queues.heads[queue] < entries) and not _is_at_limit(queues, queue)


@step
def _sort_key(queues: Queues, queue: int) -> tuple[int, int]:
    head, tail = queues.heads[queue], queues.tails[queue]
    if head == tail or _is_at_limit(queues, queue):
        return _NEVER, _NEVER
    entry = queues.entries[head]
    if len(queues.heads) == 1 or entry["time"] == _NO_EVENT:
        return _AT_ONCE, entry["offset"]
    if queues.entries[min(tail - 1, head + LOOKAHEAD)]["descents"] == entry["descents"]:
        return entry["time"], entry["offset"]  # No voter is earlier.
    is_ahead = _is_outvoted(queues.entries, head, tail, 1) or _is_outvoted(
        queues.entries, head, tail, FAR_STRIDE
    )
    return _AT_ONCE if is_ahead else entry["time"], entry["offset"]


@step
def _is_outvoted(entries: Array, head: int, tail: int, stride: int) -> bool:
    """Whether most of the entries at this stride behind the head are earlier, and at least two."""
    time, voters, earlier = entries[head]["time"], 0, 0
    for place in range(head + stride, min(tail, head + VOTES * stride + 1), stride):
        voters += entries[place]["time"] != _NO_EVENT
        earlier += entries[place]["time"] < time
    return earlier > max(voters // 2, 1)


@step
def _earlier(times: Array, offsets: Array, one: int, other: int) -> int:
    if times[one] != times[other]:
        return one if times[one] < times[other] else other
    if offsets[one] != offsets[other]:
        return one if offsets[one] < offsets[other] else other
    return min(one, other)
