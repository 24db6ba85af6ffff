"""From fields to events: the one place that applies --event, --key, --time, --where, --ignore, --context
and --templates."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spep.events import MAX_TEXT_BYTES, Events, Texts
from spep.formats.context_columns import context_column
from spep.formats.fields import Fetch as Fetch
from spep.formats.fields import TextColumn, Unparsed, packed, values_of
from spep.formats.times import TimeReader
from spep.formats.values import (
    Cause,
    Causes,
    NotUnicode,
    Unreadable,
    as_text,
    convert_each,
    field_subject,
    is_missing,
)
from spep.settings.globs import matcher
from spep.settings.input import LOG_MESSAGE, FieldTemplate, InputSettings, field_name
lazy from spep.formats.logs.lines import LogLines


class Extracted(NamedTuple):
    events: Events
    """Their offsets are the places of their records in the batch."""
    causes: Causes
    filtered: int
    columns: tuple[TextColumn, ...]
    """The keys, names and context values of every record in the batch."""

    def event_texts(self) -> list[list[str]]:
        """The keys, names and context values of `events`, as lists."""
        columns = list(map(values_of, self.columns))
        if self.events.size == len(columns[0]):
            return columns
        rows = self.events.offsets.tolist()
        return [[column[row] for row in rows] for column in columns]


class Extractor:
    def __init__(
        self,
        settings: InputSettings,
        *,
        key: FieldTemplate | None,
        time: FieldTemplate | None,
        needs_key: bool,
        context: Sequence[str] = (),
        times: TimeReader | None = None,
    ) -> None:
        """With no time field, times are 0. Unless `needs_key`, a record that lacks the key has none."""
        self._settings, self._key, self._time = settings, key, time
        self._needs_key = needs_key
        self._times = times or TimeReader(settings)
        self.context = [field_name(field, "--context") for field in context]
        self._conditions = [(field, matcher(globs), negated) for field, globs, negated in settings.conditions]
        self._is_ignored = matcher(settings.ignore) if settings.ignore else None

    def extract(
        self, fetch: Fetch, size: int, undecoded: Causes, stamps: Iterable[int] | None = None
    ) -> Extracted:
        """`stamps` are the records' own timestamps, for times that lack their year."""
        causes: Causes = {}
        fetch = logs = LogFields(self._settings, fetch, causes)
        event = self._settings.event_template
        names = _render(event, logs.with_templates, causes, required=True)
        unwanted = self._unwanted(fetch, names)
        keys = _render(self._key, fetch, causes, required=self._needs_key) if self._key else [""] * size
        key_column, name_column = _encode(keys, causes, "the key"), _encode(names, causes, "the event's name")
        for row in np.flatnonzero(name_column.lengths() == 0).tolist():
            causes.setdefault(row, Cause(field_subject(event.fields[0]), "is empty"))
        if self._time:
            times = self._times.column(
                time_values(self._time, fetch, causes), causes, field_subject(str(self._time)), stamps
            )
        else:
            times = np.zeros(size, np.int64)
        context = [_context(fetch(field)) for field in self.context]
        events = Events(times, key_column, name_column, np.arange(size), context=tuple(map(packed, context)))
        columns = (keys, names, *context)
        if unwanted is None and not causes and not undecoded:
            return Extracted(events, causes, 0, columns)

        dropped = np.zeros(size, np.bool_) if unwanted is None else unwanted
        # A record that is not wanted need not be complete, but one that was not decoded cannot be judged.
        causes = {row: cause for row, cause in causes.items() if not dropped[row]} | undecoded
        dropped[list(causes)] = True
        events = events.take(np.flatnonzero(~dropped))
        return Extracted(events, dict(sorted(causes.items())), size - events.size - len(causes), columns)

    def _unwanted(self, fetch: Fetch, names: TextColumn) -> NDArray[np.bool_] | None:
        masks = [
            _mask(matches, _texts(fetch(field), {}, field, required=False)) == negated
            for field, matches, negated in self._conditions
        ]
        if self._is_ignored:
            masks.append(_mask(self._is_ignored, names))
        return np.logical_or.reduce(masks) if masks else None


class LogFields:
    """A `Fetch` that under --templates also gives `log:host` and the like, from each record's log line."""

    def __init__(self, settings: InputSettings, fetch: Fetch, causes: Causes) -> None:
        self._settings, self._fetch, self._causes = settings, fetch, causes
        self._lines: LogLines | None = None

    def __call__(self, field: str) -> Any:
        return self._read_lines().field(field) if self._settings.is_log_field(field) else self._fetch(field)

    def with_templates(self, field: str) -> Any:
        """The same, with templates in place of the log messages."""
        is_message = self._settings.templates and field in (self._settings.line_field, LOG_MESSAGE)
        return self._read_lines().templates() if is_message else self(field)

    def _read_lines(self) -> LogLines:
        if self._lines is None:
            field, causes = self._settings.line_field, self._causes
            lines = _texts(self._fetch(field), causes, field, required=True)
            try:
                self._lines = LogLines(packed(lines))
            except UnicodeEncodeError:
                self._lines = LogLines(
                    Texts.of_utf8(convert_each(_utf8, lines, causes, field_subject(field), b""))
                )
        return self._lines


def time_values(template: FieldTemplate, fetch: Fetch, causes: Causes) -> Any:
    """A list or an array."""
    column = (
        fetch(template.fields[0]) if template.is_bare else _render(template, fetch, causes, required=True)
    )
    if isinstance(column, Unparsed) and (numbers := column.integers()) is not None:
        return numbers
    return values_of(column)


def _context(column: Any) -> TextColumn:
    if isinstance(column, Unparsed) and (texts := column.context_texts()):
        return texts
    return context_column(values_of(column))


def _mask(matches: Callable[[str], bool], column: TextColumn) -> NDArray[np.bool_]:
    texts = values_of(column)
    is_match = {text: matches(text) for text in set(texts)}
    return np.fromiter(map(is_match.__getitem__, texts), np.bool_, len(texts))


def _render(template: FieldTemplate, fetch: Fetch, causes: Causes, *, required: bool) -> TextColumn:
    columns = [_texts(fetch(field), causes, field, required=required) for field in template.fields]
    return (
        columns[0]
        if template.is_bare
        else list(map(template.layout.format, *map(values_of, columns), strict=True))
    )


def _texts(column: Any, causes: Causes, field: str, *, required: bool) -> TextColumn:
    if isinstance(column, Unparsed):
        column = column.texts(may_be_missing=not required) or column.values()
    if isinstance(column, Texts):
        return column
    values: list[Any] = column
    kinds = set(map(type, values))
    if kinds == {str}:
        return values
    if kinds == {int}:
        return list(map(str, values))
    if kinds == {bytes}:
        texts = {value: as_text(value) for value in set(values)}
        return list(map(texts.__getitem__, values))
    if not required:
        values = ["" if is_missing(value) else value for value in values]
    return convert_each(as_text, values, causes, field_subject(field), "")


def _encode(texts: TextColumn, causes: Causes, subject: str) -> Texts:
    try:
        column = packed(texts)
        if len(column.data) <= MAX_TEXT_BYTES or column.lengths().max() <= MAX_TEXT_BYTES:
            return column
    except UnicodeEncodeError:
        pass
    return Texts.of_utf8(convert_each(as_utf8, values_of(texts), causes, subject, b""))


def as_utf8(text: str) -> bytes:
    """A name or a key."""
    data = _utf8(text)
    if len(data) > MAX_TEXT_BYTES:
        raise Unreadable(f"is longer than {MAX_TEXT_BYTES:,} bytes")
    return data


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise NotUnicode("is not valid Unicode") from None
