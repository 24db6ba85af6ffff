"""Gives a running model, or some of its partitions, to an idle worker."""

import logging
from collections.abc import Collection
from contextlib import closing

from spep.kafka.client.errors import ClusterError
from spep.kafka.client.retry import RetryPolicy
from spep.kafka.client.transactions import Aborted, InDoubt, Transactor
from spep.kafka.input.cursors import InputPartition, describe
from spep.kafka.scaling.autoscaler import Plan
from spep.kafka.scaling.rearrangement import Rearrangement, fence_of
from spep.kafka.state.reader import read_states
from spep.kafka.worker.deployment import Deployment

log = logging.getLogger(__name__)


def carry_out(
    plan: Plan,
    existing: Collection[InputPartition],
    deployment: Deployment,
    group_metadata: bytes,
    retry_policy: RetryPolicy,
) -> bool:
    """The model must have been saved just before, and be restored afterwards, whatever this returns.

    The group fences a worker that has lost the model, but not two that give theirs to the same number. So
    the transactional id is the target's: starting it shuts out any rival, before the target is read.
    """
    clients, topics, (home, target, leaving) = deployment.clients, deployment.topics, plan
    with closing(Transactor(clients, f"{topics.name}-home-{target}", retry_policy)) as transactor:
        try:
            transactor.start()
            reading = RetryPolicy.of_seconds(30, f"a read of {topics.state}")
            found = dict(read_states(clients, topics, [home, target], reading))
            parent, stub = found[home], found[target]
            if (
                not (parent and stub and stub.header.is_stub)
                or parent.header.is_stub
                or parent.has_input_to_replay
            ):
                log.info("Model %d stays as it is: partition %d is no longer free.", home, target)
                return False
            states = {home: parent, target: stub}
            rearrangement = Rearrangement(topics, states, deployment.state_id)
            saved = rearrangement.models[home]
            is_move = set(saved.partitions) <= set(leaving)
            placed = (
                {target: saved} if is_move else dict(zip((home, target), saved.split(leaving), strict=True))
            )
            rearrangement.commit(placed, transactor, fence_of(states, existing), group_metadata)
        except (Aborted, InDoubt, ClusterError) as error:
            if isinstance(error, ClusterError) and error.refused:
                raise
            log.warning("Model %d may not have split, and is restored as Kafka has it. %s", home, error)
            return False
    if is_move:
        log.info("Model %d has moved to an idle worker, and is now model %d.", home, target)
    else:
        text = "Model %d has split, as it could not keep up. Model %d, on an idle worker, takes %s."
        log.info(text, home, target, describe(leaving))
    return True
