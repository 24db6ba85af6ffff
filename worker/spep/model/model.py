"""The model: what `run`, `replay`, `demo` and the Python API all drive."""

import logging
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from spep.errors import InputError, SnapshotError
from spep.events import Events, Source, Texts
from spep.kernels.jit import announcing_compilation, direct
from spep.kernels.layout import NEVER, NONE, Array, one
from spep.kernels.string_pool import decoded
from spep.mining.batch import AGE_STEPS
from spep.mining.patterns import PatternSet
from spep.mining.storage import stored_table
from spep.mining.table import PatternTable
from spep.model import intake, scaling, snapshot, vocabulary
from spep.model import observe as loop
from spep.model.batches import close_batch, mine_batch, new_table, plan_first_batch
from spep.model.forecasts import forecast, has_key
from spep.model.key_forecasts import key_texts, live_keys, written_forecasts
from spep.model.limit_warnings import Warnings
from spep.model.pages import PackedRecords, move_records, new_page
from spep.model.render import write_open_predictions
from spep.model.state import (
    AT_END,
    FIRST_BATCH,
    WITH_NOTICES,
    WITH_OUTCOMES,
    WITH_PREDICTIONS,
    discard_workspace,
    new_state,
    with_more_room,
    workspace,
)
from spep.model.storage import Snapshot, loaded_settings, loaded_state, stored_state
from spep.model.tally import Tally
from spep.records import Forecast
from spep.scoring.learned.aims import AIMS
from spep.scoring.learned.counts import with_room_for_counts
from spep.scoring.learned.embeddings import refreshed
from spep.scoring.learned.state import lowest_threshold, start_over
from spep.settings.model import MEANING, ModelSettings, flag
from spep.state import history
from spep.state.ledger import OPEN
from spep.state.options import options_of
from spep.state.overdue import NoticeMark, stop_watching
from spep.state.sources import sources_of

_observe = direct(loop.observe)
_NO_EVENTS = intake.as_compiled(
    Events(np.zeros(0, np.int64), Texts.of([]), Texts.of([]), np.zeros(0, np.int64))
)

_MOVES_BY_ACCIDENT = 0.01
"""A topic that gains partitions moves each key once."""


class Output(NamedTuple):
    predictions: PackedRecords
    outcomes: PackedRecords
    notices: PackedRecords
    """For --overdue. They are rendered whenever predictions are."""


class Model:
    """Its output depends on the settings and the events alone, not on how they were cut into calls."""

    def __init__(self, settings: ModelSettings, partition: int = 0) -> None:
        self.settings, self.partition = settings, partition
        self.fields: dict[str, Any] = {}
        """How its events were read from the input, if whoever saves it has said so."""
        self._sources = [Source.alone(partition)]
        self._table = new_table(settings)
        self._state = new_state(options_of(settings), self._sources, settings.context, self._table.nodes)
        plan_first_batch(self._state, settings)
        self._warnings = Warnings(self._state)

    def source_number(self, source: Source) -> int:
        """The number by which `Events.sources` names this input partition."""
        if source not in self._sources:
            self._state = self._state._replace(sources=sources_of([*self._sources, source]))
            self._sources = [*self._sources, source]
        return self._sources.index(source)

    def observe(self, events: Events, *, predictions: bool = True, outcomes: bool = False) -> Output:
        """Learn from events and predict. The flags choose what is rendered; the state is the same."""
        intake.check(events, len(self._sources), len(self.settings.context))
        mode = (WITH_PREDICTIONS | WITH_NOTICES) * predictions | WITH_OUTCOMES * outcomes
        return self.observe_prepared(intake.as_compiled(events), mode)

    def finish(self, *, outcomes: bool = False) -> Output:
        """The end of a file. On the event clock it closes every key, which nothing else would."""
        at_end = AT_END * self.settings.clock.in_events
        return self.observe_prepared(_NO_EVENTS, at_end | WITH_OUTCOMES * outcomes)

    def observe_prepared(self, events: intake.Columns, mode: int, wall_time: int = NEVER) -> Output:
        """For a caller that reuses its arrays: `events` has been through `as_compiled`, and is valid."""
        try:
            return self._run_loop(events, mode, wall_time)
        except BaseException:
            discard_workspace()
            raise

    def _run_loop(self, events: intake.Columns, mode: int, wall_time: int) -> Output:
        output = Output(PackedRecords(), PackedRecords(), PackedRecords())
        row = 0
        while True:
            space = workspace(len(self._state.names))
            reason, row, event = _observe(self._state, space, events, row, mode, wall_time)
            move_records(space.predictions, output.predictions)
            move_records(space.outcomes, output.outcomes)
            move_records(space.notices, output.notices)
            if reason == loop.DONE:
                return output
            if reason == loop.NEEDS_ROOM:
                self._state = with_more_room(self._state)
            elif reason == loop.NEW_NAME:
                self._state = vocabulary.with_roles(self._state, np.array([event]), self.settings)
            elif reason == loop.BATCH_DUE:
                self._close_batch()

    @property
    def stream_time(self) -> int | None:
        clock = self._state.clock[0]
        return int(clock.now) if clock.agreed else None

    @property
    def next_deadline(self) -> int | None:
        """No notice is due until this time has passed. None if none is pending, as on the event clock."""
        heap = self._state.overdue
        return int(heap.entries[0].at) if heap.size[0] else None

    def waiting_keys(self) -> list[str]:
        """On the event clock, the keys whose predictions are due only once their events have come."""
        keys, texts = self._state.keys.records, self._state.key_texts
        return decoded(texts.entries[texts.entries["listed"] & ~keys["all_due"]], texts.text)

    def notices_by_wall_clock(self, wall_time: int) -> tuple[PackedRecords, NoticeMark]:
        """The notices for deadlines before this time, which stream time will then not repeat.

        Nothing that is learned or predicted changes. Keep the mark for `skip_notices`.
        """
        notices = self.observe_prepared(_NO_EVENTS, WITH_NOTICES, wall_time).notices
        return notices, NoticeMark(wall_time, int(self._state.keys.heads[0].serials))

    def skip_notices(self, mark: NoticeMark) -> None:
        """After a restore, forget the notices that the wall clock has sent since the snapshot."""
        stop_watching(self._state.ledger, mark)

    def begin_publishing(self) -> PackedRecords:
        """The open predictions that can still come true. The others will get no outcome either."""
        ledger = self._state.ledger
        if not self.settings.clock.in_events:
            held = ledger.predictions[: ledger.prediction_pool[0].used]
            has_expired = (held["outcome"] == OPEN) & (held["due_after"] < self._state.clock[0].now)
            ledger.details["withheld"][held["detail"][has_expired & (held["detail"] != NONE)]] = True
        return self.open_predictions()

    def forecast(self, key: str, top: int = 10) -> list[Forecast]:
        """What is likeliest for this key at the present stream time, best first. It changes nothing."""
        try:
            return forecast(self._state, key.encode(), top)
        except BaseException:
            discard_workspace()
            raise

    def has_key(self, key: str) -> bool:
        """Whether it is live or remembered."""
        return has_key(self._state, key.encode())

    @property
    def arrivals(self) -> int:
        """Counts events, as the score `events` does, but goes on through a split."""
        return int(self._state.keys.heads[0].arrivals)

    def live_keys(self) -> set[bytes]:
        return key_texts(self._state, live_keys(self._state, -1))

    def keys_changed_since(self, arrivals: int) -> Array:
        """The numbers of the live keys that have had an event since, for `forecast_records`."""
        return live_keys(self._state, arrivals)

    def forecast_records(self, key_numbers: Array) -> PackedRecords:
        """The forecast of each key that is still live, as of its latest event. It changes nothing."""
        try:
            return written_forecasts(self._state, key_numbers)
        except BaseException:
            discard_workspace()
            raise

    def open_predictions(self) -> PackedRecords:
        state, records = self._state, PackedRecords()
        page, at = new_page(), np.array([state.keys.heads[0].stalest, NONE], np.int64)
        more = True
        while more:
            more = write_open_predictions(
                page,
                state.keys.records,
                state.key_texts,
                state.name_texts,
                state.field_names,
                state.ledger,
                state.sources,
                state.options,
                at,
            )
            move_records(page, records)
        return records

    @property
    def digest(self) -> int:
        """Of every prediction made so far, rendered or not."""
        return int(self._state.ledger.totals["digest"][0])

    def reject(self, count: int) -> None:
        self._state.ledger.totals[0].rejected += count

    def take_warnings(self) -> list[str]:
        return self._warnings.take(self._state)

    def tally(self, *, whole: bool = False) -> Tally:
        """With `whole`, the table's figures include the batch that is still filling."""
        settings, table = self.settings, self._whole_table() if whole else self._table
        threshold = None
        if settings.scorer == "learned":
            chosen = lowest_threshold(self._state.scorer, self._state.options[0])
            threshold = max(chosen, settings.min_probability or 0.0)
        return Tally.of(self._state, table, settings, threshold)

    def patterns(self) -> PatternSet:
        """The table as if the batch that is still filling had closed."""
        return self._patterns_of(self._whole_table())

    def change_settings(self, settings: ModelSettings) -> None:
        old, new = self.settings.resolved(), settings.resolved()
        for name in MEANING:
            if old[name] != new[name]:
                raise InputError(
                    f"{flag(name)} cannot change from {old[name]} to {new[name]}: "
                    "what has been learned depends on it."
                )
        if (old["target"], old["only_new"]) != (new["target"], new["only_new"]):
            # What did not count as a hit before would otherwise look as if it never came.
            start_over(self._state.scorer)
        self.settings = settings
        self._table.max_patterns = settings.max_patterns
        if any(
            old[name] != new[name] for name in ("max_false_alerts", "min_precision", "target", "only_new")
        ):
            self._state.scorer.aims[:] = one(AIMS, budget_share=self._state.scorer.aims[0].budget_share)
        self._state = self._state._replace(options=options_of(settings))
        self._state = vocabulary.with_roles(self._state, vocabulary.known_names(self._state), settings)
        self._index_table()

    def share_budget(self, models: int) -> None:
        """Say that it is one of so many, unless it knows its share of --max-false-alerts already."""
        aims = self._state.scorer.aims[0]
        aims.budget_share = aims.budget_share or 1 / models

    def to_bytes(self) -> bytes:
        return snapshot.encode(self._snapshot())

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        return cls._from_snapshot(snapshot.decode(data))

    @property
    def keys_wander(self) -> bool:
        """Whether keys come from several partitions, so that a split would cut their histories apart."""
        heads = self._state.keys.heads[0]
        return bool(heads.moves > _MOVES_BY_ACCIDENT * heads.arrivals)

    def split(self, sources: Collection[int]) -> Model:
        """Give these sources' keys to a new model, which predicts as this one does and counts from zero."""
        stays, leaves = scaling.split(self._snapshot(), sources)
        vars(self).update(vars(self._from_snapshot(stays)))
        return self._from_snapshot(leaves)

    @classmethod
    def merged(cls, models: Sequence[Model]) -> Model:
        """The most experienced scorer with everyone's keys, totals and patterns."""
        ranked = sorted(models, key=lambda model: -model._state.keys.heads[0].arrivals)
        patterns = [model._patterns_of(model._table) for model in ranked]
        whole = scaling.merged(
            [model._snapshot() for model in ranked], patterns, new_table(ranked[0].settings)
        )
        model = cls._from_snapshot(whole._replace(partition=models[0].partition))
        model.change_settings(model.settings)
        return model

    @classmethod
    def started_from(cls, saved: Model, settings: ModelSettings, partition: int = 0) -> Model:
        """A model with no keys and no scores, which has learned all that `saved` has."""
        learned = saved._snapshot()
        learned.parts.update(stored_table(saved._whole_table()))
        model = cls._from_snapshot(scaling.learning_of(learned, cls(settings, partition)._snapshot()))
        model._state.schedule[0].age = model._table.age / AGE_STEPS
        model.change_settings(settings)
        return model

    def _snapshot(self) -> Snapshot:
        parts = stored_state(self._state, self._table)
        return Snapshot(self.settings.resolved(), self.partition, self._sources, self.fields, parts)

    @classmethod
    def _from_snapshot(cls, stored: Snapshot) -> Model:
        model = cls(loaded_settings(stored.settings), stored.partition)
        model.fields, model._sources = stored.fields, stored.sources
        try:
            sources = sources_of(stored.sources)
        except (InputError, OverflowError) as error:
            raise SnapshotError(f"The snapshot is damaged: {error}") from error
        model._state = loaded_state(model._state._replace(sources=sources), model._table, stored.parts)
        model._warnings = Warnings(model._state)
        return model

    def _patterns_of(self, table: PatternTable) -> PatternSet:
        texts = self._state.name_texts
        return PatternSet.of(table, decoded(texts.entries, texts.text))

    def _close_batch(self) -> None:
        close_batch(self._state, self._table, self.settings)
        self._warnings.note_batch(self._table)
        self._index_table()
        scorer, heads = self._state.scorer, self._state.keys.heads[0]
        counts = with_room_for_counts(scorer.counts, int(heads.live + heads.remembered))
        self._state = self._state._replace(scorer=scorer._replace(counts=counts))
        if vocabulary.has_too_many_names(self._state):
            histories = history.packed(self._state.histories, self._state.keys.records)
            self._state = self._state._replace(histories=histories)
            vocabulary.forget_unused_names(self._state, self._table)

    def _index_table(self) -> None:
        state = self._state._replace(nodes=self._table.nodes)
        vocabulary.index_names(state)
        scorer = refreshed(state.scorer, state.nodes, state.names, bool(self.settings.target))
        self._state = state._replace(scorer=scorer)

    def _whole_table(self) -> PatternTable:
        table = self._table.copy()
        mine_batch(self._state, table, self.settings)
        return table


def compile_kernels(*, with_forecasts: bool = False) -> None:
    """Compile or load every kernel now, so that none is compiled while a consumer group waits."""
    size = 2 * FIRST_BATCH
    names = Texts.of([str(row % 3) for row in range(size)])
    with announcing_compilation(logging.getLogger("spep").warning):
        model = Model(ModelSettings(horizon="2events", target=("group=1",), max_length=3, context=("field",)))
        model.observe(Events(np.arange(size), Texts.of([""] * size), names, np.arange(size), None, (names,)))
        model = Model.from_bytes(model.to_bytes())
        model.open_predictions()
        model.tally()
        model.forecast("")
        if with_forecasts:
            model.forecast_records(model.keys_changed_since(0))
        vocabulary.forget_unused_names(model._state, model._table)
