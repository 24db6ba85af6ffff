"""Cuts JSON that spans lines into objects, and an object that wraps a whole export into smaller ones."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import msgspec
import numpy as np

from spep.errors import InputError
from spep.formats.files.input_file import InputFile
from spep.formats.values import shown
from spep.settings.input import MAX_PATH_STEPS

_MAX_OBJECT_BYTES = 2**30
_PART_BYTES = 2**16
_KEPT_ENTRIES = 200
_OPEN, _CLOSE, _QUOTE = 1, -1, 2
_CODES = bytes({"{": _OPEN, "}": _CLOSE % 256, '"': _QUOTE}.get(chr(byte), 0) for byte in range(256))
_one_level = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw] | str).decode


def json_objects(file: InputFile) -> Iterator[list[bytes]]:
    """The outermost objects, in batches. They may follow one another, or be the items of lists."""
    scanner, open_lists, size = _Scanner(), 0, 0
    unfinished: list[bytes] = []
    for block in file.blocks(whole_lines=False):
        text = block.encode(errors="surrogateescape")
        pieces = [text[start:stop] for start, stop in pairwise([0, *scanner.bounds(text), len(text)])]
        objects, between = pieces[not unfinished :: 2], b"".join(pieces[bool(unfinished) :: 2])
        open_lists += between.count(b"[") - between.count(b"]")
        if stray := between.translate(None, b"[], \t\n"):
            found = shown(stray.decode(errors="replace"))
            raise InputError(f"{file.name} is not a JSON list of objects: {found} lies outside them.")
        if unfinished and len(pieces) > 1:
            objects[0], unfinished, size = b"".join([*unfinished, objects[0]]), [], 0
        if scanner.depth:
            unfinished.append(objects.pop())
            if (size := size + len(unfinished[-1])) > _MAX_OBJECT_BYTES:
                raise InputError(
                    f"{file.name} has a JSON object larger than 1 GiB. If it holds a list of events, write "
                    "that out, as `jq '.items'` does for the field 'items'."
                )
        if objects:
            yield objects
    if unfinished or open_lists:
        raise InputError(f"{file.name} is not a JSON list: it is cut short, or a bracket is left open.")


class _Scanner:
    """Follows braces and strings from one block of text to the next."""

    def __init__(self) -> None:
        self.depth, self._in_string, self._backslash = 0, False, b""

    def bounds(self, text: bytes) -> list[int]:
        """Where outermost objects start or stop."""
        text = (self._backslash + text).replace(b"\\\\", b"__").replace(b'\\"', b"__")[len(self._backslash) :]
        codes = np.frombuffer(text.translate(_CODES), np.int8)
        places = np.flatnonzero(codes != 0)
        is_quote = codes[places] == _QUOTE
        places = places[~is_quote & (np.logical_xor.accumulate(is_quote) == self._in_string)]
        closes = codes[places] == _CLOSE
        depths = self.depth + np.cumsum(codes[places])
        self.depth += int(codes[places].sum())
        self._in_string ^= bool(np.count_nonzero(is_quote) % 2)
        self._backslash = b"\\" * text.endswith(b"\\")
        return list((places + closes)[depths + closes == 1].tolist())


def in_parts(value: Any, steps: Sequence[str], depth: int = 0) -> Iterator[bytes]:
    """Copies of a JSON value that share out the items under `steps`, so that few are decoded at a time."""
    inner = _opened(value, depth)
    if isinstance(inner, list):
        items: list[bytes] = []
        size = 0
        for item in inner:
            for part in in_parts(item, steps, depth + 1) if steps else [item]:
                if size > _PART_BYTES:
                    yield b"[%b]" % b",".join(items)
                    items, size = [], 0
                items.append(part)
                size += len(part)
        yield b"[%b]" % b",".join(items)
    elif isinstance(inner, dict) and steps and steps[0] in inner:
        below = inner.pop(steps[0])
        around = {name: msgspec.Raw(shortened(other)) for name, other in inner.items()}
        for part in in_parts(below, steps[1:], depth + 1):
            yield msgspec.json.encode(around | {steps[0]: msgspec.Raw(part)})
    else:
        yield bytes(value)


def shortened(value: Any, depth: int = 0) -> bytes:
    """A JSON value with only the first entries of its large lists and objects."""
    inner = _opened(value, depth)
    if isinstance(inner, list):
        count = min(len(inner) * _PART_BYTES // len(value) + 1, _KEPT_ENTRIES)
        return b"[%b]" % b",".join(shortened(item, depth + 1) for item in inner[:count])
    if isinstance(inner, dict):
        kept = islice(inner, _KEPT_ENTRIES)
        return msgspec.json.encode({name: msgspec.Raw(shortened(inner[name], depth + 1)) for name in kept})
    return bytes(value)


def _opened(value: Any, depth: int) -> Any:
    """The entries of a large value, still as JSON. None if it is small, or deeper than any path leads."""
    if len(value) <= _PART_BYTES or depth > 2 * MAX_PATH_STEPS:
        return None
    try:
        return _one_level(value)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return None  # The payload's decoder will say what is wrong.
