"""What a sample shows about one field."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.formats.diagnostics import numbered
from spep.formats.times import ROUNDED
from spep.formats.values import EpochMilliseconds, as_text, convert_each
from spep.settings.input import HEADER

MAX_FIELDS = 200
"""Payloads that use ids as field names have no end of them. The commonest are looked at."""

_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+")
_NUMBER = re.compile(r"[+-]?\d+(?:\s\d{3})*([.,]\d+)?([eE][+-]?\d+)?")
_WITH_DIGIT = re.compile(r"(?<!\S)[^\s\d]*+\d\S*")
_NO_VALUE = {"NULL", "null", "(null)", "\\N", "-"}
_ADDRESS = re.compile(
    r"\d+(\.\d+){3}|[\da-f]{8}(-[\da-f]{4}){4}[\da-f]{8}|[^@ ]+@[\w-]+\.[\w.-]+", re.IGNORECASE
)
_JUDGED = 500


class Field:
    def __init__(self, name: str, values: list[Any]) -> None:
        self.name, self.values = name, values
        texts = convert_each(as_text, values, {}, name, "")
        self.texts = ["" if text in _NO_VALUE else text for text in texts]
        """Empty where there is no value."""
        self.counts = Counter(filter(None, self.texts))

    @classmethod
    def joined(cls, parts: Sequence[Field], layout: str) -> Field:
        """What a template makes of its fields."""
        if layout == "{}":
            return parts[0]
        name = layout.format(*(f"{{{part.name}}}" for part in parts))
        return cls(name, list(map(layout.format, *(part.texts for part in parts), strict=True)))

    def says_the_same_as(self, other: Field) -> bool:
        return np.array_equal(self.codes, other.codes)

    @property
    def filled(self) -> float:
        return self.counts.total() / max(len(self.values), 1)

    @property
    def distinct(self) -> int:
        return len(self.counts)

    @property
    def variety(self) -> float:
        """1 if no value comes twice, as with an id."""
        return self.distinct / max(self.counts.total(), 1)

    @cached_property
    def codes(self) -> NDArray[np.int64]:
        """A number for each row, equal where the texts are."""
        return numbered(self.texts)

    @cached_property
    def is_filled(self) -> NDArray[np.bool_]:
        return np.fromiter(map(bool, self.texts), np.bool_, len(self.texts))

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """NaN where the value is not a number."""
        return np.array([_as_number(text) for text in dict.fromkeys(self.texts)])[self.codes]

    @cached_property
    def information(self) -> float:
        """The entropy of the values in bits, less the share of those that come only once."""
        counts = np.array(list(self.counts.values()))
        shares = counts[counts > 1] / len(self.values)
        return float(-(shares * np.log2(shares)).sum() * shares.sum())

    @cached_property
    def some(self) -> list[Any]:
        """Values from all over the sample."""
        present = [value for value, text in zip(self.values, self.texts, strict=True) if text]
        return present[:: len(present) // _JUDGED + 1]

    @cached_property
    def kind(self) -> str:
        kinds = Counter(map(_kind, self.some))
        if kinds["decimal"] > len(self.some) / 10:
            return "decimal"
        return max(kinds, key=kinds.__getitem__, default="empty")

    @cached_property
    def is_prose(self) -> bool:
        return self.kind == "text" and self.mostly_match(lambda text: text.count(" ") >= 2)

    @cached_property
    def is_address(self) -> bool:
        """IP or e-mail addresses, or UUIDs: they say who, and hardly ever what happened."""
        return self.mostly_match(_ADDRESS.fullmatch)

    def mostly_match(self, matches: Callable[[str], object]) -> bool:
        return 2 * sum(bool(matches(as_text(value))) for value in self.some) > len(self.some)

    @cached_property
    def differs_by_numbers(self) -> bool:
        """Many of the values are the same but for their words with digits."""
        texts = list(islice(self.counts, 4 * _JUDGED))
        return len({_WITH_DIGIT.sub("", text) for text in texts}) < 0.7 * len(texts)

    @cached_property
    def words(self) -> list[str]:
        """Those of its name: `alarm.typeId` has alarm, type and id."""
        return words_in(re.sub(f"^{HEADER}(ce[_-])?", "", self.name))


def words_in(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def words_of(text: str) -> set[str]:
    return set(text.split())


def fields_in(records: list[dict[str, Any]]) -> list[Field]:
    names = _commonest(name for record in records for name in record)
    return [Field(name, [record.get(name) for record in records]) for name in names]


def _commonest(names: Iterable[str]) -> list[str]:
    counts = Counter(names)
    kept = dict(counts.most_common(MAX_FIELDS))
    return [name for name in counts if name in kept]


def _as_number(text: str) -> float:
    return float("".join(text.split()).replace(",", ".")) if _NUMBER.fullmatch(text) else np.nan


def _kind(value: Any) -> str:
    if isinstance(value, date | EpochMilliseconds):
        return "time"
    if number := _NUMBER.fullmatch(as_text(value)):
        return "decimal" if (number[1] or "").strip(".,0") and not ROUNDED.fullmatch(number[0]) else "integer"
    return "text"
