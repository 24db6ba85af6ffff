"""Dates as people and programs write them, other than ISO 8601."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple

from spep.formats.values import Unreadable
from spep.settings.input import DATE_ORDERS, DAY_FIRST, MONTH_FIRST, YEAR_FIRST

NO_YEAR = 4
"""Stands in for a year that is not written. It is a leap year, so that 29 February can be read."""

ZERO_DAY = r"(1899-12-3[01]|1900-01-01|1970-01-01|12/30/1899|30[./]12[./]1899)[ T]"
"""The dates that databases and spreadsheets give to a time of day."""

_LONGEST = 80
_BEFORE_COLON = len(", at 12")
_CLOCK = re.compile(
    r"(?:[\s,:_T-]|\bat\b)+(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.? ?m\.?)?\s*(?P<zone>z|utc|gmt|(?-i:[A-Z]{2,4}T|MSK))?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?(?: \(.*\)| [a-z]+)?)?(?P<year> \d{4})?$",
    re.IGNORECASE | re.ASCII,
)
_DOTTED_CLOCK = re.compile(r"^([^\s:]{6,11})[ T_-](\d\d?)\.(\d\d)(?:\.(\d\d))?(?!\d)")
_FILLER = re.compile(rf"[ T](0?0:00(:00(\.0+)?)?|12:00:00 AM)(?= \d)(?! \d{{4}}$)|(?<=\d )(?:{ZERO_DAY})")
"""What may lie between a column of dates and the column of times that is joined to it."""
_HALVES = {"上午": "AM", "下午": "PM", "午前": "AM", "午後": "PM", "오전": "AM", "오후": "PM"}
_HALF_FIRST = re.compile(rf"({'|'.join(_HALVES)}) ?([\d:.]+)")
_ZONES = {
    name: timezone(timedelta(hours=hours))
    for hours, names in {
        -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "MDT", -5: "EST CDT", -4: "EDT",
        -3: "BRT", 0: "Z UTC GMT WET", 1: "CET WEST", 2: "CEST EET SAST", 3: "EEST MSK", 8: "SGT HKT AWST",
        9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
    }.items()
    for name in names.split()
}  # fmt: skip
"""Names with several meanings, such as CST, IST and BST, are left to --timezone."""
_DATE_PART = re.compile(r"\d+|[a-z]+", re.ASCII)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_DOTS_AND_SHORT_YEAR = re.compile(r"\d\d\.\d\d\.\d\d\b")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_DECISIVELY_CLOSER = 5
"""Taking days for years spreads a stream's dates over decades, so the right order is far more compact."""


class NotATime(Unreadable):
    def __init__(self) -> None:
        super().__init__("is not a time that spep knows: pass --time-format with a strptime pattern")


class UnclearOrder(Unreadable):
    def __init__(self) -> None:
        super().__init__(
            "does not show the order of its date: pass --time-format day-first or month-first, or year-first"
        )


class DateOrder(NamedTuple):
    likeliest: str
    is_settled: bool
    could_be_year_first: bool = False
    """That would change the dates, though hardly the time between them."""


def parse_written(text: str, order: str | None, local: tzinfo) -> datetime:
    """Read `31/01/2024 9:05 PM`, `31 Jan 2024`, `Jan 31 21:05:00` and the like."""
    if len(text) > _LONGEST:
        raise NotATime
    day_text, clock = _split(text)
    try:
        day = _day(day_text, order, clock is not None)
        if clock is None:
            return datetime(day.year, day.month, day.day)
        hour, minute, second, fraction, half = clock.group("hour", "minute", "second", "fraction", "half")
        hours = int(hour) % 12 + 12 * (half in "pP") if half and int(hour) <= 12 else int(hour)
        micros = int(fraction[:6].ljust(6, "0")) if fraction else 0
        moment = datetime(day.year, day.month, day.day, hours, int(minute), int(second or 0), micros)
        return moment.replace(tzinfo=_zone(clock, moment, local))
    except ValueError, OverflowError:
        raise NotATime from None


def with_full_clock(text: str) -> str:
    """`20240131 1137` as `20240131 001137`, for a column of HHMMSS that was kept as numbers."""
    return re.sub(r"(?<=^\d{8} )\d{1,5}$", lambda clock: clock[0].zfill(6), text)


def may_be_year_first(value: object) -> bool:
    """For `17.06.09`, which is read without complaint, as dots usually put the day first."""
    return isinstance(value, str) and bool(_DOTS_AND_SHORT_YEAR.match(value))


def date_order(columns: Iterable[Iterable[object]]) -> DateOrder:
    """The order that fits all the dates. Of several, the one that puts them closest together."""
    starts = {
        value.partition(" ")[0][:_LONGEST] for column in columns for value in column if isinstance(value, str)
    }
    texts = {_split(start)[0] for start in starts}
    days = {order: _readable_days(texts, order) for order in DATE_ORDERS}
    spans = {order: max(days[order].values()) - min(days[order].values()) for order in days if days[order]}
    usual = [DAY_FIRST] if all(map(may_be_year_first, days[DAY_FIRST] or [""])) else [DAY_FIRST, MONTH_FIRST]
    usual = sorted(spans.keys() & usual, key=lambda order: (-len(days[order]), spans[order], order))
    fitting = [order for order in usual if all(days[order].keys() >= days[other].keys() for other in usual)]
    likeliest = usual[0] if usual else YEAR_FIRST
    if not days[YEAR_FIRST] or len(days[YEAR_FIRST]) < len(days[likeliest]):
        return DateOrder(likeliest, len(fitting) == 1)
    span = spans[YEAR_FIRST]
    if all(span < spans[order] for order in usual):
        return DateOrder(YEAR_FIRST, all(_DECISIVELY_CLOSER * span < spans[order] for order in usual))
    is_as_likely = span == spans[likeliest] and max(days[YEAR_FIRST].values()) <= date.today()
    return DateOrder(likeliest, len(fitting) == 1, is_as_likely and days[YEAR_FIRST] != days[likeliest])


def _readable_days(texts: Iterable[str], order: str) -> dict[str, date]:
    days = {}
    for text in texts:
        with suppress(ValueError, OverflowError):
            days[text] = _day(text, order, True)
    return days


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    text = " ".join(text.split()).strip("[]")
    if text.count(" ") > 1:
        text = _FILLER.sub("", text)
    if text.count(":") < 2:
        text = _DOTTED_CLOCK.sub(lambda dotted: "{} {}:{}:{}".format(*dotted.groups("0")), text)
    if not text.isascii():
        text = _HALF_FIRST.sub(lambda half: f" {half[2]} {_HALVES[half[1]]}", text)
    colon = text.find(":")
    clock = _CLOCK.search(text, max(colon - _BEFORE_COLON, 0)) if colon >= 0 else None
    return (text[: clock.start()] + (clock["year"] or "") if clock else text), clock


@lru_cache(maxsize=4096)
def _day(text: str, order: str | None, has_clock: bool) -> date:
    parts = _DATE_PART.findall(_WEEKDAY.sub("", text.lower()))
    if len(parts) == 2 and has_clock:
        if order == YEAR_FIRST or (order is None and "-" in text):  # ISO 8601 without its year
            order = MONTH_FIRST
        parts.append(f"{NO_YEAR:04}")
    first, second, third = parts
    if ":" in text:
        raise ValueError(text)
    if first.isdigit() and (len(first) == 4 or order == YEAR_FIRST):
        year, month, day = parts
    elif first in _MONTHS:
        month, day, year = parts
    elif second in _MONTHS or order == DAY_FIRST or (order is None and "." in text):
        day, month, year = parts
    elif order is None and (first + second + third).isdigit():
        # Even 31/01: a stream would be read until the month's end, and rejected for the next twelve days.
        raise UnclearOrder
    else:
        month, day, year = parts
    century = {2: 1900 if int(year) >= 69 else 2000, 4: 0}.get(len(year))
    if century is None:
        raise ValueError(text)
    return date(century + int(year), _MONTHS.get(month) or int(month), int(day))


def _zone(clock: re.Match[str], moment: datetime, local: tzinfo) -> tzinfo | None:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["zone_hour"]), minutes=int(clock["zone_minute"] or 0))
        return timezone(-offset if clock["sign"] == "-" else offset)
    if not (name := (clock["zone"] or "").upper()):
        return None
    for reading in (moment.replace(tzinfo=local, fold=fold) for fold in (0, 1)):
        if reading.tzname() == name:
            return timezone(reading.utcoffset() or timedelta())
    if name not in _ZONES:
        raise Unreadable("names a zone that spep cannot place: pass --timezone, such as Europe/London")
    return _ZONES[name]
