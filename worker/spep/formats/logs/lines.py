"""Log lines as columns: their templates, and the fields that are named `log:time`, `log:host` and so on."""

import re
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.errors import InputError
from spep.events import Texts
from spep.formats.logs.headers import MESSAGE, PARTS, find_parts
from spep.formats.logs.ids import addresses, find_ids, id_names, named_ids
from spep.formats.logs.masking import MAX_TEMPLATE_BYTES, write_template
from spep.formats.spans import cut, read_only
from spep.formats.values import kind_of
from spep.kernels.jit import direct, kernel, step
from spep.settings.input import LOG_FIELD, LOG_FIELDS, LOG_ID

_SEVERITIES = ("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug")
_LEVEL_OF_PRIORITY = {str(priority): _SEVERITIES[priority % 8] for priority in range(192)}

_COMPACT_TIME = re.compile(r"(\d\d)?(\d\d)(\d\d)(\d\d)[ T_-](\d\d?):?(\d\d?):?(\d\d?)(?:([.,:])(\d+))?(.*)")
_COMPACT_START = re.compile(rb"\n\d{4}[\d ]")


class LogLines:
    def __init__(self, lines: Texts) -> None:
        self._lines = Texts(read_only(lines.data), read_only(lines.bounds))
        self._spans = np.empty((len(lines.bounds) - 1, len(PARTS), 2), np.int64)
        _find_all_parts(*self._lines, self._spans)

    def templates(self) -> Texts:
        size = len(self._spans)
        out, bounds = np.empty(size * MAX_TEMPLATE_BYTES, np.uint8), np.zeros(size + 1, np.int64)
        _write_all_templates(*self._lines, self._spans, out, bounds)
        return Texts(out[: bounds[-1]].copy(), bounds)

    def field(self, field: str) -> Texts:
        """One of LOG_FIELDS, or LOG_ID and a name. It is empty in a line that lacks it."""
        if field.startswith(LOG_ID):
            return Texts.of(named_ids(self._lines.to_list(), field.removeprefix(LOG_ID)))
        part = field.removeprefix(LOG_FIELD)
        if part == "id":
            spans = np.zeros((len(self._spans), 2), np.int64)
            find_ids(self._lines.data, *self._span("message"), spans)
            return cut(self._lines.data, *spans.T)
        texts = cut(self._lines.data, *self._span("message" if part == "ip" else part))
        if part == "ip":
            return Texts.of(addresses(texts.to_list()))
        if part == "level":
            return _respelled(texts, lambda level: _LEVEL_OF_PRIORITY.get(level, level))
        if part == "time" and _COMPACT_START.search(b"\n".join([b"", *texts.to_utf8()])):
            return _respelled(texts, _readable_time)
        return texts

    def likely_fields(self) -> list[str]:
        """The fields that are worth looking at in these lines, for `inspect`."""
        return [*LOG_FIELDS, *(LOG_ID + name for name in id_names(self.field("log:message").to_list()))]

    def _span(self, part: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        starts, ends = self._spans[:, PARTS.index(part)].T
        return read_only(starts), read_only(ends)


def template(line: str) -> str:
    """The event's name that `--templates` gives a log line. It depends on that line alone.

    >>> template("Mar 14 08:00:54 web1 sshd[812]: Failed password for root from 10.0.0.7 port 4242")
    'Failed password for <*> from <*> port <*>'
    """
    if not isinstance(line, str):
        raise InputError(f"template() takes one line of text, and this is {kind_of(line)}.")
    found, out, text = _scratch.arrays
    return text[: _write_one(line.encode("utf-8", "replace"), found, out)].decode()


class _Scratch(threading.local):
    """For `template`, where making arrays would cost more than the work."""

    def __init__(self) -> None:
        text = bytearray(MAX_TEMPLATE_BYTES)
        self.arrays = np.empty((len(PARTS), 2), np.int64), np.frombuffer(text, np.uint8), text


_scratch = _Scratch()


@kernel
def _find_all_parts(data: Any, bounds: Any, spans: Any) -> None:
    for row in range(len(spans)):
        find_parts(data, bounds[row], bounds[row + 1], spans[row])


@kernel
def _write_all_templates(data: Any, bounds: Any, spans: Any, out: Any, out_bounds: Any) -> None:
    for row in range(len(spans)):
        out_bounds[row + 1] = _write_line(data, bounds[row], spans[row], out, out_bounds[row])


@kernel
def _write_one_template(data: Any, found: Any, out: Any) -> int:
    find_parts(data, 0, len(data), found)
    return _write_line(data, 0, found, out, 0)


_write_one = direct(_write_one_template)


@step
def _write_line(data: Any, line_start: int, found: Any, out: Any, first: int) -> int:
    """A line that is all header, such as a lone ERROR, is its own message."""
    start, end = found[MESSAGE, 0], found[MESSAGE, 1]
    return write_template(data, start if start < end else line_start, end, out, first)


def _respelled(texts: Texts, respell: Callable[[str], str]) -> Texts:
    written = texts.to_list()
    spellings = {text: respell(text) for text in set(written)}
    return Texts.of(list(map(spellings.__getitem__, written)))


def _readable_time(text: str) -> str:
    """Spell out the dates whose order is plain only in a log: `081109 203615`, and glog's `0314 08:00:54`."""
    if not (match := _COMPACT_TIME.fullmatch(text)):
        return (
            f"{text[:2]}-{text[2:]}"
            if text[:4].isdigit() and text[4:5] == " " and text[5:6].isdigit()
            else text
        )
    century, year, month, day, hour, minute, second, mark, fraction, zone = match.groups()
    century = century or ("19" if year >= "69" else "20")
    fraction = fraction.zfill(3) if mark == ":" else fraction or "0"  # After a colon, it counts milliseconds.
    return f"{century}{year}-{month}-{day}T{hour:0>2}:{minute:0>2}:{second:0>2}.{fraction}{zone}"
