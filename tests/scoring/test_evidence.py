"""Each kind of evidence, on a generated stream in which nothing else would help."""

import random
from compression import zstd
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

import spep
from spep.events import Source, Texts
from spep.model.intake import encoded_values
from spep.model.model import Model
from spep.settings.lengths import DAY, HOUR, SECOND
from spep.settings.model import ModelSettings
from tests.model.streams import as_events, cascade_stream, feed, parsed

START = 10**12


def late_half(records, rows):
    return [record for record in records if record["offset"] > len(rows) / 2]


def precision(outcomes):
    return fmean(outcome["outcome"] == "hit" for outcome in outcomes)


def repairs(seed, size=1500):
    """An error leads to a failure only if the key's last visit, weeks before, was a patch."""
    rng, rows = random.Random(seed), []
    for episode in range(size):
        time, key, visit = START + episode * 10 * HOUR, f"m{episode % 60}", rng.choice(["patch", "repair"])
        rows += [(time, key, visit), (time + 10 * DAY, key, "error")]
        rows += [(time + 10 * DAY + 600 * SECOND, key, "failure")] * (visit == "patch")
    return sorted(rows)


def test_a_key_is_remembered_after_it_has_closed():
    rows, model = repairs(1), Model(ModelSettings(horizon="1h", target=("failure",)))
    predictions, outcomes = feed(model, rows[:-60])
    assert model.tally().scores()["keys"] <= 3
    assert precision(late_half(outcomes, rows)) > 0.95 and len(late_half(outcomes, rows)) > 300
    assert fmean(p.get("because_past", False) for p in late_half(predictions, rows)) > 0.5


def test_remembered_keys_count_towards_max_keys():
    rows, model = repairs(1), Model(ModelSettings(horizon="1h", target=("failure",), max_keys=10))
    _, outcomes = feed(model, rows)
    heads = model._state.keys.heads[0]
    assert heads.live + heads.remembered == 10 and not model.take_warnings()
    assert precision(late_half(outcomes, rows)) < 0.7


def test_keys_that_never_return_take_little_room_and_few_timers():
    rows = [(START + 100 * n + step, f"s{n}", name) for n in range(20_000) for step, name in enumerate("ab")]
    model = Model(ModelSettings(horizon="10ms", grace="10ms"))
    model.observe(as_events(rows), predictions=False)
    assert model._state.keys.heads[0].remembered <= 2048
    assert model._state.scorer.progress[0].timers > 0
    live = model._state.keys.records[model._state.key_texts.entries["listed"]]
    assert np.mean(live["timer_after"] > 0) < 0.3


def daily_jobs(days=30, keys=40):
    """Each key fails at a time of day of its own. A heartbeat moves stream time on."""
    rng = random.Random(3)
    times = [rng.randrange(DAY) for _ in range(keys)]
    rows = [
        (START + day * DAY + time, f"job-{n}", "fail") for day in range(days) for n, time in enumerate(times)
    ]
    return sorted(rows + [(START + time, "clock", "tick") for time in range(0, days * DAY, 600 * SECOND)])


def test_a_timer_predicts_for_a_silent_key_from_its_earlier_occurrences():
    rows = daily_jobs()
    predictions, outcomes = feed(Model(ModelSettings(horizon="1h", target=("fail",))), rows)
    assert precision(late_half(outcomes, rows)) > 0.9 and len(late_half(outcomes, rows)) > 0.9 * 15 * 40
    assert len({p["id"] for p in predictions}) == len(predictions)
    for p in late_half(predictions, rows):
        time, key, _ = rows[p["offset"]]
        assert (p["made_at"], p["deadline"]) == (time, time + HOUR) and p["key"] != key
        earlier = [{"event": name, "at": at} for at, key, name in rows[: p["offset"]] if key == p["key"]]
        assert p["because"] == earlier[-3:] and p["because_past"]


def test_timers_depend_on_neither_polls_nor_restores():
    rows, settings = daily_jobs(12), ModelSettings(horizon="1h", only_new=True)
    whole, _ = feed(Model(settings), rows)
    model, pieces = Model(settings), []
    for start in range(0, len(rows), 97):
        pieces += feed(model, rows[start : start + 97], [1], start)[0]
        model = Model.from_bytes(model.to_bytes())
    assert pieces == whole and any(p["key"] != rows[p["offset"]][1] for p in whole)


def test_memory_and_timers_follow_their_keys_through_a_split_and_a_merge():
    rows, model = daily_jobs(), Model(ModelSettings(horizon="1h", target=("fail",)))
    model.source_number(Source.alone(1))
    events = as_events(rows)._replace(sources=np.array([key[-1] in "13579" for _, key, _ in rows], np.int32))
    cut, day = len(rows) * 2 // 3, len(rows) // 30
    model.observe(events.between(0, cut))
    model.change_settings(replace(model.settings, freeze=True))
    child = model.split([1])

    def predicted_keys(model):
        ticks = np.flatnonzero(np.array([key == "clock" for _, key, _ in rows[cut : cut + day]])) + cut
        output = Model.from_bytes(model.to_bytes()).observe(events.take(ticks))
        return {p["key"] for p in parsed(output.predictions.values)}

    stays, leaves = predicted_keys(model), predicted_keys(child)
    assert min(len(stays), len(leaves)) >= 17 and {key[-1] in "13579" for key in leaves} == {True}
    assert not stays & leaves and predicted_keys(Model.merged([model, child])) == stays | leaves
    assert not predicted_keys(Model.started_from(model, model.settings))


def test_the_exact_last_events_count_beyond_the_lookback():
    rng, predictor, right = random.Random(4), spep.Predictor(horizon="1events"), []
    for case in range(600):
        first, second = rng.choice("ab"), rng.choice("ab")
        predictor.learn([first, second, "x", "y"], keys=[case] * 4)
        last = "same" if first == second else "other"
        right.append(predictor.forecast(case)[0].event == last)
        predictor.learn([last], keys=[case])
    assert fmean(right[300:]) == 1


def orders(size, rng):
    """A big order from the north is checked. Any other is shipped."""
    regions, amounts = (
        rng.choices(["north", "south", None], k=size),
        [rng.uniform(-50, 950) for _ in range(size)],
    )
    ends = ["check" if r == "north" and a > 450 else "ship" for r, a in zip(regions, amounts, strict=True)]
    names, keys = [name for end in ends for name in ("order", end)], np.repeat(np.arange(size), 2)
    columns = {
        "region": regions,
        "amount": amounts,
        "id": [f"id-{n}" for n in range(size)],
        "same": [True] * size,
    }
    return names, keys, {field: [v for v in values for _ in range(2)] for field, values in columns.items()}


@pytest.mark.parametrize("fields", [["region", "amount"], ["region", "amount", "id", "same"]])
def test_texts_and_numbers_are_used_and_named_while_ids_and_constants_do_no_harm(fields):
    names, keys, columns = orders(3000, random.Random(5))
    predictor = spep.Predictor(horizon="1events", target="check", context=fields)
    made = predictor.observe_many(names, keys=keys, context={field: columns[field] for field in fields})
    late = [p for p in made if p.offset > 3000]
    hits = sum(names[p.offset + 1] == "check" for p in late)
    assert 2 * hits / (len(late) + names[3000:].count("check")) > 0.9
    assert fmean(p.because_fields == ("amount", "region") for p in late) > 0.8
    assert b"north" not in zstd.decompress(predictor.__getstate__()[8:])
    for amount, expected in ((900, ["check"]), (10, [])):
        opened = predictor.observe(
            "order", key=f"new-{amount}", context={"region": "north", "amount": amount}
        )
        assert [p.event for p in opened] == expected


def test_numbers_are_encoded_in_order_and_texts_apart_from_them():
    numbers = ["-1e+20", "-3", "-0.5", "0", "1e-05", "0.25", "7", "21.1", "1000000", "1e+29"]
    codes = encoded_values(Texts.of([*numbers, "", "-", "1e", "7up", "1.2.3", "true"]))
    assert (np.diff(codes[:10].astype(int)) > 0).all() and (codes[:10] % 2 == 1).all()
    assert codes[10] == 0 and (codes[11:] % 2 == 0).all() and len(set(codes[10:])) == 6


def test_an_event_that_becomes_a_target_is_soon_predicted():
    rows, model = cascade_stream(6, 24_000, keys=100), Model(ModelSettings(horizon="60s", target=("b",)))
    feed(model, rows[:-3000])
    model.change_settings(replace(model.settings, target=("failure",)))
    feed(model, rows[-3000:-1500])
    _, outcomes = feed(model, rows[-1500:])
    hits = sum(outcome["outcome"] == "hit" for outcome in outcomes)
    assert hits > 0.7 * sum(name == "failure" for _, _, name in rows[-1500:]) and precision(outcomes) > 0.7


def test_a_small_stream_is_predicted_within_days():
    rows = [
        (START + n * 4 * HOUR + step * 60 * SECOND, f"k{n % 3}", e)
        for n in range(60)
        for step, e in enumerate("abc")
    ]
    predictions, outcomes = feed(Model(ModelSettings(horizon="10m")), rows)
    assert predictions[0]["made_at"] < START + 6 * DAY and precision(outcomes) > 0.9
