"""`spep.Predictor`: the model, for a notebook or a program of your own."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate

import msgspec
import numpy as np

from spep.api.options import naming_keywords, settings_from
from spep.errors import InputError
from spep.events import MAX_TEXT_BYTES, Events, Texts
from spep.formats.columns import TIME_SETTINGS, context_values, events_of, time_of, utf8_of
from spep.formats.context import context_text
from spep.formats.model_files import write_model
from spep.formats.times import TimeReader
from spep.model.intake import as_compiled, encode_into, frozen_texts
from spep.model.model import Model
from spep.model.state import WITH_NOTICES, WITH_PREDICTIONS
from spep.records import Forecast, Notice, Prediction, Scores
from spep.settings.input import InputSettings, TimeUnit
from spep.settings.model import ModelSettings

_CHUNK = 16_384
_TIMES_FIELD = "predictor times"
"""Where a saved model keeps the settings about times."""
_decoder, _notice_decoder = msgspec.json.Decoder(Prediction), msgspec.json.Decoder(Notice)


def _takes_settings_of[**Settings](
    _: Callable[Settings, Any],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, Settings], None]]:
    """Shows type checkers every setting, without declaring any twice."""
    return lambda method: method


@dataclass(frozen=True, kw_only=True)
class _Options(ModelSettings):
    """For type checkers: the model's settings, and those that say how times are written."""

    time_unit: TimeUnit | None = None
    time_format: str | None = None
    timezone: str = "UTC"


class Predictor:
    """Learns from events as they come, and says what each key will do next.

    Its settings are the flags of `spep replay` for the model and for times, with underscores. One thread at a
    time may use it.

    >>> predictor = Predictor(horizon="1events")
    >>> _ = predictor.observe_many(["low-flow", "vibration", "overheat"] * 1000)
    >>> [prediction.event for prediction in predictor.observe("low-flow")]
    ['vibration']
    """

    _notices: list[bytes]

    @_takes_settings_of(_Options)
    @naming_keywords
    def __init__(self, **settings: Any) -> None:
        about_times = {name: settings.pop(name) for name in TIME_SETTINGS if name in settings}
        model = Model(*settings_from(settings, "Predictor", ModelSettings))
        model.fields[_TIMES_FIELD] = about_times
        self._adopt(model)

    def observe(self, event: Any, time: Any = None, key: Any = None, context: Any = None) -> list[Prediction]:
        """Take one event, and return the predictions that it opens, with those of other keys' timers.

        `time` is a datetime, an ISO 8601 text or an epoch number. Only the event clock can do without it.
        `context` maps the context fields to their values, as in `{"model": "m3"}`.
        """
        name = utf8_of(event)
        if not name:
            raise InputError("An event needs a name.")
        self._require_times(time)
        self._one.set(name, utf8_of(key), 0 if time is None else time_of(time, self._times), self._offset)
        if context is not None or self._one.has_context:
            self._one.set_context(context_values(self.settings.context, context))
        self._offset += 1
        output = self._model.observe_prepared(self._one.events, WITH_PREDICTIONS | WITH_NOTICES)
        if output.notices.count:
            self._notices += output.notices.values
        return list(map(_decoder.decode, output.predictions.values))

    @naming_keywords
    def observe_many(
        self, events: Any, times: Any = None, keys: Any = None, context: Any = None
    ) -> list[Prediction]:
        """Take columns (lists, or NumPy, pandas or Arrow arrays) in the order given, as `observe` would.

        `context` maps each context field to a column. A data frame will do.
        """
        columns, predictions = self._columns(events, times, keys, context), []
        for start in range(0, columns.size, _CHUNK):
            output = self._model.observe(columns.between(start, start + _CHUNK))
            self._notices += output.notices.values
            predictions += _decoder.decode_lines(b"\n".join(output.predictions.values))
        return predictions

    @naming_keywords
    def learn(self, events: Any, times: Any = None, keys: Any = None, context: Any = None) -> None:
        """As `observe_many`, but faster, for history whose predictions you do not need to see."""
        self._model.observe(self._columns(events, times, keys, context), predictions=False)

    def forecast(self, key: Any = None, top: int = 10) -> list[Forecast]:
        """What is likeliest for this key now, best first, whatever the threshold. It changes nothing."""
        if isinstance(top, bool) or not isinstance(top, int | np.integer) or top < 1:
            raise InputError(f"top must be a whole number from 1 up, not {top!r}.")
        return self._model.forecast(utf8_of(key).decode(), int(top))

    def open_predictions(self) -> list[Prediction]:
        """Those that may still come true."""
        return list(map(_decoder.decode, self._model.open_predictions().values))

    def take_notices(self, now: Any = None) -> list[Notice]:
        """With `overdue`: the likely predictions that have fallen due with no hit since the last call.

        Events move time on. While none come, pass the time as `now`.
        """
        if self.settings.overdue is None:
            raise InputError("Notices need a Predictor with `overdue`, such as overdue=0.95.")
        if now is not None:
            self._notices += self._model.notices_by_wall_clock(time_of(now, self._times))[0].values
        taken, self._notices = self._notices, []
        return list(map(_notice_decoder.decode, taken))

    def scores(self) -> Scores:
        """The figures of `spep replay --json`, so far."""
        return self._model.tally(whole=True).scores()

    def patterns(self) -> list[dict[str, Any]]:
        """The whole table, by falling count."""
        return list(self._model.patterns().records())

    @property
    def settings(self) -> ModelSettings:
        return self._model.settings

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything, open predictions included. An earlier file is replaced only by a whole one."""
        write_model(path, self._model)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Predictor:
        predictor = cls.__new__(cls)
        predictor.__setstate__(Path(path).read_bytes())
        return predictor

    def __getstate__(self) -> bytes:
        return self._model.to_bytes()

    def __setstate__(self, data: bytes) -> None:
        self._adopt(Model.from_bytes(data))

    def _adopt(self, model: Model) -> None:
        scores = model.tally().scores(per_event=False)
        self._model, self._offset = model, scores["events"] + scores["duplicates"]
        [self._reading] = settings_from(model.fields.get(_TIMES_FIELD, {}), "Predictor", InputSettings)
        self._times = TimeReader(self._reading)
        self._notices = []
        self._one = _OneEvent(len(model.settings.context))

    def _require_times(self, times: Any) -> None:
        if times is None and not self.settings.clock.in_events:
            raise InputError(
                f"A horizon of {self.settings.horizon} needs times. Without them, try '5events'."
            )

    def _columns(self, events: Any, times: Any, keys: Any, context: Any) -> Events:
        self._require_times(times)
        fields = context_values(self.settings.context, context)
        columns = events_of(
            events, times, keys, settings=self._reading, first_offset=self._offset, context=fields
        )
        self._offset += columns.size
        return columns


class _OneEvent:
    """Columns of length one that are filled again and again: making arrays costs more than predicting."""

    def __init__(self, context_fields: int) -> None:
        self.has_context = context_fields > 0
        keys, names, values = (np.zeros(size * MAX_TEXT_BYTES, np.uint8) for size in (1, 1, context_fields))
        numbers, bounds = np.zeros(6, np.int64), np.zeros(context_fields + 1, np.int64)
        # Memory views are the quickest way to write a few bytes.
        self._key, self._name, self._values = keys.data, names.data, values.data
        self._numbers, self._bounds = numbers.data, bounds.data
        columns = Events(numbers[0:1], Texts(keys, numbers[1:3]), Texts(names, numbers[3:5]), numbers[5:6])
        self.events = as_compiled(columns)._replace(values=np.zeros((1, context_fields), np.int32))
        self._context = frozen_texts(Texts(values, bounds))
        self._encoded = self.events.values[0]

    def set_context(self, values: list[Any]) -> None:
        start = 0
        for place, value in enumerate(values, 1):
            text = context_text(value).encode()
            self._bounds[place] = end = start + len(text)
            self._values[start:end], start = text, end
        encode_into(self._context, self._encoded)

    def set(self, name: bytes, key: bytes, time: int, offset: int) -> None:
        self._name[: len(name)], self._key[: len(key)] = name, key
        numbers = self._numbers
        numbers[0], numbers[2], numbers[4], numbers[5] = time, len(key), len(name), offset
