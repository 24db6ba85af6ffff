"""Spells a column of --context values by the quickest way that suits it. All ways give the same texts."""

from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from spep.events import Texts
from spep.formats.context import context_texts
from spep.formats.fields import TextColumn
lazy from spep.formats.context_scan import respelled

_VALUES_TO_JUDGE = 200
_LARGEST_PLAIN_FLOAT = 1e15
"""JSON writes a larger one with an exponent that has no sign, which as a text is not taken for a number."""


def context_column(values: list[Any]) -> TextColumn:
    """Python spells each distinct value once. For measurements, which seldom repeat, a kernel is faster."""
    if (texts := _measurements(values)) is None:
        return context_texts(values)
    return respelled(texts)


def _measurements(values: list[Any]) -> Texts | None:
    first = values[:_VALUES_TO_JUDGE]
    if not set(map(type, first)) <= {str, float, type(None)} or len(set(first)) <= _VALUES_TO_JUDGE // 2:
        return None
    kinds = set(map(type, values))
    if kinds == {str}:
        with suppress(UnicodeEncodeError):
            return Texts.of(values)
    elif kinds <= {float, type(None)} and not (np.abs(np.array(values, float)) > _LARGEST_PLAIN_FLOAT).any():
        return Texts.of_utf8(msgspec.json.encode(values)[1:-1].replace(b"null", b"").split(b","))
    return None
