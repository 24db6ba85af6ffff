"""Events and sequences as the batches that the published methods take."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.mining.batch import RUN, WHOLE, Batch
from spep.mining.timeline import FOREVER, Timeline, sequences, sliding


class WindowBatch(NamedTuple):
    """Some windows or sequences. `counted` is their overlap alone, which an earlier batch has counted."""

    line: Timeline
    windows: int
    counted: Timeline | None = None


class Stream(NamedTuple):
    """Events in order of tick, with no name twice at one key's tick."""

    ticks: NDArray[np.int64]
    keys: NDArray[np.int32]
    events: NDArray[np.int32]

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> Stream:
        return Stream(self.ticks[rows], self.keys[rows], self.events[rows])

    def by_key(self) -> tuple[Stream, NDArray[np.int64]]:
        """Sorted by key, and the bounds of each key's events."""
        stream = self.take(np.argsort(self.keys, kind="stable"))
        return stream, np.append(np.flatnonzero(np.diff(stream.keys, prepend=-1)), len(stream.keys))


def without_duplicates(stream: Stream) -> Stream:
    if np.all(stream.ticks[:-1] < stream.ticks[1:]):
        return stream
    order = np.lexsort((stream.events, stream.keys, stream.ticks))
    stream = stream.take(order)
    is_first = np.ones(len(order), np.bool_)
    is_first[1:] = np.any([column[1:] != column[:-1] for column in stream], axis=0)
    return stream.take(is_first)


def end_to_end(steps: Stream, window: int) -> Stream:
    """Sequences with consecutive ticks as one stream, too far apart to share a window."""
    return Stream(steps.ticks + steps.keys.astype(np.int64) * (window - 1), steps.keys * 0, steps.events)


def of_sequences(
    events: NDArray[np.int32], steps: NDArray[np.int64], bounds: NDArray[np.int64]
) -> WindowBatch:
    return WindowBatch(sequences(events, steps, bounds), len(bounds) - 1)


def of_windows(stream: Stream, window: int, since: int = WHOLE, until: int = FOREVER) -> WindowBatch:
    """The non-empty windows that end from tick `since` to just before `until`."""
    stream, bounds = stream.by_key()
    return _of_runs(stream, np.diff(bounds), window, since, until)


def _of_runs(
    stream: Stream,
    sizes: NDArray[np.int64],
    window: int,
    since: NDArray[np.int64] | int,
    until: int = FOREVER,
) -> WindowBatch:
    runs = np.zeros(len(sizes), RUN)
    runs["stop"], runs["whole_from"] = np.cumsum(sizes), since
    runs["start"] = runs["fresh"] = runs["stop"] - sizes
    line, windows = sliding(Batch(stream.ticks, stream.events, stream.events * 0, runs), window, until=until)
    return WindowBatch(line, int(windows))


def time_batches(stream: Stream, window: int, size: int, count_empty: bool) -> Iterator[WindowBatch]:
    """The paper's batches: the windows that end in each `size` ticks, from the first event to the last."""
    since, end = int(stream.ticks[0]), int(stream.ticks[-1]) + 1
    while since < end:
        first, fresh = np.searchsorted(stream.ticks, [since - window + 1, since])
        # Batches without events go as one, or a long silence would take long.
        until = min(end, since + size * max(1, (int(stream.ticks[first]) - since) // size))
        held = stream.take(slice(first, np.searchsorted(stream.ticks, until)))
        line, windows, _ = of_windows(held, window, since, until)
        if windows or count_empty:
            overlap = of_windows(stream.take(slice(first, fresh)), window, since, since).line
            yield WindowBatch(line, until - since if count_empty else windows, overlap)
        since = until


def of_batch(batch: Batch, window: int) -> WindowBatch:
    """The windows that a live batch's new events are in. Each run must have some."""
    runs = batch.runs
    since = np.maximum(runs["whole_from"], batch.ticks[runs["fresh"]])
    stream = Stream(batch.ticks, np.zeros_like(batch.events), batch.events)
    line, windows, _ = _of_runs(stream, runs["stop"] - runs["start"], window, since)
    is_overlap = np.arange(len(batch.events)) < np.repeat(runs["fresh"], runs["stop"] - runs["start"])
    overlap, earlier, _ = _of_runs(stream.take(is_overlap), runs["fresh"] - runs["start"], window, since)
    return WindowBatch(line, windows - earlier, overlap)
