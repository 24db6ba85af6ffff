"""Times in any spelling, as epoch milliseconds. A value's reading never depends on the values around it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.events import MAX_TIME, MIN_TIME
from spep.formats.dates import NO_YEAR, parse_written, with_full_clock
from spep.formats.values import (
    Causes,
    EpochMilliseconds,
    Missing,
    Unreadable,
    as_text,
    convert_each,
    is_missing,
    kind_of,
)
from spep.settings.input import DATE_ORDERS, InputSettings
from spep.settings.lengths import DAY

_OUT_OF_RANGE = "is outside the years 1 to 9999: check --time-unit"

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
# 1980 to 2286. Narrow, so that relative times and dates such as 202401311200 fit no unit.
_EARLIEST, _LATEST = 315_532_800 * 10**9, 10**19
_RECOGNISED = [(_EARLIEST // size, _LATEST // size, size) for size in (10**6, 10**9, 10**3, 1)]

_EPOCH, _NAIVE_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
_EXCEL_EPOCH = datetime(1899, 12, 30)
_MILLISECOND = timedelta(milliseconds=1)
_WINDOWS_EPOCH = (datetime(1601, 1, 1) - _NAIVE_EPOCH) // _MILLISECOND
_DOT_NET_TICKS = 4 * 10**17
""".NET counts from the year 1 and Windows from 1601. This is 1268 to one and 2868 to the other."""
_NUMBER = re.compile(r"[+-]?\d{1,25}([.,]\d{0,25})?([eE][+-]?\d\d?)?", re.ASCII)
ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+(09|[12]\d)")
"""How a spreadsheet saves a long number, with its last digits lost."""
_GROUPED = re.compile(r"\d{1,3}(([,.'])\d{3}(\2\d{3})+|(\s\d{3})+)")
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")
_IS_ISO = re.compile(r"\d{4}-\d\d-\d\d(?!.\d\d\.)|\d{8}T").match
"""Not with the clock 08.30, whose minutes would pass for a fraction."""
_DOT_NET = re.compile(r"\\?/Date\((-?\d{1,15})([+-]\d{4})?\)\\?/", re.ASCII)


class UnclearUnit(Unreadable):
    def __init__(self) -> None:
        super().__init__("is a number whose unit is unclear: pass --time-unit s, ms, us, ns or excel")


class NoYear(Unreadable):
    def __init__(self) -> None:
        super().__init__("has no year, and there is no timestamp to take one from")


def unclear_thousands(values: Sequence[Any]) -> int | None:
    """The place of a number such as 1,234, unless its column shows that the mark is a decimal one."""
    texts = [value for value in values if isinstance(value, str)]
    marked = [text for text in texts if _NUMBER.fullmatch(text) and not text.isdigit()]
    if not marked or not all(map(_ONE_GROUP.fullmatch, marked)):
        return None
    # Seconds to three places are common, but then every number has them.
    is_decimal = "." in marked[0] and not any(text.isdigit() or _GROUPED.fullmatch(text) for text in texts)
    return None if is_decimal else values.index(marked[0])


class TimeReader:
    """Two kinds of time have several readings: those without a year, and those in the hour that repeats when
    clocks go back. The reading nearest to the record's own timestamp is taken."""

    def __init__(self, settings: InputSettings) -> None:
        self._unit, self._zone, written = settings.time_unit, settings.zone, settings.time_format
        self._order = written if written in DATE_ORDERS else None
        self._pattern = None if self._order else written
        self._lacks_year = "%d" in (self._pattern or "") and not re.search("%[yYGcx]", self._pattern or "")
        self._near: int | None = None

    def one(self, value: Any) -> int:
        """Raises Unreadable."""
        if isinstance(value, str):
            time = self._text(value.strip())
        elif type(value) is EpochMilliseconds:
            time = int(value)
        elif isinstance(value, np.datetime64):
            return self.one(value.astype("datetime64[ms]").item())
        elif isinstance(value, np.generic):
            return self.one(value.item())
        elif is_missing(value):
            raise Missing
        elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            time = self._text(as_text(value)) if self._pattern else self._number(value)
        elif isinstance(value, datetime):
            time = self._moment(value)
        elif isinstance(value, date):
            time = self._moment(datetime(value.year, value.month, value.day))
        elif isinstance(value, bytes):
            time = self._text(value.decode(errors="replace").strip())
        else:
            raise Unreadable(f"is {kind_of(value)}, not a time")
        if not MIN_TIME <= time <= MAX_TIME:
            raise Unreadable(_OUT_OF_RANGE)
        return time

    def column(
        self, values: Any, causes: Causes, subject: str, stamps: Iterable[int] | None = None
    ) -> NDArray[np.int64]:
        """What `one` gives for each value of a list or an array, faster."""
        if len(values) and not self._pattern:
            with suppress(ValueError, TypeError, OverflowError):
                times = self._uniform(values)
                if times is not None and times.min() >= MIN_TIME and times.max() <= MAX_TIME:
                    return times
        if stamps is None:
            return np.array(convert_each(self.one, values, causes, subject, 0), np.int64)
        pairs = zip(values, stamps, strict=True)
        return np.array(convert_each(self._one_near, pairs, causes, subject, 0), np.int64)

    def _one_near(self, pair: tuple[Any, int]) -> int:
        value, stamp = pair
        self._near = stamp if 0 <= stamp <= MAX_TIME else None
        return self.one(value)

    def _uniform(self, values: Any) -> NDArray[np.int64] | None:
        """The usual columns: whole numbers of one unit, or ISO 8601. None or an error for any other."""
        if isinstance(values, np.ndarray):
            if values.dtype.kind == "M" and self._zone is UTC:
                return values.astype("datetime64[ms]").view(np.int64)
            return self._whole_numbers(values.astype(np.int64)) if values.dtype.kind == "i" else None
        kinds = set(map(type, values))
        if kinds == {EpochMilliseconds}:
            return np.array(values, np.int64)
        if kinds == {int}:
            return self._whole_numbers(np.array(values, np.int64))
        if kinds == {str}:
            joined = "".join(values)
            if joined.isascii() and joined.encode().isdigit():
                numbers = np.fromstring(" ".join(values), np.int64, sep=" ")
                # It skips empty texts, and gives the largest number for any that is larger.
                is_exact = len(numbers) == len(values) and numbers.max() < np.iinfo(np.int64).max
                return self._whole_numbers(numbers) if is_exact else None
            if not all(map(_IS_ISO, values)):
                return None
            values = list(map(datetime.fromisoformat, values))
        elif kinds != {datetime}:
            return None
        epoch = _NAIVE_EPOCH if values[0].tzinfo is None and self._zone is UTC else _EPOCH
        return np.array([(moment - epoch) // _MILLISECOND for moment in values], np.int64)

    def _whole_numbers(self, numbers: NDArray[np.int64]) -> NDArray[np.int64] | None:
        lowest, highest = int(numbers.min()), int(numbers.max())
        size = self._unit_size(lowest)
        if size is None or size != self._unit_size(highest):
            return None
        if size <= 10**6:
            return numbers // (10**6 // size)
        return numbers * 1000 if max(-lowest, highest) <= MAX_TIME else None

    def _unit_size(self, number: float | Decimal) -> int | None:
        if self._unit:
            return _NANOSECONDS.get(self._unit)
        for lowest, highest, size in _RECOGNISED:
            if lowest <= number < highest:
                return size
        return None

    def _number(self, number: float | Decimal) -> int:
        if not -1e30 < number < 1e30:
            raise Unreadable(_OUT_OF_RANGE)
        if self._unit == "excel":
            try:
                return self._moment(_EXCEL_EPOCH + round(float(number) * 86_400_000) * _MILLISECOND)
            except OverflowError:
                raise Unreadable(_OUT_OF_RANGE) from None
        if self._unit == "ticks":
            return int(number) // 10**4 + (MIN_TIME if number >= _DOT_NET_TICKS else _WINDOWS_EPOCH)
        size = self._unit_size(number)
        if size is None:
            raise UnclearUnit
        if isinstance(number, int):
            return number * size // 10**6
        # Through microseconds: as a float, 1700000000.123 s is a hair under its millisecond.
        whole = int(number)
        return (whole * size + round(float(number - whole) * size / 1000) * 1000) // 10**6

    def _text(self, text: str) -> int:
        if not text:
            raise Missing
        if self._pattern:
            text = with_full_clock(text) if self._pattern == "%Y%m%d %H%M%S" else text
            try:
                if self._lacks_year:
                    return self._with_year(datetime.strptime(f"{NO_YEAR:04} {text}", f"%Y {self._pattern}"))
                return self._moment(datetime.strptime(text, self._pattern))
            except ValueError, re.error:
                raise Unreadable("does not match --time-format") from None
        if _IS_ISO(text):
            with suppress(ValueError):
                return self._moment(datetime.fromisoformat(text.replace(" UTC", "Z")))
            # RFC 3339 also allows lower case and leap seconds, and Java adds the zone's name.
            plain = text.upper().partition("[")[0]
            with suppress(ValueError):
                return self._moment(datetime.fromisoformat(re.sub(r"(?<=\d\d:\d\d:)60", "59", plain)))
        elif dot_net := _DOT_NET.fullmatch(text):
            return int(dot_net[1])
        elif ROUNDED.fullmatch(text):
            raise Unreadable("was rounded by a spreadsheet: export the column as text or as dates")
        elif _GROUPED.fullmatch(text) and len(text) < 30:
            return self._number(int(re.sub(r"\D", "", text)))
        elif _NUMBER.fullmatch(text):
            return self._number(int(text) if text.isdigit() else Decimal(text.replace(",", ".")))
        moment = parse_written(text, self._order, self._zone)
        return self._with_year(moment) if moment.year == NO_YEAR else self._moment(moment)

    def _moment(self, moment: datetime) -> int:
        if moment.tzinfo is None:
            if self._zone is UTC:
                return (moment - _NAIVE_EPOCH) // _MILLISECOND
            first, second = (moment.replace(tzinfo=self._zone, fold=fold) - _EPOCH for fold in (0, 1))
            if first < second and self._near is not None:
                return self._repeated_hour(first // _MILLISECOND, second // _MILLISECOND, self._near)
            return first // _MILLISECOND
        return (moment - _EPOCH) // _MILLISECOND

    def _repeated_hour(self, first: int, second: int, near: int) -> int:
        return second if abs(second - near) < abs(first - near) else first

    def _with_year(self, moment: datetime) -> int:
        if self._near is None:
            raise NoYear
        near, readings = self._near, []
        for year in (year_of(near) + step for step in (0, -1, 1)):
            with suppress(ValueError):  # 29 February
                readings.append(self._moment(moment.replace(year=year)))
                if abs(readings[-1] - near) < 180 * DAY:
                    break
        if not readings:
            raise NoYear
        return min(readings, key=lambda time: abs(time - near))


def year_of(time: int) -> int:
    return (_EPOCH + time * _MILLISECOND).year
