"""Plays stored events through one model, or through one for each partition."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import msgspec
import numpy as np

from spep.errors import InputError
from spep.events import Events
from spep.formats.diagnostics import Diagnostics
from spep.formats.files.store import EventStore
from spep.formats.model_files import EventFields, FilePath, as_one, new_model, write_model
from spep.mining.patterns import PatternSet
from spep.model.model import Model, Output
from spep.model.tally import Tally
from spep.monitoring.report.due import Cut
from spep.monitoring.wording import moment
from spep.records import Forecast, Scores
from spep.settings.model import ModelSettings
from spep.state.ledger import MAX_PROPOSALS
lazy from spep.api.partitioning import partitions_of

MAX_PARTITIONS = 1024
CHUNK = 16_384


class Played(NamedTuple):
    events: Events | None
    """None for what the end of the file settles."""
    predictions: list[bytes]
    outcomes: list[bytes]
    notices: list[bytes]


class Player:
    """Plays one file, once. Events before the time `score_from` are a warm-up, which the scores leave out."""

    def __init__(
        self,
        settings: ModelSettings,
        partitions: int,
        score_from: int | None = None,
        starting_model: Model | None = None,
    ) -> None:
        if not 1 <= partitions <= MAX_PARTITIONS:
            raise InputError(f"--partitions {partitions} must be from 1 to {MAX_PARTITIONS:,}.")
        self.settings, self._score_from, self._starting_model = settings, score_from, starting_model
        self._models = [new_model(starting_model, settings, partition) for partition in range(partitions)]
        for model in self._models:
            model.share_budget(partitions)
        self._diagnostics = Diagnostics(record_times=False, in_events=settings.clock.in_events)
        self._warnings: list[str] = []
        self._warm_up: Tally | None = None
        self.scored_from = self.end = Cut(0, None, frozenset())
        """Where the scores begin and end. Both are known once the file has been played."""

    def anew(self, settings: ModelSettings) -> Player:
        """A player that begins as this one did, with other settings."""
        return Player(settings, len(self._models), self._score_from, self._starting_model)

    def play(
        self,
        source: EventStore,
        *,
        predictions: bool = False,
        outcomes: bool = False,
        chunk: int = CHUNK,
        pauses: Sequence[int] = (),
    ) -> Iterator[Played]:
        """`pauses` are numbers of events after which a chunk must end."""
        warm_up = self._warm_up_size(source)
        self._models[0].reject(source.rejected)
        for events in _cut_at(source.chunks(chunk), sorted({warm_up, *pauses})):
            if warm_up and events.offsets[0] == warm_up:
                self._warm_up, self.scored_from = self._tally(), self._cut(warm_up)
            self._diagnostics.add(events)
            outputs = [
                model.observe(part, predictions=predictions, outcomes=outcomes)
                for model, part in self._split(events)
            ]
            yield _merged(events, outputs)
        self.end = self._cut(source.size)
        yield _merged(None, [model.finish(outcomes=outcomes) for model in self._models])
        warnings = (warning for model in self._models for warning in model.take_warnings())
        self._warnings = [*source.warnings, *self._diagnostics.take(at_end=True), *dict.fromkeys(warnings)]

    def forecast(self, key: str) -> list[Forecast]:
        """As of the chunk that was played last."""
        return next((model.forecast(key, MAX_PROPOSALS) for model in self._models if model.has_key(key)), [])

    def running_scores(self) -> Scores:
        """Warm-up included."""
        return self._tally().scores(per_event=False)

    def scores(self) -> Scores:
        tally = self._tally(whole=True)
        scores = (tally.since(self._warm_up) if self._warm_up else tally).scores()
        scores["warnings"] = [*self._warnings, *tally.scores(per_event=False)["warnings"]]
        return scores

    def _tally(self, whole: bool = False) -> Tally:
        return reduce(add, (model.tally(whole=whole) for model in self._models))

    def _cut(self, events: int) -> Cut:
        times = [model.stream_time for model in self._models if model.stream_time is not None]
        in_events = self.settings.clock.in_events
        waiting = frozenset(key for model in self._models if in_events for key in model.waiting_keys())
        return Cut(events, max(times, default=None), waiting)

    def _warm_up_size(self, source: EventStore) -> int:
        if self._score_from is None:
            return 0
        if not source.has_times:
            raise InputError("--score-from needs times, and these events have none. Name them with --time.")
        size = int((source.times < self._score_from).sum())
        if size and size == source.size:
            raise InputError(
                f"--score-from {moment(self._score_from)} UTC leaves nothing to score: "
                f"the last event is at {moment(int(source.times.max()))}."
            )
        return size

    def patterns(self) -> PatternSet:
        sets = [model.patterns() for model in self._models]
        return sets[0] if len(sets) == 1 else PatternSet.summed(sets)

    def save_model(self, path: FilePath, fields: EventFields) -> None:
        write_model(path, as_one(self._models, fields))

    def _split(self, events: Events) -> Iterator[tuple[Model, Events]]:
        if len(self._models) == 1:
            yield self._models[0], events
            return
        if not events.keys.lengths().any():
            raise InputError("--partitions splits events by key, and these have none. Name one with --key.")
        places = partitions_of(events.keys, len(self._models))
        ordered = events.take(np.argsort(places, kind="stable"))
        bounds = np.cumsum([0, *np.bincount(places, minlength=len(self._models))]).tolist()
        for model, start, stop in zip(self._models, bounds, bounds[1:], strict=False):
            if start < stop:
                yield model, ordered.between(start, stop)


class _WithOffset(msgspec.Struct, gc=False):
    offset: int


_decode_offset = msgspec.json.Decoder(_WithOffset).decode


def _cut_at(chunks: Iterator[Events], offsets: list[int]) -> Iterator[Events]:
    for events in chunks:
        first = int(events.offsets[0])
        bounds = [0, *(offset - first for offset in offsets if 0 < offset - first < events.size), events.size]
        yield from map(events.between, bounds, bounds[1:], strict=False)


def _merged(events: Events | None, outputs: list[Output]) -> Played:
    predictions, outcomes, notices = (
        [value for records in kind for value in records.values] for kind in zip(*outputs, strict=True)
    )
    if len(outputs) > 1:
        predictions.sort(key=lambda value: _decode_offset(value).offset)
    return Played(events, predictions, outcomes, notices)
