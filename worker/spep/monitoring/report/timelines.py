"""The latest events and settled predictions of a sample of keys, and their picture."""

from bisect import bisect_left
from collections import Counter, deque
from typing import NamedTuple
from xml.etree.ElementTree import Element
from zlib import crc32

from spep.events import Events
from spep.monitoring.published import Prediction
from spep.monitoring.report.plot import Axis, Plot
from spep.monitoring.terminal import plain
from spep.monitoring.wording import length, moment, percent
from spep.settings.lengths import Length

MAX_KEYS = 128
KEPT_FOR_A_KEY = 500
HORIZONS_SHOWN = 6
MAX_LANES = 14


class Seen(NamedTuple):
    offset: int
    time: int
    event: str


class Span(NamedTuple):
    start: int
    end: int
    prediction: Prediction
    hit: bool


class Timeline:
    def __init__(self) -> None:
        self.events: deque[Seen] = deque(maxlen=KEPT_FOR_A_KEY)
        self.settled: deque[tuple[Prediction, int | None]] = deque(maxlen=KEPT_FOR_A_KEY)


class KeySample:
    """Keys are sampled by hash: the first keys of a file would show spep before it had learned anything."""

    def __init__(self) -> None:
        self._timelines: dict[bytes, Timeline] = {}
        self._hash_limit = 1 << 32

    def add_events(self, events: Events) -> None:
        keys = events.keys.to_utf8()
        for key in dict.fromkeys(keys):
            if key not in self._timelines and crc32(key) < self._hash_limit:
                self._timelines[key] = Timeline()
                if len(self._timelines) > MAX_KEYS:
                    last = max(self._timelines, key=crc32)
                    self._hash_limit = crc32(last)
                    del self._timelines[last]
        rows = zip(keys, events.offsets.tolist(), events.times.tolist(), events.names.to_utf8(), strict=True)
        for key, offset, time, name in rows:
            if timeline := self._timelines.get(key):
                timeline.events.append(Seen(offset, time, name.decode()))

    def add_settled(self, prediction: Prediction, lead: int | None) -> None:
        if timeline := self._timelines.get((prediction.key or "").encode()):
            timeline.settled.append((prediction, lead))

    def pictures(self, horizon: Length, limit: int) -> dict[str, Element]:
        """The keys with the most predictions of a new event, whether or not they came true."""
        spans = {key: _spans(timeline, horizon) for key, timeline in self._timelines.items()}
        chosen = sorted(filter(spans.__getitem__, spans), key=lambda key: _interest(spans[key]), reverse=True)
        return {key.decode(): _draw(self._timelines[key], spans[key], horizon) for key in chosen[:limit]}


def _spans(timeline: Timeline, horizon: Length) -> list[Span]:
    """Each prediction on the key's clock: milliseconds, or the place among the events kept."""
    offsets = [seen.offset for seen in timeline.events]
    spans = []
    for prediction, lead in timeline.settled:
        if prediction.offset >= offsets[0]:
            start = bisect_left(offsets, prediction.offset) if horizon.in_events else prediction.made_at
            end = start + (horizon.amount if lead is None else lead)
            spans.append(Span(start, end, prediction, lead is not None))
    return spans


def _interest(spans: list[Span]) -> tuple[int, int]:
    return sum(not span.prediction.repeat for span in spans), len(spans)


def _draw(timeline: Timeline, spans: list[Span], horizon: Length) -> Element:
    width = HORIZONS_SHOWN * horizon.amount

    def begun_from(start: int) -> list[Span]:
        return [span for span in spans if start <= span.start <= start + width - horizon.amount]

    first = max(sorted({span.start for span in spans}), key=lambda start: _interest(begun_from(start)))
    low, high = first - horizon.amount, first + width
    shown = [span for span in spans if span.end > low and span.start < high]
    placed = [(place if horizon.in_events else seen.time, seen) for place, seen in enumerate(timeline.events)]
    placed = [(at, seen) for at, seen in placed if low <= at <= high]

    names = [seen.event for _, seen in placed] + [span.prediction.event for span in shown]
    commonest = dict(Counter(names).most_common(MAX_LANES))
    lanes = {
        name: -row for row, name in enumerate(name for name in dict.fromkeys(names) if name in commonest)
    }
    ticks = [(first + step * horizon.amount, step * horizon.amount) for step in range(HORIZONS_SHOWN + 1)]
    title = "the key's events, in order" if horizon.in_events else f"time from {moment(first)} UTC"
    x = Axis(
        title, low, high, [(at, length(since, horizon.in_events) if since else "0") for at, since in ticks]
    )
    y = Axis("", 0.4 - len(lanes), 0.6, [(lane, _shortened(name)) for name, lane in lanes.items()])
    plot = Plot("Events and predictions of one key", x, y, width=960, height=60 + 26 * len(lanes), left=170)
    for start, end, prediction, hit in shown:
        if (lane := lanes.get(prediction.event)) is not None:
            reason = " → ".join(step.event for step in prediction.because) or "nothing in particular"
            hint = plain(f"{percent(prediction.strength)} for {prediction.event} after {reason}")
            plot.box(
                (max(start, low), lane - 0.3), (min(end, high), lane + 0.3), "hit" if hit else "miss", hint
            )
    for at, seen in placed:
        if seen.event in lanes:
            plot.dot((at, lanes[seen.event]), "event", plain(seen.event), 3.5)
    return plot.svg


def _shortened(name: str) -> str:
    name = plain(name)
    return name if len(name) <= 22 else f"{name[:8]}…{name[-13:]}"
