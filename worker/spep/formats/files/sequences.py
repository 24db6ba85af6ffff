"""Sequences, one a line or record: in SPMF's format, as JSON arrays, or as names with a separator."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.errors import InputError
from spep.formats.columns import as_list
from spep.formats.files.separators import guess_separator, split_rows
from spep.formats.values import shown

_STEP_END = ""
_SAMPLE_LINES = 1_000
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_SPMF_LINE = re.compile(r"(^|\s)-1\s+-2$|\s-1\s.*\s-1$|^\d.*\s-2$")
_JSON_ARRAY = re.compile(r'\[\s*(["[].*|-?\d+\s*(,.*)?)?\]')
_SPMF_NAME = re.compile(r"@ITEM=(\d+)=(.+)")
_SURROGATE = re.compile("[\ud800-\udfff]")

Line = tuple[Any, str]
"""Its place, for messages, and its text."""


class Sequences(NamedTuple):
    names: list[str]
    events: NDArray[np.int32]
    steps: NDArray[np.int64]
    """Events of one step have the same number here, and it rises by one to the next step."""
    bounds: NDArray[np.int64]
    """Sequence i is `[bounds[i], bounds[i + 1])`."""

    @property
    def size(self) -> int:
        return len(self.bounds) - 1

    @classmethod
    def of(cls, sequences: list[list[str]], marks_steps: bool) -> Sequences:
        """From each sequence's names. If `marks_steps`, an empty name ends each step."""
        words = list(chain.from_iterable(sequences))
        names = [name for name in dict.fromkeys(words) if name != _STEP_END]
        numbers = {name: number for number, name in enumerate(names)} | {_STEP_END: -1}
        events = np.fromiter(map(numbers.__getitem__, words), np.int32, len(words))
        bounds = np.cumsum([0, *map(len, sequences)])
        if not marks_steps:
            return cls(names, events, np.arange(len(events)), bounds)
        places = np.flatnonzero(events >= 0)
        steps = np.cumsum(np.diff(places, prepend=0) > 1, dtype=np.int64)
        if len(steps) and steps[-1] - steps[0] + 1 < len(steps):
            firsts = np.unique((steps << 32) + events[places], return_index=True)[1]
            places, steps = places[np.sort(firsts)], steps[np.sort(firsts)]
        return cls(names, events[places], steps, np.searchsorted(places, bounds))

    @classmethod
    def joined(cls, parts: Iterable[Sequences]) -> Sequences:
        numbers: dict[str, int] = {}
        events, steps, sizes, step = [], [], [np.zeros(1, np.int64)], 0
        for part in parts:
            events.append(number_names(part.names, numbers)[part.events])
            steps.append(part.steps + step)
            sizes.append(np.diff(part.bounds))
            step += int(part.steps.max(initial=0)) + 1
        return cls(
            list(numbers), np.concatenate(events), np.concatenate(steps), np.concatenate(sizes).cumsum()
        )


def number_names(names: Iterable[Any], numbers: dict[Any, int]) -> NDArray[np.int32]:
    """Each name's number. A name that `numbers` lacks gets the next one."""
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)


def is_marked_up(lines: list[str]) -> bool:
    """Whether they are in SPMF's format or are JSON arrays, and so cannot be anything but sequences."""
    return _is_spmf(lines) or _are_arrays(lines)


def _is_spmf(lines: list[str]) -> bool:
    return any(_SPMF_LINE.search(text) or text.startswith("@CONVERTED") for text in lines)


def _are_arrays(lines: list[str]) -> bool:
    return 2 * sum(bool(_JSON_ARRAY.fullmatch(text)) for text in lines) > len(lines)


def parse_sequences(
    lines: Iterable[Line], size: int, separator: str | None, reject: Callable[[Any, str], None]
) -> Iterator[Sequences]:
    """`size` sequences at a time. `reject` is told the place and the fault of each line that is not one."""
    filled = ((place, text.strip()) for place, text in lines if text.strip())
    sample = list(islice(filled, _SAMPLE_LINES))
    split, marks_steps = _splitter([text for _, text in sample], separator)

    def parsed() -> Iterator[list[str]]:
        for place, text in chain(sample, filled):
            try:
                if not text.isascii() and _SURROGATE.search(text):
                    raise ValueError("the text is not UTF-8: pass --encoding, such as cp1252")
                if words := split(text):
                    yield words
            except (ValueError, csv.Error, RecursionError) as fault:
                reject(place, str(fault))

    sequences = parsed()
    while chunk := list(islice(sequences, size)):
        yield Sequences.of(chunk, marks_steps)


def from_lists(sequences: Iterable[Any], size: int) -> Iterator[Sequences]:
    """From Python: each sequence is a list of steps, and a step is a name or a collection of names."""
    is_column = hasattr(sequences, "__array__")  # Any other iterable may be too long to hold.
    numbered = enumerate(as_list(sequences) if is_column else sequences, 1)
    while chunk := list(islice(numbered, size)):
        words = []
        for number, sequence in chunk:
            try:
                words.append(_flattened(sequence))
            except ValueError as fault:
                raise InputError(f"Sequence {number:,}: {fault}.") from None
        yield Sequences.of(words, marks_steps=True)


def _splitter(sample: list[str], separator: str | None) -> tuple[Callable[[str], list[str]], bool]:
    if separator is not None:
        separator = _SEPARATORS.get(separator, separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(f"--separator {separator!r} must be one character, 'tab' or 'space'.")
        return lambda text: _split_names(text, separator), False
    if _is_spmf(sample):
        return _Spmf().split, True
    if _are_arrays(sample):
        return lambda text: _flattened(json.loads(text)), True
    separator = _separator_of([text for text in sample if not text.startswith(("# ", "{"))])
    return lambda text: _split_names(text, separator), False


def _separator_of(sample: list[str]) -> str:
    mark = guess_separator(sample, "\t,;")
    if mark is None:
        return " "
    names = {name.strip('" ') for text in sample if mark in text for name in text.split(mark)}
    unclear = [text for text in sample if mark not in text and " " in text and text.strip('"') not in names]
    if 10 * len(unclear) > len(sample):
        raise InputError(
            f"Some lines have {mark!r} between their events, and others only spaces, as in "
            f"{unclear[0][:60]!r}. Pass --separator {'tab' if mark.isspace() else repr(mark)} or "
            "--separator space."
        )
    return mark


def _split_names(text: str, separator: str) -> list[str]:
    if text.startswith("# "):
        return []
    if text.startswith('{"'):
        raise ValueError("it is a JSON object, not a sequence")
    if '"' in text:
        fields = next(split_rows([text], separator))
    else:
        fields = text.split(None if separator == " " else separator)
    return list(filter(None, map(str.strip, fields)))


class _Spmf:
    def __init__(self) -> None:
        self._names = {"-1": _STEP_END, "-2": _STEP_END}

    def split(self, text: str) -> list[str]:
        if text[0] in "#%@":
            if named := _SPMF_NAME.fullmatch(text):
                self._names[named[1]] = named[2]
            return []
        words = text.split()
        if words[-1] not in ("-1", "-2") or "-2" in words[:-1]:
            raise ValueError("in SPMF's format a line is one sequence, and ends with -1 -2")
        if "<" in text:
            words = [word for word in words if not re.fullmatch(r"<\d+>", word)]  # times, which order repeats
        return list(map(self._names.get, words, words, strict=True))


def _flattened(sequence: Any) -> list[str]:
    if isinstance(sequence, str | bytes | Mapping | Set) or not isinstance(sequence, Iterable):
        raise ValueError(f"{shown(sequence)} is not a list of events. Pass lists of names, or a whole frame")
    words = []
    for step in sequence if type(sequence) is list else as_list(sequence):
        for name in sorted(step, key=str) if isinstance(step, list | tuple | Set | np.ndarray) else [step]:
            if not isinstance(name, str | int | np.integer) or name == "" or _SURROGATE.search(str(name)):
                raise ValueError(f"{str(name)[:60]!r} is not an event's name")
            words.append(str(name))
        words.append(_STEP_END)
    return [*words, _STEP_END]
