"""What the live view knows of a deployment: its latest predictions, what became of them, and the scores."""

import time
from collections import OrderedDict, deque
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from spep.records import ModelScores, Notice, Outcome, Prediction
from spep.settings.globs import matcher
from spep.settings.lengths import MINUTE, SECOND

MAX_OPEN = 5_000
MAX_RESULTS = 100


class News(NamedTuple):
    kind: Literal["expect", "hit", "miss", "averted", "overdue"]
    prediction: Prediction
    written_at: int
    """The prediction's, or its notice's, timestamp in Kafka."""
    lead: int | None = None


class ViewModel:
    """Filters are globs, and narrow the predictions. The score is the whole deployment's."""

    def __init__(self, keys: Sequence[str] = (), events: Sequence[str] = ()) -> None:
        self._wants_key, self._wants_event = matcher(keys or ["*"]), matcher(events or ["*"])
        self.results: deque[News] = deque(maxlen=MAX_RESULTS)
        self.scores: dict[int, ModelScores] = {}
        self.partitions = 0
        """How many should have scores. One that has long been idle may not."""
        self.reset_at = 0
        """What was written before this time is an earlier deployment's."""
        self.has_state = True
        self._state_id: str | None = None
        self._open: OrderedDict[str, News] = OrderedDict()
        self._latest: OrderedDict[tuple[str | None, str], str] = OrderedDict()
        """The id of each key's latest prediction of each event, which is made only once the last is over."""
        # The topics are not read in step, so an outcome or a notice can come before its prediction.
        self._early: OrderedDict[str, Outcome] = OrderedDict()
        self._noticed: OrderedDict[str, None] = OrderedDict()

    def expected(self) -> list[News]:
        """The predictions that can still come true, oldest first."""
        now = self.stream_time()
        return [news for news in self._open.values() if self.can_still_happen(news.prediction, now)]

    def can_still_happen(self, prediction: Prediction, stream_time: int | None) -> bool:
        if (
            prediction.id in self._noticed
            or self._latest.get((prediction.key, prediction.event)) != prediction.id
        ):
            return False
        return prediction.deadline is None or stream_time is None or prediction.deadline >= stream_time

    def stream_time(self) -> int | None:
        """As last reported. Where that was close to the wall clock, it has moved on with it since."""
        times, now = [], int(time.time() * SECOND)
        for scores in self.scores.values():
            if (reported := scores.get("stream_time")) is not None:
                times.append(reported + (now - scores["at"]) * (abs(scores["at"] - reported) < MINUTE))
        return max(times, default=None)

    def add_prediction(self, prediction: Prediction, written_at: int) -> list[News]:
        """Returns what is news, as do the other methods that add a record."""
        if written_at < self.reset_at or not self._wants(prediction):
            return []
        news = News("expect", prediction, written_at)
        _remember(self._open, prediction.id, news)
        _remember(self._latest, (prediction.key, prediction.event), prediction.id)
        outcome = self._early.pop(prediction.id, None)
        return [news, *(self.add_outcome(outcome, written_at) if outcome else [])]

    def add_outcome(self, outcome: Outcome, written_at: int) -> list[News]:
        if written_at < self.reset_at:
            return []
        if made := self._open.pop(outcome.id, None):
            self.results.append(made._replace(kind=outcome.outcome, lead=outcome.lead))
            return [self.results[-1]]
        if self._wants(outcome):
            _remember(self._early, outcome.id, outcome)
        return []

    def add_notice(self, notice: Notice, written_at: int) -> list[News]:
        if written_at < self.reset_at or not self._wants(notice):
            return []
        _remember(self._noticed, notice.id, None)
        self.results.append(News("overdue", notice, written_at))
        return [self.results[-1]]

    def add_scores(self, scores: ModelScores, written_at: int) -> list[News]:
        if state_id := scores.get("state_id"):
            if self._state_id not in (None, state_id):
                self.note_reset(scores["at"])
            self._state_id = state_id
        if scores["at"] >= self.reset_at:
            self.scores[scores["partition"]], self.has_state = scores, True
        return []

    def note_reset(self, at: int) -> None:
        """Forget what was written before then. Ids start over, too."""
        self.reset_at = at
        self._open = OrderedDict(item for item in self._open.items() if item[1].written_at >= at)
        self.results = deque((news for news in self.results if news.written_at >= at), MAX_RESULTS)
        for forgotten in (self.scores, self._early, self._noticed):
            forgotten.clear()

    def total(self, path: str) -> float:
        """The sum over models of a count such as `recent.hits`. An older release's record may lack it."""
        counts: list[Any] = list(self.scores.values())
        for name in path.split("."):
            counts = [part[name] for part in counts if name in part]
        return float(sum(counts))

    def _wants(self, record: Prediction | Outcome) -> bool:
        return self._wants_key(record.key or "") and self._wants_event(record.event)


def _remember[Key, Value](latest: OrderedDict[Key, Value], key: Key, value: Value) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > MAX_OPEN:
        latest.popitem(last=False)
