"""One worker on many partitions against one partition, and two workers against one.

Partitions are compared in events per CPU-second, as in the throughput benchmark, in two ways: with the same
events in all, which leaves each of many models young, and with the same events in each partition. Workers are
compared on 8 partitions of `--events` each, in events per second of wall time, with start-up subtracted in
the same way.
"""

from functools import partial

from benchmarks import datasets
from benchmarks.kafka import rig
from spep.events import Texts


def spread_over(events, partitions, size):
    """`size` events for each partition: the set again and again, with new keys for each round."""
    events, once = datasets.repeated(events, size * partitions), events.size
    keys = [f"{key}/{row // once}" for row, key in enumerate(events.keys.to_list())]
    return events._replace(keys=Texts.of(keys))


def main():
    parser = rig.parser(__doc__, sets=["fifa"])
    parser.add_argument("--partitions", type=int, default=64)
    parser.add_argument("--each", type=int, default=250_000, help="events for each partition")
    options = parser.parse_args()
    print(f"| Set | Events | 1 partition or worker | {options.partitions} partitions, or 2 workers | Ratio |")
    print("|---|---|--:|--:|--:|")
    with rig.open_rig(options.brokers) as kafka:
        for name in options.sets:
            fill = partial(kafka.fill_pair, horizon=datasets.HORIZONS[name])

            def compare(title, few, many, name=name):
                rig.print_row(name, title, f"{few:,.0f}", f"{many:,.0f}", f"{many / few:.2f}")

            events, counts = rig.load(options.data, name, options.events), (1, options.partitions)
            runs = [(kafka.spep, fill(events, partitions=count)) for count in counts]
            compare(f"{options.events:,} in all", *(each.steady for each in rig.rates(runs, options.rounds)))

            once = rig.load(options.data, name)
            runs = [(kafka.spep, fill(spread_over(once, n, options.each), partitions=n)) for n in counts]
            compare(f"{options.each:,} in each", *(each.steady for each in rig.rates(runs, options.rounds)))

            shared = fill(spread_over(once, 8, options.events), partitions=8)
            runs = [(partial(kafka.spep, workers=count), shared) for count in (1, 2)]
            compare("by workers", *(each.by_wall for each in rig.rates(runs, options.rounds)))


if __name__ == "__main__":
    main()
