"""The values of --context fields, as text in one spelling. No value is ever an error."""

import re
from typing import Any

import msgspec

from spep.events import MAX_TEXT_BYTES
from spep.formats.values import Unreadable, as_text

WORDS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false", "NaN": "", "nan": ""}
_FRACTION = r"[+-]?(?:(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d\d?)?|\d+[eE][+-]\d\d?)"
_NUMBER_STARTS = "+-.0123456789"
_is_fraction = re.compile(_FRACTION, re.ASCII).fullmatch

SIGNIFICANT_DIGITS = 6
"""All that a 32-bit float keeps, so that Avro's or Parquet's 21.1 equals the 21.1 of a CSV file."""
_ROUNDED = f".{SIGNIFICANT_DIGITS}g"


def context_text(value: Any) -> str:
    """The same for 7, 7.0 and "7.00", or for True and "TRUE". A missing value is the empty text."""
    # The first two cases give what the rest would, but faster.
    if type(value) is bool or (type(value) is int and abs(value) < 2**63):
        return as_text(value)
    if type(value) is float and 1e-4 <= abs(value) < 10**SIGNIFICANT_DIGITS - 1:
        return format(value, _ROUNDED)
    text = (value if type(value) is str else _any_text(value)).strip()
    if text[:1] in _NUMBER_STARTS and _is_fraction(text):
        number = float(text)
        is_short = abs(number) < 10**SIGNIFICANT_DIGITS
        return as_text(float(format(number, _ROUNDED)) if is_short else round(number, 0))
    if text.isascii() and len(text) <= MAX_TEXT_BYTES:
        return WORDS.get(text, text)
    return text.encode(errors="backslashreplace")[:MAX_TEXT_BYTES].decode(errors="ignore")


def context_texts(values: list[Any]) -> list[str]:
    """`context_text` of each value, worked out once for each distinct one."""
    kinds = set(map(type, values)) - {type(None)}
    # Only values of one type may share a dictionary, in which 1 would equal True.
    if kinds <= {int, float} or kinds in ({str}, {bool}, {bytes}):
        texts = {value: context_text(value) for value in set(values)}
        return list(map(texts.__getitem__, values))
    return list(map(context_text, values))


def _any_text(value: Any) -> str:
    try:
        if isinstance(value, dict | list | tuple):
            return msgspec.json.encode(value, enc_hook=as_text).decode()
        return as_text(value)
    except Unreadable, ValueError, TypeError, RecursionError:
        return ""
