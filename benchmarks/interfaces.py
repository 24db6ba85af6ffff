"""The Python API and the command line: cost per event, start-up, and the first-ever compile."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import spep
from benchmarks import datasets, generated
from spep.model.model import compile_kernels

SPEP = str(Path(sys.executable).with_name("spep"))

# A small parent for the command: a child's peak memory starts at that of the process that forked it.
_MEASURE = """
import os, sys
_, failed, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(bool(failed))
"""


def command(*arguments, **variables):
    """Wall seconds, CPU seconds and peak MiB."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-Sc", _MEASURE, SPEP, *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        check=True,
    )
    cpu, peak = done.stdout.splitlines()[-1].split()
    return time.perf_counter() - started, float(cpu), int(peak) / 1024


def write_csv(path, events, size):
    """The set again and again, each round a day after the last."""
    names = (name.replace(",", ";") for name in events.names.to_list())
    rows = list(zip(events.keys.to_list(), names, strict=True))
    period = int(np.ptp(events.times)) + 86_400_000
    with open(path, "w") as file:
        file.write("time,key,event\n")
        for start in range(0, size, events.size):
            times = (events.times[: size - start] + start // events.size * period).tolist()
            file.writelines(f"{t},{key},{name}\n" for t, (key, name) in zip(times, rows, strict=False))
    return path


def microseconds(work, events):
    started = time.process_time()
    work()
    return (time.process_time() - started) / events * 1e6


def per_event(data, name, folder, size=1_000_000, singles=100_000):
    horizon, once = generated.HORIZONS[name], generated.load(data, name)
    events = datasets.repeated(once, size)
    names, times, keys = events.names.to_list(), events.times, events.keys.to_list()
    rows = list(zip(names[:singles], times[:singles].tolist(), keys[:singles], strict=True))
    learner, observer, single = (spep.Predictor(horizon=horizon) for _ in range(3))

    def one_at_a_time():
        for row in rows:
            single.observe(*row)

    def forecasts():
        for key in keys[singles - 1000 : singles] * 10:
            single.forecast(key)

    file, out = write_csv(folder / "events.csv", once, size), folder / "predictions"
    costs = (
        command("replay", file, "--horizon", horizon, "--predictions", out)[1] / size * 1e6,
        microseconds(lambda: learner.learn(names, times, keys), size),
        microseconds(lambda: observer.observe_many(names, times, keys), size),
        microseconds(one_at_a_time, singles),
        microseconds(forecasts, 10_000),
    )
    print(f"| {name} |", " | ".join(f"{cost:.1f}" for cost in costs), "|", flush=True)


def main():
    arguments = datasets.parser(__doc__, sets=("microwave", "fifa"), choices=generated.HORIZONS).parse_args()
    compile_kernels()
    with tempfile.TemporaryDirectory() as scratch:
        folder, first = Path(scratch), arguments.sets[0]
        print("| Set | `replay --predictions` | `learn` | `observe_many` | `observe` | `forecast` | CPU µs")
        for name in arguments.sets:
            per_event(arguments.data, name, folder)

        events, flags = generated.load(arguments.data, first), ("--horizon", generated.HORIZONS[first])
        for size in (1_000_000, 10_000_000):
            _, cpu, peak = command("replay", write_csv(folder / "long.csv", events, size), *flags)
            print(
                f"replay of {size:,} {first} events: {cpu / size * 1e6:.1f} µs each, {peak:.0f} MiB",
                flush=True,
            )

        small = write_csv(folder / "small.csv", events, 100)
        print(f"--help: {min(command('--help')[0] for _ in range(5)):.2f} s")
        print(f"replay of 100 rows: {min(command('replay', small, *flags)[0] for _ in range(3)):.2f} s")
        medium = write_csv(folder / "medium.csv", events, 50_000)
        print(f"first-ever replay: {command('replay', medium, *flags, NUMBA_CACHE_DIR=scratch)[0]:.0f} s")


if __name__ == "__main__":
    main()
