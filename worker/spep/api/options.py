"""Keyword arguments as settings."""

from dataclasses import MISSING, fields
from datetime import timedelta
from typing import Any

from spep.errors import InputError


def settings_from(options: dict[str, Any], caller: str, *kinds: type) -> list[Any]:
    """One settings object of each kind."""
    declared = [setting for kind in kinds for setting in fields(kind)]
    for name in sorted(options.keys() - {setting.name for setting in declared}):
        raise InputError(f"{caller}() has no option {name!r}.")
    for setting in declared:
        if setting.default is MISSING and setting.default_factory is MISSING and setting.name not in options:
            raise InputError(f"{caller}() needs the option {setting.name!r}.")
    options = {name: _spelled(value) for name, value in options.items()}
    return [kind(**{s.name: options[s.name] for s in fields(kind) if s.name in options}) for kind in kinds]


def _spelled(value: Any) -> Any:
    return f"{value / timedelta(milliseconds=1):f}ms" if isinstance(value, timedelta) else value
