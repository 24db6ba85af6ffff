"""What each feature adds to the CPU of `replay` and of the Python API, on a short and a long stream.

The rows are those of benchmarks/kafka/features.py, which measures the same for `spep run`.
"""

import csv
import tempfile
from pathlib import Path

import spep
from benchmarks import datasets, generated
from benchmarks.interfaces import command, microseconds
from spep.model.model import compile_kernels
from tests.formats.samples import as_rows

SIZES, MOST_SINGLES = (40_000, 400_000), 100_000
FEATURES = {
    "None (µs an event)": {},
    "`--context`, four fields": {"context": generated.CONTEXT_FIELDS},
    "`--templates`": {"event": "line", "templates": True},
    "`--overdue`": {"overdue": 0.9},
    "`--max-false-alerts`": {"max_false_alerts": "1000/d"},
}


def flags_of(settings):
    for name, value in settings.items():
        for each in value if isinstance(value, tuple) else [value]:
            yield from ["--" + name.replace("_", "-"), *([] if each is True else [each])]


def write_csv(path, columns):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def costs(file, columns, horizon, settings):
    """Of `replay`, `observe_many` and `observe`, in CPU microseconds an event."""
    size, fields = len(columns["time"]), settings.get("context", ())
    of_model = {name: value for name, value in settings.items() if name not in ("event", "templates")}
    many, single = (spep.Predictor(horizon=horizon, **of_model) for _ in range(2))

    def names(stop):
        has_lines = "templates" in settings
        return list(map(spep.template, columns["line"][:stop])) if has_lines else columns["event"][:stop]

    def at_once():
        context = {field: columns[field] for field in fields} or None
        many.observe_many(names(size), columns["time"], columns["key"], context)

    contexts = [
        {field: columns[field][row] for field in fields} or None for row in range(size)[:MOST_SINGLES]
    ]

    def one_at_a_time():
        for row in zip(names(MOST_SINGLES), columns["time"], columns["key"], contexts, strict=False):
            single.observe(*row)

    flags = ["--horizon", horizon, "--predictions", file.with_name("predictions"), *flags_of(settings)]
    replay = command("replay", file, *flags)[1] / size * 1e6
    return replay, microseconds(at_once, size), microseconds(one_at_a_time, len(contexts))


def main():
    options = datasets.parser(__doc__, sets=["fifa"], choices=generated.HORIZONS).parse_args()
    compile_kernels()
    spep.template("")
    for name in options.sets:
        events, found = generated.load(options.data, name), {feature: [] for feature in FEATURES}
        for size in SIZES:
            rows = as_rows(datasets.repeated(events, size))
            records = list(generated.rich_records(rows))
            columns = {"time": [row[0] for row in rows], "key": [row[1] for row in rows]}
            columns |= {field: [record[field] for record in records] for field in records[0]}
            with tempfile.TemporaryDirectory() as folder:
                file = write_csv(Path(folder, "events.csv"), columns)
                for feature, settings in FEATURES.items():
                    rounds = [costs(file, columns, generated.HORIZONS[name], settings) for _ in range(2)]
                    found[feature] += map(min, *rounds, strict=False)
        ways = [f"`{way}`, {size:,}" for size in SIZES for way in ("replay", "observe_many", "observe")]
        print(f"| {name} |", " | ".join(ways), "|\n|---|" + "--:|" * len(ways))
        plain = next(iter(found.values()))
        for feature, own in found.items():
            cells = (
                f"{cost:.1f}" if own is plain else f"{cost / usual - 1:+.0%}"
                for cost, usual in zip(own, plain, strict=True)
            )
            print(f"| {feature} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
