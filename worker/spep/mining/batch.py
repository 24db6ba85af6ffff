"""What the pattern table learns from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.kernels.layout import field, record

AGE_STEPS = 64
"""Age is counted in this many steps to a half-life."""

RUN = record(start="i8", fresh="i8", stop="i8", whole_from=field("i8", high=2**50))
"""One key's events in a batch: `[start, fresh)` is its overlap with earlier batches, `[fresh, stop)` is new.

Windows that end before tick `whole_from` held overlap that was dropped to bound memory, so what the new
events add to them is unknown. It is `WHOLE` when nothing was dropped.
"""

WHOLE = -(2**62)


class Batch(NamedTuple):
    """Events grouped by key, in runs that follow each other without gaps.

    Within a run ticks never fall, and no name occurs twice at one tick.
    """

    ticks: NDArray[np.int64]
    events: NDArray[np.int32]
    """Names, as small numbers from 0."""
    born: NDArray[np.int32]
    """The table's age when each event was first learned; for new events, its age now. It is `wrapped`."""
    runs: NDArray[np.void]

    def unknown_windows(self) -> int:
        """Windows with new events whose overlap was dropped. Any pattern may have gained them."""
        runs = self.runs[self.runs["fresh"] < self.runs["stop"]]
        return int(np.maximum(runs["whole_from"] - self.ticks[runs["fresh"]], 0).sum())

    def followed_by(self, later: Batch) -> Batch:
        runs = later.runs.copy()
        for place in ("start", "fresh", "stop"):
            runs[place] += len(self.events)
        return Batch(
            np.append(self.ticks, later.ticks),
            np.append(self.events, later.events),
            np.append(self.born, later.born),
            np.append(self.runs, runs),
        )


def wrapped(age: int) -> int:
    """An age in 32 bits. Only differences of ages matter, and those survive the wrap."""
    return (age + 2**31) % 2**32 - 2**31


NO_EVENTS = Batch(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, RUN))
