"""The loop over events: place each in its key's time, settle what it decides, and predict."""

import numpy as np

from spep.events import Events, Texts
from spep.jit import kernel, step, view
from spep.model.batches import batch_is_due
from spep.model.render import FLUSH_BYTES, write_outcome, write_prediction
from spep.model.state import State, Workspace, has_room
from spep.prediction.baselines import predict_naively
from spep.prediction.history import append, drop_oldest, history_of, last_tick_of
from spep.prediction.keys import key_to_close, note_arrival, open_key, remove_key
from spep.prediction.layout import NEVER, NONE, Record, Table
from spep.prediction.ledger import (
    HIT,
    MAX_OPEN,
    MISS,
    PUBLISHED,
    STAYS_OPEN,
    add_detail,
    count_verdict,
    discard_ticket,
    open_ticket,
    verdict_on,
)
from spep.prediction.lexicon import add_word, free_word, hash_of, look_up, text_of, unlist
from spep.prediction.names import TARGET, UNDECIDED
from spep.prediction.paper import propose_by_paper
from spep.prediction.partition_time import advance
from spep.prediction.trend import follow_trend

DONE, NEEDS_ROOM, PAGE_FULL, BATCH_DUE, NEW_NAME = range(5)

WITH_PREDICTIONS, WITH_OUTCOMES, AT_END = 1, 2, 4


@kernel
def observe(state: State, space: Workspace, events: Events, row: int, mode: int) -> tuple[int, int, int]:
    """Take events from `row` on, until Python must step in. Return why, the next row, and its name."""
    options, clock = state.options[0], state.clock[0]
    while True:
        if max(space.predictions.used[0], space.outcomes.used[0]) > FLUSH_BYTES:
            return PAGE_FULL, row, NONE
        number = key_to_close(state.keys, clock.now, options.max_keys)
        event, closes = NONE, True
        if number != NONE:
            state.ledger.totals[0].evicted += state.keys.records[number].closes_after >= clock.now
        elif mode & AT_END:
            number = _stalest_with_a_name(state)
            if number == NONE:
                return DONE, row, NONE
        elif batch_is_due(state.schedule[0], state.trend[0], clock.now):
            return BATCH_DUE, row, NONE
        elif row == len(events.times):
            return DONE, row, NONE
        elif not has_room(state):
            return NEEDS_ROOM, row, NONE
        else:
            event = _name_number(state, _text_at(events.names, row))
            if state.names[event].role == UNDECIDED:
                return NEW_NAME, row, event
            number = _key_number(state, _text_at(events.keys, row), events.times[row])
            closes = _goes_back_in_time(state, number, events.times[row])
        if closes:
            _close(state, space, number, mode)
        else:
            _take(state, space, number, event, events.times[row], events.offsets[row], mode)
            row += 1


@view
def _text_at(texts: Texts, row: int) -> Table:
    return texts.data[texts.bounds[row] : texts.bounds[row + 1]]


@step
def _name_number(state: State, text: Table) -> int:
    hashed = hash_of(text)
    event = look_up(state.name_texts, text, hashed)
    if event == NONE:
        event = add_word(state.name_texts, text, hashed)
        state.names[event].role = UNDECIDED if state.options[0].has_targets else TARGET
    return event


@step
def _key_number(state: State, text: Table, time: int) -> int:
    hashed = hash_of(text)
    number = look_up(state.key_texts, text, hashed)
    if number == NONE:
        number = add_word(state.key_texts, text, hashed)
        open_key(state.keys, number, time)
    return number


@step
def _stalest_with_a_name(state: State) -> int:
    number: int = state.keys.roster[0].stalest
    if number != NONE and state.key_texts.words[number].length == 0:
        number = state.keys.records[number].newer
    return number


@step
def _tick_of(time: int, options: Record) -> int:
    return time if options.tick == 1 else int(time // options.tick)


@step
def _goes_back_in_time(state: State, number: int, time: int) -> bool:
    """A leap forward needs no closing: no window spans it, and it outlasts every open prediction."""
    options, latest = state.options[0], state.keys.records[number].latest_time
    return not options.in_events and _tick_of(latest, options) - _tick_of(time, options) > options.window


@step
def _close(state: State, space: Workspace, number: int, mode: int) -> None:
    key = state.keys.records[number]
    _settle(state, space, number, NONE, -NEVER, 0, False, mode)
    remove_key(state.keys, number)
    unlist(state.key_texts, number)
    if key.mined == key.length:  # otherwise the batch frees it
        drop_oldest(state.histories, key, key.length)
        free_word(state.key_texts, number)


@step
def _take(state: State, space: Workspace, number: int, event: int, time: int, offset: int, mode: int) -> None:
    options, totals = state.options[0], state.ledger.totals[0]
    key, name = state.keys.records[number], state.names[event]
    latest_time = time if options.in_events else max(time, key.latest_time)
    tick = key.events if options.in_events else _tick_of(latest_time, options)
    history = history_of(state.histories, key)
    last_tick = last_tick_of(history, event, tick - options.lookback) if name.seen else NEVER
    if last_tick == tick:
        totals.duplicates += 1
        return
    onset = last_tick == NEVER
    totals.late += not options.in_events and _tick_of(time, options) < tick
    totals.events += 1
    state.schedule[0].events += 1
    name.seen += 1
    if name.role == TARGET:
        _count_scored(totals, name, history, tick, onset, options)

    advance(state.clock[0], time)
    note_arrival(state.keys, number, max(latest_time, state.clock[0].now) + options.silence)
    key.latest_time, key.arrived = latest_time, totals.events
    key.events += 1
    append(state.histories, key, tick, time, event)
    _settle(state, space, number, event, tick, time, onset, mode)
    follow_trend(state.trend[0], state.ledger)

    history = history_of(state.histories, key)
    predict_naively(state.ledger, key, history, state.names, state.schedule[0].commonest, options)
    count = propose_by_paper(state.nodes, state.names, history, options, space.matcher, space.proposals)
    _publish(state, space, number, count, offset, mode)


@step
def _count_scored(
    totals: Record, name: Record, earlier: Table, tick: int, onset: bool, options: Record
) -> None:
    if onset or not options.only_new:
        totals.scored += 1
        totals.recent_scored += 1
        name.events += 1
    if onset:
        totals.onsets += 1
        place = len(earlier) - 1
        while place >= 0 and earlier[place].tick >= tick - options.lead:
            place -= 1
        totals.foreseeable += place >= 0 and earlier[place].tick >= tick - options.horizon


@step
def _settle(
    state: State, space: Workspace, number: int, event: int, tick: int, time: int, onset: bool, mode: int
) -> None:
    """Judge a key's open predictions by its new event, and mark the names that are still taken."""
    options, ledger, key = state.options[0], state.ledger, state.keys.records[number]
    can_hit = onset or not options.only_new
    books_hit, before, place = 0, NONE, int(key.first_ticket)
    while place != NONE:
        ticket = ledger.tickets[place]
        following, name = ticket.next, state.names[ticket.event]
        could_hit = ticket.event == event and can_hit and not (books_hit >> ticket.book) & 1
        verdict = verdict_on(ticket, tick, could_hit, options)
        if verdict == STAYS_OPEN:
            if tick - ticket.tick < options.horizon:
                name.blocked_at[ticket.book] = key.arrived
            before = place
        else:
            books_hit |= int(verdict == HIT) << ticket.book
            lead = NEVER if verdict == MISS else (tick - ticket.tick) * options.tick
            count_verdict(ledger, name, ticket, verdict == HIT, onset, lead)
            if mode & WITH_OUTCOMES and ticket.book == PUBLISHED:
                write_outcome(
                    space.outcomes,
                    text_of(state.key_texts, number),
                    text_of(state.name_texts, ticket.event),
                    ticket,
                    ledger.details[ticket.detail],
                    NEVER if verdict == MISS else time,
                    lead,
                    options,
                )
            discard_ticket(ledger, key, place, before)
        place = following


@step
def _publish(state: State, space: Workspace, number: int, count: int, offset: int, mode: int) -> None:
    options, ledger, key = state.options[0], state.ledger, state.keys.records[number]
    history = history_of(state.histories, key)
    tick = history[len(history) - 1].tick
    rank = 0
    for i in range(count):
        proposal = space.proposals[i]
        name = state.names[proposal.event]
        if name.blocked_at[PUBLISHED] == key.arrived or key.tickets >= MAX_OPEN:
            continue
        repeat = last_tick_of(history, proposal.event, tick - options.lookback + 1) != NEVER
        if repeat and options.only_new:
            continue
        ticket = open_ticket(ledger, key, PUBLISHED, proposal.event, tick, repeat)
        detail = add_detail(ledger, ticket, proposal, history)
        detail.made_at, detail.offset, detail.rank = key.latest_time, offset, rank
        detail.expected_at = NEVER if proposal.delay == NONE else key.latest_time + proposal.delay
        name.predictions += 1
        rank += 1
        if mode & WITH_PREDICTIONS:
            key_text = text_of(state.key_texts, number)
            write_prediction(space.predictions, key_text, ticket, ledger, state.name_texts, options)


def as_compiled(events: Events) -> Events:
    """The one set of array types that `observe` is compiled for."""

    def frozen(column: Table, kind: type) -> Table:
        view = np.ascontiguousarray(column, kind).view()
        view.flags.writeable = False
        return view

    def texts(column: Texts) -> Texts:
        return Texts(frozen(column.data, np.uint8), frozen(column.bounds, np.int64))

    times, offsets = frozen(events.times, np.int64), frozen(events.offsets, np.int64)
    return Events(times, texts(events.keys), texts(events.names), offsets)
