"""Field values: turning them into text, and converting a column in which a few may be unreadable."""

import reprlib
from collections.abc import Callable, Iterable
from datetime import date, time
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from spep.errors import SpepError

MAX_RECORD_BYTES = 8 * 2**20
"""The largest payload, line or cell: eight times what a Kafka broker takes by default."""

_KINDS = {
    dict: "an object",
    list: "a list",
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    bytes: "bytes",
    type(None): "null",
}
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60
_SHORT.maxlevel = 2


class Unreadable(Exception):
    """Rejects one record. The text ends a sentence, such as "is missing". It never quotes the record,
    because dead letters may be read by people who have no right to the input."""


class Missing(Unreadable):
    def __init__(self) -> None:
        super().__init__("is missing")


class NotUnicode(Unreadable):
    """The text may be in another encoding."""


class NeedsRegistry(Unreadable):
    """The payload seems to have a schema in a registry."""


class Cause(NamedTuple):
    """Why a record was rejected. Code tests `kind`; the words are for people."""

    subject: str
    """Such as "the payload", or `field_subject("time")`."""
    problem: str
    kind: type[Unreadable] = Unreadable

    @classmethod
    def of(cls, subject: str, error: Unreadable) -> Cause:
        return cls(subject, str(error), type(error))

    def is_about(self, field: str) -> bool:
        return self.subject == field_subject(field)

    def __str__(self) -> str:
        return f"{self.subject} {self.problem}"


Causes = dict[int, Cause]
"""By row."""

PAYLOAD = "the payload"


def field_subject(field: str) -> str:
    return f"field {field!r}"


class RegistryUnavailable(SpepError):
    """The Schema Registry gave no answer. Nothing was rejected: wait, and read the same records again."""


class EpochMilliseconds(int):
    """A time whose schema gave its unit."""

    __slots__ = ()


def is_missing(value: object) -> bool:
    """None, NaN, NaT, or pandas' NA, which refuses to be compared."""
    return value is None or type(value).__name__ == "NAType" or (value != value) is True


def shown(value: object) -> str:
    """A value for a message: short, and with control characters escaped."""
    return _SHORT.repr(value)


def convert_each[T](
    convert: Callable[[Any], T], values: Iterable[Any], causes: Causes, subject: str, filler: T
) -> list[T]:
    """Convert a column. An unreadable value gets its cause noted, and the filler in its place."""
    results: list[T] = []
    converted = map(convert, values)
    while True:
        try:
            # What was added before an exception stays, and the map goes on from the next value.
            results.extend(converted)
            return results
        except Unreadable as error:
            causes.setdefault(len(results), Cause.of(subject, error))
            results.append(filler)


def as_text(value: object) -> str:
    """One spelling whatever the format's types: 7, 7.0 and "7" are the same name."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, np.generic):
        return as_text(value.item())
    if is_missing(value):
        raise Missing
    if isinstance(value, float):
        return str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        return bytes_as_text(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, list) and (text := _journal_text(value)):
        return text
    raise Unreadable(f"is {kind_of(value)}, not text or a number")


def _journal_text(numbers: list[Any]) -> str | None:
    """journalctl writes a text that has a control character, or is not UTF-8, as the list of its bytes."""
    if not all(type(number) is int and 0 <= number < 256 for number in numbers):
        return None
    text = bytes(numbers).decode(errors="replace")
    is_mostly_words = sum(letter.isalpha() or letter == " " for letter in text) > max(2, len(text) / 3)
    return text.strip() if is_mostly_words and (not text.isprintable() or "\ufffd" in text) else None


def bytes_as_text(data: bytes) -> str:
    """Text stays text; anything else is spelled in hexadecimal."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return "0x" + data.hex()
    return text if min(data, default=32) >= 32 else "0x" + data.hex()


def kind_of(value: object) -> str:
    return _KINDS.get(type(value), f"of type {type(value).__name__}")
