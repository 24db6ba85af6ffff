"""Learn which events follow which, and predict what comes next."""

from importlib import import_module
from typing import Any

# Lazy, so that `spep --help` does not wait for Numba.
_EXPORTS = {
    "Predictor": "spep.api.predictor",
    "replay": "spep.api.replay",
    "mine": "spep.api.mine",
    "inspect": "spep.api.inspect",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'spep' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
