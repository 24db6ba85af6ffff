"""Events per CPU-second of `spep run`, beside a bare loop and a Quix Streams counter.

All three read the same one-partition topic on the same broker, each as a process of its own. CPU is that
process's user plus system time; the broker's is left out. Start-up is the CPU of the same command on the
first 1,000 events. It is subtracted for each of the three, and the last column shows the ratio without that.
"""

from functools import partial

from benchmarks import datasets
from benchmarks.kafka import rig


def main():
    parser = rig.parser(__doc__)
    parser.add_argument(
        "--quix", metavar="PYTHON", help="a Python that has quixstreams; else Quix is left out"
    )
    options = parser.parse_args()
    print(f"Events per CPU-second, on {options.events:,} events\n")
    print("| Set | spep | bare loop | Quix | spep / bare | spep / Quix | with start-up |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with rig.open_rig(options.brokers) as kafka:
        for name in options.sets:
            pair = kafka.fill_pair(rig.load(options.data, name, options.events), datasets.HORIZONS[name])
            runs = [(kafka.spep, pair), (kafka.bare, pair)]
            if options.quix:
                runs.append((partial(kafka.quix, python=options.quix), pair))
            spep, bare, *peers = rig.rates(runs, options.rounds)
            quix = peers[0] if peers else None
            rig.print_row(
                name,
                f"{spep.steady:,.0f}",
                f"{bare.steady:,.0f}",
                quix and f"{quix.steady:,.0f}",
                f"{spep.steady / bare.steady:.0%}",
                quix and f"{spep.steady / quix.steady:.1f}x",
                quix and f"{spep.overall / quix.overall:.1f}x",
            )
            kafka.admin.delete_topic(pair[0].topic)


if __name__ == "__main__":
    main()
