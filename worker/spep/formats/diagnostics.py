"""Checks on the start of a stream for fields that will not give useful predictions."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from spep.events import Events
from spep.formats.times import ROUNDED
from spep.formats.values import shown
from spep.settings.lengths import DAY, SECOND, Length

SAMPLE = 20_000
"""Events that are looked at. After them, watching costs nothing."""
_ENOUGH = 200
_FIRST_CHECK = 2_000
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_TYPED_TEXTS = 1000
"""With more distinct texts than this, a program made them, and chance alone gives lookalikes."""


def lookalike_warning(texts: Collection[str], noun: str) -> list[str]:
    """About two texts that differ invisibly, or as if someone had typed one thing in two ways."""
    is_typed = len(texts) <= _TYPED_TEXTS
    spellings: dict[str, str] = {}
    for text in texts if is_typed or not "".join(texts).isprintable() else ():
        seen = "".join(filter(str.isprintable, " ".join(_COLOUR_CODE.sub("", text).split()))).strip()
        seen = unicodedata.normalize("NFKC", seen).casefold().rstrip(".") if is_typed else seen
        if (first := spellings.setdefault(seen, text)) != text:
            return [f"{shown(first)} and {shown(text)} count as different {noun}."]
    return []


def rounding_warning(texts: Collection[str], noun: str) -> list[str]:
    return [
        f"A spreadsheet has rounded {noun} such as {shown(text)}, so different ones may count as one. "
        "Export that column as text."
        for text in islice(filter(ROUNDED.fullmatch, texts), 1)
    ]


def runs_backwards(times: NDArray[np.int64], keys: NDArray[np.integer]) -> bool:
    """Whether the rows are newest first. The steps within keys decide, as rows may be grouped by key."""
    times, keys = times[: 5 * SAMPLE], keys[: 5 * SAMPLE]
    gaps = np.diff(times)
    if np.count_nonzero(gaps < 0) <= np.count_nonzero(gaps > 0):
        return False
    order = np.argsort(keys, kind="stable")
    within_keys = np.diff(times[order])[np.diff(keys[order]) == 0]
    gaps = within_keys if within_keys.any() else gaps
    return bool(np.count_nonzero(gaps < 0) >= 0.9 * np.count_nonzero(gaps))


class Transitions:
    """Events as numbers, and each transition from an event to the next of its key, in order of arrival."""

    def __init__(self, times: NDArray[np.int64], keys: list[bytes], names: list[bytes]) -> None:
        self.times, self.keys, self.names = times, numbered(keys), numbered(names)
        self.has_keys = any(keys)
        order = np.argsort(self.keys, kind="stable")
        same_key = np.diff(self.keys[order]) == 0
        self.gaps = np.diff(times[order])[same_key]
        self.repeats = (np.diff(self.names[order]) == 0)[same_key]

    @classmethod
    def of(cls, events: Events) -> Transitions:
        return cls(events.times, events.keys.to_utf8(), events.names.to_utf8())

    @property
    def resolution(self) -> int:
        """The greatest common divisor of the gaps, in milliseconds."""
        return int(np.gcd.reduce(self.times - self.times[0]))

    @property
    def tied_share(self) -> float:
        """Of the transitions to another event, those that take no time."""
        changes = self.gaps[~self.repeats]
        return float(np.mean(changes == 0)) if len(changes) else 0.0

    @property
    def look_like_load_times(self) -> bool:
        """Nearly every key's events come within milliseconds: a program copying data, not the world."""
        if len(self.gaps) < _ENOUGH // 4 or self.resolution >= SECOND:
            return False
        return float(np.quantile(np.abs(self.gaps), 0.9)) <= 50


class Diagnostics:
    """Watches the start of a stream. `record_times` says that times are Kafka's timestamps, and `in_events`
    that the clock counts events, so that times do not matter."""

    def __init__(self, *, record_times: bool = False, in_events: bool = False) -> None:
        self._record_times, self._in_events = record_times, in_events
        self._times: list[int] = []
        self._keys: list[bytes] = []
        self._names: list[bytes] = []
        self._next_check = _FIRST_CHECK
        self._given: set[str] = set()

    def add(self, events: Events) -> None:
        if (room := SAMPLE - len(self._times)) > 0:
            events = events.between(0, room)
            self._times += events.times.tolist()
            self._keys += events.keys.to_utf8()
            self._names += events.names.to_utf8()

    def take(self, *, at_end: bool = False) -> list[str]:
        """Warnings not given before. `at_end` judges by what there is, rather than wait for more."""
        size = len(self._times)
        if size < (_ENOUGH if at_end and self._next_check <= SAMPLE else self._next_check):
            return []
        self._next_check = SAMPLE if size < SAMPLE else SAMPLE + 1
        stream = Transitions(np.array(self._times, np.int64), self._keys, self._names)
        found = _of_fields(stream, settled=at_end or size == SAMPLE)
        found |= {} if self._in_events else _of_times(stream, self._record_times)
        fresh = [text for topic, text in found.items() if topic not in self._given]
        self._given.update(found)
        return fresh


def _of_fields(stream: Transitions, *, settled: bool) -> dict[str, str]:
    size, names, keys = (
        len(stream.times),
        int(stream.names.max()) + 1,
        int(stream.keys.max()) + 1,
    )
    found = {}
    if names > 0.6 * size:
        found["names"] = (
            f"The event field looks like an id: {names:,} names in {size:,} events. Patterns need names that "
            "recur; pass --event with a type or a code."
        )
    # In a short sample, a large fleet also shows each key once.
    if settled and keys > 0.9 * size:
        found["keys"] = (
            f"The key looks like an id: {keys:,} keys in {size:,} events. Only events of one key form "
            "patterns; unless there are really that many, pass --key with a device, user or case."
        )
    if len(stream.repeats) >= _ENOUGH // 2 and (share := float(stream.repeats.mean())) > 0.5:
        found["repeats"] = (
            f"The stream is mostly repeats: {share:.0%} of events are the same as their key's last. They are "
            "easy to predict, so judge by the onsets, or pass --only-new or --ignore."
        )
    return found


def _of_times(stream: Transitions, record_times: bool) -> dict[str, str]:
    if record_times and stream.look_like_load_times:
        return {
            "times": "The record timestamps look like load times: a key's events are milliseconds apart. If "
            "the data was copied into the topic, pass --time with the field that has the event's own time."
        }
    if len(stream.gaps) >= _ENOUGH // 2 and stream.tied_share > 0.5:
        spacing = (
            f" (all are {Length(min(stream.resolution, DAY))} or more apart)" if stream.resolution > 1 else ""
        )
        return {
            "times": f"Times are too coarse to order events{spacing}: {stream.tied_share:.0%} of a key's "
            "events share their time with the one before, and such events count as simultaneous. If they "
            "are in order, count events instead, as in --horizon 5events."
        }
    return {}


def numbered(texts: Sequence[Hashable]) -> NDArray[np.int64]:
    """Equal texts get equal numbers, from 0 in order of appearance."""
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))
