"""Events as columns: what every reader produces and the model takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_TEXT_BYTES = 1024
"""The longest key or event name, in UTF-8."""

MIN_TIME, MAX_TIME = -62_135_596_800_000, 253_402_300_799_999
"""The years 1 to 9999, in epoch milliseconds."""


class Texts(NamedTuple):
    """A column of valid UTF-8, laid out as in Arrow: text i is `data[bounds[i]:bounds[i + 1]]`."""

    data: NDArray[np.uint8]
    bounds: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        joined = "".join(texts)
        if joined.isascii():
            return cls._cut(joined.encode(), texts)
        return cls.of_utf8([text.encode() for text in texts])

    @classmethod
    def of_utf8(cls, texts: Sequence[bytes]) -> "Texts":
        return cls._cut(b"".join(texts), texts)

    @classmethod
    def _cut(cls, joined: bytes, texts: Sequence[str] | Sequence[bytes]) -> "Texts":
        bounds = np.zeros(len(texts) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=bounds[1:])
        return cls(np.frombuffer(joined, np.uint8), bounds)

    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    def between(self, start: int, stop: int) -> "Texts":
        return Texts(self.data, self.bounds[start : stop + 1])

    def take(self, rows: NDArray[np.integer]) -> "Texts":
        starts = self.bounds[rows]
        lengths = self.bounds[rows + 1] - starts
        bounds = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(lengths, out=bounds[1:])
        return Texts(self.data[np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])], bounds)

    def to_utf8(self) -> list[bytes]:
        data, ends = self.data[self.bounds[0] : self.bounds[-1]], self.bounds[1:] - self.bounds[0]
        return np.insert(data, ends, 0xFF).tobytes().split(b"\xff")[:-1]  # UTF-8 never has this byte

    def to_list(self) -> list[str]:
        return [text.decode() for text in self.to_utf8()]


class Events(NamedTuple):
    """Events in order of arrival. The empty key means no key; a name is never empty."""

    times: NDArray[np.int64]
    """Epoch milliseconds."""
    keys: Texts
    names: Texts
    offsets: NDArray[np.int64]
    """Rising: the Kafka offset, or a row's place in time order."""

    @property
    def size(self) -> int:
        return len(self.times)

    def between(self, start: int, stop: int) -> "Events":
        stop = min(stop, self.size)
        keys, names = self.keys.between(start, stop), self.names.between(start, stop)
        return Events(self.times[start:stop], keys, names, self.offsets[start:stop])

    def take(self, rows: NDArray[np.integer]) -> "Events":
        return Events(self.times[rows], self.keys.take(rows), self.names.take(rows), self.offsets[rows])
