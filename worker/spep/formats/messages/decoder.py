"""Kafka records to events. What a record becomes depends on it and the settings alone, never on the
records around it: a restore reads them again in other polls, and must get the same."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.errors import InputError
from spep.events import MAX_TIME, Events
from spep.formats.extraction import Extractor
from spep.formats.fields import values_of
from spep.formats.items import Items, ListWatcher
from spep.formats.messages.poll import SCHEMA_HEADERS, PartDecoder, Poll
from spep.formats.messages.poll import Message as Message
from spep.formats.paths import dig, leaves
from spep.formats.values import Cause, Causes, bytes_as_text
from spep.formats.values import RegistryUnavailable as RegistryUnavailable
from spep.settings.input import (
    HEADER,
    KEY_FIELD,
    NONE,
    RECORD_KEY,
    RECORD_TIME,
    RECORD_TOPIC,
    FieldTemplate,
    InputSettings,
)

_OUTSIDE_PAYLOAD = (HEADER, KEY_FIELD, "record:")
_CLOUD_EVENT_HEADER = "ce_type"
_EVENTS_TO_JUDGE_CONTEXT = 1000


class Reject(NamedTuple):
    message: Message
    cause: str
    row: int = 0
    """The index of the record among those that were read."""


class Decoded(NamedTuple):
    events: Events
    rejects: list[Reject]
    """At most one for a record. Under --each, its other items may be among the events."""
    tombstones: int
    filtered: int
    """Dropped by --where or --ignore."""
    rows: NDArray[np.int64]
    """For each event, the index of its record among those that were read."""
    offsets: NDArray[np.int64]
    """Of each record that was read."""


def record_offsets(messages: Sequence[Message]) -> NDArray[np.int64]:
    return np.fromiter([message.offset() for message in messages], np.int64, len(messages))


class RecordReader:
    def __init__(self, settings: InputSettings, context: Sequence[str] = ()) -> None:
        if settings.format in ("csv", "xlsx", "parquet", "xes"):
            raise InputError(f"--format {settings.format} is for files. A topic's records need another.")
        if settings.time == NONE:
            raise InputError("--time none is for files. Without --time, a record's timestamp is used.")
        self.settings = settings
        self.warnings: list[str] = []
        """About the records read so far. Callers may clear it."""
        key = FieldTemplate.of(RECORD_KEY) if settings.key_source == "record" else settings.key_template
        self._extractor = Extractor(
            settings, key=key, time=settings.time_template, needs_key=True, context=context
        )
        fields = settings.fields(self._extractor.context)
        self._paths = [field for field in fields if not field.startswith(_OUTSIDE_PAYLOAD)]
        self._needs_payload = not set(self._paths).isdisjoint(settings.fields())
        self._lists = ListWatcher(self._paths if settings.each is None else ())
        self._parts = PartDecoder(settings, list(dict.fromkeys([*self._paths, *self._lists.paths])))
        self._header_names = [field.removeprefix(HEADER) for field in fields if field.startswith(HEADER)]
        self._header_names += self._parts.header_names
        self._empty_context, self._events = set(range(len(context))), 0

    def read(self, messages: Sequence[Message]) -> Decoded:
        """Decode records of any partitions and topics, keeping their order. Raises RegistryUnavailable."""
        polled, present = messages, np.arange(len(messages))
        payloads = [message.value() for message in messages]
        dataless: list[int] = []
        if not all(payloads):
            kept = [row for row, message in enumerate(polled) if not self._is_tombstone(message)]
            present, messages = np.array(kept, np.int64), [polled[row] for row in kept]
            dataless = [place for place, row in enumerate(kept) if payloads[row] is None]
            payloads = [payloads[row] or b"" for row in kept]
        tombstones, poll = len(polled) - len(messages), Poll(messages, self._header_names)
        undecoded: Causes = {}
        if self.settings.each is None:
            columns = self._columns(poll, payloads, dataless, undecoded)
        else:  # From here on, each item stands for a record.
            items = Items(
                self._parts.documents(poll, "value", payloads, undecoded), self.settings.each_steps, undecoded
            )
            columns, undecoded = {path: items.column(path) for path in self._paths}, items.causes
            poll, present = poll.take(items.rows), present[items.rows]
        events, causes, filtered = self._extract(poll, columns, undecoded)
        rows, offsets = present[events.offsets], record_offsets(polled)
        if self._empty_context:
            self._warn_of_empty_context(events)
        events = events._replace(offsets=offsets[rows])
        return Decoded(events, _rejects(polled, present, causes), tombstones, filtered, rows, offsets)

    def fields_of(self, messages: Sequence[Message], causes: Causes) -> list[dict[str, Any]]:
        """All that the settings could name in each record, and why payloads could not be decoded. Under
        --each, the fields are those of the record's first item."""
        documents, keys = (
            self.documents_of(messages, causes),
            self._key_documents(Poll(messages, self._header_names)),
        )
        return [
            self._payload_fields(document)
            | dict(leaves(key, KEY_FIELD))
            | {
                HEADER + name: value and bytes_as_text(value)
                for name, value in message.headers() or ()
                if name not in SCHEMA_HEADERS.values()
            }
            for message, document, key in zip(messages, documents, keys, strict=True)
        ]

    def documents_of(self, messages: Sequence[Message], causes: Causes | None = None) -> list[Any]:
        """Each whole payload, or an empty one where it cannot be decoded."""
        poll, payloads = Poll(messages, self._header_names), [message.value() or b"" for message in messages]
        return self._parts.documents(poll, "value", payloads, {} if causes is None else causes)

    def format_of(self, message: Message) -> str:
        """The encoding of a payload that can be decoded."""
        return self._parts.kind_of(message)

    def keys_of(self, messages: Sequence[Message]) -> list[str]:
        return list(values_of(self._parts.key_texts(Poll(messages, self._header_names))))

    def _is_tombstone(self, message: Message) -> bool:
        """A CloudEvent may have no data either. It is an event, if the payload is not needed to name it."""
        if message.value() is not None:
            return False
        is_named_inside = any(field in self._paths for field in self.settings.event_template.fields)
        is_cloud_event = _CLOUD_EVENT_HEADER in dict(message.headers() or ())
        return is_named_inside or self.settings.each is not None or not is_cloud_event

    def _columns(
        self, poll: Poll, payloads: list[bytes], dataless: list[int], undecoded: Causes
    ) -> dict[str, Any]:
        causes: Causes = {}
        columns = self._parts.columns(poll, payloads, causes) if self._paths else {}
        if self._lists.paths:
            self.warnings += self._lists.warnings(
                {path: values_of(columns[path]) for path in self._lists.paths}
            )
        # Context fields alone never get a record rejected.
        for row in causes.keys() - set(dataless) if self._needs_payload else ():
            undecoded[row] = causes[row]
        return columns

    def _extract(self, poll: Poll, columns: dict[str, Any], undecoded: Causes) -> tuple[Events, Causes, int]:
        times = None if self.settings.time_template else _timestamps(poll.messages, undecoded)
        events, causes, filtered, _ = self._extractor.extract(
            lambda field: columns[field] if field in columns else self._outside_payload(poll, field),
            len(poll.messages),
            undecoded,
            (message.timestamp()[1] for message in poll.messages),
        )
        return events if times is None else events._replace(times=times[events.offsets]), causes, filtered

    def _outside_payload(self, poll: Poll, field: str) -> Any:
        if field == RECORD_KEY:
            return self._parts.key_texts(poll)
        if field == RECORD_TIME:
            return [message.timestamp()[1] for message in poll.messages]
        if field == RECORD_TOPIC:
            return [message.topic() for message in poll.messages]
        if field.startswith(HEADER):
            return poll.headers[field.removeprefix(HEADER)]
        return dig(self._key_documents(poll), field.removeprefix(KEY_FIELD))

    def _key_documents(self, poll: Poll) -> list[Any]:
        keys = poll.keys()
        if not any(keys):
            return [None] * len(keys)
        return self._parts.documents(poll, "key", keys, {})

    def _payload_fields(self, document: Any) -> dict[str, Any]:
        if self.settings.each is not None:
            items = Items([document], self.settings.each_steps, {})
            if len(items.rows) and not items.causes:
                return items.fields(0)
        return dict(leaves(document))

    def _warn_of_empty_context(self, events: Events) -> None:
        """A missing value is no error, so a misspelled field would otherwise go unnoticed."""
        self._empty_context = {
            field for field in self._empty_context if not events.context[field].lengths().any()
        }
        self._events += events.size
        while self._events >= _EVENTS_TO_JUDGE_CONTEXT and self._empty_context:
            field = self._extractor.context[self._empty_context.pop()]
            self.warnings.append(
                f"--context {field} has had no value in {self._events:,} events. Check its name."
            )


def _rejects(messages: Sequence[Message], rows: NDArray[np.int64], causes: Causes) -> list[Reject]:
    """One for each record, with the cause of its first rejected item. `rows` has each item's record."""
    firsts: dict[int, Cause] = {}
    for item, cause in causes.items():
        firsts.setdefault(int(rows[item]), cause)
    rejected, sizes = Counter(rows[list(causes)].tolist()), np.bincount(rows) if causes else rows
    return [
        Reject(
            messages[row],
            f"{cause} ({rejected[row]:,} of {sizes[row]:,} items)" if sizes[row] > 1 else str(cause),
            row,
        )
        for row, cause in firsts.items()
    ]


def _timestamps(messages: Sequence[Message], causes: Causes) -> Any:
    times = np.fromiter([message.timestamp()[1] for message in messages], np.int64)
    # As unsigned numbers, the -1 of a record without a timestamp is out of range too.
    for row in np.flatnonzero(times.view(np.uint64) > MAX_TIME).tolist():
        causes.setdefault(row, Cause("the record", "has no valid timestamp: name a field with --time"))
    return times
