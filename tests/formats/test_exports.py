"""Generated files in the layouts that other programs write, read by the command that `inspect` suggests."""

import io
import json
import random
import tracemalloc
import zipfile
from compression import zstd
from dataclasses import fields
from datetime import timedelta

import pandas
import pytest

import spep
from spep.errors import InputError
from spep.formats.files import json_documents, lines
from spep.settings.input import InputSettings
from tests.formats.samples import START, load, moment, rows_in

FAULTS = ["Low flow", "High vibration", "Motor too hot", "Return air cold", "Pump trip"]
UNITS = ["north", "south", "east", "west", "roof", "cellar", "yard", "dock"]
READING = {field.name for field in fields(InputSettings)}


def generated():
    rng, rows = random.Random(0), []
    for burst in range(80):
        unit = rng.choice(UNITS)
        for step, fault in enumerate(rng.choice([FAULTS[:3], FAULTS[3:]])):
            rows.append((START // 1000 * 1000 + burst * 7_001_000 + step * 60_000, unit, fault))
    return rows


ROWS = generated()


def text(write, header=""):
    return header + "".join(write(moment(time), unit, fault) + "\n" for time, unit, fault in ROWS)


def as_suggested(path, **given):
    settings = spep.inspect(path, **given).settings
    return rows_in(path, needs_time=False, **{name: settings[name] for name in settings.keys() & READING})


def warnings_of(path):
    return " ".join(spep.inspect(path).warnings)


def record(time, unit, fault):
    return {"at": time, "unit": unit, "alarm": fault}


def epoch(at):
    return int(at.timestamp())


FRAME = pandas.DataFrame([record(f"{moment(time):%F %X}", *rest) for time, *rest in ROWS])
TABLES = {
    "aligned, with a rule": text(
        lambda t, u, f: f"{t:%F %X} {u:7}{f}", f"{'At':20}Unit   Alarm\n{'-' * 19} ------ -----\n"
    ),
    "aligned to the left": text(lambda t, u, f: f"{f:18}{u:9}{t:%F %X}", f"{'ALARM':18}UNIT     TIME\n"),
    "aligned to the right": FRAME.to_string(),
    "in a box": text(
        lambda t, u, f: f"│ {t:%F %X} │ {u} │ {f} │", "┌──┬──┬──┐\n│ at │ unit │ alarm │\n├──┼──┼──┤\n"
    ),
    "a declared header over values with other separators": text(
        lambda t, u, f: f'{t:%F %X} {u} "{f}" Agent+(X11;+Linux)', "#Fields: date time unit alarm agent\n"
    ),
    "a date at midnight and a time on day zero": text(
        lambda t, u, f: f"{t:%F} 00:00:00,1899-12-30 {t:%X},{u},{f}", "Date,Time,Unit,Alarm\n"
    ),
    "a date far from its time": text(
        lambda t, u, f: f"{t:%F},{u},{f},x,{t:%X}", "Date,Unit,Alarm,Note,Time\n"
    ),
    "a clock that lost its zeros": text(
        lambda t, u, f: f"{t:%Y%m%d},{int(f'{t:%H%M%S}')},{u},{f}", "UDATE,UTIME,UNIT,ALARM\n"
    ),
    "ticks since the year 1": text(
        lambda t, u, f: f"{(epoch(t) + 62_135_596_800) * 10**7},{u},{f}", "Timestamp,Unit,Alarm\n"
    ),
    "ticks since 1601": text(
        lambda t, u, f: f"{(epoch(t) + 11_644_473_600) * 10**7},{u},{f}", "Timestamp,Unit,Alarm\n"
    ),
    "a key that is mostly NULL": text(
        lambda t, u, f: f"{t},{u if u in UNITS[:2] else 'NULL'},{u},{f}", "time,user_id,anonymous_id,alarm\n"
    ),
    "a time of sending": text(
        lambda t, u, f: f"{t + timedelta(seconds=1)},{t},{u},{f}", "sentAt,timestamp,unit,alarm\n"
    ),
    "lists of lists": json.dumps([[record(*row) for row in ROWS if row[1] == unit] for unit in UNITS]),
    "a wrapper that opens on its first line": '{"items": [\n'
    + ",\n".join(json.dumps(record(*row)) for row in ROWS)
    + "]}",
    "a list in each item of a list": json.dumps(
        {
            "tickets": [
                {"unit": unit, "opened": START + at, "changes": [record(*r) for r in ROWS if r[1] == unit]}
                for at, unit in enumerate(UNITS)
            ]
        }
    ),
}


@pytest.mark.parametrize("layout", TABLES)
def test_the_suggested_command_reads_the_events(saved, layout):
    assert as_suggested(saved(TABLES[layout], "export.txt")) == ROWS


@pytest.mark.parametrize(
    "write",
    [
        lambda t: f"{t.day}.{t.month}.{t.year} {t.hour}.{t:%M.%S}",
        lambda t: f"{t:%d-%b-%y %I.%M.%S}.000000 {t:%p}".upper(),
        lambda t: f"{t:%Y/%m/%d %I:%M:%S} {'ap'[t.hour > 11]}.\xa0m.",
        lambda t: f"{t:%Y/%m/%d} {['上午', '下午'][t.hour > 11]} {t:%I:%M:%S}",
        lambda t: f"{t - timedelta(hours=8):%a %b %d %X} PST {t.year}",
        lambda t: f"{t + timedelta(hours=1):%F %X}.000 CET",
    ],
)
def test_times_of_other_places(saved, write):
    assert as_suggested(saved(text(lambda t, u, f: f"{write(t)};{u};{f}", "at;unit;alarm\n"))) == ROWS


def test_minutes_after_a_dot_are_no_fraction(saved):
    assert rows_in(saved("time,event\n1970-01-01 01.30,a\n"))[0][0] == 90 * 60_000


def test_a_zone_name_with_several_meanings_needs_the_zone(saved):
    path = saved(text(lambda t, u, f: f"{t + timedelta(hours=8):%F %X} CST,{u},{f}", "at,unit,alarm\n"))
    assert "field 'at' names a zone" in warnings_of(path)
    assert as_suggested(path, timezone="Asia/Shanghai") == ROWS


@pytest.mark.parametrize(
    "write",
    [
        lambda t, u, f: f"[{epoch(t)}] SERVICE ALERT: {u};{f};HARD;3;at {t.minute}",
        lambda t, u, f: f"{t:%FT%X}Z " + json.dumps({"msg": f, "unit": u, "n": t.minute}),
        lambda t, u, f: f'h2 {t:%FT%X}Z lb 10.0.0.{len(u)}:4{t:%M} "GET https://a.org/{f[0]}?b HTTP/2" -',
    ],
)
def test_log_lines_with_separators_keep_their_times(saved, write):
    assert [row[0] for row in as_suggested(saved(text(write), "a.log"))] == [row[0] for row in ROWS]


def test_a_requests_path_stops_at_an_id(saved):
    def write(t, u, f):
        return f'{u} - - [{t:%d/%b/%Y:%X} +0000] "GET /v1/{f[0]}/{epoch(t)}/edit HTTP/1.1" 200 5'

    assert as_suggested(saved(text(write), "a.log")) == [(t, u, f"/v1/{f[0]}/") for t, u, f in ROWS]


def test_long_ids_are_no_times_and_addresses_no_events(saved):
    rows = sorted(ROWS, key=lambda row: UNITS.index(row[1]))
    cases = "".join(f"{8 * 10**17 + UNITS.index(u)},{f},{moment(t)}\n" for t, u, f in rows)
    assert spep.inspect(saved("document,activity,time\n" + cases)).settings["key"] == "document"
    flows = text(lambda t, u, f: f"{t},10.0.0.{UNITS.index(u)},{FAULTS.index(f)}", "time,src,port\n")
    assert {"event": "port", "key": "src"}.items() <= spep.inspect(saved(flows)).settings.items()


@pytest.mark.parametrize(
    ("column", "states"),
    [
        ("Type", ["ALM", "RTN"]),
        ("State", ["UNACK_ALM", "ACK_ALM", "ACK_RTN"]),
        ("Event", ["Active", "Ack", "Clear"]),
        ("Status", ["triggered", "acknowledged", "resolved"]),
        ("Active", ["1", "0"]),
        ("Severity", ["Major", "Cleared"]),
    ],
)
def test_only_the_raising_of_an_alarm_counts(saved, column, states):
    def write(t, u, f):
        return "\n".join(f"{t + timedelta(seconds=at)},{u},{f},{state}" for at, state in enumerate(states))

    assert as_suggested(saved(text(write, f"Time,Unit,Message,{column}\n"))) == ROWS


@pytest.mark.parametrize("rare", [0.1, 0.5, 0.9])
def test_a_list_of_alarms_with_their_present_state_keeps_them_all(saved, rare):
    rng = random.Random(0)
    write = lambda t, u, f: f"{t},{u},{f},{'Resolved' if rng.random() < rare else 'Active'}"  # noqa: E731
    assert as_suggested(saved(text(write, "Time,Unit,Alarm,Status\n"))) == ROWS


@pytest.mark.parametrize(
    ("write", "warning"),
    [
        (lambda t, u, f: f"{t},8.0{len(u)}45E+17,{f}", "A spreadsheet has rounded keys"),
        (lambda t, u, f: f"{t:%M:%S}.0,{u},{f}", "field 'time' is not a time"),
        (lambda t, u, f: f'{t},{u},"{{""type"": ""{f}""}}"', "holds JSON as text"),
        (lambda t, u, f: f"{t},{u},/{f[0]}?visit={epoch(t)}", "values of page seldom recur"),
    ],
)
def test_what_cannot_be_read_well_is_named(saved, write, warning):
    assert warning in warnings_of(saved(text(write, "time,case,page\n")))


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("alarms.csv", content)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FRAME.to_json(), "is one JSON object"),
        (FRAME.to_json(orient="split"), "is one JSON object"),
        (FRAME.to_json(orient="index"), "is one JSON object"),
        (text(lambda t, u, f: f'"{t},{u},{f}"', '"at,unit,alarm"\n'), "each row in one pair of quotes"),
        (zipped(FRAME.to_csv()), "ZIP archive, unpack it"),
        (zstd.compress(b"event\na\n"), "Zstandard"),
    ],
    ids=range(6),
)
def test_refusals_name_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        spep.inspect(saved(content))


@pytest.mark.parametrize("footer", ["(200 rows)", "+-------+------+\n200 rows in set (0.01 sec)"])
def test_a_count_of_rows_is_no_event(saved, footer):
    path = saved(text(lambda t, u, f: f"{f} | {u}", "event | key\n------+----\n") + footer)
    assert load(path, needs_time=False).size == len(ROWS)


def test_a_row_that_is_out_of_line_is_rejected(saved):
    crooked = "\nA_name_that_is_far_too_long north 2024-01-01 00:00:00\n"
    path = saved(TABLES["aligned to the left"].replace("\n", crooked, 1))
    assert "does not line up with the header" in warnings_of(path)
    assert as_suggested(path) == ROWS


@pytest.mark.parametrize("indent", [None, 1])
def test_one_large_object_is_read_in_parts(saved, indent):
    items = [record(*row) | {"note": "x" * 50_000} for row in ROWS]
    path = saved(
        json.dumps({"data": {"items": items}, "ids": list(range(10**5)), "site": "a"}, indent=indent)
    )
    assert path.stat().st_size > 8 * 2**20
    assert as_suggested(path) == ROWS
    with pytest.raises(InputError, match=r"pass --each 'data\.items'"):
        load(path, event="alarm", time="at")
    tracemalloc.start()
    try:
        assert rows_in(path, each="data.items", event="alarm", time="at", key="site")[-1][1] == "a"
        assert tracemalloc.get_traced_memory()[1] < 3 * path.stat().st_size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("part", [30, 200, 5000])
def test_parts_give_the_same_events_as_the_whole(saved, monkeypatch, part):
    groups = [
        {"items": [{"at": t, "event": f} for t, u, f in ROWS if u == unit], "key": unit} for unit in UNITS
    ]
    monkeypatch.setattr(lines, "LONG_LINE", 0)
    monkeypatch.setattr(json_documents, "_PART_BYTES", part)
    assert rows_in(saved(json.dumps({"groups": groups}, indent=1)), each="groups[*].items", time="at") == ROWS


def test_an_ending_may_be_trailed_but_a_step_before_one_is_none(saved):
    rng, rows = random.Random(0), []
    for case in range(200):
        outcome = rng.choice([["declined"], ["signed", "approved"]])
        steps = [("open", 0), ("work", 500), ("work", 1000), ("review", 2000)]
        steps += [(name, 9000 + at) for at, name in enumerate([*outcome, "work"])]
        rows += [f"{START + (case * 100 + second) * 1000},{case},{name}\n" for name, second in steps]
    assert sorted(spep.inspect(saved("time,key,event\n" + "".join(rows))).settings["ends"]) == [
        "approved",
        "declined",
    ]
