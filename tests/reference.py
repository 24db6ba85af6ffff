"""What spep means, in slow and obvious Python. It imports nothing from spep.

An event is `(time, key, name)`, with times in milliseconds.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations, product


@dataclass(frozen=True)
class Rules:
    horizon: int
    lookback: int
    tick: int = 1
    lead: int = 0
    in_events: bool = False
    silence: int = 10**18
    max_keys: int = 10**9
    only_new: bool = False
    targets: frozenset | None = None

    @property
    def window(self):
        return self.horizon + self.lookback


@dataclass
class Life:
    """A key from its first event until it closes."""

    key: str
    events: list = field(default_factory=list)  # (tick, name, row)
    latest_time: int = -(10**18)
    closes_after: int = 0
    closed: bool = False


def lives_of(events, rules, *, end_of_file=False):
    """Sort events into lives. Also gives the numbers of duplicates and of late events."""
    lives, live, stamps, duplicates, late = [], {}, [], 0, 0
    for row, (time, key, name) in enumerate(events):
        life = live.get(key)
        if life and not rules.in_events and abs(time // rules.tick - life.events[-1][0]) > rules.window:
            live.pop(key).closed = True
            life = None
        if life is None:
            life = Life(key)
            lives.append(life)
        latest_time = time if rules.in_events else max(time, life.latest_time)
        tick = len(life.events) if rules.in_events else latest_time // rules.tick
        if any((tick, name) == earlier[:2] for earlier in life.events):
            duplicates += 1
            continue
        late += not rules.in_events and time // rules.tick < tick
        life.events.append((tick, name, row))
        stamps = [*stamps, time][-31:]
        now = sorted(stamps)[(len(stamps) - 1) // 2]
        life.latest_time, life.closes_after = latest_time, max(latest_time, now) + rules.silence
        live.pop(key, None)
        live[key] = life
        for silent in [other for other in live if live[other].closes_after < now]:
            live.pop(silent).closed = True
        if len(live) > rules.max_keys:
            live.pop(next(iter(live))).closed = True
    for life in live.values():
        life.closed = end_of_file and rules.in_events and life.key != ""
    return lives, duplicates, late


def count_patterns(lives, window, max_length):
    """Build every window. Gives each pattern's count, and the number of windows that hold anything."""
    counts, windows = Counter(), 0
    for life in lives:
        for end in range(life.events[0][0], life.events[-1][0] + window):
            steps = {}
            for tick, name, _ in life.events:
                if end - window < tick <= end:
                    steps.setdefault(tick, []).append(name)
            windows += bool(steps)
            counts.update(
                {
                    pattern
                    for length in range(1, max_length + 1)
                    for chosen in combinations(steps.values(), length)
                    for pattern in product(*chosen)
                }
            )
    return counts, windows


def is_onset(life, place, rules):
    tick, name, _ = life.events[place]
    return not any(name == other and tick - at <= rules.lookback for at, other, _ in life.events[:place])


def recount(lives, predictions, rules):
    """Score predictions, each `(row, name)`. Gives the totals, and each prediction's verdict."""
    totals, verdicts, by_row = Counter(), {}, {}
    for row, name in predictions:
        by_row.setdefault(row, []).append(name)
    for life in lives:
        waiting = []
        for place, (tick, name, row) in enumerate(life.events):
            onset, target = is_onset(life, place, rules), rules.targets is None or name in rules.targets
            totals["events"] += 1
            totals["onsets"] += target and onset
            if target and (onset or not rules.only_new):
                totals["scored"] += 1
                for made, prediction, repeat in waiting:
                    if prediction[1] == name and rules.lead < tick - made <= rules.horizon:
                        waiting.remove((made, prediction, repeat))
                        verdicts[prediction] = "hit"
                        totals["onset_hits"] += onset and not repeat
                        break
            for expected in by_row.pop(row, ()):
                taken = any(
                    other == expected and tick - made < rules.horizon for made, (_, other), _ in waiting
                )
                assert not taken, f"{expected} was predicted again at row {row} while it was open"
                repeat = any(
                    expected == n and tick - at < rules.lookback for at, n, _ in life.events[: place + 1]
                )
                totals["onset_predictions"] += not repeat
                waiting.append((tick, (row, expected), repeat))
        for made, prediction, _ in waiting:
            time_left = made + rules.horizon - life.events[-1][0] + (not rules.in_events)
            verdicts[prediction] = "open" if time_left > 0 and not life.closed else "miss"
    assert not by_row, f"rows that are no events have predictions: {by_row}"
    totals.update(verdicts.values())
    return totals, verdicts


def holds(events, pattern):
    """Whether `(tick, name)` pairs hold the pattern at strictly rising ticks."""
    after = -(10**18)
    for wanted in pattern:
        later = [tick for tick, name in events if name == wanted and tick > after]
        if not later:
            return False
        after = min(later)
    return True


def paper_scores(recent, table, scorer, horizon, min_confidence):
    """Section 5.5 of the paper. `table` maps a pattern to its count and mean minimal length."""
    now, best = recent[-1][0], {}
    for pattern, (count, mean_length) in table.items():
        if len(pattern) == 1:
            continue
        endings = ([event for event in recent if event[0] >= start] for start, _ in recent)
        starts = [part[0][0] for part in endings if holds(part, pattern[:-1]) and not holds(part, pattern)]
        confidence = count / table[pattern[:-1]][0]
        if not starts or confidence < min_confidence:
            continue
        min_match = now - max(starts) + 1
        max_match = min_match + horizon - 1
        match = len(pattern) / min_match
        fit = min(mean_length / min_match, max_match / mean_length, 1)
        factors = {"confidence": 1, "match": match, "fit": fit, "combination": match * fit}
        score = count if scorer == "support" else confidence * factors[scorer]
        best[pattern[-1]] = max(best.get(pattern[-1], 0), score)
    return best
