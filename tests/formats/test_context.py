import csv
import json
import random
from decimal import Decimal

import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
import pytest

import spep
from spep.events import MAX_TEXT_BYTES
from spep.formats.columns import context_values, events_of
from spep.formats.context import context_text, context_texts
from spep.formats.extraction import Extractor
from spep.formats.files.reader import read_file
from spep.formats.messages.decoder import RecordReader
from spep.kafka.rekey import records as rekey_records
from spep.settings.input import InputSettings
from tests.formats.samples import START, record, records, serialiser

FIELDS = ("age", "heat", "model", "spare")
ROWS = [
    {"event": "a", "time": START, "age": 7, "heat": 21.1, "model": "m3", "spare": True},
    {"event": "b", "time": START + 1, "age": None, "heat": 20.0, "model": "größer", "spare": False},
    {"event": "c", "time": START + 2, "age": -1, "heat": None, "model": None, "spare": None},
]
EXPECTED = [["7", "", "-1"], ["21.1", "20", ""], ["m3", "größer", ""], ["true", "false", ""]]


def columns(events):
    return [column.to_list() for column in events.context]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("7", [7, 7.0, "7", " 7.00 ", np.int8(7), Decimal("7.0"), b"7", "0.7e1"]),
        ("21.1", [21.1, "21.10", np.float32(21.1), float(np.float32(21.1))]),
        ("1e-05", [0.00001, "0.00001", "1E-05"]),
        ("1700000001", [1700000000.75, "1700000000.75"]),
        ("true", [True, "TRUE", "True", np.True_]),
        ("", [None, float("nan"), "NaN", pandas.NA, pandas.NaT, " ", object()]),
        ("007", ["007"]),
        ("12e4", ["12e4"]),
        ('["a",1]', [["a", 1]]),
        ("é" * (MAX_TEXT_BYTES // 2), ["é" * 5000]),
        ("\\ud800", ["\ud800"]),
    ],
)
def test_a_value_has_one_spelling_and_is_never_an_error(text, values):
    assert {context_text(value) for value in values} == set(context_texts(values)) == {text}


def test_one_and_true_stay_apart():
    assert context_texts([1, True, 1.0, 0, False]) == ["1", "true", "1", "0", "false"]


@pytest.mark.parametrize("kind", ["csv", "pandas", "jsonl", "parquet"])
def test_files(tmp_path, kind):
    path, rows = tmp_path / "events", ROWS[::-1]
    if kind == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(ROWS[0]), *(row.values() for row in rows)])
    elif kind == "pandas":
        pandas.DataFrame(rows).to_csv(path, index=False)
    elif kind == "jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    [events] = read_file(path, InputSettings(), needs_time=True, context=FIELDS).chunks()
    assert columns(events) == EXPECTED
    with pytest.raises(spep.InputError, match="Did you mean context='model'"):
        spep.replay(path, horizon="1m", context="modle")


def test_topics_and_the_rekeyed_topic():
    reader = RecordReader(InputSettings(), FIELDS)
    decoded = reader.read(records(ROWS[0], None, {"age": 3}, *ROWS[1:]))
    assert (columns(decoded.events), decoded.rows.tolist()) == (EXPECTED, [0, 3, 4])
    sent = records(*rekey_records.event_values(decoded.events))
    received = rekey_records.decode(sent, len(FIELDS)).events
    assert (received.names.to_list(), columns(received)) == (["a", "b", "c"], EXPECTED)
    assert len(rekey_records.decode(sent, 1).rejects) == 3


def test_avro(registry):
    types = {"age": "int", "heat": "float", "model": "string", "spare": "boolean", "event": "string"}
    fields = [{"name": name, "type": ["null", kind]} for name, kind in types.items()]
    write = serialiser("avro", {"type": "record", "name": "Row", "fields": fields}, registry.url)
    reader = RecordReader(InputSettings(registry=registry.url), FIELDS)
    assert columns(reader.read([record(write(row)[0]) for row in ROWS]).events) == EXPECTED


def test_paths_and_parts_of_the_record():
    message = record({"event": "a", "tags": ["x"]}, b"pump", headers=[("site", b"north")])
    reader = RecordReader(InputSettings(), ["$.tags[0]", "header:site", "header:none", "record:key"])
    assert columns(reader.read([message]).events) == [["x"], ["north"], [""], ["pump"]]


@pytest.mark.parametrize("frame", [pandas.DataFrame, pyarrow.Table.from_pylist])
def test_frames(frame):
    given = frame(ROWS)
    assert columns(events_of(given["event"], context=context_values(FIELDS, given))) == EXPECTED


def test_the_predictor_takes_values_and_columns_and_catches_slips():
    predictor = spep.Predictor(horizon="1events", context=["model", "age"])
    predictor.observe("a", context=ROWS[0])
    predictor.observe("a", context={"model": "m3"})
    predictor.observe("a")
    predictor.learn(["a", "b"], context={"age": [1, None]})
    for call, message in [
        (lambda: predictor.observe("a", context={"modle": "m3", "age": 1}), "'modle' but not 'model'"),
        (lambda: predictor.observe("a", context="m3"), "must map field names"),
        (lambda: predictor.observe_many(["a"], context={"age": [1, 2]}), "differ in length"),
        (lambda: spep.Predictor(horizon="1events").observe("a", context={"age": 1}), "Name the context"),
    ]:
        with pytest.raises(spep.InputError, match=message):
            call()
    assert predictor.scores()["events"] == 5


def test_a_field_that_never_has_a_value_draws_one_warning():
    reader = RecordReader(InputSettings(), ["modle", "model"])
    for _ in range(3):
        reader.read(records(*ROWS * 200))
    assert reader.warnings == ["--context modle has had no value in 1,200 events. Check its name."]


@pytest.mark.parametrize("odd", [" 7.50 ", "True", "1e-07", "", "\ud800", 3.5])
def test_a_column_of_measurements_is_spelled_as_each_value_would_be(odd):
    values = [f"{row / 7}" for row in range(300)] + [odd]
    extractor = Extractor(InputSettings(), key=None, time=None, needs_key=False, context=["load"])
    events = extractor.extract({"event": ["a"] * 301, "load": values}.get, 301, {}).events
    assert events.context[0].to_list() == list(map(context_text, values))


@pytest.mark.parametrize("odd", [None, float("nan"), float("-inf"), -0.0, 1e15, 2e16, 999_999.5, 7, True])
def test_so_is_a_column_of_floats(odd):
    rng = random.Random(0)
    scaled = [rng.uniform(-1, 1) * 10.0 ** rng.choice([*range(-12, 15), -99, -150]) for _ in range(3_000)]
    values = [*scaled, *(round(value, rng.randrange(8)) for value in scaled), odd]
    events = events_of(["a"] * len(values), context=[values])
    assert events.context[0].to_list() == list(map(context_text, values))
