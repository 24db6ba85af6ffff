"""Where a pattern occurs, for `spep mine --examples`."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.mining.patterns import Step
from spep.mining.window_batches import Stream


class ExampleFinder:
    """Works on steps: all the events of one key at one tick. Steps are numbered by key, then by tick."""

    def __init__(
        self,
        stream: Stream,
        names: Sequence[str],
        key_texts: Sequence[str | int],
        times: NDArray[np.int64] | None,
        window: int | None,
    ) -> None:
        """Each key's events are in order in `stream`. `times` are theirs, and `window` is in ticks."""
        order = np.argsort(stream.keys, kind="stable")
        ticks, keys, events = stream.take(order)
        is_new = (np.diff(keys, prepend=-1) != 0) | (np.diff(ticks, prepend=0) != 0)
        self._ticks, self._keys, self._key_texts, self._window = (
            ticks[is_new],
            keys[is_new],
            key_texts,
            window,
        )
        self._times = None if times is None else times[order][is_new]
        by_name = np.argsort(events, kind="stable")
        cuts = np.searchsorted(events[by_name], np.arange(1, len(names)))
        self._steps: dict[str, NDArray[np.int64]] = dict(
            zip(names, np.split((np.cumsum(is_new) - 1)[by_name], cuts), strict=True)
        )

    def find(self, pattern: list[Step], count: int) -> list[dict[str, Any]]:
        """The earliest minimal occurrences. Without a window, only each key's first."""
        first, *later = map(self._steps_with, pattern)
        found = [first]
        for steps in later:
            places = np.searchsorted(steps, found[-1], side="right")
            # Of the starts that lead to one step, the last gives the shortest occurrence.
            kept = np.diff(places, append=len(steps)) != 0
            found = [*(column[kept] for column in found), steps[places[kept]]]
            fits = self._keys[found[-1]] == self._keys[found[0]]
            if self._window:
                fits &= self._ticks[found[-1]] - self._ticks[found[0]] < self._window
            found = [column[fits] for column in found]
        rows = np.stack(found, axis=1)
        rows = rows[np.diff(rows[:, 0] if self._window else self._keys[rows[:, 0]], prepend=-1) != 0]
        if self._times is not None:
            rows = rows[np.argsort(self._times[rows[:, -1]], kind="stable")]
        return [self._example(row) for row in rows[:count]]

    def _steps_with(self, step: Step) -> NDArray[np.int64]:
        if isinstance(step, str):
            return self._steps[step]
        return reduce(np.intersect1d, (self._steps[name] for name in step))

    def _example(self, steps: NDArray[np.int64]) -> dict[str, Any]:
        number = self._keys[steps[0]]
        key = self._key_texts[number] or None
        if self._times is not None:
            return {"key": key, "times": self._times[steps].tolist()}
        return {"key": key, "positions": (steps - np.searchsorted(self._keys, number) + 1).tolist()}
