"""What --event-sets adds to F1, on the sets in which events of one key share a time."""

from benchmarks import datasets
from spep.model.model import Model
from spep.settings.model import ModelSettings


def f1(events, **settings):
    model = Model(ModelSettings(**settings))
    model.observe(events, predictions=False)
    return model.tally().scores()["f1"]


def main():
    arguments = datasets.parser(__doc__, ("microwave", "wireless", "nasa")).parse_args()
    print("| Set | Scorer | F1 without | F1 with |\n|---|---|---|---|")
    for name in arguments.sets:
        events, horizon = datasets.load(arguments.data, name), datasets.HORIZONS[name]
        for scorer in ("combination", "learned"):
            without, with_sets = (
                f1(events, horizon=horizon, scorer=scorer, event_sets=on) for on in (False, True)
            )
            print(f"| {name} | {scorer} | {without:.3f} | {with_sets:.3f} |", flush=True)


if __name__ == "__main__":
    main()
