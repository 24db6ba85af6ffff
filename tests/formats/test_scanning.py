"""The kernels that scan JSON must give what msgspec and plain Python give, on every input."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from spep.events import Texts
from spep.formats.context import context_text
from spep.formats.context_scan import respelled
from spep.formats.messages import scanning
from spep.formats.messages.decoder import RecordReader
from spep.formats.messages.json_scan import JsonScanner
from spep.settings.input import InputSettings
from tests.formats.samples import START, as_rows, records
from tests.interpreter import python_with_bounds_checks

ROUNDS = 300
NAMES = ['"event"', '"a"', '"b"', '"a.b"', '"time"', '"é"', '"other"', '"ev\\u0065nt"', '""', '"0"']
KINDS = [
    ['"x"', '"größe"', '"7"', '"7.50"', '" y"', '"TRUE"', '"😀"', '""', f'"{"z" * 1100}"'],
    ['"a\\nb"', '"\\u00e9"', '"\\ud83d\\ude00"', '"q\\"\\\\"'],
    ["0", "7", "-12", str(START), "999999999999999999"],
    ["1.5", "7.0", "-0.0", "0.00001", "176.217853015625", "0.1234565", "999999.5", f"{START / 1000}"],
    ["true", "false", "null"],
    ["-0", "1e5", "1E-3", "2.5e+22", "1e999", "9223372036854775808", "1" * 50, "NaN", "-Infinity"],
    ['"\\ud800"', '"\\x"', '"\t"', "01", "1.", ".5", "-", "1.e3", "1e", "tru", "nulll", "+1", "[1,]", "{,}"],
]
BREAKING = [bytes([byte]) for byte in b'{}[]",:\\ \n\x00\x0c0e-.\x80\xc3\xed\xff'] + [
    b"",
    b"\xed\xa0\x80",
    b"\xc0\xaf",
]
SETTINGS = [
    ({}, []),
    ({"time": "time", "key": "a.b"}, ["é", "b"]),
    ({"event": "{a.b}-{event}", "where": "b!=x", "ignore": "7*"}, ["a.a", "time"]),
    ({"event": "a.0", "key": "none"}, ["a.b.a"]),
    ({"templates": True, "key": "log:id"}, ["b"]),
]


def value(rng, depth, scalars):
    if depth == 0 or rng.random() < 0.75:
        return rng.choice(scalars)
    if rng.random() < 0.3:
        return "[" + ",".join(value(rng, depth - 1, scalars) for _ in range(rng.randrange(3))) + "]"
    return document(rng, depth - 1, scalars)


def document(rng, depth, scalars):
    names = rng.choices(NAMES, k=rng.randrange(4))
    space = rng.choice(["", "", " ", "\r\n\t"])
    return (
        "{"
        + f"{space},".join(f"{space}{name}{space}:{space}{value(rng, depth, scalars)}" for name in names)
        + "}"
    )


def poll(rng):
    """Fields of one kind each, so that the shortcuts are taken, among a varying share of odd records."""
    kinds, odd = [rng.choice(KINDS[:5]) for _ in range(5)], rng.choice([0, 0, 0.05, 0.4])
    prefix = rng.choice([b"", b"", b"", b"\0\0\0\0\1"])
    for _ in range(25):
        event, key, time, first, second = map(rng.choice, kinds)
        other = value(rng, 3, KINDS[0] + KINDS[2])
        text = f'{{"event":{event},"other":{other},"a":{{"b":{key}}},"time":{time},"é":{first},"b":{second}}}'
        if rng.random() < odd:
            text = document(rng, 3, [scalar for kind in KINDS for scalar in kind])
        payload = prefix + text.encode()
        if rng.random() < odd:
            at = rng.randrange(len(payload) + 1)
            payload = payload[:at] + rng.choice(BREAKING) + payload[at + rng.randrange(2) :]
        yield payload


def outcome(decoded):
    context = [column.to_list() for column in decoded.events.context]
    return as_rows(decoded.events), context, decoded.rejects, decoded.filtered, decoded.rows.tolist()


@pytest.mark.parametrize(("settings", "context"), SETTINGS)
def test_scanning_equals_decoding(monkeypatch, settings, context):
    reader, rng, events = RecordReader(InputSettings(**settings), context), random.Random(0), 0
    for _ in range(ROUNDS):
        messages = records(*poll(rng))
        monkeypatch.setattr(scanning, "MIN_SCANNED", 1)
        scanned = reader.read(messages)
        monkeypatch.setattr(scanning, "MIN_SCANNED", 10**9)
        assert outcome(scanned) == outcome(reader.read(messages))
        events += scanned.events.size
    assert events or settings["event"] == "a.0"


def test_usual_payloads_are_not_declined_and_deep_ones_are():
    usual = {"event": 'say "é😀"', "a": {"b": 1.5, "c": [{}, [], None]}, "time": -1, "x": 1e-9}
    payloads = [
        json.dumps(usual, ensure_ascii=escaped, indent=indent).encode()
        for escaped, indent in [(True, None), (False, 2)]
    ]
    payloads.append(b'{"x":' + b"[" * 100 + b"]" * 100 + b"}")
    columns, declined = JsonScanner(["event", "a.b"]).scan(payloads, np.array(list(map(len, payloads))), 0)
    assert (declined.tolist(), columns["a.b"].values()) == ([2], [1.5, 1.5, None])


def test_context_values_are_spelled_alike():
    rng = random.Random(0)
    texts = ["".join(rng.choices("0001599.-e+T ", k=rng.randrange(10))) for _ in range(20_000)]
    for _ in range(20_000):
        digits = "".join(rng.choices(rng.choice(["0123456789", "9995", "0005", "49"]), k=rng.randint(2, 18)))
        point = rng.randint(1, min(8, len(digits) - 1))
        texts.append(f"{rng.choice(['', '-'])}{digits[:point]}.{digits[point:]}")
    texts += ["True", "Truest", "NaN", "None", "é", "x" * 2000, "10.0.0.1", "\0nan", "a\0nan"]
    assert respelled(Texts.of(texts)).to_list() == list(map(context_text, texts))
    numbers = [float(text) for text in texts[20_000:40_000]]
    assert list(map(context_text, numbers)) == list(map(context_text, texts[20_000:40_000]))


def test_no_index_is_out_of_bounds(tmp_path):
    """The tests with random input, once more with Numba's bounds checks."""
    folder = Path(__file__).parent
    tests = [
        f"{folder}/test_scanning.py::test_scanning_equals_decoding",
        f"{folder}/test_scanning.py::test_context_values_are_spelled_alike",
        f"{folder}/test_logs.py::test_any_line_gives_a_valid_name_whatever_its_neighbours",
    ]
    assert "passed" in python_with_bounds_checks(tmp_path, "-m", "pytest", *tests)
