"""Finds the candidates of an example, and scores them."""

from spep.kernels.arithmetic import sigmoid
from spep.kernels.jit import step, subroutine
from spep.kernels.layout import NEVER, Array, Record
from spep.kernels.simd import load, store
from spep.scoring.learned.aims import level_in_use
from spep.scoring.learned.conditions import list_conditions
from spep.scoring.learned.evidence import (
    MEMORY,
    as_strongest,
    find_prefixes,
    list_prefixes,
    lookback_bits,
    match_rules,
    nominate_targets,
    scan_history,
    strength_of,
)
from spep.scoring.learned.examples import KeyView
from spep.scoring.learned.features import describe_candidate, describe_example
from spep.scoring.learned.hyperparameters import (
    RECENT_CANDIDATES,
    SURE_TIE_LOGIT,
    TIMER_CANDIDATES,
    WAITING_DISCOUNT,
    WEAKEST_CANDIDATE,
    WEAKEST_RULE,
)
from spep.scoring.learned.lanes import (
    find_lines,
    gather_hits,
    prefetch_lines,
    to_log_odds,
)
from spep.scoring.learned.network import (
    hidden_layer,
    probability_logit,
    sum_example,
    tie_logit,
    urgency_logit,
)
from spep.scoring.learned.rhythms import scan_rhythms
from spep.scoring.learned.state import MAX_CANDIDATES, LearnedScorer, Scratch
from spep.scoring.learned.thresholds import LEVELS, threshold_at
from spep.state.ledger import MODEL
from spep.state.names import TARGET


@step
def begin_example(scratch: Scratch, slot: int, history: Array, at: int, timer: int) -> Record:
    """For the moment after `history[at]`, or for the later tick `timer` unless that is NEVER."""
    example = scratch.examples[slot]
    example.place, example.tick, example.on_timer = at, max(history[at].tick, timer), timer != NEVER
    example.first_candidate, example.is_forecast = slot * MAX_CANDIDATES, False
    return example


@subroutine
def score_candidates(
    scorer: LearnedScorer,
    scratch: Scratch,
    names: Array,
    key: KeyView,
    example: Record,
    arrived: int,
    options: Record,
) -> None:
    """Fill an example with scored candidates, less those that are blocked at `arrived`."""
    match_state, stats = scratch.evidence.match_state[0], scratch.evidence.candidate_stats
    history, counts, weights = key.history, scorer.counts, scorer.network.weights
    threshold = 0.0 if options.has_targets or example.is_forecast else _threshold(scorer, options)
    strength = threshold * _sure_confidence(options)
    scan_history(match_state, stats, history, example.place, example.tick - options.lookback)
    # Each look-up prefetches what a later one reads, and other work goes between the two.
    list_prefixes(match_state, stats, scorer.rules.prefixes, history, example.place)
    list_conditions(example, scorer.lane_use[0].off, scorer.ranks, match_state, stats, key, options)
    prefetch_lines(example, counts)
    if example.on_timer:
        scan_rhythms(match_state, stats, history, example, options)
    find_prefixes(match_state, scorer.rules)
    describe_example(example, match_state, names, history, options)
    summed = sum_example(weights, example)
    match_rules(match_state, stats, scorer.rules, WEAKEST_RULE * strength)
    nominate_targets(match_state, stats, scorer.progress[0].default_candidates)
    find_lines(example, counts, match_state, stats, WEAKEST_CANDIDATE * threshold)

    candidates = scratch.candidates[example.first_candidate :]
    least = WEAKEST_CANDIDATE * strength
    count = example.candidates = _shortlist(
        candidates, example, match_state, stats, names, arrived, least, options
    )
    # Three passes, as the processor stalls if it loads a vector whose lanes it has only just stored.
    for i in range(count):
        event = candidates[i].event
        gather_hits(example, counts, candidates[i])
        describe_candidate(candidates[i], match_state, stats[event], names[event], history, example, options)
    for i in range(count):
        to_log_odds(example, candidates[i], strength_of(stats[candidates[i].event]))
    for i in range(count):
        candidate = candidates[i]
        hidden = hidden_layer(weights, summed, candidate)
        candidate.probability_logit = probability_logit(weights, hidden, example, candidate)
        store(candidate.hidden, 0, hidden)


@step
def set_score(candidate: Record, weights: Array, options: Record) -> None:
    hidden, slot = load(candidate.hidden, 0), candidate.embedding_slot
    candidate.raw_probability = sigmoid(candidate.probability_logit)
    urgency = sigmoid(urgency_logit(weights, hidden, slot))
    # Waiting for the rest of a tick costs no warning time.
    is_tie = not options.in_events and tie_logit(weights, hidden, slot) > SURE_TIE_LOGIT
    discount = 1.0 if is_tie else WAITING_DISCOUNT
    candidate.score = candidate.raw_probability * (1.0 - discount * (1.0 - urgency))


@step
def _threshold(scorer: LearnedScorer, options: Record) -> float:
    """For candidates. Few events can be likely within a few steps, so there it costs little to score more."""
    level = min(level_in_use(scorer.aims[0], scorer.shadows[0], options), LEVELS // 2)
    return float(threshold_at(level) * (min(options.horizon / 4, 1.0) if options.in_events else 1.0))


@step
def _sure_confidence(options: Record) -> float:
    """That of a rule that never fails. It counts windows, and some end before the consequent comes."""
    return float(min(2 * options.lookback / options.window, 1.0) * (1 - 1 / options.window))


@step
def _shortlist(
    candidates: Array,
    example: Record,
    match_state: Record,
    candidate_stats: Array,
    names: Array,
    arrived: int,
    least: float,
    options: Record,
) -> int:
    """The latest events, and those that are nominated strongly enough, if they may be predicted."""
    recent = TIMER_CANDIDATES if example.on_timer else RECENT_CANDIDATES
    promising = min(match_state.remembered, MEMORY // 4 if example.is_forecast else recent)
    bar = as_strongest(least)
    for rank in range(promising):
        match_state.promising[rank] = match_state.events[rank]
    for rank in range(promising, match_state.found):
        event = match_state.promising[promising] = match_state.events[rank]
        promising += candidate_stats[event].strongest >= bar
    count, excluded = 0, lookback_bits(match_state) if options.only_new else 0
    for rank in range(promising):
        event = candidates[count].event = match_state.promising[rank]
        wanted = (names[event].role == TARGET) & (candidate_stats[event].recency_mask & excluded == 0)
        count += wanted & (names[event].blocked_at[MODEL] != arrived) & (count < MAX_CANDIDATES - 1)
    return count
