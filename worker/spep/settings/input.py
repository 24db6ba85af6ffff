"""How records and rows become events."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args
from zoneinfo import ZoneInfo

from spep.errors import InputError
from spep.settings.secret import Secret

Format = Literal[
    "auto", "json", "msgpack", "text", "avro", "protobuf", "json-schema", "csv", "xlsx", "parquet", "xes"
]
TimeUnit = Literal["s", "ms", "us", "ns", "excel", "ticks"]

HEADER, KEY_FIELD = "header:", "key:"
RECORD_KEY, RECORD_TIME, RECORD_TOPIC = "record:key", "record:time", "record:topic"
NONE = "none"

LOG_FIELD, LOG_ID = "log:", "log:id:"
LOG_TIME, LOG_MESSAGE = "log:time", "log:message"
LOG_FIELDS = (LOG_TIME, "log:host", "log:level", "log:program", LOG_MESSAGE, "log:id", "log:ip")
"""What --templates finds in a log line. So is LOG_ID with a name, such as `log:id:blk`."""

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = DATE_ORDERS = "day-first", "month-first", "year-first"

MAX_PATH_STEPS = 10
SAMPLE_SIZE = 20_000
"""Records that `inspect` judges fields by."""


class FieldTemplate(NamedTuple):
    """Text made from fields: `{table}.{op}`, or one bare field."""

    layout: str
    """For `str.format`, with `{}` in place of each field."""
    fields: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, flag: str) -> FieldTemplate:
        parts = re.split(r"\{([^{}]*)\}", text if "{" in text or "}" in text else f"{{{text}}}")
        if re.search("[{}]", "".join(parts[::2])):
            raise InputError(f"{flag} {text!r} has a stray brace. Write fields as in '{{table}}.{{op}}'.")
        return cls("{}".join(parts[::2]), tuple(field_name(part, flag) for part in parts[1::2]))

    @classmethod
    def of(cls, field: str) -> FieldTemplate:
        return cls("{}", (field,))

    @property
    def is_bare(self) -> bool:
        return self.layout == "{}"

    def __str__(self) -> str:
        return self.fields[0] if self.is_bare else self.layout.format(*(f"{{{f}}}" for f in self.fields))


class Condition(NamedTuple):
    """A field must match one of the globs, or if `negated` none of them."""

    field: str
    globs: tuple[str, ...]
    negated: bool


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    event: str = "event"
    """The field or column that names the event: a path such as alarm.type, a header such as
    header:ce_type, or several in a template such as '{source.table}.{op}'."""
    time: str | None = None
    """The field or column with the event's time, or a template such as '{date} {time}'. Defaults to the
    record's timestamp, or the column 'time'."""
    key: str | None = None
    """The field, column or template that says whose event it is, or 'none' for one stream. Defaults to the
    record's key, or the column 'key' if there is one."""
    where: tuple[str, ...] = ()
    """Keep only records with FIELD=VALUE, or FIELD!=VALUE. Repeatable; globs work."""
    ignore: tuple[str, ...] = ()
    """Drop events with this name, such as heartbeats. Repeatable; globs work."""
    each: str | None = None
    """Each item of this list is an event: alerts, or 'resourceLogs[*].scopeLogs[*].logRecords'. Fields are
    looked up in the item, then in what encloses it."""
    templates: bool = False
    """The event is the template of a log message, without its ids and numbers. The line's parts become the
    fields log:time, log:host, log:level, log:program, log:id and log:ip."""
    format: Format = "auto"
    """How payloads or the file are encoded. All but 'text' are recognised without being named."""
    text_pattern: str | None = None
    """Read plain text with this regular expression. Its named groups are the fields."""
    time_format: str | None = None
    """How times are written, where that is unclear: 'day-first', 'month-first', 'year-first' or a
    strptime pattern."""
    time_unit: TimeUnit | None = None
    """The unit of times that are numbers. Epoch times from 1980 to 2286 are recognised without it."""
    timezone: str = "UTC"
    """The zone of times that state none, such as Europe/Berlin."""
    encoding: str | None = None
    """A text file's encoding, if it is not Unicode: cp1252, for example."""
    sheet: str | None = None
    """The sheet of a workbook. Defaults to the first with the event column."""
    registry: Secret | None = None
    """The URL of the Schema Registry, for Avro and Protobuf."""
    registry_auth: Secret | None = None
    """The registry's user:password. Prefer SPEP_REGISTRY_AUTH or --registry-auth-file."""
    registry_auth_file: Path | None = None
    """A file that holds --registry-auth."""
    registry_property: tuple[Secret, ...] = ()
    """Any property of the registry client, as name=value: ssl.ca.location=ca.pem, for example. Repeatable."""

    def __post_init__(self) -> None:
        for name in ("where", "ignore", "registry_property"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        for name in ("registry", "registry_auth"):
            if isinstance(text := getattr(self, name), str):
                object.__setattr__(self, name, Secret(text))
        hidden = tuple(Secret(text) if isinstance(text, str) else text for text in self.registry_property)
        object.__setattr__(self, "registry_property", hidden)
        if self.format not in get_args(Format):
            raise InputError(f"--format {self.format!r} is not one of {', '.join(get_args(Format))}.")
        if self.time_unit not in (None, *get_args(TimeUnit)):
            raise InputError(f"--time-unit {self.time_unit!r} is not one of {', '.join(get_args(TimeUnit))}.")
        if self.time_format not in (None, *DATE_ORDERS) and "%" not in str(self.time_format):
            raise InputError(
                f"--time-format {self.time_format!r} must be {', '.join(DATE_ORDERS)} or a strptime pattern "
                "such as '%d/%m/%Y %H:%M:%S'."
            )
        if self.pattern and self.format not in ("auto", "text"):
            raise InputError(f"--text-pattern reads plain text, not --format {self.format}.")
        if self.each is not None and self.is_text:
            raise InputError("--each reads lists in JSON, msgpack, Avro or Protobuf, not plain text.")
        self.fields()
        self.meaning()

    @cached_property
    def event_template(self) -> FieldTemplate:
        return FieldTemplate.parse(self.event, "--event")

    @cached_property
    def key_template(self) -> FieldTemplate | None:
        """None unless --key names fields."""
        return None if self.key in (None, NONE, RECORD_KEY) else FieldTemplate.parse(str(self.key), "--key")

    @cached_property
    def time_template(self) -> FieldTemplate | None:
        """None unless --time names fields."""
        return (
            None if self.time in (None, NONE, RECORD_TIME) else FieldTemplate.parse(str(self.time), "--time")
        )

    @cached_property
    def each_steps(self) -> tuple[str, ...]:
        """The names that lead to the list of --each. There are none if the payload itself is that list."""
        path = re.sub(r"\[\*?\]", "", self.each or "").strip().removeprefix("$").strip(".")
        steps = tuple(path.split(".")) if path else ()
        if self.each == "" or len(steps) > MAX_PATH_STEPS or not all(steps) or "[" in path:
            raise InputError(
                f"--each {self.each!r} must name a list in up to {MAX_PATH_STEPS} steps, as in alerts or "
                "'batches[*].events'."
            )
        return steps

    @property
    def line_field(self) -> str:
        """Under --templates, the field with the log line: the last that --event names."""
        named = [field for field in self.event_template.fields if not field.startswith(LOG_FIELD)]
        return named[-1] if named else InputSettings.event

    def is_log_field(self, field: str) -> bool:
        if not self.templates or not field.startswith(LOG_FIELD):
            return False
        if field not in LOG_FIELDS and not (field.startswith(LOG_ID) and field != LOG_ID):
            raise InputError(f"{field!r} is not one of {', '.join(LOG_FIELDS)} or {LOG_ID}NAME.")
        return True

    @property
    def time_field(self) -> str | None:
        return str(self.time_template) if self.time_template else None

    @property
    def key_source(self) -> Literal["record", "payload", "none"]:
        return "none" if self.key == NONE else "payload" if self.key_template else "record"

    @property
    def is_text(self) -> bool:
        return self.format == "text" or self.text_pattern is not None

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        globs: dict[tuple[str, bool], set[str]] = {}
        for text in self.where:
            if not (parts := re.fullmatch(r"(.+?)(!=|==?)(.*)", text, re.DOTALL)):
                raise InputError(f"--where {text!r} must be FIELD=VALUE or FIELD!=VALUE.")
            globs.setdefault((field_name(parts[1], "--where"), parts[2] == "!="), set()).add(parts[3].strip())
        return tuple(
            Condition(field, tuple(sorted(globs[field, negated])), negated)
            for field, negated in sorted(globs)
        )

    @cached_property
    def zone(self) -> tzinfo:
        try:
            return UTC if self.timezone.upper() == "UTC" else ZoneInfo(self.timezone)
        except KeyError, ValueError, OSError:
            raise InputError(f"--timezone {self.timezone!r} is not a zone such as Europe/Berlin.") from None

    @cached_property
    def pattern(self) -> re.Pattern[str] | None:
        try:
            return None if self.text_pattern is None else re.compile(self.text_pattern)
        except re.error as error:
            raise InputError(f"--text-pattern is not a regular expression: {error}.") from None

    def fields(self, others: Iterable[str] = ()) -> list[str]:
        """Every field that must be read from a record, for these settings and for `others`."""
        named = [*self.event_template.fields, *(condition.field for condition in self.conditions)]
        named += self.key_template.fields if self.key_template else ()
        named += self.time_template.fields if self.time_template else ()
        named += [self.line_field, *others] if self.templates else others
        return [field for field in dict.fromkeys(named) if not self.is_log_field(field)]

    def meaning(self) -> dict[str, Any]:
        """The settings that decide which events a topic holds, in one spelling. No secrets."""
        return {
            "event": str(self.event_template),
            "time": self.time_field or RECORD_TIME,
            "key": str(self.key_template) if self.key_template else self.key or RECORD_KEY,
            "where": [
                f"{field}{'!=' if negated else '='}{glob}"
                for field, globs, negated in self.conditions
                for glob in globs
            ],
            "ignore": sorted(set(self.ignore)),
            "each": None if self.each is None else ".".join(self.each_steps) or "[*]",
            "templates": self.templates,
            "format": "text" if self.is_text else self.format,
            "text_pattern": self.text_pattern,
            "time_format": self.time_format,
            "time_unit": self.time_unit,
            "timezone": str(self.zone),
        }


def field_name(text: str, flag: str) -> str:
    """A field in one spelling: `$.tags[0]` is `tags.0`."""
    field = re.sub(r"\[(\d+)\]", r".\1", text.strip().removeprefix("$."))
    if not field or field.count(".") >= MAX_PATH_STEPS:
        raise InputError(f"{flag} needs a field's name, or a path of up to {MAX_PATH_STEPS} steps.")
    if "[*]" in field:
        raise InputError(
            f"{flag} {text!r} names several values. Name the list with --each, and an item's field here."
        )
    if field.startswith("record:") and field not in (RECORD_KEY, RECORD_TIME, RECORD_TOPIC):
        raise InputError(f"{flag} {text!r} is not one of {RECORD_KEY}, {RECORD_TIME}, {RECORD_TOPIC}.")
    return field
