"""Keyword arguments as settings, and errors that name them as keywords."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import MISSING, fields
from datetime import timedelta
from functools import wraps
from numbers import Real
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np

from spep.errors import InputError
from spep.formats.times import TimeReader
from spep.formats.values import Unreadable
from spep.settings.input import InputSettings
from spep.settings.secret import Secret

_QUOTE_OR_FLAG = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|`[^`]*`|(?<![\w-])--([a-z]+(?:-[a-z]+)*)( (?=['"\d]))?"""
)
_WANTED = {bool: "True or False", int: "a whole number", float: "a number", Path: "a path"}


def settings_from(options: dict[str, Any], caller: str, *kinds: type) -> list[Any]:
    """One settings object of each kind."""
    declared = {setting.name: setting for kind in kinds for setting in fields(kind)}
    for name in sorted(options.keys() - declared.keys()):
        raise InputError(f"{caller}() has no option {name!r}.")
    for name, setting in declared.items():
        if setting.default is MISSING and setting.default_factory is MISSING and name not in options:
            raise InputError(f"{caller}() needs the option {name!r}.")
    options = {name: checked(name, value, declared[name].type) for name, value in options.items()}
    return [kind(**{s.name: options[s.name] for s in fields(kind) if s.name in options}) for kind in kinds]


def checked(name: str, value: Any, annotation: Any) -> Any:
    """The value as the annotated type, which the command line's parser sees to for flags."""
    origin, kinds = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return checked(name, value, kinds[0])
    if origin is Union:
        return None if value is None and NoneType in kinds else checked(name, value, kinds[0])
    if origin is tuple:
        items = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
        return tuple(checked(name, item, kinds[0]) for item in items)
    if origin is Literal:
        return value  # The settings list their own choices.
    if (converted := _converted(value, annotation)) is None:
        # Texts may be secrets, so a wrong one is not shown.
        given = repr(value) if annotation in _WANTED else type(value).__name__
        raise InputError(f"{name} must be {_WANTED.get(annotation, 'a text')}, not {given}.")
    return converted


def _converted(value: Any, kind: type) -> Any:
    is_truth = isinstance(value, bool | np.bool_)
    is_number = isinstance(value, Real) and not is_truth
    if kind is bool:
        return bool(value) if is_truth or (is_number and value in (0, 1)) else None
    if kind is int:
        return int(value) if is_number and value % 1 == 0 else None
    if kind is float:
        return float(value) if is_number else None
    if kind is Path:
        return Path(value) if isinstance(value, str | os.PathLike) else None
    if isinstance(value, timedelta):
        return f"{value / timedelta(milliseconds=1):f}ms"
    return str(value) if is_number else value if isinstance(value, str | Secret) else None


def moment_of(value: Any, flag: str, reading: InputSettings) -> int | None:
    """A time in an option, in epoch milliseconds. It is written as the file's times are, or in ISO 8601."""
    if value is None:
        return None
    for settings in (reading, InputSettings(timezone=reading.timezone)):
        with suppress(Unreadable):
            return TimeReader(settings).one(value)
    raise InputError(f"{flag} {value!r} must be a time such as 2026-01-31 or 2026-01-31T08:00Z.")


def naming_keywords[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Errors are worded for the command line. For a Python caller, `--only-new` becomes `only_new`."""

    @wraps(function)
    def reworded(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*args, **keywords)
        except InputError as error:
            error.args = (_QUOTE_OR_FLAG.sub(_as_keyword, str(error)),)
            raise

    return reworded


def _as_keyword(match: re.Match[str]) -> str:
    """Quoted text is the user's own, or a command, and stays."""
    if not match[1]:
        return match[0]
    keyword, has_value = match[1].replace("-", "_"), bool(match[2])
    return f"{keyword}=" if has_value else f"`{keyword}`"
