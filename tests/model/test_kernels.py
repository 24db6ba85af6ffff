"""Kernels check no index, so these tests guard their doors, their cache and their buffers."""

import numpy as np
import pytest

import spep
from spep.errors import InputError
from spep.mining.batch import AGE_STEPS
from spep.model import model as model_module
from spep.model.model import Model
from spep.settings.model import ModelSettings
from tests.interpreter import python, python_with_bounds_checks
from tests.model.streams import as_events, feed


def test_no_index_is_out_of_bounds(tmp_path):
    assert "refused" in python_with_bounds_checks(tmp_path, "-m", "tests.model.checked_run")


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_file_that_is_cut_short_is_compiled_again(suffix, tmp_path):
    program = (
        "from spep.kernels import columns;"
        "print(columns.list_rows([1, -1], [0])[0], bool(columns._follow.stats.cache_hits))"
    )
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    python("-c", program, **variables)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:100])
    assert [python("-c", program, **variables) for _ in range(2)] == ["[0 1] False\n", "[0 1] True\n"]


@pytest.mark.parametrize(
    "row", [(0, "k" * 20_000, "a"), (0, "k", "a" * 20_000), (0, "k", ""), (2**60, "k", "a")]
)
def test_the_model_checks_what_it_is_given(row):
    with pytest.raises(InputError):
        Model(ModelSettings(horizon="1s")).observe(as_events([row]))


def test_an_unknown_source_is_refused():
    with pytest.raises(InputError, match="source"):
        Model(ModelSettings(horizon="1s")).observe(as_events([(0, "k", "a")])._replace(sources=np.array([1])))


def test_an_interrupted_predictor_leaves_nothing_for_the_next(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    first = spep.Predictor(horizon="1events")
    first.learn(["a", "b"] * 1000)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model_module, "move_records", interrupt)
        first.observe_many(["a", "b"] * 10)
    assert spep.Predictor(horizon="1events").observe("c") == []


def test_counts_fade_alike_at_any_age():
    """An age is kept in 32 bits, which a half-life of a second fills in 388 days."""
    rows, tables = [(10**12 + 10 * row, f"k{row % 3}", "abcde"[row % 5]) for row in range(6000)], []
    for age in (1, 2**31 // AGE_STEPS - 30):
        model = Model(ModelSettings(horizon="1s", half_life="512events", max_length=2))
        model._state.schedule[0].age = age + 24
        feed(model, rows)
        tables.append(list(model.patterns().records()))
    assert tables[0] == tables[1] != []
