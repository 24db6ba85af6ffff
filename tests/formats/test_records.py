import json
import logging
import random

import msgpack
import pytest

from spep.errors import InputError
from spep.events import MAX_TEXT_BYTES
from spep.formats.messages.decoder import RecordReader
from spep.formats.rejections import RejectionGuard
from spep.formats.values import MAX_RECORD_BYTES
from spep.settings.input import InputSettings
from tests.formats.samples import (
    PAYLOADS,
    START,
    alarms,
    as_records,
    as_rows,
    names_of,
    read,
    record,
    records,
)

GOOD, BAD = {"event": "a"}, {"type": "overheat"}


def causes(decoded):
    return [reject.cause for reject in decoded.rejects]


def test_names_are_text_whatever_their_type():
    decoded = read(records(*({"event": name} for name in (7, "7", 7.0, "007", 1, True, 2.5, 2**70))))
    assert names_of(decoded) == ["7", "7", "7", "007", "1", "true", "2.5", str(2**70)]


@pytest.mark.parametrize(
    ("path", "payload"),
    [
        ("a.b.c", {"a": {"b": {"c": "x"}, "other": [1]}}),
        ("a.b.c", {"a.b.c": "x", "a": 5}),
        ("a.b.c", {"a": {"b.c": "x"}}),
        ("$.a[1].b", {"a": [{}, {"b": "x"}]}),
        ("a.0", {"a": {"0": "x"}}),
        ("@type", {"@type": "x"}),
        ("a.größe", {"a": {"größe": "x"}}),
    ],
)
@pytest.mark.parametrize("encode", [lambda payload: json.dumps(payload).encode(), msgpack.packb])
def test_paths(path, payload, encode):
    assert names_of(read(records(encode(payload)), event=path)) == ["x"]


def test_a_debezium_change():
    change = {"op": "u", "before": None, "source": {"table": "orders", "ts_ms": START + 5}}
    message = record({"schema": {}, "payload": change}, b'{"payload":{"id":42}}')
    settings = {"event": "{payload.source.table}.{payload.op}", "time": "payload.source.ts_ms"}
    assert as_rows(read([message], key="key:payload.id", **settings).events) == [
        (START + 5, "42", "orders.u")
    ]


def test_a_cloud_event_in_binary_mode():
    headers = [("ce_type", b"door.opened"), ("ce_subject", b"d1"), ("ce_time", b"2026-01-15T00:00:01Z")]
    messages = [record(b"\xff not looked at", headers=headers), record(b"", offset=1)]
    decoded = read(
        messages, event="header:ce_type", key="{record:topic}/{header:ce_subject}", time="header:ce_time"
    )
    assert as_rows(decoded.events) == [(START + 1000, "alarms/d1", "door.opened")]
    assert causes(decoded) == ["field 'header:ce_type' is missing"]


def test_plain_text_with_a_pattern():
    lines = records(b"sw1: LINK-DOWN on eth0\n", b"nonsense", b"\xff")
    decoded = read(lines, text_pattern=r"(?P<host>\w+): (?P<event>\S+)", key="host")
    assert as_rows(decoded.events) == [(START, "sw1", "LINK-DOWN")]
    assert causes(decoded) == ["the payload does not match --text-pattern", "the payload is not UTF-8 text"]


def test_record_keys_that_are_not_text_stay_distinct():
    keys = [
        None,
        b"pump",
        "Pümpe".encode(),
        (7).to_bytes(8),
        (0x31).to_bytes(6),
        b"\xff",
        b'\0\0\0\0\7"pump"',
    ]
    decoded = read([record(GOOD, key) for key in keys])
    assert decoded.events.keys.to_list() == [
        *("", "pump", "Pümpe", "0x0000000000000007", "0x000000000031", "0xff", "pump")
    ]
    assert read([record(GOOD, b"pump")], key="none").events.keys.to_list() == [""]


def test_where_and_ignore():
    messages = records(
        {"event": "fire", "state": "raised", "level": 1},
        {"event": "smoke", "state": "re-raised", "level": 2},
        {"event": "fire", "state": "cleared"},
        {"event": "fire", "state": "raised", "level": 0},
        {"event": "heartbeat[1]", "state": "raised"},
        {"note": "lacks an event, but is not wanted"},
        b"not JSON, so it might have been wanted",
    )
    decoded = read(messages, where=("state=raised", "state=re-*", "level!=0"), ignore="heart*[1]")
    assert (names_of(decoded), decoded.filtered) == (["fire", "smoke"], 4)
    assert [reject.message.offset() for reject in decoded.rejects] == [6]


def nested(depth):
    return b'{"event":"a","x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "not a JSON object"),
        (b"[1]", "not a JSON object"),
        (b'{"event":"a"}{"event":"b"}', "not a valid JSON object"),
        (b'{"event":"\xff"}', "not a valid JSON object"),
        (b'{"event":"\\ud800"}', "not a valid JSON object"),
        (b"\0\0\0\0\1\x02a", "pass --registry"),
        ({"event": None}, "'event' is missing"),
        ({"event": ""}, "'event' is empty"),
        ({"event": {"secret": 1}}, "is an object, not text"),
        ({"event": "é" * (MAX_TEXT_BYTES // 2 + 1)}, "longer than 1,024 bytes"),
        (nested(10**6), "nested too deeply"),
        (b"\x81\xa1x" + b"\x91" * 10**6 + b"\0", "nested too deeply"),
        (b'{"event":"a"}' + b" " * MAX_RECORD_BYTES, "larger than 8 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_one_bad_record_is_rejected_and_the_rest_flows(payload, cause):
    decoded = read(records(GOOD, payload, GOOD))
    assert decoded.events.offsets.tolist() == [0, 2]
    [reject] = decoded.rejects
    assert reject.message.offset() == 1
    assert cause in reject.cause
    assert "secret" not in reject.cause


def test_records_at_the_limits_are_read():
    wide = {"event": "é" * (MAX_TEXT_BYTES // 2), "items": [{}] * 10_000}
    assert read(records(nested(900), wide, b'\xef\xbb\xbf{"event":"a"}')).events.size == 3


def nested_msgpack(depth):
    return b"\x82\xa5event\xa1a\xa1x" + b"\x91" * (depth - 1) + b"\0"


@pytest.mark.parametrize("nest", [nested, nested_msgpack])
@pytest.mark.parametrize("copies", [1, 100])
def test_the_nesting_limit_is_the_same_in_any_poll(nest, copies):
    decoded = read(records(*[nest(2)] * copies, nest(1024), nest(1025), nest(5000)))
    assert [reject.row for reject in decoded.rejects] == [copies + 1, copies + 2]
    assert all("nested too deeply" in cause for cause in causes(decoded))


@pytest.mark.parametrize("seed", range(20))
def test_brackets_in_strings_are_no_nesting(seed):
    rng, depth = random.Random(seed), 1024 + seed % 2
    texts = [json.dumps("".join(rng.choices('[]{}"\\n', k=rng.randrange(6)))) for _ in range(depth - 1)]
    payload = '{"event":"a","x":' + "".join(f"[{text}," for text in texts) + "0" + "]" * len(texts) + "}"
    assert len(read(records(payload.encode())).rejects) == (depth > 1024)


def test_a_record_without_a_timestamp_needs_a_time_field():
    message = record({"event": "a", "at": START}, time=-1)
    assert "--time" in causes(read([message]))[0]
    assert read([message], time="at").events.times.tolist() == [START]


def test_a_record_means_the_same_in_any_poll(registry):
    """Records of every format, some damaged, alone and in polls that mix them or not."""
    rng, values = random.Random(1), []
    for kind in PAYLOADS:
        for message in as_records(kind, alarms(120), registry.url)[0]:
            value = bytearray(message.value())
            if rng.random() < 0.3:
                value[rng.randrange(len(value))] = rng.randrange(256)
            value = value[: rng.randrange(len(value))] if rng.random() < 0.1 else value
            values.append((None if rng.random() < 0.02 else bytes(value), message.headers()))
    values += rng.sample(values, 400)
    messages = [record(value, b"k", offset=at, headers=headers) for at, (value, headers) in enumerate(values)]

    def outcome(settings, size):
        reader = RecordReader(settings)
        polls = [reader.read(messages[at : at + size]) for at in range(0, len(messages), size)]
        rejects = [(reject.message.offset(), reject.cause) for poll in polls for reject in poll.rejects]
        events = as_rows(*(poll.events for poll in polls))
        assert len(events) + len(rejects) + sum(poll.tombstones for poll in polls) == len(messages)
        return events, rejects

    for url in (None, registry.url):
        settings = InputSettings(time="time", key="key", registry=url)
        alone = outcome(settings, 1)
        assert min(map(len, alone)) > 200
        assert outcome(settings, 7) == outcome(settings, 120) == alone


def guarded(*polls):
    reader = RecordReader(InputSettings(ignore="heartbeat"))
    guard = RejectionGuard(reader)
    for poll in polls:
        guard.check(reader.read(records(*poll)))
    return guard


@pytest.mark.parametrize(("on_terminal", "held"), [(True, "'overheat'"), (False, "text")])
def test_a_wrong_field_name_stops_and_shows_values_only_on_a_terminal(monkeypatch, on_terminal, held):
    monkeypatch.setattr("sys.stderr.isatty", lambda: on_terminal)
    assert guarded([BAD] * 999).doubtful
    with pytest.raises(
        InputError, match=f"(?s)1,000 of 1,000.*offset 0.*'event' is missing.*type = {held}"
    ) as raised:
        guarded([BAD] * 500, [BAD] * 500)
    assert ("overheat" in str(raised.value)) == on_terminal
    with pytest.raises(InputError, match="10 of 10"):
        guarded([BAD] * 10).caught_up()


def test_bad_records_do_not_stop_a_healthy_stream():
    guarded([BAD]).caught_up()
    for polls in (
        [[BAD], [GOOD]],
        [[GOOD] * 30, [BAD] * 5000],
        [[GOOD] * 30 + [BAD] * 5000],
        [[GOOD, BAD] * 3000],
    ):
        guard = guarded(*polls)
        guard.caught_up()
        assert not guard.doubtful


def test_filters_that_drop_everything_are_reported_once(caplog):
    with caplog.at_level(logging.WARNING):
        guarded([{"event": "heartbeat"}] * 1000, [{"event": "heartbeat"}]).caught_up()
    assert caplog.text.count("dropped all") == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"event": "{a"},
        {"event": ""},
        {"key": "record:colour"},
        {"where": "state"},
        {"timezone": "Mars/Olympus"},
        {"time_format": "yyyy-MM-dd"},
        {"text_pattern": "("},
        {"format": "avro"},
        {"format": "csv"},
    ],
)
def test_bad_settings_name_their_flag(settings):
    with pytest.raises(InputError, match="--" + next(iter(settings)).replace("_", "-")):
        read([], **settings)


def test_meaning_has_one_spelling_and_no_secrets():
    secret = InputSettings(
        event="{$.a[0]}",
        where=("b=2", "a = 1"),
        key="record:key",
        registry="http://u:hush@x",
        registry_auth="u:hush",
    )
    assert secret.meaning() == InputSettings(event="a.0", where=("a=1", "b==2")).meaning()
    assert "hush" not in repr(secret)


def test_nan_and_infinity_in_json_are_null():
    payloads = [
        b'{"event":"NaN \\" NaN","x":NaN,"y":[-Infinity]}',
        b'{"event":NaN}',
        b'{"event":"a","x":NaNo}',
    ]
    decoded = read(records(*payloads))
    assert names_of(decoded) == ['NaN " NaN']
    assert [cause.split(":")[0] for cause in causes(decoded)] == [
        "field 'event' is missing",
        "the payload is not a valid JSON object",
    ]


def test_a_list_of_bytes_is_text_only_as_journalctl_writes_it():
    decoded = read(
        records(*({"event": value} for value in (list(b"Disk full\r"), [72, 105, 33], [1, 2, 3], [])))
    )
    assert (names_of(decoded), len(decoded.rejects)) == (["Disk full"], 3)
