"""The merge of input partitions, against its definition in plain Python."""

import random
import time

import numpy as np
import pytest
from confluent_kafka import Message

from spep.events import Events, Texts
from spep.formats.messages.decoder import Decoded, Reject
from spep.kafka.input.cursors import Bounds, InputPartition
from spep.kafka.input.hold import HOLD_SECONDS
from spep.kafka.input.merge import Merge

YEAR_2099 = 4_070_908_800_000


def new_merge(ends):
    partitions = [InputPartition("t", number) for number in range(len(ends))]
    bounds = {partition: Bounds("", 0, end) for partition, end in zip(partitions, ends, strict=True)}
    return Merge(dict.fromkeys(partitions, 0), bounds)


def deliver(merge, records, now=0):
    """Each record is (queue, offset, the times of its events). One with no events is rejected."""
    items = [(row, queue, at) for row, (queue, _, times) in enumerate(records) for at in times]
    rows, queues, times = np.array(items, np.int64).reshape(-1, 3).T
    offsets = np.array([offset for _, offset, _ in records], np.int64)
    keys, names = (Texts.of([str(each) for each in column]) for column in (queues, times))
    events = Events(times, keys, names, offsets[rows], None, (Texts.of(["x" * (at % 3) for at in times]),))
    rejects = [
        Reject(Message("t", queue, offset), "why", row)
        for row, (queue, offset, times) in enumerate(records)
        if not times
    ]
    merge.add(
        np.array([queue for queue, _, _ in records]), Decoded(events, rejects, 0, 0, rows, offsets), now
    )


def events_in(batch):
    events = batch.events
    assert events.keys.to_list() == [str(each) for each in events.sources.tolist()]
    assert events.names.to_list() == [str(at) for at in events.times]
    assert not events.size or events.context[0].to_list() == ["x" * (at % 3) for at in events.times]
    return list(zip(events.sources.tolist(), events.offsets.tolist(), events.times.tolist(), strict=True))


def polls(logs, merge, rng):
    """Deliver the logs in random runs, several partitions to a poll."""
    while unread := [queue for queue, log in enumerate(logs) if merge.buffer.fetched[queue] < len(log)]:
        poll = []
        for queue in rng.sample(unread, rng.randint(1, len(unread))):
            offsets = range(merge.buffer.fetched[queue], len(logs[queue]))[: rng.randrange(1, 400)]
            poll += [(queue, offset, logs[queue][offset]) for offset in offsets]
        deliver(merge, poll)
        yield


def merged(logs, seed):
    """A backlog's batches. A log is a list of records, each the times of its events."""
    rng, merge, batches = random.Random(seed), new_merge(list(map(len, logs))), []
    for _ in polls(logs, merge, rng):
        batches.append(merge.take(1, rng.randrange(1, 900)))
        assert merge.buffer.positions.sum() == sum(len(each.order) for each in batches)
    return [*batches, merge.take(1, 10**6)]


def by_definition(logs):
    entries = [[(offset, at) for offset, times in enumerate(log) for at in times or [None]] for log in logs]
    heads, found = [0] * len(logs), []

    def rank(queue):
        (offset, own), behind = entries[queue][heads[queue]], entries[queue][heads[queue] :][:497]
        for stride in (1, 16) if own is not None else ():
            voters = [at for _, at in behind[stride::stride][:31] if at is not None]
            if sum(at < own for at in voters) > max(len(voters) // 2, 1):
                own = None
                break
        return -np.inf if own is None else own, offset, queue

    while ranks := [rank(queue) for queue in range(len(logs)) if heads[queue] < len(entries[queue])]:
        _, offset, queue = min(ranks)
        found += [(queue, offset, at) for at in logs[queue][offset]]
        heads[queue] += len(logs[queue][offset]) or 1
    return found


def odd_logs(rng):
    def time_at(step):
        return rng.choice([0, YEAR_2099]) if rng.random() < wrong else 1_000 + step + rng.randrange(jitter)

    wrong, jitter = rng.choice([(0.1, 5), (0.1, 5), (0.002, 1)])
    sizes = [rng.choice([0, 3, 40, 1_200]) for _ in range(rng.randint(1, 5))]
    return [
        [
            [time_at(step) for _ in range(rng.choice([0, 1, 1, 1, 3] if jitter > 1 else [1, 2]))]
            for step in range(size)
        ]
        for size in sizes
    ]


@pytest.mark.parametrize("seed", range(12))
def test_a_backlog_has_one_order_however_it_is_polled_and_its_journal_repeats_it(seed):
    rng = random.Random(seed)
    logs = odd_logs(rng)
    batches, expected = merged(logs, seed), by_definition(logs)
    assert [event for batch in batches for event in events_in(batch)] == expected
    rejected = [(queue, each.message.offset()) for batch in batches for queue, each in batch.rejects]
    assert sorted(rejected) == [
        (q, at) for q, log in enumerate(logs) for at, times in enumerate(log) if not times
    ]

    merge, order, replayed = new_merge([0] * len(logs)), np.concatenate([each.order for each in batches]), []
    for _ in polls(logs, merge, rng):
        batch, done = merge.buffer.take_in_order(order)
        order, replayed = order[done:], replayed + events_in(batch)
    assert replayed == expected


@pytest.mark.parametrize("wrong", [0, YEAR_2099])
@pytest.mark.parametrize("burst", [1, 100])
def test_wrong_clocks_and_long_silences_leave_the_other_records_in_order(wrong, burst):
    times = [1_000 + step + 10**9 * (step // 1_000) for step in range(9_000)]
    logs = [[[at] for at in times[number::3]] for number in range(3)]
    for start in range(50, 2_000, 7 * burst):
        logs[0][start:start] = [[wrong]] * burst
    right = [at for batch in merged(logs, 0) for *_, at in events_in(batch) if at != wrong]
    places = np.argsort(np.argsort(right))
    assert np.abs(places - np.arange(len(times))).max() <= (0 if wrong or burst == 1 else 40)


def test_an_idle_partition_holds_a_record_only_while_an_earlier_one_may_be_on_its_way():
    merge, now = new_merge([0, 0, 0]), int(time.time() * 1000)
    deliver(merge, [(0, 0, [now + 20])], now=0)
    assert events_in(merge.take(0, 9)) == []
    deliver(merge, [(1, 0, [now + 10]), (1, 1, [now + 30])], now=HOLD_SECONDS)
    assert events_in(merge.take(HOLD_SECONDS, 9)) == [(1, 0, now + 10), (0, 0, now + 20)]
    assert events_in(merge.take(3 * HOLD_SECONDS, 9)) == [(1, 1, now + 30)]


@pytest.mark.parametrize("is_old", [True, False])
def test_a_copy_of_old_events_is_waited_for_partition_by_partition_and_fresh_events_are_not(is_old):
    merge, taken, start = new_merge([0] * 9), [], 0 if is_old else int(time.time() * 1000)
    for queue in range(8):
        deliver(merge, [(queue, step, [start + 8 * step + queue]) for step in range(100)], now=0.1 * queue)
        taken += events_in(merge.take(0.1 * queue + 0.09, 10**6))
    assert len(taken) == (0 if is_old else 800)
    times = [at for *_, at in taken + events_in(merge.take(2, 10**6))]
    assert len(times) == 800 and (times == sorted(times)) == is_old


def test_a_live_record_with_a_future_time_is_not_starved():
    merge = new_merge([0, 0])
    deliver(merge, [(0, 0, [YEAR_2099])], now=0)
    deliver(merge, [(1, 0, [10])], now=1)
    assert events_in(merge.take(1, 9)) == [(1, 0, 10), (0, 0, YEAR_2099)]


@pytest.mark.parametrize(
    ("end_at_assignment", "is_blocked", "waits_until"), [(9, False, 1e9), (0, False, 5), (0, True, 0.1)]
)
def test_how_long_a_partition_with_unread_records_is_waited_for(end_at_assignment, is_blocked, waits_until):
    merge = new_merge([0, end_at_assignment])
    deliver(merge, [(0, 0, [20])], now=-1)
    merge.note_poll([1, 9], is_drained=True)
    if is_blocked:
        merge.note_readable_end(1, 0)
    assert [len(merge.take(now, 9).order) for now in (0, 0.9 * waits_until)] == [0, 0]
    assert len(merge.take(1.1 * waits_until, 9).order) == (not end_at_assignment)


def test_a_replay_passes_over_lost_records_and_never_passes_its_limits():
    merge = new_merge([9, 9])
    merge.buffer.limit_to([2, 1])
    deliver(merge, [(0, 1, [5]), (0, 2, [6]), (1, 0, [7]), (1, 1, [8])])
    batch, done = merge.buffer.take_in_order(np.array([0, 0, 1], np.uint16))
    assert (events_in(batch), done, merge.buffer.is_at_limits) == ([(0, 1, 5), (1, 0, 7)], 3, True)
