"""Turns the scored candidates of the first example into proposals, each with its times and reasons."""

from spep.kernels.jit import step, subroutine
from spep.kernels.layout import Array, Record
from spep.scoring.learned.aims import level_in_use
from spep.scoring.learned.calibration import calibrated
from spep.scoring.learned.delays import delay_sample, kind_of
from spep.scoring.learned.hyperparameters import FIRST_EVENTS
from spep.scoring.learned.reasons import explain_by_events, explain_by_past, other_reasons
from spep.scoring.learned.samples import quantile
from spep.scoring.learned.scorer import set_score
from spep.scoring.learned.state import LearnedScorer, Scratch, shadow_of
from spep.scoring.learned.thresholds import LEAST_LOGITS, level_of
from spep.state.ledger import MAX_PROPOSALS, rank_proposal


@subroutine
def propose_learned(
    scorer: LearnedScorer, scratch: Scratch, history: Array, options: Record, proposals: Array
) -> int:
    """Propose those that reach their threshold, or for a forecast all. Return how many there are."""
    count, example = 0, scratch.examples[0]
    progress, aims = scorer.progress[0], scorer.aims[0]
    if (
        progress.timers if example.on_timer else progress.experience
    ) < FIRST_EVENTS and not example.is_forecast:
        return 0
    for i in range(example.candidates):
        candidate = scratch.candidates[i]
        shadow = shadow_of(scorer, candidate.embedding_slot, options)
        in_use = level_in_use(aims, shadow, options)
        chosen = 0 if example.is_forecast else in_use
        if candidate.probability_logit < LEAST_LOGITS[chosen]:
            continue
        set_score(candidate, scorer.network.weights, options)
        if level_of(candidate.score) < chosen:
            continue
        probability = candidate.raw_probability
        if not example.is_forecast:
            probability = calibrated(scorer.calibration, example.on_timer, candidate)
            if (
                probability < max(options.min_probability, aims.least_probability)
                or candidate.score < aims.floor
            ):
                continue
        proposal = proposals[rank_proposal(proposals, count, MAX_PROPOSALS, probability, candidate.event)]
        proposal.probability, proposal.candidate = probability, i
        kind = kind_of(example.on_timer, level_of(candidate.score) >= in_use)
        proposal.delay_sample = delay_sample(scorer.delays, history, example.place, kind, candidate.event)
        _add_times(proposal, scorer.delays[proposal.delay_sample], options)
        _add_reasons(proposal, scorer, scratch)
        count += 1
    return count


@step
def _add_times(proposal: Record, sample: Record, options: Record) -> None:
    earliest, median, latest = quantile(sample, 1), quantile(sample, 5), quantile(sample, 9)
    if not options.in_events:
        first, last = (options.lead + 1) * options.tick, options.horizon_time
        if not sample.seen:
            earliest, median, latest = first, (first + last) // 2, last
        earliest, median, latest = (
            min(max(earliest, first), last),
            min(max(median, first), last),
            min(max(latest, first), last),
        )
    proposal.earliest, proposal.delay, proposal.latest = earliest, median, latest


@step
def _add_reasons(proposal: Record, scorer: LearnedScorer, scratch: Scratch) -> None:
    example, stats = scratch.examples[0], scratch.evidence.candidate_stats
    if example.on_timer:
        onsets = stats[proposal.event].recency_mask & scratch.evidence.match_state[0].onsets
        explain_by_past(proposal, example, scorer.counts, onsets)
    else:
        explain_by_events(proposal, example, scorer.counts, stats)
        proposal.other_reasons = other_reasons(
            scorer.network.weights, example, scratch.candidates[proposal.candidate]
        )
