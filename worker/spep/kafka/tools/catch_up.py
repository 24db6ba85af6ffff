"""A deployment's models as of their last commits: each snapshot, and a replay of the input since."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from spep.errors import InputError
from spep.formats.messages.decoder import RecordReader
from spep.kafka.client.admin import ClusterAdmin
from spep.kafka.client.clients import Clients
from spep.kafka.client.offsets import UNCOMMITTED
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.spans import SpanReader
from spep.kafka.client.topics import Topics
from spep.kafka.input.cursors import bounds_of
from spep.kafka.input.merge import Merge
from spep.kafka.input.reader import Decode
from spep.kafka.rekey import records as rekey_records
from spep.kafka.state.reader import model_in
from spep.kafka.state.records import Stored
from spep.kafka.tools.learned import stored_states
from spep.kafka.worker.replay import Replay
from spep.kafka.worker.sources import source_number
from spep.kafka.worker.task import BATCH_RECORDS
from spep.model.model import Model
from spep.settings.input import InputSettings

_READ_SECONDS = 120


def model_of_key(clients: Clients, topics: Topics, key: str, access: InputSettings) -> Model:
    """The model in which the key is live, or else any. Joins no group, and writes nothing.

    `access` says how to reach a schema registry. The fields are read as the deployment reads them.
    """
    states = {home: each for home, each in stored_states(clients, topics).items() if not each.header.is_stub}
    if not states:
        raise InputError(f"{topics.name} has saved no model yet.")
    passed_over = []
    for home, stored in states.items():
        model = model_in(stored, topics, home)
        if model.has_key(key):
            return _caught_up(model, stored, clients, access)
        passed_over.append((model, stored))
    # The key may have begun after the snapshots.
    for model, stored in passed_over:
        if _caught_up(model, stored, clients, access).has_key(key):
            break
    return model


def _caught_up(model: Model, stored: Stored, clients: Clients, access: InputSettings) -> Model:
    if not stored.has_input_to_replay:
        return model
    header, admin = stored.header, ClusterAdmin(clients)
    retry_policy = RetryPolicy.of_seconds(_READ_SECONDS, "a read of the events since the last snapshot")
    infos = {topic: admin.require(topic) for topic in {cursor.topic for cursor in header.cursors}}
    with closing(clients.consumer("spep", UNCOMMITTED)) as prober:
        bounds = bounds_of(prober, infos, retry_policy)
    replay = Replay(stored, bounds)
    merge, ends = Merge(replay.starts, bounds), [cursor.offset for cursor in replay.cursors]
    merge.buffer.limit_to(ends)

    decode = _decoder(stored, model, access)
    for topic in infos:
        queues = {each.number: queue for queue, each in enumerate(merge.partitions) if each.topic == topic}
        spans = {number: range(merge.buffer.fetched[queue], ends[queue]) for number, queue in queues.items()}
        with closing(SpanReader(clients, topic, retry_policy)) as reader:
            for number, messages, is_last in reader.read(spans):
                if messages:
                    merge.add(np.full(len(messages), queues[number]), decode(messages), 0)
                if is_last:
                    merge.note_readable_end(queues[number], spans[number].stop)

    sources = np.array([source_number(model, header, cursor) for cursor in header.cursors], np.int32)
    while not merge.buffer.is_at_limits:
        retry_policy.between()
        events = replay.take(merge, np.inf, BATCH_RECORDS).events
        model.observe(events._replace(sources=sources[events.sources]), predictions=False)
    return model


def _decoder(stored: Stored, model: Model, access: InputSettings) -> Decode:
    settings, context = stored.header.settings, model.settings.context
    if settings.get("models"):
        return partial(rekey_records.decode, context_fields=len(context))
    meaning = {name: settings.get(name, default) for name, default in InputSettings().meaning().items()}
    return RecordReader(replace(access, **meaning), context).read
