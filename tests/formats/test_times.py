from datetime import date
from decimal import Decimal

import numpy as np
import pandas
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spep
from spep.errors import InputError
from spep.events import MAX_TIME, MIN_TIME
from spep.formats.columns import events_of, time_of, utf8_of
from spep.formats.times import TimeReader
from spep.formats.values import convert_each
from spep.settings.input import InputSettings
from tests.formats.samples import as_rows, moment

TIME = 1_706_735_107_000  # 2024-01-31 21:05:07 UTC


@pytest.mark.parametrize(
    "value",
    [
        *(TIME // 1000, TIME, TIME * 1000 + 999, TIME * 10**6, TIME / 1000, Decimal(TIME), np.int64(TIME)),
        *(
            str(TIME),
            f" {TIME // 1000}.0 ",
            "1706735107,0",
            "1,706,735,107",
            "1 706 735 107",
            "1.706735107e9",
            b"1706735107",
        ),
        *(moment(TIME), moment(TIME).replace(tzinfo=None), np.datetime64(TIME * 10**6, "ns")),
        "2024-01-31T21:05:07Z",
        "2024-01-31t21:05:07z",
        "2024-01-31 21:05:07",
        "2024-01-31T21:05:07.000999999Z",
        "2024-01-31T22:05:07+01:00[Europe/Berlin]",
        "2024-02-01T02:35:07+0530",
        "20240131T210507Z",
        "2024-01-31-21.05.07.000123",
        "/Date(1706735107000)/",
        "/Date(1706735107000+0100)/",
        "2024-01-31 21:05:07,000",
        "2024-01-31 21:05:07 UTC",
        "2024-01-31 16:05:07 -0500 EST",
        "2024-1-31 9:05:07 pm",
        "2024/01/31 21:05:07",
        "31.01.2024, 21:05:07",
        "31.1.24 21:05:07",
        "31-Jan-2024 21:05:07",
        "January 31st, 2024 at 9:05:07\u202fPM",
        "Wed, 31 Jan 2024 21:05:07 GMT",
        "Wed Jan 31 21:05:07 UTC 2024",
        "Wed Jan 31 2024 22:05:07 GMT+0100 (Central European Standard Time)",
        "[31/Jan/2024:17:05:07 -0400]",
    ],
)
def test_spellings_that_need_no_flag(value):
    assert time_of(value) == TIME


@pytest.mark.parametrize(
    ("value", "flags", "time"),
    [
        (1706735107.123, {}, TIME + 123),
        (date(1970, 1, 2), {}, 86_400_000),
        ("2016-12-31T23:59:60Z", {}, 1_483_228_799_000),
        ("1970-01-01 12:30 AM", {}, 1_800_000),
        (23, {"time_unit": "s"}, 23_000),
        ("-1.5", {"time_unit": "s"}, -1500),
        (45322.878553240741, {"time_unit": "excel"}, TIME),
        ("31/01/2024 21:05:07", {"time_format": "day-first"}, TIME),
        ("1/31/24 9:05:07 PM", {"time_format": "month-first"}, TIME),
        (20240131210507, {"time_format": "%Y%m%d%H%M%S"}, TIME),
        ("2024-01-31 22:05:07", {"timezone": "Europe/Berlin"}, TIME),
        ("2024-01-31 21:05:07Z", {"timezone": "Europe/Berlin"}, TIME),
        ("2024-10-27 02:30", {"timezone": "Europe/Berlin"}, time_of("2024-10-27T00:30Z")),
    ],
)
def test_other_times(value, flags, time):
    assert time_of(value, TimeReader(InputSettings(**flags))) == time


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        *((value, "--time-unit") for value in (0, 506074, "45322.5", 202401312105, "20240131210507", 10**40)),
        ("01/02/2024", "day-first or month-first"),
        ("31/01/2024", "day-first or month-first"),
        *((value, "--time-format") for value in ("2024-02-30", "21:05:07", "soon")),
        ("Jan 31 21:05:07", "no year"),
        ("2024-01-31 21:05:07 CST", "--timezone"),
        ("2024-01-31 25:05:07", "--time-format"),
        ("1.70674E+12", "rounded by a spreadsheet"),
        (True, "not a time"),
        *(
            (value, "missing")
            for value in (None, "", float("nan"), pandas.NaT, pandas.NA, np.datetime64("NaT", "ms"))
        ),
    ],
)
def test_what_is_unclear_is_not_guessed(value, advice):
    with pytest.raises(InputError, match=advice):
        time_of(value)


NUMBERS = st.integers(-(10**21), 10**21) | st.sampled_from([TIME // 1000, TIME, TIME * 10**3, TIME * 10**6])
MOMENTS = st.integers(MIN_TIME, MAX_TIME).map(moment)
KINDS = [
    NUMBERS,
    NUMBERS.map(str) | st.just(""),
    st.floats(),
    MOMENTS | st.datetimes(),
    (MOMENTS | st.datetimes()).map(str),
    st.text("0123456789-/.:TZ+ e,", max_size=25),
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.one_of(*(st.lists(kind, max_size=4) for kind in KINDS)),
    st.sampled_from([None, "s", "ms", "us", "ns", "excel"]),
    st.sampled_from(["UTC", "Asia/Tokyo"]),
)
def test_a_column_reads_as_its_values_do_one_by_one(values, unit, zone):
    reader, causes, expected = TimeReader(InputSettings(time_unit=unit, timezone=zone)), {}, {}
    assert reader.column(values, causes, "").tolist() == convert_each(reader.one, values, expected, "", 0)
    assert causes == expected


STAMPS = pandas.to_datetime([TIME, TIME + 1], unit="ms").as_unit("ns")


@pytest.mark.parametrize(
    "times",
    [
        [TIME, TIME + 1],
        np.array([TIME, TIME + 1]),
        STAMPS.to_numpy(),
        list(STAMPS),
        pandas.Series(STAMPS, index=[5, 3]),
        pandas.Series(STAMPS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
        pyarrow.array(STAMPS),
        pyarrow.chunked_array([pyarrow.array(STAMPS.tz_localize("UTC"))]),
    ],
)
@pytest.mark.parametrize("column", [list, np.array, pandas.Series, pandas.Categorical, pyarrow.array])
def test_columns_in_memory(times, column):
    events = events_of(column([7, 8]), times, column(["é", None]), first_offset=5)
    assert as_rows(events) == [(TIME, "é", "7"), (TIME + 1, "", "8")]
    assert events.offsets.tolist() == [5, 6]


def test_bad_columns_in_memory():
    with pytest.raises(InputError, match=r"position 1 .*'time' is missing"):
        events_of(["a", "b"], np.array([TIME, "NaT"], "datetime64[ms]"))
    with pytest.raises(InputError, match="2 events, 1 time"):
        events_of(["a", "b"], [TIME])
    with pytest.raises(InputError, match="column of values"):
        events_of("ab")
    assert [utf8_of(value) for value in (np.int64(7), None, "é")] == [b"7", b"", "é".encode()]


def test_a_predictor_reads_times_as_it_was_told_even_when_loaded(tmp_path):
    predictor = spep.Predictor(horizon="10s", time_unit="s", timezone="Asia/Tokyo")
    predictor.learn(["a", "b"] * 1000, range(0, 16_000, 8))
    predictor.save(tmp_path / "model")
    loaded = spep.Predictor.load(tmp_path / "model")
    assert loaded.observe("a", 16_000)[0].made_at == 16_000_000
    assert loaded.observe("b", "1970-01-01 13:26:48")[0].made_at == 16_008_000
