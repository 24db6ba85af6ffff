"""Avro payloads. Text, numbers, enums and timestamps are read in place; fastavro reads the rest."""

import io
from collections.abc import Sequence
from typing import Any

import fastavro
import numpy as np
from numpy.typing import NDArray

from spep.events import Texts
from spep.formats.messages.registry.avro_scan import Found, Program
from spep.formats.messages.registry.avro_schema import EPOCH_UNITS, parsed
from spep.formats.paths import dig
from spep.formats.spans import cut
from spep.formats.values import PAYLOAD, Cause, Causes, EpochMilliseconds, Unreadable, convert_each

_INVALID = "is not valid Avro for its schema"
_FLOATS = {"float": "<f4", "double": "<f8"}


def codec(text: str, references: list[tuple[str, str]], paths: Sequence[str]) -> AvroCodec:
    try:
        return AvroCodec(*parsed(text, [source for _, source in references]), list(paths))
    except (
        fastavro.schema.SchemaParseException,
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
    ) as error:
        raise Unreadable(f"has an Avro schema that cannot be read: {error}") from None


class AvroCodec:
    kind = "Avro"

    def __init__(self, schema: Any, named: dict[str, Any], paths: list[str]) -> None:
        self._schema, self._paths = schema, paths
        self._program = Program(schema["fields"][0]["type"], named, paths)
        self._in_place = self._program.reaches_all and all(map(_is_plain, self._program.leaves.values()))

    def columns(self, payloads: Sequence[bytes], skip: int, causes: Causes) -> dict[str, Any]:
        data = b"".join(payloads)
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        ends = np.cumsum(sizes)
        found, valid = self._program.scan(data, ends - sizes + skip, ends)
        if not valid.all():
            found.instruction[:, ~valid] = -1
            for row in np.flatnonzero(~valid).tolist():
                causes.setdefault(row, Cause(PAYLOAD, _INVALID))
        if self._in_place:
            return {path: self._column(data, found, slot) for slot, path in enumerate(self._paths)}
        bodies = [payload[skip:] if whole else None for payload, whole in zip(payloads, valid, strict=True)]
        documents = convert_each(self._decode, bodies, causes, PAYLOAD, None)
        return {path: dig(documents, path) for path in self._paths}

    def document(self, body: bytes) -> Any:
        _, valid = self._program.scan(body, np.array([0]), np.array([len(body)]))
        return self._decode(body if valid[0] else None)

    def _decode(self, body: bytes | None) -> Any:
        if body is None:
            raise Unreadable(_INVALID)
        try:
            # Lone surrogates get the record rejected later, and only if that text is wanted.
            wrapper: Any = fastavro.schemaless_reader(
                io.BytesIO(body), self._schema, handle_unicode_errors="surrogateescape"
            )
            return wrapper["value"]
        except ValueError, LookupError, ArithmeticError, EOFError:
            raise Unreadable(_INVALID) from None

    def _column(self, data: bytes, found: Found, slot: int) -> list[Any] | Texts:
        instructions, numbers, ends = found.instruction[slot], found.number[slot], found.end[slot]
        if instructions[0] >= 0 and (instructions == instructions[0]).all():
            leaf = self._program.leaves[instructions[0]]
            if leaf["type"] == "string":
                texts = cut(np.frombuffer(data, np.uint8), numbers, ends)
                if texts.data.max(initial=0) < 128:  # Then it needs no check that it is UTF-8.
                    return texts
            return _values(leaf, data, numbers, ends)
        column = np.full(len(instructions), None, object)
        for instruction in set(instructions.tolist()) - {-1}:
            rows = instructions == instruction
            values = _values(self._program.leaves[instruction], data, numbers[rows], ends[rows])
            column[rows] = np.fromiter(values, object, len(values))
        return list(column)


def _is_plain(leaf: dict[str, Any]) -> bool:
    if leaf["type"] in ("int", "long"):
        return leaf.get("logicalType") in (None, *EPOCH_UNITS)
    return leaf["type"] in ("string", "enum", "boolean", *_FLOATS)


def _values(
    leaf: dict[str, Any], data: bytes, numbers: NDArray[np.int64], ends: NDArray[np.int64]
) -> list[Any]:
    if leaf["type"] == "string":
        texts = [data[start:end] for start, end in zip(numbers.tolist(), ends.tolist(), strict=True)]
        try:
            return list(map(bytes.decode, texts))
        except UnicodeDecodeError:
            return [text.decode(errors="surrogateescape") for text in texts]
    if leaf["type"] == "enum":
        return list(map(dict(enumerate(leaf["symbols"])).get, numbers.tolist()))
    if leaf["type"] == "boolean":
        return [data[start] != 0 for start in numbers.tolist()]
    if leaf["type"] in _FLOATS:
        floats = cut(np.frombuffer(data, np.uint8), numbers, ends).data.view(_FLOATS[leaf["type"]])
        return list(floats.tolist())
    if size := EPOCH_UNITS.get(leaf.get("logicalType", "")):
        return list(map(EpochMilliseconds, (numbers // size).tolist()))
    return list(numbers.tolist())
