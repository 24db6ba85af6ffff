"""Kafka records to events. What a record becomes depends on it and the settings alone, never on the
records around it: a restore reads them again in other polls, and must get the same."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spep.errors import InputError, SpepError
from spep.events import MAX_TIME, Events
from spep.formats.extraction import Extractor
from spep.formats.paths import dig, leaves
from spep.formats.payloads import PayloadDecoder
from spep.formats.values import Causes, bytes_as_text
from spep.settings.input import (
    HEADER,
    KEY_FIELD,
    NONE,
    RECORD_KEY,
    RECORD_TIME,
    RECORD_TOPIC,
    InputSettings,
    Template,
)

Message = Any
"""A `confluent_kafka.Message` that is not an error."""

_PRINTABLE_ASCII = bytes(range(32, 128))


class RegistryUnavailable(SpepError):
    """The Schema Registry gave no answer. Nothing was rejected: wait, and read the same records again."""


class Reject(NamedTuple):
    message: Message
    cause: str


class Decoded(NamedTuple):
    events: Events
    rejects: list[Reject]
    tombstones: int
    filtered: int
    """Dropped by --where or --ignore."""


class RecordReader:
    def __init__(self, settings: InputSettings) -> None:
        if settings.format in ("csv", "xlsx", "parquet"):
            raise InputError(f"--format {settings.format} is for files. A topic's records need another.")
        if settings.time == NONE:
            raise InputError("--time none is for files. Without --time, a record's timestamp is used.")
        self.settings = settings
        key = Template("{}", (RECORD_KEY,)) if settings.key_source == "record" else settings.key_template
        self._extractor = Extractor(settings, key=key, time=settings.time_field, needs_key=True)
        fields = settings.fields()
        paths = [field for field in fields if not field.startswith((HEADER, KEY_FIELD, "record:"))]
        self._reads_payload = bool(paths)
        self._payloads = PayloadDecoder(settings, paths)
        self._whole_payloads = PayloadDecoder(settings, None)
        self._key_documents = PayloadDecoder(InputSettings(), None)

    def read(self, messages: Sequence[Message]) -> Decoded:
        payloads = [message.value() for message in messages]
        polled = len(messages)
        if not all(payloads):
            messages = [message for message in messages if message.value() is not None]
            payloads = [payload for payload in payloads if payload is not None]
        undecoded: Causes = {}
        documents = self._payloads.decode_all(payloads, undecoded) if self._reads_payload else []
        times = None if self.settings.time_field else _timestamps(messages, undecoded)

        def fetch(field: str) -> Any:
            if field == RECORD_KEY:
                return self._keys(messages)
            if field == RECORD_TIME:
                return [message.timestamp()[1] for message in messages]
            if field == RECORD_TOPIC:
                return [message.topic() for message in messages]
            if field.startswith(HEADER):
                return _header(messages, field.removeprefix(HEADER))
            if field.startswith(KEY_FIELD):
                return dig(self._decode_keys(messages), field.removeprefix(KEY_FIELD))
            return dig(documents, field)

        events, causes, filtered = self._extractor.extract(fetch, len(messages), undecoded)
        offsets = np.array([message.offset() for message in messages], np.int64)
        rows = events.offsets
        events = Events(
            events.times if times is None else times[rows], events.keys, events.names, offsets[rows]
        )
        rejects = [Reject(messages[row], cause) for row, cause in causes.items()]
        return Decoded(events, rejects, polled - len(messages), filtered)

    def fields_of(self, messages: Sequence[Message]) -> list[dict[str, Any]]:
        """All that --event, --key or --time could name in each record, for showing to the user."""
        documents = self._whole_payloads.decode_all([message.value() or b"" for message in messages], {})
        return [
            dict(leaves(document))
            | dict(leaves(key, KEY_FIELD))
            | {HEADER + name: value and bytes_as_text(value) for name, value in message.headers() or ()}
            for message, document, key in zip(messages, documents, self._decode_keys(messages), strict=True)
        ]

    def _keys(self, messages: Sequence[Message]) -> list[str]:
        keys = [message.key() or b"" for message in messages]
        if b"".join(keys).translate(None, _PRINTABLE_ASCII):
            return list(map(bytes_as_text, keys))
        return list(map(bytes.decode, keys))

    def _decode_keys(self, messages: Sequence[Message]) -> list[Any]:
        return self._key_documents.decode_all([message.key() or b"" for message in messages], {})


def _timestamps(messages: Sequence[Message], causes: Causes) -> Any:
    times = np.array([message.timestamp()[1] for message in messages], np.int64)
    # As unsigned numbers, the -1 of a record without a timestamp is out of range too.
    for row in np.flatnonzero(times.view(np.uint64) > MAX_TIME).tolist():
        causes.setdefault(row, "the record has no valid timestamp: name a field with --time")
    return times


def _header(messages: Sequence[Message], name: str) -> list[bytes | None]:
    return [dict(message.headers() or ()).get(name) for message in messages]
