"""Protobuf payloads, read with message classes built from the registry's descriptors."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from importlib import import_module
from operator import attrgetter
from typing import Any

# Importing this also loads the well-known types, which a registry does not list among references.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationError
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from spep.formats.paths import dig
from spep.formats.payloads import all_start_with
from spep.formats.values import PAYLOAD, Causes, EpochMilliseconds, Unreadable, convert_each

_INVALID = "is not valid Protobuf for its schema"
_GOOGLE_TYPE = re.compile(r"google/type/[a-z_]+\.proto")


def codec(text: str, references: list[tuple[str, str]], paths: Sequence[str]) -> ProtobufCodec:
    if ";" in text:
        raise Unreadable("has a Protobuf schema that the registry gives only as source, not as a descriptor")
    pool = descriptor_pool.DescriptorPool()
    try:
        for name, source in [*references, ("(payload)", text)]:
            file = FileDescriptorProto.FromString(base64.b64decode(source))
            file.name = name
            _add_file(pool, file)
    except (DecodeError, ValueError, TypeError, KeyError, ImportError) as error:
        raise Unreadable(f"has a Protobuf schema that cannot be read: {error}") from None
    return ProtobufCodec(pool, file, paths)


def _add_file(pool: Any, file: Any) -> None:
    for name in file.dependency:
        try:
            pool.FindFileByName(name)
        except KeyError:
            if _GOOGLE_TYPE.fullmatch(name):  # The client loads only some of these.
                import_module(name.replace("/", ".").removesuffix(".proto") + "_pb2")
            well_known = descriptor_pool.Default().FindFileByName(name)
            _add_file(pool, FileDescriptorProto.FromString(well_known.serialized_pb))
    pool.Add(file)


class ProtobufCodec:
    kind = "Protobuf"

    def __init__(self, pool: Any, file: Any, paths: Sequence[str]) -> None:
        self._pool, self._file, self._paths = pool, file, paths
        self._classes: dict[tuple[int, ...], Any] = {}

    def columns(self, payloads: Sequence[bytes], skip: int, causes: Causes) -> dict[str, list[Any]]:
        try:
            message_class, size = self._class_of(payloads[0][skip:])
            start, parse = skip + size, message_class.FromString
            if all_start_with(payloads, payloads[0][:start]):
                messages = [parse(payload[start:]) for payload in payloads]
                return {path: _column(messages, path) for path in self._paths}
        except Unreadable, DecodeError:
            pass
        messages = convert_each(self._parse, [p[skip:] for p in payloads], causes, PAYLOAD, None)
        columns: dict[str, list[Any]] = {path: [None] * len(messages) for path in self._paths}
        for message_class in set(map(type, messages)) - {type(None)}:
            rows = [row for row, message in enumerate(messages) if type(message) is message_class]
            for path, column in columns.items():
                for row, value in zip(rows, _column([messages[row] for row in rows], path), strict=True):
                    column[row] = value
        return columns

    def document(self, body: bytes) -> Any:
        return _plain_message(self._parse(body))

    def _parse(self, body: bytes) -> Any:
        message_class, size = self._class_of(body)
        try:
            return message_class.FromString(body[size:])
        except DecodeError:
            raise Unreadable(_INVALID) from None

    def _class_of(self, body: bytes) -> tuple[Any, int]:
        """A body starts with the place of its message type in the schema. Also gives the size of that."""
        stream, schema_id = io.BytesIO(bytes(5) + body[:64]), SchemaId("PROTOBUF")
        try:
            schema_id.from_bytes(stream)
            place = tuple(schema_id.message_indexes or ())
            if place not in self._classes:
                self._classes[place] = self._find_class(place)
        except SerializationError, EOFError, LookupError:
            raise Unreadable("names a message type that its Protobuf schema lacks") from None
        return self._classes[place], stream.tell() - 5

    def _find_class(self, place: tuple[int, ...]) -> Any:
        names, types = [self._file.package], self._file.message_type
        for index in place:
            names.append(types[index].name)
            types = types[index].nested_type
        return GetMessageClass(self._pool.FindMessageTypeByName(".".join(names).lstrip(".")))


def _column(messages: list[Any], path: str) -> list[Any]:
    """The value at a path in messages of one type, as `dig` would find it in their plain forms."""
    name, _, rest = path.partition(".")
    field = messages[0].DESCRIPTOR.fields_by_name.get(name)
    if field is None:
        return [None] * len(messages)
    values = list(map(attrgetter(name), messages))
    if rest and field.message_type and not field.is_repeated and not _is_well_known(field.message_type):
        values = _column(values, rest)
    else:
        values = list(map(convert, values)) if (convert := _converter(field)) else values
        values = dig(values, rest) if rest else values
    if field.has_presence:
        return [v if message.HasField(name) else None for message, v in zip(messages, values, strict=True)]
    return values


def _plain_message(message: Any) -> Any:
    kind = message.DESCRIPTOR
    if kind.full_name == "google.protobuf.Timestamp":
        return _timestamp(message)
    if not _is_well_known(kind):
        return {
            field.name: _column([message], field.name)[0] for field in kind.fields if _has(message, field)
        }
    try:
        return MessageToDict(message, preserving_proto_field_name=True)
    except TypeError, ValueError, DecodeError:
        return None


def _has(message: Any, field: Any) -> bool:
    return not field.has_presence or bool(message.HasField(field.name))


def _converter(field: Any) -> Callable[[Any], Any] | None:
    """What makes a field's value plain, if it is not already."""
    if field.message_type and field.message_type.GetOptions().map_entry:
        item = _converter(field.message_type.fields_by_name["value"]) or _same
        return lambda entries: {str(key): item(value) for key, value in entries.items()}
    convert: Callable[[Any], Any] | None = None
    if field.enum_type:
        convert = _EnumNames({value.number: value.name for value in field.enum_type.values}).__getitem__
    elif field.message_type:
        convert = (
            _timestamp if field.message_type.full_name == "google.protobuf.Timestamp" else _plain_message
        )
    return (lambda items: list(map(convert or _same, items))) if field.is_repeated else convert


class _EnumNames(dict[int, str]):
    def __missing__(self, number: int) -> str:
        return str(number)


def _timestamp(message: Any) -> EpochMilliseconds:
    return EpochMilliseconds(message.seconds * 1000 + message.nanos // 10**6)


def _is_well_known(kind: Any) -> bool:
    return bool(kind.full_name.startswith("google.protobuf."))


def _same(value: Any) -> Any:
    return value
