"""Why an event is predicted: the smallest set of the key's events that gives most of its probability.

Training counts what follows each set of up to three names, whenever an event completes it. A reason is then
found among those counts by forward selection, and its confidence is the rate that they hold.
"""

from spep.kernels.arithmetic import count_bits, lowest_bit
from spep.kernels.jit import step
from spep.kernels.layout import Array, Record
from spep.kernels.simd import WIDTH, store
from spep.scoring.learned.counts import count, hits_of, line_of, prefetch_line, set_code
from spep.scoring.learned.hyperparameters import REASON_LOGIT, REASON_PRIOR, REASON_SHARE
from spep.scoring.learned.inputs import FIELD_LANES, FIRST_FIELD, LATEST_EVENT, OF_KEY
from spep.scoring.learned.network import lane_terms
from spep.state.ledger import BY_PAST

_LARGEST_SET = 3
_RECURRING = 2
"""A set is extended only after so many trials, so that streams of many names do not flood the table."""
_CITED_ONSETS = 3


@step
def prefetch_sets(example: Record, counts: Array) -> None:
    for second in range(1, example.names):
        pair = example.members[0] + example.members[second]
        prefetch_line(counts, set_code(pair))
        for third in range(1, second):
            prefetch_line(counts, set_code(pair + example.members[third]))


@step
def count_sets(example: Record, counts: Array) -> None:
    """The pairs and triples with the latest event. That event alone and the empty set are lanes already."""
    if example.trials[0, LATEST_EVENT] < _RECURRING:
        return
    followers, latest, recurring = example.followers[: example.followed], example.members[0], 0
    for second in range(1, example.names):
        pair = latest + example.members[second]
        if count(counts, set_code(pair), followers) >= _RECURRING:
            for third in range(1, second):
                if recurring >> third & 1:
                    count(counts, set_code(pair + example.members[third]), followers)
            recurring |= 1 << second


@step
def _rate(counts: Array, members: int, event: int, prior_rate: float, prior: float) -> float:
    line = counts[line_of(counts, set_code(members))]
    return float((hits_of(line, event) + prior * prior_rate) / (line.trials + prior))


@step
def explain_by_events(proposal: Record, example: Record, counts: Array, stats: Array) -> None:
    event = proposal.event
    usual = rate = _rate(counts, 0, event, 0.0, 1.0)
    enough = usual + REASON_SHARE * (proposal.probability - usual)
    members = ranks = reason = reason_ranks = 0
    reason_rate = usual
    for size in range(min(_LARGEST_SET, example.names)):
        best, best_rate = 0, -1.0
        for rank in range(example.names):
            prefetch_line(counts, set_code(members + example.members[rank]))
        for rank in range(example.names):
            if not ranks >> rank & 1:
                wider = _rate(counts, members + example.members[rank], event, rate, REASON_PRIOR)
                if wider > best_rate:
                    best, best_rate = rank, wider
                if wider >= enough and rank == 0:  # what has just happened is the likeliest cause
                    break
        members, ranks, rate = members + example.members[best], ranks | 1 << best, best_rate
        if size == 0 or reason_rate - usual < REASON_SHARE * (rate - usual):
            reason, reason_ranks, reason_rate = members, ranks, rate
        if rate >= enough:
            break
    places = 0
    for rank in range(example.names):
        occurrences = stats[example.recent[rank]].recency_mask
        places |= (occurrences & -occurrences) * (reason_ranks >> rank & 1)
    proposal.confidence = _rate(counts, reason, event, 0.0, 1e-9)
    _cite(proposal, example, places)


@step
def explain_by_past(proposal: Record, example: Record, counts: Array, onsets: int) -> None:
    """On a timer: the event's last onsets on this key, or else the key's latest event."""
    older = onsets
    for _ in range(_CITED_ONSETS):
        older &= older - 1
    knows_key = onsets and example.conditions > OF_KEY and example.lanes[OF_KEY] == OF_KEY
    line = counts[example.lines[OF_KEY if knows_key else LATEST_EVENT]]
    proposal.confidence, proposal.other_reasons = hits_of(line, proposal.event) / max(line.trials, 1), BY_PAST
    _cite(proposal, example, onsets ^ older or 1)


@step
def other_reasons(weights: Array, example: Record, candidate: Record) -> int:
    """A bit for each field that adds much to the logit, and `BY_PAST` if the key's past does."""
    terms, reasons, past = candidate.lanes, 0, 0.0
    for row in range(example.lane_rows):
        store(terms, row, lane_terms(weights, example, candidate, row))
    for lane in range(FIRST_FIELD, example.lane_rows * WIDTH, FIELD_LANES):
        of_field = terms[lane // WIDTH, lane % WIDTH] + terms[lane // WIDTH, lane % WIDTH + 1]
        reasons |= (of_field >= REASON_LOGIT) << (lane - FIRST_FIELD) // FIELD_LANES
    lanes = example.past_lanes
    while lanes:
        past, lanes = past + terms[0, lowest_bit(lanes)], lanes & (lanes - 1)
    return reasons | BY_PAST * (past >= REASON_LOGIT)


@step
def _cite(proposal: Record, example: Record, places: int) -> None:
    proposal.reasons = count_bits(places)
    for i in range(proposal.reasons - 1, -1, -1):
        proposal.because[i] = example.place - lowest_bit(places)
        places &= places - 1
