"""What is likeliest for one key now, whatever the threshold. Asking changes nothing in the model."""

import msgspec
import numpy as np

from spep.kernels.jit import direct, kernel, step, subroutine
from spep.kernels.layout import NEVER, NONE, Array, Record
from spep.kernels.string_pool import decoded, hash_of, look_up, text_of
from spep.model.pages import put_fraction, put_integer, put_literal, put_string
from spep.model.render import put_other_reasons
from spep.model.state import State, Workspace, view_of, workspace
from spep.records import Forecast
from spep.scoring.learned.aims import level_in_use
from spep.scoring.learned.proposals import propose_learned
from spep.scoring.learned.samples import rank_of, size_of
from spep.scoring.learned.scorer import begin_example, score_candidates
from spep.scoring.learned.state import shadow_of
from spep.scoring.learned.thresholds import threshold_at
from spep.scoring.paper import propose_by_paper
from spep.state.history import history_of
from spep.state.ledger import MAX_PROPOSALS, PROPOSAL
from spep.state.names import TARGET
from spep.state.options import LEARNED

_START = 8
"""The list is written into the page's free text, clear of its header, and is never added to it."""
_decode = msgspec.json.Decoder(list[Forecast]).decode


def forecast(state: State, key_text: bytes, top: int) -> list[Forecast]:
    space, key = workspace(len(state.names)), np.frombuffer(key_text, np.uint8)
    options, spare = without_thresholds(state.options), np.empty(MAX_PROPOSALS, PROPOSAL)
    size = _write_directly(state, space, key, min(top, MAX_PROPOSALS), options, spare)
    return _decode(space.predictions.text[_START:size].data) if size else _first_events(state, top)


def has_key(state: State, key_text: bytes) -> bool:
    return _number_of(state, np.frombuffer(key_text, np.uint8)) != NONE


def without_thresholds(options: Array) -> Array:
    """For `propose_all`. The learned scorer needs no change, as its example says that it is a forecast."""
    if options["scorer"][0] != LEARNED:
        options = options.copy()
        options["top_k"], options["min_confidence"], options["min_support"] = MAX_PROPOSALS, 0, 0
    return options


@kernel
def _number_of(state: State, text: Array) -> int:
    return look_up(state.key_texts, text, hash_of(text))


@subroutine
def propose_all(state: State, space: Workspace, number: int, timer: int, options: Array) -> int:
    view = view_of(state, number)
    if options[0].scorer != LEARNED:
        return propose_by_paper(
            state.nodes, state.names, view.history, options[0], space.matcher, space.proposals
        )
    example = begin_example(space.scratch, 0, view.history, len(view.history) - 1, timer)
    example.is_forecast = True
    score_candidates(state.scorer, space.scratch, state.names, view, example, NONE, options[0])
    return propose_learned(state.scorer, space.scratch, view.history, options[0], space.proposals)


@kernel
def _write_forecasts(
    state: State, space: Workspace, key_text: Array, top: int, options: Array, spare: Array
) -> int:
    """Write the best as a JSON list and return where it ends, or 0 if there is nothing to go by."""
    number = _number_of(state, key_text)
    if number == NONE or state.keys.records[number].ended:
        return 0
    key, proposals, text = state.keys.records[number], space.proposals, space.predictions.text
    is_learned, since = options[0].scorer == LEARNED, key.latest_time - key.clock_offset
    silence = max(state.clock[0].now - since, 0) if is_learned and not options[0].in_events else 0
    # The network is trained at events and on timers. A moment between the two is worked out from both.
    on_timer = 0
    if silence:
        timer = (key.latest_time + max(silence, options[0].horizon_time)) // options[0].tick
        on_timer = propose_all(state, space, number, timer, options)
    count = on_timer
    if silence and silence >= options[0].horizon_time:
        since += silence
    else:
        for i in range(on_timer):
            spare[i] = proposals[i]
        count = propose_all(state, space, number, NEVER, options)
        for i in range(count if silence else 0):
            _allow_for_silence(proposals[i], state, silence, spare[:on_timer])

    at = _START
    for place in range(min(count, top)):
        best = proposals[0]
        for i in range(count):
            best = proposals[i] if proposals[i].score > best.score else best
        best.score = -1.0
        at = put_forecast(text, put_literal(text, at, b"," if place else b"["), state, key, best, since)
        if is_learned:
            at = _put_learned_fields(text, at, state, space.scratch.candidates[best.candidate], best, since)
        at = put_literal(text, at, b"}")
    return put_literal(text, at, b"]") if count else 0


_write_directly = direct(_write_forecasts)


@step
def _allow_for_silence(proposal: Record, state: State, silence: int, on_timer: Array) -> None:
    """By Bayes' rule, an event grows less likely as its usual delays pass.

    The part of the horizon that lies beyond the last event's gets its share of the first timer's probability.
    """
    options, sample = state.options[0], state.scorer.delays[proposal.delay_sample]
    horizon, passed = options.horizon_time, silence + options.lead * options.tick
    first = rank_of(sample, passed + 1)
    left = size_of(sample) - first
    share_left = (left + 1 - silence / horizon) / (size_of(sample) + 1)
    probability, later = min(proposal.probability, 0.9999), 0.0
    probability *= share_left / (1 - probability * (1 - share_left))
    for i in range(len(on_timer)):
        later += (on_timer[i].event == proposal.event) * on_timer[i].probability * silence / horizon
    proposal.score = proposal.probability = probability + (1 - probability) * later
    if left and later <= probability:
        proposal.earliest, proposal.delay = (
            sample.values[first + left // 10],
            sample.values[first + left // 2],
        )
        proposal.latest = sample.values[first + left - 1 - left // 10]
    else:
        proposal.earliest, proposal.latest = passed + 1, silence + horizon
        proposal.delay = (proposal.earliest + proposal.latest) // 2


@step
def put_forecast(text: Array, at: int, state: State, key: Record, proposal: Record, since: int) -> int:
    """The fields that every scorer gives, without the closing brace. Delays count from `since`."""
    history, names = history_of(state.histories, key), state.name_texts
    expected_at = NEVER if proposal.delay == NONE else since + proposal.delay
    at = put_string(text, put_literal(text, at, b'{"event":'), text_of(names, proposal.event))
    at = put_fraction(text, put_literal(text, at, b',"probability":'), proposal.probability)
    at = put_fraction(text, put_literal(text, at, b',"confidence":'), proposal.confidence)
    at = put_integer(text, put_literal(text, at, b',"expected_at":'), expected_at)
    at = put_literal(text, at, b',"because":[')
    for i in range(proposal.reasons):
        cited = history[proposal.because[i]]
        at = put_literal(text, at, b',{"event":' if i else b'{"event":')
        at = put_string(text, at, text_of(names, cited.event))
        at = put_literal(text, put_integer(text, put_literal(text, at, b',"at":'), cited.time), b"}")
    return put_literal(text, at, b"]")


@step
def _put_learned_fields(
    text: Array, at: int, state: State, candidate: Record, proposal: Record, since: int
) -> int:
    options, aims = state.options[0], state.scorer.aims[0]
    level = level_in_use(aims, shadow_of(state.scorer, candidate.embedding_slot, options), options)
    # The threshold applies to the score, and is shown as a probability.
    needed = max(threshold_at(level), aims.floor) * candidate.raw_probability / max(candidate.score, 1e-30)
    at = put_fraction(
        text,
        put_literal(text, at, b',"threshold":'),
        min(max(needed, options.min_probability, aims.least_probability), 1.0),
    )
    at = put_integer(text, put_literal(text, at, b',"expected_between":['), since + proposal.earliest)
    at = put_literal(text, put_integer(text, put_literal(text, at, b","), since + proposal.latest), b"]")
    return put_other_reasons(text, at, proposal.other_reasons, state.field_names)


def _first_events(state: State, top: int) -> list[Forecast]:
    """For a key that the model knows nothing of: the events that keys begin with, and then the commonest."""
    names = state.names[: state.name_texts.pool[0].used]
    targets = np.flatnonzero((names["role"] == TARGET) & (names["seen"] > 0))
    best = targets[np.lexsort((-names["seen"][targets], -names["beginnings"][targets]))[:top]]
    shares = names["beginnings"][best] / (names["beginnings"].sum() + 1)
    return [
        Forecast(event, round(share, 4), None, ())
        for event, share in zip(
            decoded(state.name_texts.entries.take(best), state.name_texts.text), shares.tolist(), strict=True
        )
    ]
