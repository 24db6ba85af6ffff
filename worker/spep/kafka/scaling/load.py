"""Whether a worker can keep up with the records that arrive for it."""

from collections import deque
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from spep.kafka.input.cursors import InputPartition

WINDOW_SECONDS, PERIODS = 60.0, 3
"""The load must be high in each period of the window, so one burst splits nothing."""
NEAR_CAPACITY = 0.9


class LoadReading(NamedTuple):
    at: float
    ends: Mapping[InputPartition, int]
    taken: int
    """The sum of the offsets that the models have reached."""
    work_seconds: float
    """The time that the worker has needed so far."""

    @property
    def arrived(self) -> int:
        return sum(self.ends.values())


class Load:
    def __init__(self) -> None:
        self._samples: deque[LoadReading] = deque()

    def add(self, sample: LoadReading) -> None:
        if self._samples and self._samples[-1].ends.keys() != sample.ends.keys():
            self._samples.clear()
        self._samples.append(sample)
        while len(self._samples) > PERIODS + 1 and self._samples[1].at <= sample.at - WINDOW_SECONDS:
            self._samples.popleft()

    @property
    def share(self) -> float:
        """The rate of arrivals, over the rate that the worker could manage."""
        return _share(self._samples[0], self._samples[-1]) if len(self._samples) > 1 else 0.0

    @property
    def is_too_high(self) -> bool:
        """Never while a backlog shrinks: the halves of a model learn apart for good."""
        samples = self._samples
        if len(samples) <= PERIODS or samples[-1].at < samples[0].at + WINDOW_SECONDS:
            return False
        first, last = samples[0], samples[-1]
        two_seconds = 2 * (last.taken - first.taken) / (last.at - first.at)
        if first.arrived - first.taken > max(last.arrived - last.taken, two_seconds):
            return False
        periods = pairwise(samples[(len(samples) - 1) * step // PERIODS] for step in range(PERIODS + 1))
        return all(_share(*period) >= NEAR_CAPACITY for period in periods)

    def arrivals(self) -> dict[InputPartition, int]:
        first, last = self._samples[0], self._samples[-1]
        return {partition: end - first.ends[partition] for partition, end in last.ends.items()}


def _share(first: LoadReading, last: LoadReading) -> float:
    if last.taken <= first.taken:
        return 0.0
    seconds_a_record = (last.work_seconds - first.work_seconds) / (last.taken - first.taken)
    return max(last.arrived - first.arrived, 0) * seconds_a_record / (last.at - first.at)


def lighter_half[Item](weights: Mapping[Item, int]) -> list[Item]:
    """Of two or more items, some that weigh about half of all. Ties are shared out by count."""
    halves: tuple[list[Item], list[Item]] = [], []
    for item in sorted(weights, key=lambda each: -weights[each]):
        min(halves, key=lambda half: (sum(map(weights.__getitem__, half)), len(half))).append(item)
    return halves[1]
