"""Makes Kafka clients, and says plainly why a cluster cannot be reached."""

import logging
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from spep.errors import InputError, SpepError
from spep.kafka.client.api_versions import ApiVersions, require_worker_apis
from spep.kafka.client.errors import cause
from spep.kafka.client.login import client_properties
from spep.settings.connection import ConnectionSettings

Properties = Mapping[str, Any]

CHECK_SECONDS = 10
_QUIET_SECONDS = 10


class _LibraryLogFilter(logging.Filter):
    """Thins out librdkafka's log, by the facility code that starts each line."""

    _quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        facility = record.getMessage().partition(" ")[0]
        if facility == "FAIL":
            # Every client reports every attempt to reach a broker that is away.
            if time.monotonic() < self._quiet_until:
                return False
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            record.levelno = min(record.levelno, logging.WARNING)
            record.levelname = logging.getLevelName(record.levelno)
        # One -X goes to every client, and librdkafka warns of each property that is for the other kind.
        return facility != "CONFWARN"


_library_log = logging.getLogger("spep.librdkafka")
_library_log.addFilter(_LibraryLogFilter())

_NONE: Properties = frozendict()
_COMMON = {
    "client.id": "spep",
    "allow.auto.create.topics": False,
    "logger": _library_log,
    # With the defaults, a client takes up to five minutes to learn that a broker has gone, or is back.
    "topic.metadata.refresh.interval.ms": 5_000,
    "metadata.max.age.ms": 900_000,  # It would shrink with the interval.
    "reconnect.backoff.max.ms": 1_000,
    "socket.connection.setup.timeout.ms": 10_000,
}
# A frozen broker keeps its connections open. A transactional producer has a timeout as short already.
_FROZEN_BROKER = {"socket.timeout.ms": 8_000}
_CONSUMER = {
    **_FROZEN_BROKER,
    "coordinator.query.interval.ms": 5_000,
    # This also limits what a zstd batch unpacks to. A huge record must arrive, to become a dead letter.
    "receive.message.max.bytes": 1 << 30,
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    # The default of a second leaves a fast reader idle each time its queue has been full.
    "fetch.queue.backoff.ms": 10,
}
_CLASSIC = {
    "partition.assignment.strategy": "range",
    "heartbeat.interval.ms": 1_000,  # A hand-over waits for a heartbeat.
    "session.timeout.ms": 20_000,
}
_LONGEST_JOIN_MS = 60_000
"""After a broker's crash, a join may wait out the whole of `max.poll.interval.ms`, which is 5 min by default.

librdkafka refuses one that is shorter than the session timeout.
"""
_PRODUCER = {"enable.idempotence": True, "partitioner": "murmur2_random"}


class LoginRefused(SpepError):
    """The cluster answers, but not to this login or certificate."""


class Clients:
    """Each method takes further properties as defaults, which the user's -X beats."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self._properties = client_properties(settings)
        self.brokers: str = self._properties["bootstrap.servers"]

    @property
    def rebalances_incrementally(self) -> bool:
        is_classic = self._properties.get("group.protocol", "classic") == "classic"
        return not is_classic or "cooperative" in self._properties.get("partition.assignment.strategy", "")

    def group_consumer(self, group: str, defaults: Properties = _NONE) -> Consumer:
        """A consumer that subscribes. Its group rebalances by the classic protocol unless told otherwise."""
        classic = {**defaults, **self._properties}.get("group.protocol", "classic") == "classic"
        own = {**_CONSUMER, **(_CLASSIC if classic else {}), **defaults, "group.id": group}
        session = str(self._properties.get("session.timeout.ms", ""))
        longest_join = max(_LONGEST_JOIN_MS, int(session) if session.isdecimal() else 0)
        return self._make(Consumer, {"max.poll.interval.ms": longest_join, **own})

    def consumer(self, group: str, defaults: Properties = _NONE) -> Consumer:
        """A consumer to assign partitions to. librdkafka wants a group's name, but joins no group."""
        return self._make(Consumer, {**_CONSUMER, **defaults, "group.id": group})

    def producer(self, defaults: Properties = _NONE) -> Producer:
        """A producer that places keys as Java's does. A `transactional.id` makes it transactional."""
        return self._make(Producer, {**_PRODUCER, **defaults})

    def admin(self, defaults: Properties = _NONE) -> AdminClient:
        return self._make(AdminClient, {**_FROZEN_BROKER, **defaults})

    def check(self, *, for_worker: bool = False, seconds: int = CHECK_SECONDS) -> None:
        """Raise one clear error unless the cluster answers, and accepts the login, within `seconds`."""
        deadline = time.monotonic() + seconds
        errors: list[KafkaError] = []
        versions = ApiVersions()
        # A host that swallows packets must give its error before the deadline.
        timeout = {"socket.connection.setup.timeout.ms": (seconds - 2) * 1000}
        probe = self.admin({"error_cb": errors.append, "logger": versions, "debug": "feature", **timeout})
        while not _answers(probe):
            if any(map(_is_refusal, errors)):
                raise LoginRefused(self._explain(errors, seconds))
            if time.monotonic() > deadline:
                raise SpepError(self._explain(errors, seconds))
        if for_worker and versions.highest:  # -X debug hides them.
            require_worker_apis(versions.highest, self._properties.get("group.protocol", "classic"))

    def _make[Client](self, kind: Callable[[dict[str, Any]], Client], defaults: Properties) -> Client:
        try:
            return kind({**_COMMON, **defaults, **self._properties})
        except KafkaException as error:
            hint = " Check --tls-key and its password." if "ssl.key.location" in cause(error) else ""
            raise InputError(f"The Kafka client refuses its settings: {cause(error)}{hint}") from None

    def _explain(self, errors: list[KafkaError], seconds: int) -> str:
        """librdkafka gives several of these causes one code, so its text chooses the advice."""
        where = f"Kafka at {self.brokers}"
        protocol = f"that the port takes --security-protocol {self._properties['security.protocol']}"
        telling = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        if not telling:
            return f"{where} did not answer within {seconds} s. Check --brokers, and {protocol}."
        error = next(filter(_is_refusal, telling), telling[-1])
        detail = re.sub(r" \(after \d+ms in state .*", "", error.str())
        if "Failed to acquire" in detail:
            problem = f"Got no token to log in to {where}. Check the --oauth-* and --sasl-* settings"
        elif error.code() == KafkaError._AUTHENTICATION:
            problem = f"{where} refused the login. Check the --sasl-* settings"
        elif _is_refusal(error):
            problem = f"TLS with {where} failed. Check the --tls-* settings"
        elif error.code() == KafkaError._RESOLVE or re.search("Connect to .* failed|setup timed out", detail):
            problem = f"Cannot reach {where}. Check --brokers"
        else:
            problem = f"{where} hung up. Check {protocol}"
        return f"{problem}. ({detail})"


def _answers(probe: AdminClient) -> bool:
    """Any broker will do: most admin requests go to one, which may be the one that is away."""
    try:
        probe.cluster_id(timeout=1)
        return True
    except KafkaException:
        return False
    finally:
        probe.poll(0)


def _is_refusal(error: KafkaError) -> bool:
    """Whether trying again cannot help."""
    return error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) or "SSL alert" in error.str()
