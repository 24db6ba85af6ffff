"""Lengths on either clock, as users write them: `10m`, `1.5h`, `5events`."""

import re
from fractions import Fraction
from typing import NamedTuple

from spep.errors import InputError

SECOND, MINUTE, HOUR, DAY = 1_000, 60_000, 3_600_000, 86_400_000

_MILLISECONDS = {
    spelling: size
    for size, spellings in {
        1: "ms msec millisecond milliseconds",
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_LONGEST = 100 * 365 * DAY


class Length(NamedTuple):
    amount: int
    """Milliseconds, or a number of events."""
    in_events: bool = False

    @classmethod
    def parse(cls, text: str, flag: str) -> Length:
        spelled = str(text).strip().lower()
        parts = _PART.findall(spelled)
        units = {unit for _, unit in parts}
        in_events = units <= {"event", "events"}
        if not parts or _PART.sub("", spelled) or not (in_events or units <= _MILLISECONDS.keys()):
            raise InputError(
                f"{flag} {text!r} needs a number and a unit: a time such as 30s, 10m, 2h or 1d, "
                "or a number of events such as 5events."
            )
        amount = sum(Fraction(number) * _MILLISECONDS.get(unit, 1) for number, unit in parts)
        if amount != int(amount) or amount > _LONGEST:
            raise InputError(f"{flag} {text!r} must be whole events or milliseconds, and under 100 years.")
        return cls(int(amount), in_events)

    def __str__(self) -> str:
        if self.in_events:
            return f"{self.amount}events"
        for unit in ("d", "h", "m", "s"):
            if self.amount and self.amount % _MILLISECONDS[unit] == 0:
                return f"{self.amount // _MILLISECONDS[unit]}{unit}"
        return f"{self.amount}ms"


def milliseconds(text: str, flag: str) -> int:
    length = Length.parse(text, flag)
    if length.in_events:
        raise InputError(f"{flag} {text!r} must be a time, such as 30s, 10m, 2h or 1d.")
    return length.amount
