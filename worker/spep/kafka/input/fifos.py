"""First-in, first-out queues that share one array, so that a kernel can serve any number of them."""

from typing import Any

import numpy as np

from spep.events import Texts
from spep.formats.spans import read_only
from spep.kernels.jit import kernel
from spep.kernels.layout import Array, copy_rows

_SPARE_BYTES = 2048
"""For each queue, so that one that gets a few items at a time is seldom moved."""
_KEPT_BYTES_PER_QUEUE = 1 << 16
"""A larger array is given up once it is empty."""

_SIZE_BYTES = 4


class Fifos:
    """Queue q is `items[heads[q]:tails[q]]`. Kernels move the heads and the tails."""

    def __init__(self, queues: int, kind: np.dtype[Any]) -> None:
        self.items: Array = np.empty(0, kind)
        self.heads, self.tails, self._starts, self._ends = (np.zeros(queues, np.int64) for _ in range(4))
        self._free = 0
        """The items from here on are no queue's. Each has the room from its start to its end."""

    @property
    def lengths(self) -> Array:
        lengths: Array = self.tails - self.heads
        return lengths

    @property
    def nbytes(self) -> int:
        return int(self.lengths.sum()) * self.items.itemsize

    def make_room(self, incoming: Array) -> None:
        """A queue slides back within its room if it can, as memory that is new to the process is slow."""
        for queue in np.flatnonzero(self.tails + incoming > self._ends).tolist():
            needed = int(self.tails[queue] - self.heads[queue] + incoming[queue])
            if needed + needed // 4 > self._ends[queue] - self._starts[queue]:
                if self._free + self._room_for(needed) > len(self.items):
                    return self._repack(incoming)
                self._starts[queue], self._free = self._free, self._free + self._room_for(needed)
                self._ends[queue] = self._free
            self._move_to_start(queue, self.items)

    def shrink_if_empty(self) -> None:
        if self.items.nbytes > _KEPT_BYTES_PER_QUEUE * len(self.heads) and not self.lengths.any():
            self._repack(self.lengths)

    def _room_for(self, items: Any) -> Any:
        return items + items // 2 + _SPARE_BYTES // self.items.itemsize

    def _repack(self, incoming: Array) -> None:
        rooms = self._room_for(self.lengths + incoming)
        self._ends = np.cumsum(rooms)
        self._starts, self._free = self._ends - rooms, int(self._ends[-1])
        old, self.items = self.items, np.empty(2 * self._free, self.items.dtype)
        for queue in range(len(rooms)):
            self._move_to_start(queue, old)

    def _move_to_start(self, queue: int, source: Array) -> None:
        start, held = self._starts[queue], source[self.heads[queue] : self.tails[queue]]
        copy_rows(held, self.items[start:])
        self.heads[queue], self.tails[queue] = start, start + len(held)


class TextFifos(Fifos):
    """Each text is its size, and then its bytes."""

    def __init__(self, queues: int) -> None:
        super().__init__(queues, np.dtype(np.uint8))

    def add(self, queues: Array, texts: Texts) -> None:
        """Text i goes to `queues[i]`."""
        sizes = texts.lengths() + _SIZE_BYTES
        self.make_room(np.bincount(queues, sizes, len(self.heads)).astype(np.int64))
        _add_texts(self.items, self.tails, queues, Texts(read_only(texts.data), read_only(texts.bounds)))

    def take(self, queues: Array) -> Texts:
        """The next text of each of these queues in turn."""
        texts = Texts(np.empty(self.nbytes, np.uint8), np.zeros(len(queues) + 1, np.int64))
        _take_texts(self.items, self.heads, queues, texts)
        self.shrink_if_empty()
        return texts._replace(data=texts.data[: texts.bounds[-1]])


@kernel
def _add_texts(items: Array, tails: Array, queues: Array, texts: Texts) -> None:
    for row in range(len(queues)):
        at, start = tails[queues[row]], texts.bounds[row]
        size = texts.bounds[row + 1] - start
        for i in range(_SIZE_BYTES):
            items[at + i] = size >> 8 * i & 0xFF
        for i in range(size):
            items[at + _SIZE_BYTES + i] = texts.data[start + i]
        tails[queues[row]] = at + _SIZE_BYTES + size


@kernel
def _take_texts(items: Array, heads: Array, queues: Array, texts: Texts) -> None:
    for row in range(len(queues)):
        at, start, size = heads[queues[row]], texts.bounds[row], 0
        for i in range(_SIZE_BYTES):
            size |= int(items[at + i]) << 8 * i
        for i in range(size):
            texts.data[start + i] = items[at + _SIZE_BYTES + i]
        heads[queues[row]], texts.bounds[row + 1] = at + _SIZE_BYTES + size, start + size
