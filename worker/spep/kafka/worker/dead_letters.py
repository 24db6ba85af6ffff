"""The record that is written for each input record that could not be read."""

from typing import Any, NamedTuple

import msgspec

from spep.formats.messages.decoder import Reject
from spep.kafka.client.topics import TopicAdmin
from spep.settings.worker import WorkerSettings

MOST_PAYLOAD_BYTES = 300_000
_OTHER_BYTES = 4_000
"""Room for the cause, the place and Kafka's own framing."""


class DeadLetters(NamedTuple):
    payload_bytes: int | None
    """Where a record's key and its value are each cut. None leaves them out."""

    @classmethod
    def fitting(cls, admin: TopicAdmin, topic: str, settings: WorkerSettings) -> DeadLetters:
        """A key and a value, both in base64, must fit one record of that topic."""
        if not settings.dead_letter_payloads:
            return cls(None)
        room = max(admin.max_record_bytes([topic]) - _OTHER_BYTES, 0)
        return cls(min(MOST_PAYLOAD_BYTES, room // 2 * 3 // 4))

    def encode(self, reject: Reject) -> bytes:
        message, most = reject.message, self.payload_bytes
        letter: dict[str, Any] = {
            "cause": reject.cause,
            "topic": message.topic(),
            "partition": message.partition(),
            "offset": message.offset(),
        }
        if most is not None:
            parts = {"key": message.key(), "value": message.value()}
            letter |= {name: part and part[:most] for name, part in parts.items()}
            letter["truncated"] = any(len(part or b"") > most for part in parts.values())
        return msgspec.json.encode(letter)
