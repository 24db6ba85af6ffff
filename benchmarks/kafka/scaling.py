"""One worker on many partitions against one partition, and two workers against one.

Partitions are compared in events per CPU-second, as in the throughput benchmark. Workers are compared on
8 partitions in events per second of wall time, with start-up subtracted in the same way.
"""

from functools import partial

from benchmarks import datasets
from benchmarks.kafka import rig


def main():
    parser = rig.parser(__doc__, sets=["fifa"])
    parser.add_argument("--partitions", type=int, default=64)
    options = parser.parse_args()
    print(f"Scaling, on {options.events:,} events\n")
    print(f"| Set | 1 partition | {options.partitions} partitions | Kept | 1 worker | 2 workers | Gain |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with rig.open_rig(options.brokers) as kafka:
        for name in options.sets:
            fill = partial(
                kafka.fill_pair, rig.load(options.data, name, options.events), datasets.HORIZONS[name]
            )
            few, many = (rig.rate(kafka.spep, fill(count)).steady for count in (1, options.partitions))
            shared = fill(8)
            one, two = (rig.rate(partial(kafka.spep, workers=count), shared).by_wall for count in (1, 2))
            rig.print_row(
                name,
                f"{few:,.0f}",
                f"{many:,.0f}",
                f"{many / few:.0%}",
                f"{one:,.0f}",
                f"{two:,.0f}",
                f"{two / one:.2f}x",
            )


if __name__ == "__main__":
    main()
