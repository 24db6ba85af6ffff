"""Counting by the definition: build every window and list what it contains. Imports nothing from spep."""

from collections import Counter
from itertools import combinations


def contained(steps, max_length, event_sets=False):
    """Every pattern in a list of event sets. A pattern is a tuple of steps, and a step a sorted tuple."""
    patterns = {()}
    for step in steps:
        sizes = range(1, len(step) + 1) if event_sets else [1]
        parts = [part for size in sizes for part in combinations(sorted(step), size)]
        patterns |= {(*p, part) for p in patterns for part in parts if length(p) + len(part) <= max_length}
    return patterns - {()}


def length(pattern):
    return sum(map(len, pattern))


def steps_between(events, first, last):
    """The event sets of one key's (tick, name, ...) tuples, from tick `first` to `last`."""
    ticks = sorted({event[0] for event in events if first <= event[0] <= last})
    return [{event[1] for event in events if event[0] == tick} for tick in ticks]


def window_counts(streams, window, max_length, event_sets=False, until=None, weight=lambda held: 1):
    """Counts and the number of non-empty windows. `weight` is given a window's events."""
    counts, windows = Counter(), 0
    for events in streams:
        for end in sorted({event[0] + offset for event in events for offset in range(window)}):
            if until is None or end < until:
                held = [event for event in events if end - window < event[0] <= end]
                windows += weight(held)
                for pattern in contained(steps_between(held, end - window + 1, end), max_length, event_sets):
                    counts[pattern] += weight(held)
    return counts, windows


def minimal_spans(streams, window, max_length, event_sets=False):
    """For each pattern, the length in ticks of each of its minimal occurrences."""
    spans = {}
    for events in streams:

        def within(first, last, events=events):
            return contained(steps_between(events, first, last), max_length, event_sets)

        for first in sorted({event[0] for event in events}):
            for last in range(first, first + window):
                for pattern in within(first, last) - within(first + 1, last) - within(first, last - 1):
                    spans.setdefault(pattern, []).append(last - first + 1)
    return spans


def sequence_counts(sequences, max_length=99, event_sets=True):
    return Counter(pattern for steps in sequences for pattern in contained(steps, max_length, event_sets))


def as_key(spelled):
    """A pattern as spep prints it, in the form used here."""
    return tuple(tuple(step) if isinstance(step, list) else (step,) for step in spelled)


def is_within(part, whole):
    steps = iter(whole)
    return all(any(set(wanted) <= set(step) for step in steps) for wanted in part)


def closed(counts):
    return {
        p for p in counts if not any(q != p and counts[q] == counts[p] and is_within(p, q) for q in counts)
    }


def maximal(counts):
    return {p for p in counts if not any(q != p and is_within(p, q) for q in counts)}


def match_scores(recent, counts):
    """The paper's Match policy: for each event, its best rule's score. `recent` has (tick, name) pairs."""
    now, best = recent[-1][0], {}
    for pattern, count in counts.items():
        if len(pattern) > 1 and len(pattern[-1]) == 1:
            endings = {start: steps_between(recent, start, now) for start, _ in recent}
            starts = [
                start
                for start, steps in endings.items()
                if is_within(pattern[:-1], steps) and not is_within(pattern, steps)
            ]
            if starts:
                score = count / counts[pattern[:-1]] * len(pattern) / (now - max(starts) + 1)
                best[pattern[-1][0]] = max(best.get(pattern[-1][0], 0), score)
    return best
