"""The poll loop: reads, computes into outboxes, commits them, and hands models over."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

from confluent_kafka import KafkaException

from spep.kafka.client.fetcher import MOST_RECORDS, Fetcher
from spep.kafka.client.membership import Membership
from spep.kafka.client.retry import Interrupted, RetryPolicy
from spep.kafka.client.topic_watcher import TopicWatcher
from spep.kafka.input.cursors import InputPartition
from spep.kafka.input.reader import IDLE_POLL_SECONDS, Fetched, InputReader
from spep.kafka.scaling import split
from spep.kafka.scaling.autoscaler import Autoscaler, Plan
from spep.kafka.worker.assignment import Assignment
from spep.kafka.worker.committer import OUTBOX_BYTES, Commit, Committer
from spep.kafka.worker.deployment import Deployment
from spep.kafka.worker.stall_monitor import StallMonitor
from spep.kafka.worker.task import Task
from spep.kafka.worker.wall_clock import WallClock
from spep.monitoring.catalog import Metric
from spep.monitoring.health import FOR_THE_BROKER, FOR_THE_REGISTRY, Health, StallCause, Wait
from spep.monitoring.metrics import Metrics

LONGEST_TURN_SECONDS = 1.0
"""The longest wait for a commit while the worker is busy. When it is far behind, it commits no sooner."""

REVIEW_SECONDS = 0.25

SAVE_SECONDS, CLOSE_SECONDS = 12, 5
"""A worker that is told to stop tries to save for this long, and then to leave its group."""

REJOIN_SECONDS = 20
"""After a broker's crash, librdkafka 2.16 may never find its group again, so its consumer is replaced."""

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, deployment: Deployment, metrics: Metrics | None = None, health: Health | None = None):
        self._deployment, self._input = deployment, deployment.input
        self._metrics = metrics or Metrics(deployment.topics.name)
        self._health = health or Health()
        self._interval = deployment.settings.seconds("commit_interval")
        self._give_up_at: float | None = None
        self._committed_at = self._next_review = 0.0
        self._has_records_due, self._wants_input = False, True
        """Whether any task could go on at once, and whether any could not."""
        self._lag = 0
        self._rejoin_by = math.inf
        self._rejoin_seconds = REJOIN_SECONDS

    def run(self) -> None:
        """Work until `stop` is called or, with `--stop-at-end`, until the input has been processed."""
        closers = ExitStack()
        try:
            self._connect(closers)
            while self._give_up_at is None:
                self._turn()
            self._save_and_stop()
        except Interrupted:
            log.warning("Stopped without a last commit, as Kafka does not answer. The next worker redoes it.")
        finally:
            self._health.waiting_for = Wait(StallCause.OTHER, "the end of its shutdown")
            _run_for(CLOSE_SECONDS, closers.close)

    def stop(self) -> None:
        """Ask `run` to save and return. Safe in a signal handler, or on another thread."""
        if self._give_up_at is None:
            self._give_up_at = time.monotonic() + SAVE_SECONDS

    def _connect(self, closers: ExitStack) -> None:
        deployment, retry_policy = self._deployment, RetryPolicy(self._wait_for_broker)
        self._watchers = {topic: TopicWatcher(deployment.admin, topic) for topic in self._input.topics}
        self._infos = {topic: watcher.info for topic, watcher in self._watchers.items()}
        fetcher = Fetcher(deployment.clients, deployment.topics.name, retry_policy)
        self._reader = InputReader(fetcher, self._input.decode)
        self._assignment = Assignment(deployment, self._reader, self._metrics, retry_policy)
        self._committer = Committer(deployment, self._assignment, self._reader, self._metrics, retry_policy)
        self._autoscaler = Autoscaler(deployment, self._metrics)
        self._wall_clock = WallClock(deployment)
        for reader in (self._wall_clock, self._autoscaler, fetcher, self._assignment):
            closers.callback(reader.close)
        for watcher in self._watchers.values():
            closers.callback(watcher.close)
        self._stall_monitor = StallMonitor(deployment, self._health, self._committer.transactor.status)
        closers.callback(self._stall_monitor.close)
        self._client_thread = closers.enter_context(ThreadPoolExecutor(1, "spep-client"))
        self._committer.transactor.start()
        self._membership = self._join()
        # Closed in reverse: no transaction is left open by the time the models go to another worker.
        closers.callback(lambda: self._membership.close())
        for writer in (self._input, self._committer.transactor):
            closers.callback(writer.close)

    def _join(self) -> Membership:
        return Membership(
            self._deployment.clients,
            self._deployment.topics.name,
            self._deployment.layout.subscription,
            assigned=self._on_assigned,
            revoked=self._on_revoked,
            lost=self._on_lost,
        )

    def _join_anew_if_stranded(self) -> None:
        if time.monotonic() > self._rejoin_by and not self._cluster_problem():
            log.warning("This worker has not got back into its group, and joins anew.")
            _run_for(0, self._membership.close)
            self._membership = self._join()
            self._rejoin_seconds *= 2  # The group may only have nothing to give it.
            self._rejoin_by = time.monotonic() + self._rejoin_seconds

    @property
    def _tasks(self) -> list[Task]:
        return list(self._assignment.tasks.values())

    @property
    def _is_behind(self) -> bool:
        return self._reader.is_behind or self._has_records_due

    def _turn(self) -> None:
        self._health.beat()
        began, cpu_before = time.monotonic(), time.thread_time()
        self._assignment.admit()
        self._input.on_poll(self._assignment.owned)
        if self._is_behind:
            self._catch_up()
        else:
            self._keep_up()
        # A worker that is behind has no time to spare, though it may wait for a commit or a core.
        spent = time.monotonic() - began if self._is_behind else time.thread_time() - cpu_before
        self._autoscaler.add_work(spent)
        if (now := time.monotonic()) >= self._next_review:
            self._next_review = now + REVIEW_SECONDS
            self._review()

    def _keep_up(self) -> None:
        """One step after another, which gets a record's predictions out soonest."""
        if not self._committer.is_full:
            self._read()
        self._compute()
        self._wall_clock.on_turn(self._tasks)
        if commit := self._stage_if_due():
            self._committer.send(commit)
            self._conclude(commit)

    def _catch_up(self) -> None:
        """The models take this turn's records while a thread commits the last turn's, and reads the next."""
        self._wall_clock.on_turn(self._tasks)
        commit = self._stage_if_due()
        self._reader.regulate()
        reads = (self._wants_input or self._reader.is_running_low) and not self._committer.is_full
        exchange = self._client_thread.submit(self._exchange, commit, reads)
        try:
            self._compute()
            while self._has_records_due and not exchange.done() and not self._committer.is_full:
                self._compute()
        finally:
            wait([exchange])
        for fetched in exchange.result():
            self._reader.deliver(fetched)
        if commit:
            self._conclude(commit)

    def _exchange(self, commit: Commit | None, reads: bool) -> list[Fetched]:
        if commit:
            self._committer.send(commit)
        return self._reader.fetch_ahead() if reads else []

    def _stage_if_due(self) -> Commit | None:
        now = time.monotonic()
        # Half, so that the next turn's output seldom fills the outboxes and stops the models.
        if now < self._next_commit() and self._committer.waiting_bytes < OUTBOX_BYTES // 2:
            return None
        self._committed_at = now
        self._membership.poll()
        for task in self._tasks:
            task.report()
            task.write_forecasts()
        return self._committer.stage(self._tasks, self._membership.group_metadata)

    def _conclude(self, commit: Commit) -> None:
        self._committer.conclude(commit)
        # Right after a commit, serialising overlaps the wait for the next events.
        self._take_due_snapshots()

    def _read(self) -> None:
        has_work = any(task.outbox.batches or task.progress.is_uploading for task in self._tasks)
        if self._reader.is_idle and not has_work:
            self._reader.read(IDLE_POLL_SECONDS, until_first=True)
        else:
            self._reader.read(min(self._next_commit() - time.monotonic(), IDLE_POLL_SECONDS))

    def _next_commit(self) -> float:
        is_far_behind = self._is_behind and self._lag > 10 * MOST_RECORDS
        is_held_up = any(task.progress.is_saving_a_change for task in self._assignment.tasks.values())
        least = LONGEST_TURN_SECONDS if is_far_behind and not is_held_up else 0
        return self._committed_at + max(self._interval, least)

    def _compute(self) -> None:
        """Advance each task once, but break off for a commit: many models may have to mine at once."""
        has_more, break_at = [], time.monotonic() + LONGEST_TURN_SECONDS
        for task in self._tasks:
            if time.monotonic() > break_at or self._committer.is_full:
                self._has_records_due, self._wants_input = True, False
                return
            has_more.append(task.advance(self._reader.read_at))
        self._has_records_due, self._wants_input = any(has_more), not (has_more and all(has_more))

    def _take_due_snapshots(self) -> None:
        now = time.monotonic()
        for task in self._tasks:
            if task.snapshot_is_due(now):
                if _has_much_to_upload(self._tasks) or time.monotonic() > now + LONGEST_TURN_SECONDS:
                    return
                task.snapshot()

    def _commit(self, tasks: list[Task]) -> bool:
        return self._committer.commit(tasks, self._membership.group_metadata)

    def _save(self, numbers: Iterable[int]) -> bool:
        """Commit a snapshot of each model, so that its next owner has nothing to replay."""
        tasks = [task for task in self._assignment.among(numbers) if task.can_commit]
        while True:
            self._health.beat()
            for task in tasks:
                task.report(at_once=True)
                is_due = not task.is_saved and not task.progress.is_uploading
                if is_due and not _has_much_to_upload(tasks) and not self._is_out_of_time():
                    task.snapshot()
            if not self._commit(tasks):
                return False
            if all(task.is_saved and task.is_reported for task in tasks) or self._is_out_of_time():
                return True

    def _save_and_stop(self) -> None:
        self._membership.poll()
        while self._committer.may_commit() and not self._save(self._assignment.owned):
            if self._is_out_of_time():
                break
            self._membership.poll()
        while not self._is_out_of_time() and [task for task in self._tasks if task.write_last_forecasts()]:
            if not self._commit(self._tasks):
                break
        log.info("Stopped.")

    def _restore_afresh(self, homes: list[int]) -> None:
        """For input that is not what it was. The restore works out what happened to it."""
        if homes:
            self._membership.poll()
            self._save(homes)
            self._assignment.restore([task.home for task in self._assignment.among(homes)])

    def _split(self, plan: Plan) -> None:
        merge, membership = self._assignment.tasks[plan.home].merge, self._membership
        if self._save([plan.home]):
            retry_policy = RetryPolicy(self._wait_for_broker)
            if split.carry_out(
                plan, merge.existing_partitions, self._deployment, membership.group_metadata, retry_policy
            ):
                self._metrics.add(Metric.SPLITS)
            self._assignment.restore([plan.home])

    def _on_assigned(self, numbers: list[int]) -> None:
        self._rejoin_by, self._rejoin_seconds = math.inf, REJOIN_SECONDS
        if numbers:
            _log_partitions(logging.INFO, "Assigned partitions %s.", numbers)
        self._assignment.restore(numbers)

    def _on_revoked(self, numbers: list[int]) -> None:
        if numbers:
            _log_partitions(logging.INFO, "Handing over partitions %s.", numbers)
        self._save(numbers)
        self._assignment.remove(numbers)

    def _on_lost(self, numbers: list[int]) -> None:
        text = (
            "Lost partitions %s: the group took this worker for dead. What it had not committed is dropped."
        )
        _log_partitions(logging.WARNING, text, numbers)
        self._rejoin_by = time.monotonic() + self._rejoin_seconds
        self._assignment.remove(numbers)

    def _review(self) -> None:
        """What needs doing only a few times a second."""
        self._membership.poll()
        self._join_anew_if_stranded()
        self._assignment.review()
        if (infos := {topic: watcher.info for topic, watcher in self._watchers.items()}) != self._infos:
            self._infos = infos
            self._restore_afresh(self._assignment.outdated(infos))
        self._restore_afresh([task.home for task in self._tasks if self._reader.is_out_of_range(task.merge)])
        if plan := self._autoscaler.review(self._tasks):
            self._split(plan)
        self._update_metrics()
        self._health.waiting_for = self._cluster_problem() or self._waiting_for()
        if self._deployment.settings.stop_at_end and self._has_reached_end():
            self.stop()

    def _update_metrics(self) -> None:
        assignment, metrics = self._assignment, self._metrics
        lags = {label: lag for task in self._tasks for label, lag in task.uncommitted().items()}
        self._lag = sum(lags.values())
        if backlog := self._input.backlog():  # It counts for partition 0, though that has no model yet.
            lags["0"] = lags.get("0", 0) + backlog
        metrics.set_lags(lags)
        self._stall_monitor.has_lag = any(lags.values())
        metrics.add(Metric.GAPS, self._input.take_gaps())
        metrics.set(Metric.ASSIGNED, len(assignment.owned))
        metrics.set(Metric.RESTORING, len(assignment.restoring))
        metrics.set(Metric.MODELS, len(assignment.tasks))

    def _cluster_problem(self) -> Wait | None:
        return next(filter(None, (watcher.waiting_for() for watcher in self._watchers.values())), None)

    def _waiting_for(self) -> Wait | None:
        if not self._membership.has_joined:
            return Wait(StallCause.GROUP, "a place in the group")
        if restoring := len(self._assignment.restoring):
            return Wait(StallCause.RESTORE, f"{restoring} of its partitions to be restored")
        return FOR_THE_REGISTRY if self._reader.is_registry_away else self._input.waiting_for()

    def _has_reached_end(self) -> bool:
        """Other workers' partitions count too: one of them may have died, and left its work to this one."""
        ends = self._input.ends()
        if ends is None or self._waiting_for() or not self._assignment.is_settled:
            return False
        own: dict[InputPartition, int] = {}
        for task in self._tasks:
            if not task.is_publishing or task.progress.is_saving_a_change:
                return False
            own |= task.progress.committed
        others: dict[tuple[str, int], int] = {each: end for each, end in ends.items() if each not in own}
        if (
            any(offset < ends.get(each, 0) for each, offset in own.items())
            or not self._committer.may_commit()
        ):
            return False
        return not others or self._membership.has_committed(others)

    def _is_out_of_time(self) -> bool:
        return self._give_up_at is not None and time.monotonic() > self._give_up_at

    def _wait_for_broker(self) -> None:
        self._health.beat()
        self._health.waiting_for = FOR_THE_BROKER
        if self._is_out_of_time():
            raise Interrupted


def _has_much_to_upload(tasks: list[Task]) -> bool:
    return sum(task.progress.bytes_to_upload for task in tasks) >= OUTBOX_BYTES


def _log_partitions(level: int, text: str, numbers: list[int]) -> None:
    log.log(level, text, ", ".join(map(str, numbers)), extra={"partitions": numbers})


def _run_for(seconds: float, close: Callable[[], None]) -> None:
    """Closing a client blocks for as long as its broker is away, and nothing can interrupt it."""

    def run() -> None:
        with suppress(KafkaException, Interrupted):
            close()

    thread = threading.Thread(target=run, name="spep-close", daemon=True)
    thread.start()
    thread.join(seconds)
