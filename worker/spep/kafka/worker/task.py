"""One model on a worker, with the merge of its input and its outbox. Nothing here talks to Kafka.

A task goes through up to three phases, each of which ends when its partitions have reached their limits:
it replays to the committed position, it learns its history, and then it publishes.
"""

import logging
import time
from collections.abc import Collection, Mapping

import numpy as np
from confluent_kafka import TopicPartition
from msgspec.structs import replace

from spep.kafka.input.buffer import NO_LIMIT, MergedRecords
from spep.kafka.input.cursors import Bounds, InputPartition, describe
from spep.kafka.input.merge import Merge
from spep.kafka.input.reader import ReplayedRange
from spep.kafka.state.records import RELEASE, Header, Stored
from spep.kafka.state.stored_settings import changes
from spep.kafka.worker.deployment import Deployment
from spep.kafka.worker.forecasts import ForecastWriter
from spep.kafka.worker.outbox import Outbox, scores_record
from spep.kafka.worker.progress import Progress, snapshot_levels
from spep.kafka.worker.replay import Replay
from spep.kafka.worker.sources import label, source_number
from spep.model.model import Model
from spep.model.pages import PackedRecords
from spep.monitoring.catalog import Metric
from spep.monitoring.metrics import Metrics

BATCH_RECORDS = 10_000

log = logging.getLogger(__name__)


class Task:
    """Made by `begin` or `resume`. `home` is the number of its state partition, and of its metrics."""

    def __init__(
        self,
        home: int,
        deployment: Deployment,
        model: Model,
        header: Header,
        merge: Merge,
        progress: Progress,
    ) -> None:
        self.home, self.model, self.merge, self.progress = home, model, merge, progress
        self.layout, self.outbox = header.layout, Outbox()
        self.records = header.records
        """Taken so far."""
        self._deployment = deployment
        self._forecasts = (
            ForecastWriter(deployment.topics.forecasts, model) if deployment.settings.forecasts else None
        )
        self._adopt(header)
        self._positions: list[int] = merge.buffer.positions.tolist()
        """The merge's, as of the latest `advance`, so that none is committed before its phase has ended."""
        self._replay: Replay | None = None
        self._is_in_history = self._has_unsaved_notices = False
        self._reported: int | None = None
        self._report_seconds, self._next_report = deployment.settings.seconds("metrics_interval"), 0.0

    @classmethod
    def begin(
        cls, home: int, deployment: Deployment, header: Header, bounds: Mapping[InputPartition, Bounds]
    ) -> Task:
        merge = Merge({cursor.partition: cursor.offset for cursor in header.cursors}, bounds)
        self = cls(
            home,
            deployment,
            deployment.new_model(home, header.layout),
            header,
            merge,
            Progress(home, deployment, None),
        )
        self._go_to_work()
        doing = "It learns and publishes from the start."
        if self._is_in_history:
            history = sum(max(cursor.publish_from - cursor.offset, 0) for cursor in header.cursors)
            doing = (
                f"It learns from the {history:,} offsets that were there at the first start, and publishes "
                "from their end. --publish-history would publish for them too."
            )
        self._log(logging.INFO, f"is new, and reads {describe(merge.partitions)}. {doing}")
        self._save_change(stubs=range(1, header.adopts_from.get(header.layout.subscription, 0)))
        return self

    @classmethod
    def resume(
        cls,
        home: int,
        deployment: Deployment,
        model: Model,
        stored: Stored,
        bounds: Mapping[InputPartition, Bounds],
    ) -> Task:
        """Go on from a snapshot. Until `is_replaying` turns false, nothing is published or saved."""
        replay = Replay(stored, bounds)
        merge = Merge(replay.starts, bounds)
        merge.buffer.limit_to(replay.limits)
        self = cls(home, deployment, model, stored.header, merge, Progress(home, deployment, stored))
        self._replay = replay
        self.outbox.levels = snapshot_levels(stored.header, len(stored.model))
        return self

    @property
    def is_replaying(self) -> bool:
        return self._replay is not None

    @property
    def is_publishing(self) -> bool:
        return not self.is_replaying and not self._is_in_history

    @property
    def is_saved(self) -> bool:
        """Whether the model equals its latest snapshot."""
        saved = self.progress.saved
        has_changed = saved is None or self.records != saved.records or self._has_unsaved_notices
        return not has_changed and not self.progress.is_uploading

    @property
    def offsets(self) -> dict[InputPartition, int]:
        return dict(zip(self.merge.partitions, self._positions, strict=True))

    @property
    def is_reported(self) -> bool:
        return self.records == self._reported

    @property
    def can_commit(self) -> bool:
        """A transaction must send an offset, for which one of the model's partitions must exist."""
        return not self.is_replaying and bool(self.merge.existing)

    @property
    def has_news(self) -> bool:
        if not self.can_commit:
            return False
        return (
            bool(self.outbox.batches) or self.progress.is_uploading or self.offsets != self.progress.committed
        )

    def header(self) -> Header:
        """What a snapshot would have, if it were taken now."""
        offsets = self.offsets
        cursors = [replace(cursor, offset=offsets[cursor.partition]) for cursor in self._header.cursors]
        return replace(self._header, cursors=cursors, records=self.records, digest=self.model.digest)

    def uncommitted(self) -> dict[str, int]:
        """The lag of each input partition, by its label."""
        committed, partitions = self.progress.committed or self.offsets, self.merge.partitions
        return {
            name: max(0, end - committed.get(partition, 0))
            for name, partition, end in zip(self._labels, partitions, self.merge.ends.tolist(), strict=False)
        }

    def replayed(self) -> ReplayedRange | None:
        if self._replay is None or not self._replay.has_records:
            return None
        offsets = np.array([cursor.offset for cursor in self._replay.cursors])
        return ReplayedRange(offsets, self._deployment.input.replay_decoder(self._header.settings))

    def advance(self, read_at: float, most: int = BATCH_RECORDS) -> bool:
        """Process up to `most` of the records that are due. Returns whether more may be due at once."""
        is_limited = not self.is_publishing
        if self.progress.is_saving_a_change:
            return False
        if not is_limited and not self.merge.buffer.lengths.any():
            self._positions = self.merge.buffer.fetched.tolist()
            return False
        now = time.monotonic()
        batch = self._replay.take(self.merge, now, most) if self._replay else self.merge.take(now, most)
        self._positions = self.merge.buffer.positions.tolist()
        if len(batch.order):
            self._process(batch, read_at)
        if not (is_limited and self.merge.buffer.is_at_limits):
            return len(batch.order) == most
        if self._replay is None:
            self._end_history()
        elif self._replay.pass_history_end():
            self.model.begin_publishing()
            self.merge.buffer.limit_to(self._replay.limits)
        else:
            self._end_replay(self._replay)
        return True

    def send_notices(self, wall_time: int) -> None:
        """For the deadlines before this time. The mark is committed with them, so none is sent twice."""
        progress = self.progress.notices
        notices, mark = self.model.notices_by_wall_clock(
            max(wall_time, progress.mark.time if progress.mark else 0)
        )
        if notices.count:
            self.progress.notices, self._has_unsaved_notices = replace(progress, mark=mark), True
            self._publish_notices(notices)

    def snapshot_is_due(self, now: float) -> bool:
        return not self.is_replaying and self.progress.snapshot_is_due(self.records, now)

    def snapshot(self) -> None:
        self._has_unsaved_notices = False
        if self._forecasts:
            self._forecasts.delete_closed(self.outbox)
        self.progress.begin_snapshot(self.header(), self.model, self.outbox)

    def write_forecasts(self) -> None:
        if self._forecasts and self.is_publishing:
            self._forecasts.write_due(self.outbox, time.monotonic())

    def write_last_forecasts(self) -> bool:
        """Returns whether there were any."""
        return bool(self._forecasts and self.is_publishing and self._forecasts.write_rest(self.outbox))

    def report(self, *, at_once: bool = False) -> None:
        """Put the scores in the outbox, if they have changed and it is time."""
        now = time.monotonic()
        if self.is_replaying or self.progress.is_saving_a_change or self.is_reported:
            return
        if at_once or now >= self._next_report:
            self.outbox.scores = self.model.tally().scores(per_event=False)
            lag = int(self.merge.lags.sum()) + (self._deployment.input.backlog() if self.home == 0 else 0)
            record = scores_record(
                self.home, self.header(), lag, self.outbox.scores, self._deployment.state_id
            )
            self.outbox.add(self._deployment.topics.metrics, [record])
            self._reported, self._next_report = self.records, now + self._report_seconds

    def stage(self, room: int) -> tuple[Outbox, list[TopicPartition]]:
        """Complete the outbox and give it up, with the offsets that its transaction must send."""
        self.progress.stage(self.outbox, self.offsets, self.records, self.model.digest, room)
        outbox, self.outbox = self.outbox, Outbox()
        return outbox, self.progress.group_offsets(self.merge.existing_partitions)

    def on_abort(self, outbox: Outbox) -> None:
        outbox.extend(self.outbox)
        self.outbox = outbox

    def on_commit(self, outbox: Outbox, metrics: Metrics) -> None:
        self.progress.on_commit()
        for metric, count in outbox.counts.items():
            metrics.add(metric, count)
        for metric, level in outbox.levels.items():
            metrics.set(metric, level, self.home)
        for seconds in outbox.snapshot_seconds:
            metrics.observe(Metric.SNAPSHOT_SECONDS, seconds)
        if outbox.scores:
            metrics.set_scores(self.home, outbox.scores, self._header.counter_shifts)

    def _process(self, batch: MergedRecords, read_at: float) -> None:
        deployment, outbox, events = self._deployment, self.outbox, batch.events
        self.records += len(batch.order)
        if not self.is_replaying:
            if len(self.merge.partitions) > 1:
                self.progress.add_to_journal(batch.order)
            encode = deployment.dead_letters.encode
            letters = [(self._labels[queue].encode(), encode(reject)) for queue, reject in batch.rejects]
            outbox.add(deployment.topics.dead_letters, letters)
            outbox.counts[Metric.RECORDS] += len(batch.order)
            outbox.read_at = outbox.read_at or read_at
        if batch.rejects:
            self.model.reject(len(batch.rejects))
        if not events.size:
            return
        output = self.model.observe(
            events._replace(sources=self._sources[events.sources]),
            predictions=self.is_publishing,
            outcomes=self.is_publishing and deployment.settings.outcomes,
        )
        self._publish(output.predictions)
        outbox.add_rendered(deployment.topics.outcomes, output.outcomes)
        self._publish_notices(output.notices)
        for warning in self.model.take_warnings():
            self._log(logging.DEBUG if self.is_replaying else logging.WARNING, f"notes: {warning}")

    def _publish(self, predictions: PackedRecords) -> None:
        self.outbox.add_rendered(self._deployment.topics.predictions, predictions)
        self.outbox.counts[Metric.PUBLISHED] += predictions.count

    def _publish_notices(self, notices: PackedRecords) -> None:
        self.outbox.add_rendered(self._deployment.topics.overdue, notices)
        self.outbox.counts[Metric.NOTICES] += notices.count

    def _end_replay(self, replay: Replay) -> None:
        self._replay, old, deployment = None, self._header, self._deployment
        outcome = self.records, self.model.digest
        if mark := self.progress.notices.mark:  # It also covers predictions that the replay has made again.
            self.model.skip_notices(mark)
        own_gap = replay.gap(*outcome)
        for gap in filter(None, [*replay.gaps, own_gap and f"Model {self.home} {own_gap}"]):
            self.outbox.counts[Metric.GAPS] += 1
            log.warning("%s. It keeps what it had learned.", gap, extra={"partition": self.home})
        if old.release != RELEASE:
            self._log(logging.INFO, f"was upgraded from release {old.release}. It publishes nothing twice.")
        self._log(logging.INFO, f"is restored, and reads {describe(self.merge.partitions)}.")
        if replay.added:
            self._log(
                logging.INFO, f"takes {describe([each.partition for each in replay.added])}, newly added."
            )
        if changed := changes(old.settings, deployment.stored_settings):
            self._log(logging.INFO, f"takes the new settings from here on: {changed}.")
            self.model.change_settings(deployment.model_settings)

        adopts_from = old.adopts_from | {cursor.topic: cursor.number + 1 for cursor in replay.added}
        self._adopt(
            replace(old, cursors=replay.cursors, adopts_from=adopts_from, settings=deployment.stored_settings)
        )
        self._go_to_work()
        if (
            changed
            or replay.gaps
            or replay.added
            or old.release != RELEASE
            or not replay.is_faithful(*outcome)
        ):
            self._save_change([each.number for each in replay.added if each.topic == old.layout.subscription])

    def _go_to_work(self) -> None:
        cursors = self._header.cursors
        self._is_in_history = any(cursor.is_in_history for cursor in cursors)
        history_ends = [max(cursor.offset, cursor.publish_from) for cursor in cursors]
        self.merge.buffer.limit_to(history_ends if self._is_in_history else NO_LIMIT)

    def _end_history(self) -> None:
        self._is_in_history = False
        self.merge.buffer.limit_to(NO_LIMIT)
        still_open = self.model.begin_publishing()
        self._publish(still_open)
        self._log(
            logging.INFO,
            f"has learned its history. It publishes from here on, beginning with the {still_open.count:,} "
            "predictions still open.",
        )

    def _adopt(self, header: Header) -> None:
        self._header = header
        self._labels = [label(header, cursor) for cursor in header.cursors]
        self._sources = np.array(
            [source_number(self.model, header, each) for each in header.cursors], np.int32
        )

    def _save_change(self, stubs: Collection[int]) -> None:
        self.progress.begin_change(self.header(), self.model, self.outbox, stubs)

    def _log(self, level: int, text: str) -> None:
        log.log(level, "Model %d %s", self.home, text, extra={"partition": self.home})
