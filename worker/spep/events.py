"""Events as columns: what every reader produces and the model takes."""

from collections.abc import Callable, Sequence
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
    def of(cls, texts: Sequence[str]) -> Texts:
        joined = "".join(texts)
        if joined.isascii():
            return cls._cut(joined.encode(), texts)
        return cls.of_utf8([text.encode() for text in texts])

    @classmethod
    def of_utf8(cls, texts: Sequence[bytes]) -> Texts:
        return cls._cut(b"".join(texts), texts)

    @classmethod
    def _cut(cls, joined: bytes, texts: Sequence[str] | Sequence[bytes]) -> Texts:
        bounds = np.zeros(len(texts) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=bounds[1:])
        return cls(np.frombuffer(joined, np.uint8), bounds)

    @classmethod
    def joined(cls, parts: Sequence[Texts]) -> Texts:
        data = np.concatenate([part.data[part.bounds[0] : part.bounds[-1]] for part in parts])
        return cls(data, np.cumsum(np.concatenate([[0], *(part.lengths() for part in parts)])))

    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    def between(self, start: int, stop: int) -> Texts:
        return Texts(self.data, self.bounds[start : stop + 1])

    def take(self, rows: NDArray[np.integer]) -> Texts:
        starts = self.bounds[rows]
        lengths = self.bounds[rows + 1] - starts
        bounds = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(lengths, out=bounds[1:])
        return Texts(self.data[np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])], bounds)

    def to_utf8(self) -> list[bytes]:
        data, ends = self.data[self.bounds[0] : self.bounds[-1]], self.bounds[1:] - self.bounds[0]
        return np.insert(data, ends, 0xFF).tobytes().split(b"\xff")[:-1]  # UTF-8 never has this byte

    def to_list(self) -> list[str]:
        return list(map(bytes.decode, self.to_utf8()))


class Source(NamedTuple):
    """An input partition, as predictions name it."""

    topic: str | None
    """None leaves the field out."""
    partition: int
    id_prefix: str
    """Its predictions' ids start with this, so no other source may have it."""

    @classmethod
    def alone(cls, partition: int) -> Source:
        return cls(None, partition, str(partition))


class Events(NamedTuple):
    """Events in order of arrival. The empty key means no key; a name is never empty."""

    times: NDArray[np.int64]
    """Epoch milliseconds."""
    keys: Texts
    names: Texts
    offsets: NDArray[np.int64]
    """The Kafka offset, or a row's place in time order. The items of one record share theirs."""
    sources: NDArray[np.int32] | None = None
    """The input partition of each event, as numbered by `Model.source_number`. None means all 0."""
    context: tuple[Texts, ...] = ()
    """A column for each --context field, with numbers and booleans as text. The empty text is no value."""

    @classmethod
    def joined(cls, parts: Sequence[Events]) -> Events:
        """At least one part. All have the same context fields, and all or none have sources."""
        sources = [part.sources for part in parts if part.sources is not None]
        return cls(
            np.concatenate([part.times for part in parts]),
            Texts.joined([part.keys for part in parts]),
            Texts.joined([part.names for part in parts]),
            np.concatenate([part.offsets for part in parts]),
            np.concatenate(sources) if sources else None,
            tuple(map(Texts.joined, zip(*(part.context for part in parts), strict=True))),
        )

    @property
    def size(self) -> int:
        return len(self.times)

    def between(self, start: int, stop: int) -> Events:
        stop = min(stop, self.size)
        return self._select(slice(start, stop), lambda texts: texts.between(start, stop))

    def take(self, rows: NDArray[np.integer]) -> Events:
        return self._select(rows, lambda texts: texts.take(rows))

    def _select(self, rows: slice | NDArray[np.integer], select: Callable[[Texts], Texts]) -> Events:
        """`select` picks the same rows from a column of texts."""
        return Events(
            self.times[rows],
            select(self.keys),
            select(self.names),
            self.offsets[rows],
            None if self.sources is None else self.sources[rows],
            tuple(map(select, self.context)),
        )
