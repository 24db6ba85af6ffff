"""Scores a minibatch of examples again, and finds in the key's history what followed each."""

from spep.kernels.jit import step
from spep.kernels.layout import NEVER, NONE, Array, Record
from spep.scoring.learned.examples import MAX_FOLLOWERS, KeyView
from spep.scoring.learned.scorer import begin_example, score_candidates, set_score
from spep.scoring.learned.state import LearnedScorer, Scratch
from spep.state.history import last_tick_of
from spep.state.names import TARGET

UNDISTURBED, AVERTED_LATER, AVERTED_EARLIER = range(3)
"""Whether someone acted within a horizon of an example. If so, only hits from before that are known."""


@step
def is_scored(names: Array, history: Array, place: int, options: Record) -> bool:
    """Whether this event counts towards recall, and so can make a prediction true."""
    entry = history[place]
    if names[entry.event].role != TARGET:
        return False
    return (
        not options.only_new
        or last_tick_of(history[:place], entry.event, entry.tick - options.lookback) == NEVER
    )


@step
def score_and_label(
    scorer: LearnedScorer,
    scratch: Scratch,
    names: Array,
    key: KeyView,
    first: int,
    stop: int,
    timer: int,
    options: Record,
) -> None:
    """It goes backwards, so that `labels` holds the first place at which each name would be a hit."""
    labels, history, coming, listed, ahead = scratch.labels, key.history, scratch.coming, 0, stop
    while (
        ahead < len(history) and history[ahead].tick - max(history[stop - 1].tick, timer) <= options.horizon
    ):
        ahead += 1
    for at in range(stop - 1, first - 1, -1):
        example = begin_example(scratch, at - first, history, at, timer)
        while history[ahead - 1].tick - example.tick > options.lead:
            ahead -= 1
            if is_scored(names, history, ahead, options):
                event = history[ahead].event
                if not labels[event].next_place:
                    coming[listed], listed = event, listed + 1
                labels[event].next_place = ahead
        listed = _keep_within_horizon(coming[:listed], labels, history, example.tick + options.horizon)
        example.followed = min(listed, MAX_FOLLOWERS)
        for i in range(example.followed):
            example.followers[i] = coming[i]
        example.averted, known_until = UNDISTURBED, len(history)
        if options.has_averting:
            known_until = _find_averting(example, names, history, options)
        score_candidates(scorer, scratch, names, key, example, NONE, options)
        for i in range(example.first_candidate, example.first_candidate + example.candidates):
            candidate = scratch.candidates[i]
            set_score(candidate, scorer.network.weights, options)
            label = labels[candidate.event]
            candidate.hit_place = label.next_place if 0 < label.next_place < known_until else NONE
            label.shadow = NONE
    for event in coming[:listed]:
        labels[event].next_place = 0


@step
def _find_averting(example: Record, names: Array, history: Array, options: Record) -> int:
    """Set `example.averted`, and return the place from which the history is not what would have happened."""
    place = int(example.place)
    while place and example.tick - history[place - 1].tick <= options.horizon:
        place -= 1
    while place < len(history) and history[place].tick - example.tick <= options.horizon:
        if names[history[place].event].averts and example.tick - history[place].tick <= options.horizon:
            example.averted = AVERTED_LATER if place > example.place else AVERTED_EARLIER
            return place
        place += 1
    return len(history)


@step
def _keep_within_horizon(coming: Array, labels: Array, history: Array, last_tick: int) -> int:
    kept = 0
    for event in coming:
        if history[labels[event].next_place].tick <= last_tick:
            coming[kept], kept = event, kept + 1
        else:
            labels[event].next_place = 0
    return kept
