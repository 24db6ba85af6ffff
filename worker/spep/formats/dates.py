"""Dates as people and programs write them, other than ISO 8601."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from spep.formats.values import Unreadable

UNCLEAR_ORDER = "could be day first or month first: pass --time-format day-first or month-first"
NOT_A_TIME = "is not a time that spep knows: pass --time-format with a strptime pattern"

_LONGEST = 80
_BEFORE_COLON = len(", at 12")
_CLOCK = re.compile(
    r"(?:[\s,:_T-]|\bat\b)+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?(?: \(.*\)| [a-z]+)?)?(?P<year> \d{4})?$",
    re.IGNORECASE | re.ASCII,
)
_DATE_PART = re.compile(r"\d+|[a-z]+", re.ASCII)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}


def parse_written(text: str, day_first: bool | None) -> datetime:
    """Read `31/01/2024 9:05 PM`, `31 Jan 2024`, `31/Jan/2024:21:05:00 -0400` and the like."""
    if len(text) > _LONGEST:
        raise Unreadable(NOT_A_TIME)
    day_text, clock = _split(text)
    try:
        day = _day(day_text, day_first)
        if clock is None:
            return datetime(day.year, day.month, day.day)
        hour, minute, second, fraction, half = clock.group("hour", "minute", "second", "fraction", "half")
        hours = int(hour) % 12 + 12 * (half in "pP") if half and int(hour) <= 12 else int(hour)
        micros = int(fraction[:6].ljust(6, "0")) if fraction else 0
        return datetime(
            day.year, day.month, day.day, hours, int(minute), int(second or 0), micros, _zone(clock)
        )
    except (ValueError, OverflowError):
        raise Unreadable(NOT_A_TIME) from None


def date_order(columns: Iterable[Iterable[object]]) -> str | None:
    """'day-first' or 'month-first', if some dates fit only that order and none fits only the other."""
    shown: set[str] = set()
    for column in columns:
        for day in {value.partition(" ")[0][:_LONGEST] for value in column if isinstance(value, str)}:
            day = _split(day)[0]
            fits = [order for order in ("day-first", "month-first") if _is_day(day, order == "day-first")]
            shown.update(fits if len(fits) == 1 else ())
    return shown.pop() if len(shown) == 1 else None


def _is_day(text: str, day_first: bool) -> bool:
    try:
        _day(text, day_first)
    except (ValueError, OverflowError):
        return False
    return True


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    text = " ".join(text.split()).strip("[]")
    colon = text.find(":")
    clock = _CLOCK.search(text, max(colon - _BEFORE_COLON, 0)) if colon >= 0 else None
    return (text[: clock.start()] + (clock["year"] or "") if clock else text), clock


@lru_cache(maxsize=4096)
def _day(text: str, day_first: bool | None) -> date:
    first, second, third = _DATE_PART.findall(_WEEKDAY.sub("", text.lower()))
    if ":" in text:
        raise ValueError(text)
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first in _MONTHS:
        month, day, year = first, second, third
    elif second in _MONTHS or day_first or (day_first is None and "." in text):
        day, month, year = first, second, third
    elif day_first is None and (first + second + third).isdigit():
        # Even 31/01: a stream would be read until the month's end, and rejected for the next twelve days.
        raise Unreadable(UNCLEAR_ORDER)
    else:
        month, day, year = first, second, third
    century = {2: 1900 if int(year) >= 69 else 2000, 4: 0}.get(len(year))
    if century is None:
        raise ValueError(text)
    return date(century + int(year), _MONTHS.get(month) or int(month), int(day))


def _zone(clock: re.Match[str]) -> tzinfo | None:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["zone_hour"]), minutes=int(clock["zone_minute"] or 0))
        return timezone(-offset if clock["sign"] == "-" else offset)
    return UTC if clock["utc"] else None
