"""Fetching schemas, and telling an outage from a schema that does not exist."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from spep.errors import InputError, SpepError
from spep.formats.values import RegistryUnavailable, Unreadable
from spep.settings.input import InputSettings
from spep.settings.secret import given_or_read

# The caller retries, because it must go on polling Kafka meanwhile.
_DEFAULTS = {"timeout": 5, "max.retries": 0}
_NUMERIC = re.compile(r"timeout|max\.retries|retries\..*|cache\..*")
_NO_SUCH_SCHEMA = (40401, 40402, 40403)
_BAD_REQUEST = (400, 404, 422)
_CONTEXT = re.compile(r":\.[^:]*:")
"""As in the subject `:.staging:alarms-value`."""


class _Refused(SpepError):
    pass


class Registry:
    def __init__(self, settings: InputSettings) -> None:
        url = settings.registry.reveal() if settings.registry else ""
        self._address = re.sub(r"(?<=//)[^/]*@", "", url)
        if not url.startswith(("http://", "https://")):
            raise InputError("--registry must be a URL that starts with http:// or https://.")
        properties: dict[str, Any] = {"url": url, **_DEFAULTS}
        if login := given_or_read(settings.registry_auth, settings.registry_auth_file, "--registry-auth"):
            properties["basic.auth.user.info"] = login.reveal()
        try:
            for secret in settings.registry_property:
                name, equals, value = secret.reveal().partition("=")
                if not equals:
                    raise InputError("--registry-property takes name=value")
                properties[name] = float(value) if _NUMERIC.fullmatch(name) else value
            self._client = SchemaRegistryClient(properties)
        except (ValueError, TypeError, OSError) as error:
            raise InputError(f"The Schema Registry settings are wrong: {error}.") from None

    def schema(self, prefix: bytes, subject: str) -> Schema:
        """Protobuf schemas come as serialised descriptors, since only protoc can read their source."""
        schema = self._by_prefix(prefix, subject, None)
        if schema.schema_type == "PROTOBUF":
            schema = self._by_prefix(prefix, subject, "serialized")
        return schema

    def references(self, schema: Schema, prefix: bytes, subject: str) -> list[tuple[str, str]]:
        """The name and text of each schema that this one builds on, after those that it builds on."""
        owner = ""
        if schema.references and prefix[0] == 0:
            with suppress(Unreadable, _Refused):
                versions = self._ask(self._client.get_schema_versions, int.from_bytes(prefix[1:]), subject)
                owner = str(versions[0].subject) if versions else ""
        return list(self._referenced(schema, owner, set()))

    def _referenced(self, schema: Schema, owner: str, seen: set[str]) -> Iterator[tuple[str, str]]:
        """A reference is in the context of `owner`, the subject that makes it, unless it names another."""
        form = "serialized" if schema.schema_type == "PROTOBUF" else None
        for reference in schema.references or ():
            if (name := str(reference.name)) not in seen:
                seen.add(name)
                subject, context = str(reference.subject), _CONTEXT.match(owner)
                subject = context[0] + subject if context and not _CONTEXT.match(subject) else subject
                found = self._ask(self._client.get_version, subject, reference.version, True, form)
                yield from self._referenced(found.schema, found.subject or subject, seen)
                yield name, str(found.schema.schema_str)

    def _by_prefix(self, prefix: bytes, subject: str, form: str | None) -> Schema:
        # The client's cache does not tell one form of a schema from another.
        self._client.clear_caches()
        if prefix[0] != 0:
            return self._ask(self._client.get_schema_by_guid, str(UUID(bytes=prefix[1:])), form)
        # Each context has ids of its own, and the registry finds the context by the subject. But a topic's
        # schemas may be under other subjects, and then some registries answer only without one.
        with suppress(Unreadable, _Refused):
            return self._ask(self._client.get_schema, int.from_bytes(prefix[1:]), subject, form)
        return self._ask(self._client.get_schema, int.from_bytes(prefix[1:]), None, form)

    def _ask[T](self, request: Callable[..., T], *arguments: Any) -> T:
        where = f"The Schema Registry at {self._address}"
        try:
            return request(*arguments)
        except SchemaRegistryError as error:
            status = error.http_status_code
            if error.error_code in _NO_SUCH_SCHEMA or (status in _BAD_REQUEST and self._is_answering()):
                raise Unreadable(f"needs the schema {arguments[0]}, which the registry lacks") from None
            if status in (401, 403):
                raise _Refused(f"{where} refused the login. Check --registry-auth.") from None
            advice = " Check the path in --registry." if status == 404 else ""
            raise RegistryUnavailable(f"{where} answered with HTTP {status}.{advice}") from None
        except Exception as error:
            # The client lets through whatever its HTTP, TLS and OAuth libraries raise.
            raise RegistryUnavailable(f"{where} gave no answer: {error or type(error).__name__}.") from None

    def _is_answering(self) -> bool:
        """A plain 404 may come from the registry, or from a proxy in front of one that is away."""
        try:
            return isinstance(self._client.get_schema_types(), list)
        except Exception:
            return False
