"""One hidden layer over summed rows of weights, trained by AdaGrad with one step size a row.

It has three heads. Will a candidate come within the horizon (its probability)? If so, will it come before
there is another opportunity to predict it (its urgency), or will there be one at this very tick (a tie)? Each
is a logistic regression on the hidden layer, with a shared row plus a row of the candidate's own. The first
also weighs the lanes of `lanes.py`.
"""

from typing import NamedTuple

import numpy as np

from spep.kernels.jit import step
from spep.kernels.layout import Array, Record
from spep.kernels.simd import WIDTH, Vector, broadcast, load, masked, new_rows, store, total
from spep.scoring.learned.hyperparameters import (
    ADAGRAD_EPSILON,
    BUCKET_RATE,
    DENSE_RATE,
    EMBEDDING_HITS,
    EMBEDDING_RATE,
    LANE_WEIGHT,
    LATER_EMBEDDING_RATE,
    MAX_SQUARED_GRADIENTS,
    PRIOR_LOGIT,
    PRIOR_TIE_LOGIT,
)
from spep.scoring.learned.inputs import (
    BIAS,
    CANDIDATE_INPUTS,
    EMBEDDING_ROWS,
    FIRST_SCALED_ROW,
    LANE_HEAD,
    LATEST_EVENT,
    OWN_LANE_HEAD,
    OWN_PROBABILITY_HEAD,
    OWN_TIE_HEAD,
    OWN_URGENCY_HEAD,
    PROBABILITY_HEAD,
    SCALED_INPUTS,
    SHARED_ROWS,
    STRONGEST_RULE,
    TIE_HEAD,
    TIMER_LANE_HEAD,
    URGENCY_HEAD,
    embedding_row,
)


class Network(NamedTuple):
    weights: Array
    squared_gradients: Array
    """For each row, the sum of its squared gradients."""


def new_network() -> Network:
    weights = new_rows(SHARED_ROWS + EMBEDDING_ROWS)
    # Any irregular start will do. Arithmetic gives the same one under every NumPy.
    noise = np.arange(1, SHARED_ROWS * WIDTH + 1) ** 2 * 7919 % 10007 / 10007 - 0.5
    weights[:SHARED_ROWS] = 0.15 * noise.reshape(SHARED_ROWS, WIDTH)
    weights[PROBABILITY_HEAD.row] = weights[URGENCY_HEAD.row] = np.where(np.arange(WIDTH) % 2, 0.25, -0.25)
    weights[BIAS.row] = 0.1
    weights[LANE_HEAD.row : TIMER_LANE_HEAD.row + 1] = LANE_WEIGHT
    # An untrained network then gives the rate at which the candidate has followed the latest event.
    weights[[LANE_HEAD.row, TIMER_LANE_HEAD.row], : LATEST_EVENT + 1] = 1.0
    weights[[LANE_HEAD.row, TIMER_LANE_HEAD.row], STRONGEST_RULE] = 0.0
    return Network(weights, np.zeros(len(weights), np.float32))


def with_rows(network: Network, rows: int) -> Network:
    grown = Network(new_rows(rows), np.zeros(rows, np.float32))
    grown.weights[: len(network.weights)], grown.squared_gradients[: len(network.squared_gradients)] = network
    return grown


@step
def sum_example(weights: Array, example: Record) -> Vector:
    summed = broadcast(0.0)
    for i in range(example.inputs):
        summed = summed + load(weights, example.rows[i]) * broadcast(example.scales[i])
    return summed


@step
def hidden_layer(weights: Array, summed: Vector, candidate: Record) -> Vector:
    scaled = broadcast(0.0)  # a second chain of additions, to run beside the first
    for i in range(CANDIDATE_INPUTS):
        summed = summed + load(weights, candidate.rows[i])
    for i in range(SCALED_INPUTS):
        scaled = scaled + load(weights, FIRST_SCALED_ROW + i) * broadcast(candidate.scales[i])
    summed = summed + scaled
    return masked(summed, summed)  # ReLU


@step
def _head(weights: Array, shared_row: int, own_row: int) -> Vector:
    return load(weights, shared_row) + load(weights, own_row)


@step
def _lane_rows(example: Record, candidate: Record, row: int) -> tuple[int, int]:
    """The shared weights of a row of lanes, and the candidate's own."""
    shared = TIMER_LANE_HEAD.row if example.on_timer else LANE_HEAD.row + row
    return shared, embedding_row(candidate.embedding_slot, OWN_LANE_HEAD) + row


@step
def lane_terms(weights: Array, example: Record, candidate: Record, row: int) -> Vector:
    """What each lane adds to the logit."""
    shared, own = _lane_rows(example, candidate, row)
    return load(candidate.lanes, row) * _head(weights, shared, own)


@step
def probability_logit(weights: Array, hidden: Vector, example: Record, candidate: Record) -> float:
    own_row = embedding_row(candidate.embedding_slot, OWN_PROBABILITY_HEAD)
    terms = hidden * _head(weights, PROBABILITY_HEAD.row, own_row)
    for row in range(example.lane_rows):
        terms = terms + lane_terms(weights, example, candidate, row)
    return total(terms) + PRIOR_LOGIT


@step
def urgency_logit(weights: Array, hidden: Vector, embedding_slot: int) -> float:
    return total(hidden * _head(weights, URGENCY_HEAD.row, embedding_row(embedding_slot, OWN_URGENCY_HEAD)))


@step
def tie_logit(weights: Array, hidden: Vector, embedding_slot: int) -> float:
    return (
        total(hidden * _head(weights, TIE_HEAD.row, embedding_row(embedding_slot, OWN_TIE_HEAD)))
        + PRIOR_TIE_LOGIT
    )


@step
def embedding_rate(hits: int) -> float:
    return EMBEDDING_RATE + (LATER_EMBEDDING_RATE - EMBEDDING_RATE) * min(hits / EMBEDDING_HITS, 1.0)


@step
def _descend(network: Network, row: int, gradient: Vector, squared: float, rate: float) -> None:
    squared_gradients = min(
        network.squared_gradients[row] + np.float32(squared), np.float32(MAX_SQUARED_GRADIENTS)
    )
    network.squared_gradients[row] = squared_gradients
    step_size = np.float32(rate) / np.sqrt(squared_gradients + np.float32(ADAGRAD_EPSILON))
    store(network.weights, row, load(network.weights, row) - gradient * broadcast(step_size))


@step
def _fit_head(network: Network, hidden: Vector, error: float, shared_row: int, own_row: int) -> Vector:
    """Move a head against its error, and return the gradient for the hidden layer."""
    backward = _head(network.weights, shared_row, own_row) * broadcast(error)
    gradient, squared = hidden * broadcast(error), total(hidden * hidden) * error * error
    _descend(network, shared_row, gradient, squared, DENSE_RATE)
    _descend(network, own_row, gradient, squared, DENSE_RATE)
    return backward


@step
def fit_candidate(
    network: Network,
    hidden: Vector,
    example: Record,
    candidate: Record,
    error: float,
    urgency_error: float,
    tie_error: float,
    own_rate: float,
) -> Vector:
    """Backpropagate one candidate's errors, and return the gradient for the rows of its example."""
    for row in range(example.lane_rows):
        shared_row, own_row = _lane_rows(example, candidate, row)
        _fit_head(network, load(candidate.lanes, row), error, shared_row, own_row)
    own_row = embedding_row(candidate.embedding_slot, OWN_PROBABILITY_HEAD)
    gradient = _fit_head(network, hidden, error, PROBABILITY_HEAD.row, own_row)
    if urgency_error:
        own_row = embedding_row(candidate.embedding_slot, OWN_URGENCY_HEAD)
        gradient = gradient + _fit_head(network, hidden, urgency_error, URGENCY_HEAD.row, own_row)
    if tie_error:
        own_row = embedding_row(candidate.embedding_slot, OWN_TIE_HEAD)
        gradient = gradient + _fit_head(network, hidden, tie_error, TIE_HEAD.row, own_row)
    gradient = masked(gradient, hidden)
    squared = total(gradient * gradient)
    for i in range(CANDIDATE_INPUTS):
        _descend(network, candidate.rows[i], gradient, squared, BUCKET_RATE if i else own_rate)
    for i in range(SCALED_INPUTS):
        scale = candidate.scales[i]
        _descend(network, FIRST_SCALED_ROW + i, gradient, squared * scale * scale, DENSE_RATE * scale)
    return gradient


@step
def fit_example(network: Network, example: Record, gradient: Vector, own_rate: float) -> None:
    squared = total(gradient * gradient)
    for i in range(example.inputs):
        row, scale = example.rows[i], example.scales[i]
        rate = own_rate if row >= SHARED_ROWS else BUCKET_RATE
        _descend(network, row, gradient, squared * scale * scale, rate * scale)
