"""Stream time: that of the latest record whose clock agrees with most of the latest keys.

Each of the last `VOTERS` keys has one vote, the time of its latest record, however many records it sends.
A step of a usual size needs no vote. A leap forward needs a majority. Going back needs more than that,
because a backfill of old events can outvote the live keys.
"""

import numpy as np

from spep.kernels.jit import step, subroutine
from spep.kernels.layout import NEVER, Array, Record, field, record
from spep.state.history import TICK

VOTERS = 31
MARKS = 64

_USUAL_STEPS = 64
"""A step is usual up to this many times the mean. Real streams exceed that about once in a thousand."""
_MEAN_OVER = 4096
_SHORTEST_RUN = 8
_LONGEST_BACKFILL = 20_000
"""Old records in a row, with not one live record among them, after which they are the stream."""
_SPARSE = 8
"""A stretch at either end that took this many times the usual is not part of the stream's period."""

STREAM_TIME = record(
    now=TICK,
    agreed=field("i8", low=0),  # records that have agreed with it
    mean_step=field("f8", low=0),
    voters=field("i8", low=0, high=VOTERS),
    next_seat=field("i8", low=0, high=VOTERS - 1),
    quorum="i8",  # keys that have ever agreed with it, up to VOTERS
    voter=("i8", VOTERS),  # the hash of its key
    vote=("i8", VOTERS),
    voted_at=("i8", VOTERS),  # the stream time then
    leapt_from=field("i8", NEVER),
    leapt_to=field("i8", NEVER),
    dissent="i8",  # old records since one agreed
    run="i8",  # records from the future since one agreed, each a usual step after the last
    run_from="i8",
    run_to="i8",
    mark_every=field("i8", 1, low=1),
    marks=("i8", MARKS),  # the stream time at every so many records
)


@step
def advance(clock: Record, voter: int, time: int, options: Record) -> bool:
    """Take a record's vote, and return whether its clock agrees."""
    seat, tolerance = _seat_of(clock, voter), options.tolerance
    is_new = seat == clock.voters
    if is_new:
        seat, clock.next_seat = clock.next_seat, (clock.next_seat + 1) % VOTERS
        clock.voters = min(clock.voters + 1, VOTERS)
    # A key that is known to be ahead must not lead the stream on by usual steps.
    was_ahead = not is_new and clock.vote[seat] > clock.now + tolerance
    clock.voter[seat], clock.vote[seat], clock.voted_at[seat] = voter, time, clock.now
    if not clock.agreed:
        clock.now = time
    before, usual = clock.now, max(tolerance, int(_USUAL_STEPS * clock.mean_step))
    if time < before - tolerance:
        clock.dissent += 1
        if not _goes_back(clock, time, tolerance):
            return False
        clock.now, clock.leapt_to = time, NEVER
    elif time > before + (tolerance if was_ahead else usual):
        _leap(clock, time, usual, options)
        if time > clock.now + (usual if clock.now != before else 0):
            return False
    clock.now = clock.voted_at[seat] = max(clock.now, time)
    clock.dissent = clock.run = 0
    clock.quorum = min(clock.quorum + is_new, VOTERS)
    _mark(clock)
    clock.mean_step += (min(max(clock.now - before, 0), 4 * usual) - clock.mean_step) / min(
        clock.agreed, _MEAN_OVER
    )
    return True


@step
def _seat_of(clock: Record, voter: int) -> int:
    """`voters` if it has none."""
    seat: int = clock.voters
    for other in range(VOTERS):
        seat = min(seat, other if clock.voter[other] == voter else VOTERS)
    return seat


@step
def _is_behind(clock: Record, seat: int, tolerance: int) -> bool:
    return bool(clock.vote[seat] < clock.voted_at[seat] - tolerance)


@subroutine
def _leap(clock: Record, time: int, usual: int, options: Record) -> None:
    """Move on if more keys are ahead than agree, or if only such keys have spoken for a long time."""
    ahead = agreeing = 0
    for seat in range(clock.voters):
        if clock.vote[seat] > clock.now + options.tolerance:
            ahead += 1
        else:
            agreeing += not _is_behind(clock, seat, options.tolerance)
    if not clock.run or abs(time - clock.run_to) > usual:
        clock.run, clock.run_from = 0, time
    clock.run, clock.run_to = clock.run + 1, time
    long_enough = min(options.voter_silence, clock.run_from - clock.now)
    others_have_left = clock.run >= _SHORTEST_RUN and time - clock.run_from > long_enough
    if ahead <= agreeing and not others_have_left:
        return
    earliest, median = _nth_latest_vote(clock, ahead - 1), _nth_latest_vote(clock, ahead // 2)
    is_in_line = time - median <= max(usual, 4 * (median - earliest))
    clock.leapt_from, clock.now = (
        clock.now,
        time if others_have_left else max(time, median) if is_in_line else median,
    )
    # A leap at the very start skips no time that the stream was known to have reached.
    clock.leapt_to = clock.now if clock.agreed >= VOTERS else NEVER
    # The stream may have become sparser. If every step took a vote, stream time would lag for good.
    spacing = 2 * (median - earliest) // ahead
    wider = max(4 * spacing, 2 * min(clock.now - clock.leapt_from, 2 * usual))
    clock.mean_step = max(clock.mean_step, wider / _USUAL_STEPS)


@step
def _nth_latest_vote(clock: Record, n: int) -> int:
    """From 0."""
    found = NEVER
    for seat in range(clock.voters):
        as_late = 0
        for other in range(clock.voters):
            as_late += clock.vote[other] >= clock.vote[seat]
        found = max(found, clock.vote[seat] if as_late > n else NEVER)
    return found


@subroutine
def _goes_back(clock: Record, time: int, tolerance: int) -> bool:
    """Whether the present was a mistake, rather than this record being old."""
    later = earlier = dissenting = 0
    for seat in range(clock.voters):
        if clock.vote[seat] > time + tolerance:
            later += clock.vote[seat] <= clock.now + tolerance and not _is_behind(clock, seat, tolerance)
        elif _is_behind(clock, seat, tolerance):
            dissenting += clock.voted_at[seat] > time + tolerance
        else:
            earlier += 1
    if dissenting <= later:
        return False
    most_never_got_there = earlier > later
    undoes_a_leap = clock.leapt_from - tolerance <= time < clock.leapt_to and dissenting > 3 * later
    is_unopposed = clock.dissent > min(max(clock.agreed // 2, _SHORTEST_RUN), _LONGEST_BACKFILL)
    return bool(most_never_got_there or undoes_a_leap or is_unopposed or dissenting > clock.quorum)


@subroutine
def is_a_delayed_copy(clock: Record, lag: int, tolerance: int) -> bool:
    """Whether many keys are about this far behind. Then their records are old, and their clocks right."""
    alike = others = 0
    for seat in range(clock.voters):
        is_alike = abs(clock.voted_at[seat] - clock.vote[seat] - lag) <= lag // 8
        alike, others = alike + is_alike, others + (not _is_behind(clock, seat, tolerance))
    return alike >= 3 and 3 * alike >= others


@step
def _mark(clock: Record) -> None:
    if clock.agreed & (clock.mark_every - 1) == 0:
        if clock.agreed >= MARKS * clock.mark_every:
            for mark in range(MARKS // 2):
                clock.marks[mark] = clock.marks[2 * mark]
            clock.mark_every *= 2
        clock.marks[min(clock.agreed // clock.mark_every, MARKS - 1)] = clock.now
    clock.agreed += 1


def period(clock: Record, short_by: int = 0) -> tuple[int, int] | None:
    """The stream's first and last time, up to `short_by` before now.

    A few stragglers at either end would stretch it, and so dilute every rate. They count at the usual pace.
    """
    if not clock.agreed:
        return None
    whole, rest = divmod(int(clock.agreed) - 1, int(clock.mark_every))
    marks: Array = np.append(clock.marks[: whole + 1], clock.now)
    # Marks from before stream time went back are wrong.
    marks = np.minimum.accumulate(marks[::-1])[::-1]
    lengths, edge = np.diff(marks).astype(float), len(marks) // 10
    first, last = float(marks[0]), float(marks[-1])
    if edge and (usual := lengths[edge:-edge].mean()):
        excess = np.where(lengths > _SPARSE * usual, lengths - usual, 0)
        excess[-1] += bool(excess[-1]) * usual * (1 - rest / clock.mark_every)
        first, last = first + excess[:edge].sum(), last - excess[-edge:].sum()
    return int(first), int(max(min(last, clock.now - short_by), first))
