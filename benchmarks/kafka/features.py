"""What a flag costs `spep run`, end to end: CPU with it, against CPU without it on the same topic.

Each record is JSON with the event's name, four generated fields, and a generated log line whose template
stands for that name. So the model learns the same in every run. The cost of --templates includes publishing
its longer names.
"""

from functools import partial

import msgspec

from benchmarks import generated
from benchmarks.kafka import rig
from tests.formats.samples import as_rows

FLAGS = {
    "--context, four fields": [word for field in generated.CONTEXT_FIELDS for word in ("--context", field)],
    "--templates": ["--event", "line", "--templates"],
    "--overdue 0.9": ["--overdue", "0.9"],
    "--forecasts": ["--forecasts"],
}


def fill(kafka, events, horizon, partition_counts):
    """An input for each number of partitions."""
    topics, producer = (
        list(map(kafka.new_topic, partition_counts)),
        kafka.clients.producer({"queue.buffering.max.messages": 0}),
    )
    for start in range(0, events.size, 50_000):
        rows = as_rows(events.between(start, start + 50_000))
        for (time, key, _), fields in zip(rows, generated.rich_records(rows, seed=start), strict=True):
            value = msgspec.json.encode(fields)
            for topic in topics:
                producer.produce(topic, value, key, timestamp=time or 1)
        producer.flush()
    return [rig.Input(topic, events.size, horizon) for topic in topics]


def main():
    parser = rig.parser(__doc__, sets=tuple(rig.HORIZONS), events=2_000_000)
    parser.add_argument("--partitions", type=int, nargs="+", default=[1, 24])
    options = parser.parse_args()
    print(f"Events per CPU-second on {options.events:,} events, and the CPU that each flag adds\n")
    rig.print_row("Set", "Partitions", "Plain", *FLAGS)
    print("|---|" + "--:|" * (2 + len(FLAGS)))
    with rig.open_rig(options.brokers) as kafka:
        for name in options.sets:
            events = rig.load(options.data, name, options.events)
            parts = events, events.between(0, rig.START_UP_EVENTS)
            inputs = [fill(kafka, part, rig.HORIZONS[name], options.partitions) for part in parts]
            for partitions, *pair in zip(options.partitions, *inputs, strict=True):
                runs = [(partial(kafka.spep, flags=flags), pair) for flags in ([], *FLAGS.values())]
                plain, *others = rig.rates(runs, options.rounds)
                added = (f"{plain.steady / each.steady - 1:+.0%}" for each in others)
                rig.print_row(name, str(partitions), f"{plain.steady:,.0f}", *added)
                kafka.admin.delete_topic(pair[0].topic)


if __name__ == "__main__":
    main()
