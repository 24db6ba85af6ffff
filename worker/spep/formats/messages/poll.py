"""The parts of a poll's records, each decoded as its topic and headers call for."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from spep.errors import InputError
from spep.formats.extras import needs_extra
from spep.formats.fields import TextColumn, by_group
from spep.formats.messages.keys import key_texts
from spep.formats.payloads import PayloadDecoder, unsupported_framing
from spep.formats.values import PAYLOAD, Cause, Causes, NeedsRegistry
from spep.settings.input import InputSettings
lazy from spep.formats.messages.scanning import ScanningDecoder

Message = Any
"""A `confluent_kafka.Message` that is not an error."""

SCHEMA_HEADERS = {"key": "__key_schema_id", "value": "__value_schema_id"}
_APICURIO_HEADER = "apicurio.value."


class Poll:
    """Records, with the wanted headers as columns."""

    def __init__(self, messages: Sequence[Message], header_names: Sequence[str]) -> None:
        self.messages = messages
        self.headers: dict[str, list[bytes | None]] = {name: [None] * len(messages) for name in header_names}
        for row, message in enumerate(messages if header_names else ()):
            for name, value in message.headers() or ():
                if name in self.headers:
                    self.headers[name][row] = value

    def take(self, rows: NDArray[np.int64]) -> Poll:
        places = rows.tolist()
        poll = Poll([self.messages[row] for row in places], ())
        poll.headers = {name: [values[row] for row in places] for name, values in self.headers.items()}
        return poll

    def keys(self) -> list[bytes]:
        return [message.key() or b"" for message in self.messages]


class Decoder(Protocol):
    def columns(self, payloads: Sequence[bytes], causes: Causes) -> dict[str, Any]:
        """The values at the wanted paths, as a `Fetch` gives them."""

    def decode_all(self, payloads: Sequence[bytes], causes: Causes) -> list[Any]: ...

    def kind_of(self, payload: bytes) -> str: ...


class PartDecoder:
    """Decodes keys and payloads. With a registry, each topic has its own decoders, as a schema's id can
    mean one schema under one subject and another under the next."""

    def __init__(self, settings: InputSettings, paths: Sequence[str]) -> None:
        self._by_subject = _registry_decoders(settings, paths)
        self.header_names = list(SCHEMA_HEADERS.values()) if self._by_subject else []
        """Those that a `Poll` must have."""
        self._fields = ScanningDecoder(settings, paths)
        self._whole = {"value": PayloadDecoder(settings, None), "key": PayloadDecoder(InputSettings(), None)}

    def columns(self, poll: Poll, payloads: list[bytes], causes: Causes) -> dict[str, Any]:
        def read(decoder: Decoder | None, payloads: Sequence[bytes], causes: Causes) -> dict[str, Any]:
            return (decoder or self._fields).columns(payloads, causes)

        return self._read(poll, "value", payloads, causes, read)

    def documents(self, poll: Poll, part: str, data: list[bytes], causes: Causes) -> list[Any]:
        """The whole of each "key" or "value"."""

        def read(decoder: Decoder | None, data: Sequence[bytes], causes: Causes) -> dict[str, Any]:
            return {part: (decoder or self._whole[part]).decode_all(data, causes)}

        return list(self._read(poll, part, data, causes, read)[part])

    def key_texts(self, poll: Poll) -> TextColumn:
        def read(decoder: Any, keys: Sequence[bytes], _: Causes) -> dict[str, Any]:
            return {"key": key_texts(keys, decoder and decoder.key_text)}

        texts: TextColumn = self._read(poll, "key", poll.keys(), {}, read)["key"]
        return texts

    def kind_of(self, message: Message) -> str:
        def read(decoder: Decoder | None, payloads: Sequence[bytes], _: Causes) -> dict[str, Any]:
            return {"kind": [(decoder or self._fields).kind_of(payloads[0])]}

        return str(
            self._read(Poll([message], self.header_names), "value", [message.value()], {}, read)["kind"][0]
        )

    def _read(
        self,
        poll: Poll,
        part: str,
        data: list[bytes],
        causes: Causes,
        read: Callable[[Decoder | None, Sequence[bytes], Causes], dict[str, Any]],
    ) -> dict[str, Any]:
        """Calls `read` with the registry's decoder for each topic, or once with None."""
        if (by_subject := self._by_subject) is None or not data:
            columns = read(None, data, causes)
        else:
            # A schema's id that travels in a header is put in front, as the usual framing has it.
            if any(prefixes := poll.headers[SCHEMA_HEADERS[part]]):
                data = [
                    prefix + each if prefix else each for prefix, each in zip(prefixes, data, strict=True)
                ]
            topics = [message.topic() for message in poll.messages]
            columns = by_group(
                topics, data, causes, lambda topic, *rest: read(by_subject(f"{topic}-{part}"), *rest)
            )
        for row in causes if part == "value" else ():
            causes[row] = self._cause_in_headers(poll.messages[row]) or causes[row]
        return columns

    def _cause_in_headers(self, message: Message) -> Cause | None:
        """Why a payload could not be decoded, if its headers tell."""
        for name, _ in message.headers() or ():
            if name.startswith(_APICURIO_HEADER):
                return Cause.of(PAYLOAD, unsupported_framing("Apicurio"))
            if name == SCHEMA_HEADERS["value"] and self._by_subject is None:
                return Cause(
                    PAYLOAD, "has a Schema Registry header and is not JSON: pass --registry", NeedsRegistry
                )
        return None


def _registry_decoders(settings: InputSettings, paths: Sequence[str]) -> Callable[[str], Decoder] | None:
    if settings.registry is None:
        if settings.format in ("avro", "protobuf"):
            raise InputError(f"--format {settings.format} needs --registry, the URL of the Schema Registry.")
        return None
    with needs_extra("avro"):
        from spep.formats.messages.registry.client import Registry
        from spep.formats.messages.registry.decoder import RegistryDecoder
    registry = Registry(settings)
    return cache(lambda subject: RegistryDecoder(registry, subject, settings, paths))
