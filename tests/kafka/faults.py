"""The fault harness: runs workers through seeded faults, and compares their output with an undisturbed run.

    python -m tests.kafka.faults --faults 200 --seed 1

The seed fixes the input and the order of faults, but not the timing. `--flaw` plants a bug in the workers, to
show that the harness notices. SIGUSR1 skips the remaining faults, and goes on to the comparison.
"""

import argparse
import pickle
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM, SIGUSR1, signal

from spep.kafka.client.topics import TopicSpec
from tests.broker import Broker
from tests.kafka import splits
from tests.kafka.archive import StateArchive
from tests.kafka.scattered import ScatteredTrial
from tests.kafka.trial import PROTOCOLS, Trial, wait_until

PARTITIONS, MOST_WORKERS = 8, 4
EVENTS_A_SECOND = 200
PAUSE_SECONDS = {"classic": 5, "consumer": 8}
"""Past the session timeout, and long enough for another worker to take over."""

IN_A_TRANSACTION = ["in a snapshot", "before the offsets", "before the commit"]
OF_WORKERS = [
    *(("kill", place) for place in [None, "in a restore", *IN_A_TRANSACTION, "after the commit"]),
    *(("pause", place) for place in [None, "before a transaction", *IN_A_TRANSACTION]),
    ("terminate", None),
    ("terminate", "in a restore"),
    ("terminate", "before the offsets"),
    ("join", None),
    ("join", None),
    ("leave", None),
    ("leave", None),
]
IN_A_SPLIT = " of a split"
_OF_SPLITS = [
    *(("kill", place + IN_A_SPLIT) for place in [*IN_A_TRANSACTION, "after the commit"]),
    ("pause", "before the offsets" + IN_A_SPLIT),
    ("pause", "before the commit" + IN_A_SPLIT),
    ("terminate", "before the offsets" + IN_A_SPLIT),
]
FAULTS = [*OF_WORKERS, *OF_WORKERS, *_OF_SPLITS, ("restart broker", None), ("kill broker", None)]
TINY_SEGMENTS = {"segment.bytes": str(1 << 20), "segment.ms": "2000", "min.cleanable.dirty.ratio": "0.01"}
NEVER_COMPACTED = "the state was never compacted"


class Harness:
    def __init__(self, broker, trial, seed, protocol="classic", flaw=None, arguments=()):
        self.done = Counter()
        self._broker, self._trial, self._rng = broker, trial, random.Random(seed)
        self._protocol, self._flaw = protocol, flaw
        self._arguments = ["--max-patterns", "500", *arguments]
        self._workers = []
        self._fed_enough = threading.Event()
        state = TopicSpec(trial.topics.state, trial.partitions, {"cleanup.policy": "compact"}, TINY_SEGMENTS)
        trial.admin.ensure([state])
        self._archive = StateArchive(trial)

    def run(self, faults, tell=lambda text: None):
        """Inflict the faults while events flow, then finish the input. Returns what is wrong, by kind."""
        self._trial.send(1_000 * self._trial.partitions)
        feeder = threading.Thread(target=self._feed)
        feeder.start()
        try:
            self._start()
            self._start()
            self._wait_for_progress()
            for number, (kind, place) in enumerate(faults, 1):
                self._inflict(kind, place)
                self.done[" ".join(filter(None, (kind, place)))] += 1
                tell(f"{number}: {kind} {place or ''} ({len(self._workers)} running)")
                # One fault in four strikes while the workers are still recovering from the last.
                if self._rng.random() < 0.75:
                    self._wait_for_progress()
        finally:
            self._fed_enough.set()
            feeder.join()
        return self._finish()

    def _feed(self):
        rng = random.Random(0)
        while not self._fed_enough.wait(0.05):
            self._trial.send_untidily(EVENTS_A_SECOND // 20, rng)
            if rng.random() < 0.2:
                odd = rng.choice([b"not JSON", b'{"other": 1}', None])
                self._trial.send_record(odd, partition=rng.randrange(self._trial.partitions))

    def _start(self):
        arguments = [*self._arguments, "--snapshot-interval", "3s"]
        self._workers.append(self._trial.worker(*arguments, protocol=self._protocol, flaw=self._flaw))
        return self._workers[-1]

    def _inflict(self, kind, place):
        time.sleep(self._rng.random() / 2)
        if kind.endswith("broker"):
            for worker in self._workers:
                worker.wait_for_log("Assigned")  # One that cannot reach Kafka at its start exits.
        if kind == "restart broker":
            self._broker.restart()
        elif kind == "kill broker":
            self._broker.kill()
            self._broker.start()
        elif kind == "join":
            if len(self._workers) == MOST_WORKERS:
                self._end(self._strike(SIGTERM, None), 0)
            self._start()
        elif kind == "pause":
            if len(self._workers) == 1:
                self._start()
            victim = self._strike(SIGSTOP, place)
            time.sleep(PAUSE_SECONDS[self._protocol])
            victim.signal(SIGCONT)
        else:
            signal_number, exit_code = (SIGKILL, -SIGKILL) if kind == "kill" else (SIGTERM, 0)
            self._end(self._strike(signal_number, place), exit_code)
            if kind != "leave" or not self._workers:
                self._start()

    def _strike(self, signal_number, place):
        if self._flaw == "no-offsets" and place:  # That flaw leaves no such place.
            place = place.replace("before the offsets", "before the commit")
        if place is None:
            victim = self._rng.choice(self._workers)
            victim.wait_for_log("Serving")
            victim.signal(signal_number)
            return victim
        if place.endswith(IN_A_SPLIT):
            victim = self._trial.ask_for_split(
                *self._choose_split(), [place.removesuffix(IN_A_SPLIT), signal_number]
            )
            wait_until(victim.has_sprung, place)
            return victim
        while True:
            if place == "in a restore":
                # Only a kill leaves input to be replayed, and only a lone worker is sure to replay it.
                self._wait_for_progress()
                while self._workers:
                    self._workers.pop().kill()
                victim = self._start()
            else:
                victim = self._rng.choice(wait_until(self._workers_with_models, "a worker with a model"))
            victim.arm(place, signal_number)
            with suppress(TimeoutError):
                wait_until(victim.has_sprung, place, 15)
            if not victim.disarm():
                return victim
            self._check_running()

    def _workers_with_models(self):
        self._check_running()
        return [worker for worker in self._workers if worker.metric("spep_models")]

    def _choose_split(self):
        """Often a move instead, so that there are splits left for the end of a long run."""
        models = {
            home: [c.number for c in each.header.cursors] for home, each in self._trial.states().items()
        }
        vacant = [number for number in range(self._trial.partitions) if number not in models]
        home = max(models, key=lambda home: (len(models[home]), self._rng.random()))
        leaving = models[home]
        if len(vacant) > 1 and (len(models) == 1 or self._rng.random() < 0.5):
            leaving = sorted(self._rng.sample(leaving, len(leaving) // 2))
        return home, self._rng.choice(vacant), leaving

    def _end(self, worker, exit_code):
        assert worker.wait() == exit_code, worker.log
        self._workers.remove(worker)

    def _wait_for_progress(self):
        """Until every partition has committed something that was not there before."""

        def has_moved():
            self._check_running()
            return all(map(int.__ge__, self._trial.committed(), ends, strict=False))

        if self._flaw == "no-offsets":
            time.sleep(PAUSE_SECONDS[self._protocol])  # The group's offsets never move.
        else:
            ends = self._goals()
            try:
                wait_until(has_moved, "progress")
            except TimeoutError:
                for worker in self._workers:
                    worker.signal(SIGUSR1)  # Its log then shows where it is.
                time.sleep(1)
                raise

    def _goals(self):
        return self._trial.ends()

    def _check_running(self):
        for worker in self._workers:
            assert worker.exit_code is None, (
                f"A worker ended by itself, with {worker.exit_code}:\n{worker.log}"
            )

    def _finish(self):
        trial = self._trial
        self._wait_for_progress()
        for worker in self._workers:
            worker.stop()
        trial.run_to_end(*self._arguments, protocol=self._protocol)
        state = self._archive.finish()
        self._keep_records(state)
        wrong = self._compare(state)
        wrong["gaps reported"] = sum(
            each.log.count("It keeps what it had learned") for each in trial.processes
        )
        wrong[NEVER_COMPACTED] = any(
            each.offset() == 0 for each in trial.messages(trial.topics.state) if each.partition() == 0
        )
        return dict(+wrong)

    def _keep_records(self, state):
        """Beside the logs, as the broker will be gone when someone looks into a failure."""
        trial, topics = self._trial, self._trial.topics
        names = trial.topic, topics.predictions, topics.outcomes, topics.dead_letters, topics.metrics
        records = {name: trial.messages(name) for name in names} | {topics.state: state}
        (trial.folder / "records.pickle").write_bytes(pickle.dumps(records))

    def _compare(self, state):
        return Counter(self._trial.differences_from_undisturbed(state))


class BacklogHarness(Harness):
    """The input is all there at the start, and slow workers take it. A calm one must publish the same."""

    def __init__(self, broker, trial, seed, protocol, size):
        super().__init__(broker, trial, seed, protocol, partial(splits.throttle, EVENTS_A_SECOND // 2))
        self._size = size

    def run(self, faults, tell=lambda text: None):
        rng = random.Random(0)
        for _ in range(0, self._size, 100):
            self._trial.send_untidily(100, rng)
            self._trial.send_record(b"not JSON", partition=rng.randrange(self._trial.partitions))
        return super().run(faults, tell)

    def _feed(self):
        pass

    def _goals(self):
        return [
            min(offset + 1, end)
            for offset, end in zip(self._trial.committed(), self._trial.ends(), strict=True)
        ]

    def _compare(self, state):
        found = self._trial.differences_from_a_calm_worker(
            *self._arguments, flaw=self._trial.pinned_splits(state)
        )
        return super()._compare(state) + Counter(
            {f"beside a calm worker, {how}": n for how, n in found.items()}
        )


def shuffled_faults(size, seed, faults=FAULTS):
    """The faults again and again, each time in another order."""
    rng = random.Random(seed)
    return [fault for _ in range(0, size, len(faults)) for fault in rng.sample(faults, len(faults))][:size]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--protocol", choices=list(PROTOCOLS), default="classic")
    parser.add_argument("--flaw", choices=["no-offsets", "loud-replay", "no-journal", "kept-after-loss"])
    parser.add_argument("--rekey", action="store_true", help="send the events round the partitions")
    parser.add_argument("--backlog", action="store_true", help="send all events before the workers start")
    options = parser.parse_args()
    faults = [each for each in FAULTS if not (options.rekey and each in _OF_SPLITS)]
    kind = ScatteredTrial if options.rekey else Trial
    folder, began = Path(tempfile.mkdtemp(prefix="spep-faults-")), time.monotonic()
    enough = threading.Event()
    signal(SIGUSR1, lambda *_: enough.set())
    print(f"The workers' logs are in {folder}", flush=True)
    with Broker() as broker, kind(broker.address, "alarms", folder, PARTITIONS, seed=options.seed) as trial:
        if options.backlog:
            harness = BacklogHarness(broker, trial, options.seed, options.protocol, 2_000 * options.faults)
        else:
            harness = Harness(broker, trial, options.seed, options.protocol, options.flaw)
        wrong = harness.run(
            takewhile(lambda _: not enough.is_set(), shuffled_faults(options.faults, options.seed, faults)),
            lambda text: print(f"{time.monotonic() - began:6.0f} s  {text}", flush=True),
        )
        totals, models = trial.totals().values(), len(trial.states())
    for name in ("events", "predictions", "hits", "misses", "rejected"):
        print(f"{sum(each[name] for each in totals):,} {name}")
    print(f"{models} models at the end")
    print(f"{harness.done.total()} faults: {dict(sorted(harness.done.items()))}")
    if wrong:
        sys.exit(f"FAILED: {wrong}")
    print("Nothing was lost, repeated, changed or reordered.")


if __name__ == "__main__":
    main()
