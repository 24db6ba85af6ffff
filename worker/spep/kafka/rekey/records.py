"""The records of `<name>.events`.

An event is keyed by its key; its value is its time in 8 bytes, then its name, then for each context field
the byte 0xFF and the field's text. What the input held besides events travels as notes in JSON, so that the
models count it and write its dead letters as they always do.
"""

import operator

import msgspec
import numpy as np
from confluent_kafka import Message
from numpy.typing import NDArray

from spep.events import Events, Texts
from spep.formats.messages.decoder import Decoded, Reject, record_offsets

_TIME = np.dtype(">i8")
_TIME_STARTS = (0x00, 0xFF)
"""Every time from the year 1 to 9999 starts with one of these bytes, and JSON never does."""
_SEPARATOR = b"\xff"
"""UTF-8 never has this byte."""


class _Rejected(msgspec.Struct, tag="rejected"):
    cause: str
    topic: str | None
    partition: int | None
    offset: int | None
    key: bytes | None = None
    value: bytes | None = None


class _Skipped(msgspec.Struct, tag="skipped"):
    tombstones: int
    filtered: int


_decode_note = msgspec.json.Decoder(_Rejected | _Skipped).decode


def event_values(events: Events) -> list[bytes]:
    times: list[bytes] = events.times.astype(_TIME).view("V8").tolist()
    texts = events.names.to_utf8()
    if events.context:
        texts = list(map(_SEPARATOR.join, zip(texts, *map(Texts.to_utf8, events.context), strict=True)))
    return list(map(operator.add, times, texts, strict=True))


def rejected_note(reject: Reject, payload_bytes: int | None) -> bytes:
    message = reject.message
    payload = []
    if payload_bytes is not None:
        # One byte more than a dead letter holds, so that it can tell that it is truncated.
        payload = [part and part[: payload_bytes + 1] for part in (message.key(), message.value())]
    place = message.topic(), message.partition(), message.offset()
    return msgspec.json.encode(_Rejected(reject.cause, *place, *payload))


def skipped_note(tombstones: int, filtered: int) -> bytes:
    return msgspec.json.encode(_Skipped(tombstones, filtered))


def decode(messages: list[Message], context_fields: int = 0) -> Decoded:
    values = Texts.of_utf8([message.value() or b"" for message in messages])
    rows = np.flatnonzero(values.lengths() > _TIME.itemsize)
    rows = rows[np.isin(values.data[values.bounds[rows]], _TIME_STARTS)]
    separators = np.flatnonzero(values.data == _SEPARATOR[0])
    before, through = separators.searchsorted([values.bounds[rows] + _TIME.itemsize, values.bounds[rows + 1]])
    rows = rows[through - before == context_fields]
    offsets = record_offsets(messages)
    if len(rows) == len(messages):
        return Decoded(_events(messages, values, offsets, context_fields), [], 0, 0, rows, offsets)

    rejects, tombstones, filtered = [], 0, 0
    for row in np.setdiff1d(np.arange(len(messages)), rows).tolist():
        try:
            note = _decode_note(messages[row].value() or b"")
        except msgspec.DecodeError:
            rejects.append(Reject(messages[row], "spep did not write this record", row))
            continue
        if isinstance(note, _Skipped):
            tombstones, filtered = tombstones + note.tombstones, filtered + note.filtered
        else:
            original = Message(note.topic, note.partition, note.offset, key=note.key, value=note.value)
            rejects.append(Reject(original, note.cause, row))
    events = _events(
        [messages[row] for row in rows.tolist()], values.take(rows), offsets[rows], context_fields
    )
    return Decoded(events, rejects, tombstones, filtered, rows, offsets)


def _events(
    messages: list[Message], values: Texts, offsets: NDArray[np.int64], context_fields: int
) -> Events:
    time_bytes = (values.bounds[:-1, None] + np.arange(_TIME.itemsize)).ravel()
    names = Texts(
        np.delete(values.data, time_bytes), values.bounds - _TIME.itemsize * np.arange(len(values.bounds))
    )
    context = []
    if context_fields:
        texts, width = names.to_utf8(), 1 + context_fields  # which splits at each separator too
        names, *context = (Texts.of_utf8(texts[column::width]) for column in range(width))
    return Events(
        values.data[time_bytes].view(_TIME).astype(np.int64),
        Texts.of_utf8([message.key() or b"" for message in messages]),
        names,
        offsets,
        context=tuple(context),
    )
