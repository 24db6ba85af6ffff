"""Pages of Kafka records that kernels write as JSON: Python objects would cost more than the model."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from spep.events import MAX_TEXT_BYTES
from spep.kernels.jit import step, subroutine
from spep.kernels.layout import NEVER, Array, one, record
from spep.settings.model import MAX_CONTEXT_FIELDS
from spep.state.keys import MAX_OPEN
from spep.state.ledger import MAX_PROPOSALS, MAX_REASONS

_FLUSH_BYTES = 1 << 20
"""A kernel returns to Python this often, and may then have to wait for another thread."""

# What one event or one closing key can write at most, if every byte needs a six-byte escape.
# Only the pages that are written take up memory.
_TEXTS_AT_MOST = max(4 * MAX_OPEN, MAX_PROPOSALS * (max(MAX_REASONS, MAX_CONTEXT_FIELDS) + 8))
_CAPACITY = _FLUSH_BYTES + _TEXTS_AT_MOST * (6 * MAX_TEXT_BYTES + 128)

# A page is a msgpack array of keys and values in turn: the quickest way from one buffer to many `bytes`.
_ARRAY_32, _BYTES_32, _HEAD = 0xDD, 0xC6, 5
_unpack = msgspec.msgpack.Decoder(list[bytes]).decode


class PackedRecords:
    """Kafka records. They stay packed until they are read, as thousands of objects would crowd the caches."""

    def __init__(self) -> None:
        self.pages: list[bytes] = []
        self.count = 0

    @property
    def values(self) -> list[bytes]:
        return [value for page in self.pages for value in _unpack(page)[1::2]]

    def pairs(self) -> Iterator[tuple[bytes, bytes]]:
        """Each key with its value."""
        parts = chain.from_iterable(map(_unpack, self.pages))
        return zip(parts, parts, strict=True)


class Page(NamedTuple):
    text: Array
    filled: Array


_FILLED = record(bytes="i8", records="i8")


def new_page() -> Page:
    return Page(np.empty(_CAPACITY, np.uint8), one(_FILLED, bytes=_HEAD))


def move_records(page: Page, records: PackedRecords) -> None:
    size, count = page.filled.item()
    if count:
        records.pages.append(page.text.data[:size].tobytes())
        records.count += count
        page.filled[0] = _HEAD, 0


@step
def is_full(page: Page) -> bool:
    return bool(page.filled[0].bytes > _FLUSH_BYTES)


@step
def begin_record(page: Page, key: Array) -> int:
    """Returns where its value goes. Each `put_*` function returns where the next part does."""
    text, at = page.text, page.filled[0].bytes
    _head(text, at, _BYTES_32, len(key))
    return put_literal(text, at + _HEAD, key) + _HEAD


@step
def end_record(page: Page, key: Array, at: int) -> None:
    text, filled = page.text, page.filled[0]
    value_at = filled.bytes + _HEAD + len(key)
    _head(text, value_at, _BYTES_32, at - value_at - _HEAD)
    filled.bytes, filled.records = at, filled.records + 1
    _head(text, 0, _ARRAY_32, 2 * filled.records)


@step
def _head(text: Array, at: int, kind: int, size: int) -> None:
    text[at] = kind
    for i in range(1, _HEAD):
        text[at + i] = size >> (32 - 8 * i) & 0xFF


@step
def put_literal(text: Array, at: int, literal: bytes | Array) -> int:
    for i in range(len(literal)):
        text[at + i] = literal[i]
    return at + len(literal)


@subroutine
def put_string(text: Array, at: int, string: Array) -> int:
    at = put_literal(text, at, b'"')
    for byte in string:
        if byte < 0x20:
            at = put_literal(text, at, b"\\u00")
            text[at], byte = ord("0") + (byte >> 4), b"0123456789abcdef"[byte & 15]
            at += 1
        elif byte == ord('"') or byte == ord("\\"):
            at = put_literal(text, at, b"\\")
        text[at] = byte
        at += 1
    return put_literal(text, at, b'"')


_DIGIT_PAIRS = np.frombuffer(b"".join(b"%02d" % number for number in range(100)), "<u2")
_POWERS_OF_TEN = np.array([10**exponent for exponent in range(20)], np.uint64)


@step
def _four_digits(text: Array, at: int, value: np.uint64) -> None:
    high, low = _DIGIT_PAIRS[value // _POWERS_OF_TEN[2]], _DIGIT_PAIRS[value % _POWERS_OF_TEN[2]]
    text[at], text[at + 1], text[at + 2], text[at + 3] = high & 0xFF, high >> 8, low & 0xFF, low >> 8


@subroutine
def put_integer(text: Array, at: int, value: int) -> int:
    if value == NEVER:
        return put_literal(text, at, b"null")
    if value < 0:
        at = put_literal(text, at, b"-")
    rest = np.uint64(abs(value))
    digits = 13 if rest >= _POWERS_OF_TEN[12] else 1  # most are epoch milliseconds
    while rest >= _POWERS_OF_TEN[digits]:
        digits += 1
    place = at + digits
    while place >= at + 4:
        place, rest, four = place - 4, rest // _POWERS_OF_TEN[4], rest % _POWERS_OF_TEN[4]
        _four_digits(text, place, four)
    while place > at:
        text[place - 1] = ord("0") + int(rest % _POWERS_OF_TEN[1])
        place, rest = place - 1, rest // _POWERS_OF_TEN[1]
    return at + digits


@step
def put_fraction(text: Array, at: int, value: float) -> int:
    """A number from 0 to 1, with four decimals; null for a negative one."""
    if value < 0:
        return put_literal(text, at, b"null")
    scaled = int(float(value) * 10_000 + 0.5)
    text[at], text[at + 1] = ord("0") + scaled // 10_000, ord(".")
    _four_digits(text, at + 2, np.uint64(scaled % 10_000))
    return at + 6
