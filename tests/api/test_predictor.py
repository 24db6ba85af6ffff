import doctest
import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import spep
from spep.api import predictor as module
from tests.model.streams import cascade_stream

ROWS = cascade_stream(1, 3000)
TIMES, KEYS, NAMES = map(list, zip(*ROWS, strict=True))


def test_the_example_in_the_docstring():
    assert doctest.testmod(module) == (0, 3)


def test_one_event_at_a_time_equals_arrays():
    one, many = spep.Predictor(horizon="60s"), spep.Predictor(horizon="60s")
    singly = [
        p for t, key, name in ROWS for p in one.observe(name, datetime.fromtimestamp(t / 1000, UTC), key)
    ]
    assert singly == many.observe_many(np.array(NAMES), np.array(TIMES, "datetime64[ms]"), KEYS) != []
    assert one.scores() == many.scores()


def test_a_loaded_predictor_goes_on_as_if_never_saved(tmp_path):
    predictor = spep.Predictor(horizon="60s")
    predictor.learn(NAMES[:2000], TIMES[:2000], KEYS[:2000])
    predictor.save(tmp_path / "model")
    copies = spep.Predictor.load(tmp_path / "model"), pickle.loads(pickle.dumps(predictor))
    assert copies[0].open_predictions() == predictor.open_predictions() != []
    expected = predictor.observe_many(NAMES[2000:], TIMES[2000:], KEYS[2000:])
    for copy in copies:
        assert copy.observe_many(NAMES[2000:], TIMES[2000:], KEYS[2000:]) == expected
        assert copy.patterns() == predictor.patterns()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: p.observe("a"), "needs times"),
        (lambda p: p.observe("", 10**12), "needs a name"),
        (lambda p: p.observe("a" * 2000, 10**12), "name or key"),
        (lambda p: p.observe("a", "soon"), "time"),
        (lambda p: p.observe_many(["a", "b"], [10**12]), "differ in length"),
    ],
)
def test_bad_events_are_refused_and_leave_no_trace(call, cause):
    predictor = spep.Predictor(horizon="60s")
    with pytest.raises(spep.InputError, match=cause):
        call(predictor)
    assert predictor.scores()["events"] == 0


def test_settings_take_a_timedelta_and_name_a_misspelling():
    assert spep.Predictor(horizon=timedelta(minutes=10)).settings.resolved()["horizon"] == "10m"
    with pytest.raises(spep.InputError, match="no option 'max_pattern'"):
        spep.Predictor(horizon="1m", max_pattern=5)
