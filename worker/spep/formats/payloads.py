"""Payloads that describe themselves: JSON, msgpack and plain text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from spep.formats.nesting import MAX_NESTING, json_is_too_deep, msgpack_is_too_deep
from spep.formats.paths import dig, shape_of
from spep.formats.values import (
    MAX_RECORD_BYTES,
    PAYLOAD,
    Cause,
    Causes,
    NeedsRegistry,
    NotUnicode,
    Unreadable,
    convert_each,
)
from spep.settings.input import InputSettings

Decode = Callable[[bytes], Any]

JSON, MSGPACK, TEXT = "JSON", "msgpack", "text"

SCHEMA_PREFIX_BYTES = {0: 5, 1: 17}
"""By its first byte, the length of a Schema Registry prefix: an id or a GUID."""

DECODE_ERRORS = (msgspec.DecodeError, ValueError, RecursionError, OverflowError, TypeError)

_MSGPACK_MAPS = bytes([*range(0x80, 0x90), 0xDE, 0xDF])
_MSGPACK_LISTS = bytes([*range(0x90, 0xA0), 0xDC, 0xDD])
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_GLUE_PREFIXES = (b"\x03\x00", b"\x03\x05")
"""The header's version, and whether the rest is compressed."""
_APICURIO_PREFIX = bytes(5)
"""Its ids have 8 bytes, so they start as Confluent's id 0 would."""
_is_structured = re.compile(rb"[\x00\x01\x03\x80-\x8f\xde\xdf]|(?:\xef\xbb\xbf)?\s*\{").match
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|-?(?:NaN|Infinity)', re.DOTALL)


class PayloadDecoder:
    """Decodes payloads to dictionaries that hold the given paths, or with None all their fields."""

    def __init__(self, settings: InputSettings, paths: Sequence[str] | None) -> None:
        self._paths = paths or ()
        shape: Any = dict[Any, Any] if paths is None else shape_of(paths)
        json_shape: Any = dict[str, Any] if paths is None else shape
        self._msgpack_starts = _MSGPACK_MAPS
        if settings.each is not None:
            shape, json_shape = dict[Any, Any] | list[Any], dict[str, Any] | list[Any]
            self._msgpack_starts += _MSGPACK_LISTS
        self._decoders: dict[str, Decode] = {
            JSON: msgspec.json.Decoder(json_shape).decode,
            MSGPACK: msgspec.msgpack.Decoder(shape).decode,
        }
        self._format = "text" if settings.is_text else settings.format
        self._pattern = settings.pattern
        self._may_be_log_lines = settings.templates and settings.format == "auto" and settings.each is None
        self._text_field = settings.line_field if settings.templates else "event"

    def columns(self, payloads: Sequence[bytes], causes: Causes) -> dict[str, list[Any]]:
        if (texts := self._plain_texts(payloads)) is not None:
            return {path: texts if path == self._text_field else [None] * len(texts) for path in self._paths}
        documents = self.decode_all(payloads, causes)
        return {path: dig(documents, path) for path in self._paths}

    def decode_all(self, payloads: Sequence[bytes], causes: Causes) -> list[Any]:
        if payloads and (kind := self.kind_of(payloads[0])) != TEXT:
            skip = self.prefix_bytes(payloads[0])
            longest = max(map(len, payloads))
            if longest <= MAX_RECORD_BYTES and (not skip or all_start_with(payloads, payloads[0][:1])):
                bodies = [payload[skip:] for payload in payloads] if skip else payloads
                if longest <= MAX_NESTING or not any(_is_too_deep(body, kind) for body in bodies):
                    return self._decode_alike(self._decoders[kind], bodies, payloads, causes)
        return convert_each(self.decode, payloads, causes, PAYLOAD, {})

    def decode(self, payload: bytes) -> Any:
        check_size(payload)
        kind, skip = self.kind_of(payload), self.prefix_bytes(payload)
        if kind == TEXT:
            return self._text(payload)
        body = payload[skip:].removeprefix(_BYTE_ORDER_MARK)
        if _is_too_deep(body, kind):
            raise Unreadable(f"is nested too deeply, at over {MAX_NESTING:,} levels")
        try:
            return self._decoders[kind](body)
        except DECODE_ERRORS as error:
            # Python and others write NaN and Infinity, which JSON lacks. They count as null.
            if kind == JSON and (b"NaN" in body or b"Infinity" in body):
                with suppress(*DECODE_ERRORS):
                    without = _STRING_OR_NAN.sub(lambda match: match[1] or b"null", body)
                    return self._decoders[kind](without)
            raise _diagnosis(payload, body, kind, bool(skip), error) from None

    def kind_of(self, payload: bytes) -> str:
        if self._format != "auto":
            return {"msgpack": MSGPACK, "text": TEXT}.get(self._format, JSON)
        if self._may_be_log_lines and not _is_structured(payload):
            return TEXT
        return MSGPACK if payload and payload[0] in self._msgpack_starts else JSON

    def prefix_bytes(self, payload: bytes) -> int:
        return SCHEMA_PREFIX_BYTES.get(payload[0], 0) if payload and self._format != "msgpack" else 0

    def _decode_alike(
        self, fast: Decode, bodies: Sequence[bytes], payloads: Sequence[bytes], causes: Causes
    ) -> list[Any]:
        """`fast` fails on a payload of any other kind, so each ends up as `decode` alone would have it."""
        documents: list[Any] = []
        decoded = map(fast, bodies)
        while len(documents) < len(payloads):
            try:
                documents.extend(decoded)
            except DECODE_ERRORS:
                try:
                    documents.append(self.decode(payloads[len(documents)]))
                except Unreadable as error:
                    causes[len(documents)] = Cause.of(PAYLOAD, error)
                    documents.append({})
        return documents

    def _plain_texts(self, payloads: Sequence[bytes]) -> list[str] | None:
        """What `_text` finds in each payload, if all are readable text and there is no pattern."""
        if not payloads or self._pattern or self.kind_of(payloads[0]) != TEXT:
            return None
        if self._format == "auto" and not _all_start_as_text(payloads) and any(map(_is_structured, payloads)):
            return None
        with suppress(UnicodeDecodeError):
            if max(map(len, payloads)) <= MAX_RECORD_BYTES:
                return list(map(str.strip, map(bytes.decode, payloads)))
        return None

    def _text(self, payload: bytes) -> dict[str, Any]:
        try:
            text = payload.decode().strip()
        except UnicodeDecodeError:
            raise NotUnicode("is not UTF-8 text") from None
        if self._pattern is None:
            return {self._text_field: text}
        if match := self._pattern.search(text):
            return match.groupdict()
        raise Unreadable("does not match --text-pattern")


def _is_too_deep(body: bytes, kind: str) -> bool:
    return len(body) > MAX_NESTING and (json_is_too_deep if kind == JSON else msgpack_is_too_deep)(body)


def _diagnosis(payload: bytes, body: bytes, kind: str, has_prefix: bool, error: Exception) -> Unreadable:
    if payload.startswith((_APICURIO_PREFIX, *_GLUE_PREFIXES)):
        return unsupported_framing("AWS Glue" if payload[0] else "Apicurio")
    if has_prefix:
        return NeedsRegistry("has a Schema Registry prefix and is not JSON: pass --registry")
    if isinstance(error, UnicodeDecodeError):
        return NotUnicode("is not UTF-8 text")
    if kind == JSON and body.lstrip().startswith((b"[{", b"[ {", b"[\n")):
        return Unreadable("is a JSON list, not an object: if its items are events, pass --each '[*]'")
    if kind == JSON and not body.lstrip().startswith(b"{"):
        return Unreadable("is not a JSON object; for plain text pass --format text, or for logs --templates")
    return Unreadable(f"is not a valid {kind} object: {error}")


def unsupported_framing(registry: str) -> NeedsRegistry:
    return NeedsRegistry(
        f"seems to have {registry}'s framing, which is not supported: have the producer write "
        "Confluent's, or plain JSON"
    )


def check_size(payload: bytes) -> bytes:
    if len(payload) > MAX_RECORD_BYTES:
        raise Unreadable(f"is larger than {MAX_RECORD_BYTES // 2**20} MiB")
    return payload


def all_start_with(payloads: Sequence[bytes], start: bytes) -> bool:
    # The others sort between these two, and comparing is much cheaper than calling a method.
    return min(payloads).startswith(start) and max(payloads).startswith(start)


def _all_start_as_text(payloads: Sequence[bytes]) -> bool:
    return min(payloads) >= b"!" and max(payloads) < b"{"
