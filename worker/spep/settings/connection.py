"""Where Kafka is, and how to log in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from spep.errors import InputError
from spep.settings.secret import Secret

RESERVED_PROPERTIES = (
    "group.id",
    "transactional.id",
    "enable.auto.commit",
    "auto.offset.reset",
    "isolation.level",
    "enable.partition.eof",
)
"""Exactly-once output rests on these."""


@dataclass(frozen=True, kw_only=True)
class ConnectionSettings:
    brokers: str | None = None
    """Kafka's address: host:port, or several with commas between. Needed unless --client-config has it."""
    client_config: Path | None = None
    """A client properties file, for Java or librdkafka, to take the address and the login from."""
    client_property: Annotated[tuple[Secret, ...], Parameter(alias="-X")] = ()
    """Any librdkafka property, as name=value. Repeatable."""
    security_protocol: Literal["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"] | None = None
    """Defaults to sasl_ssl with a login, to ssl with a --tls-* file, and else to plaintext."""
    tls_ca: Path | None = None
    """PEM certificates to check the brokers against. Defaults to the system's."""
    tls_cert: Path | None = None
    """This client's PEM certificate, for mutual TLS."""
    tls_key: Path | None = None
    """The PEM key of --tls-cert."""
    tls_key_password: Secret | None = None
    """The password of --tls-key."""
    tls_key_password_file: Path | None = None
    """A file that holds --tls-key-password."""
    sasl_mechanism: Literal["plain", "scram-sha-256", "scram-sha-512", "oauth", "msk-iam"] | None = None
    """How to log in."""
    sasl_username: str | None = None
    """The user name, or for oauth the client id."""
    sasl_password: Secret | None = None
    """The password, or for oauth the client secret. Others on the host can see flags, so prefer
    SPEP_SASL_PASSWORD or --sasl-password-file."""
    sasl_password_file: Path | None = None
    """A file that holds --sasl-password."""
    oauth_token_url: str | None = None
    """The OIDC token endpoint, for oauth."""
    oauth_scope: str | None = None
    """The scope to ask for, for oauth."""
    aws_region: str | None = None
    """The cluster's region, for msk-iam. Defaults to the one in the brokers' names."""

    def __post_init__(self) -> None:
        hidden = tuple(Secret(text) if isinstance(text, str) else text for text in self.client_property)
        object.__setattr__(self, "client_property", hidden)
        for name in ("sasl_password", "tls_key_password"):
            if isinstance(text := getattr(self, name), str):
                object.__setattr__(self, name, Secret(text))
        for name in self.extra_properties():
            if name.removeprefix("topic.") in RESERVED_PROPERTIES:
                raise InputError(f"-X cannot set {name}: spep sets it, and exactly-once output rests on it.")

    def extra_properties(self) -> dict[str, str]:
        """What -X sets, secrets included."""
        parts = [text.reveal().partition("=") for text in self.client_property]
        if not all(name.strip() and equals for name, equals, _ in parts):
            raise InputError("-X takes name=value, such as -X session.timeout.ms=10000.")
        return {name.strip(): value for name, _, value in parts}
