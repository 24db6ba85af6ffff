import pytest

from spep.errors import InputError
from spep.settings.model import ModelSettings


@pytest.mark.parametrize(
    ("horizon", "tick", "ticks"),
    [
        ("10m", 1, 600_000),
        ("1.5 H", 10, 540_000),
        ("1h30m", 10, 540_000),
        ("7d", 1000, 604_800),
        ("5events", 1, 5),
    ],
)
def test_the_tick_is_the_smallest_power_of_ten_that_fits(horizon, tick, ticks):
    clock = ModelSettings(horizon=horizon).clock
    assert (clock.tick, clock.horizon, clock.window) == (tick, ticks, 2 * ticks)


def test_settings_that_mean_the_same_resolve_alike():
    plain = ModelSettings(horizon="10m", target=("b", "a"))
    spelled_out = ModelSettings(
        horizon="600s", lookback="10 minutes", tick="1ms", target=("a", "b"), grace="60m"
    )
    assert plain.resolved() == spelled_out.resolved() == ModelSettings(**plain.resolved()).resolved()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"horizon": "10"}, "needs a number and a unit"),
        ({"horizon": "-1m"}, "needs a number and a unit"),
        ({"horizon": "0s"}, "longer than zero"),
        ({"horizon": "1m", "lookback": "5events"}, "both be times or both be events"),
        ({"horizon": "1m", "lead": "1m"}, "shorter than --horizon"),
        ({"horizon": "1m", "tick": "7s"}, "not whole ticks"),
        ({"horizon": "30d", "tick": "1ms"}, "the limit is"),
        ({"horizon": "1m", "max_patterns": 0}, "--max-patterns 0"),
        ({"horizon": "1m", "scorer": "fit", "min_precision": 0.5}, "only --scorer learned"),
    ],
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        ModelSettings(**settings)
