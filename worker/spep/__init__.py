"""Learn which events follow which, and predict what comes next."""

from spep.errors import InputError, SpepError
lazy from spep.api.frames import to_frame
lazy from spep.api.inspect import inspect
lazy from spep.api.mine import mine
lazy from spep.api.predictor import Predictor
lazy from spep.api.replay import replay
lazy from spep.formats.logs.lines import template
lazy from spep.records import Forecast, Notice, Prediction, Scores

__all__ = [
    "Forecast",
    "InputError",
    "Notice",
    "Prediction",
    "Predictor",
    "Scores",
    "SpepError",
    "inspect",
    "mine",
    "replay",
    "template",
    "to_frame",
]
