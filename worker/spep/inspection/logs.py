"""Fields whose values are not names but whole log messages."""

import re
from collections.abc import Sequence
from dataclasses import replace

from spep.events import Texts
from spep.inspection.fields import Field
from spep.settings.input import LOG_MESSAGE, LOG_TIME, InputSettings
lazy from spep.formats.logs.lines import LogLines

_PATH = '(?P<event>[^ ?"]+)'
_PATH_TO_ID = r'(?P<event>[^ ?"]+?)(?=[ ?"]|(?<=/)[^ ?"/]*\d{3})'
_COMMON_LOG_FORMAT = r'^(?P<key>\S+) \S+ \S+ \[(?P<time>[^]]+)\] "\w+ ' + _PATH
_ANY_ACCESS_LOG = (
    r"^(?=.*?(?P<key>\b\d+(\.\d+){3}))(?=.*?(?P<time>\d\d/\w{3}/\d{4}:[^]]+|\d{4}-\d\d-\d\dT[\w:.+-]+))"
    r'.*?"[A-Z]+ (?=\S+ HTTP/)(\w+://[^/ ]+)?' + _PATH
)
"""Proxies and load balancers order the parts their own way: the first address, the time, the request."""
_MANY_NAMES = 200


def as_text_lines(lines: Sequence[str], settings: InputSettings) -> InputSettings:
    """Settings that read these lines as text, with the pattern of a web server's log if they are one."""
    for pattern in () if settings.templates else (_COMMON_LOG_FORMAT, _ANY_ACCESS_LOG):
        paths = [found["event"] for line in lines if (found := re.match(pattern, line))]
        if len(paths) > len(lines) / 2:
            has_ids = len(set(paths)) > 2 * len({re.sub(r"[^/]*\d{3}.*", "", path[:200]) for path in paths})
            return replace(settings, text_pattern=pattern.replace(_PATH, _PATH_TO_ID) if has_ids else pattern)
    return replace(settings, format="text")


def templates_if_needed(field: Field) -> Field | None:
    """The field's templates, if its values are sentences that seldom recur until their numbers are masked."""
    if not field.is_prose or (field.variety < 0.3 and field.distinct < _MANY_NAMES):
        return None
    templates, *parts = log_fields(field)
    has_times = any(part.name == LOG_TIME and part.filled > 0.5 for part in parts)
    return templates if has_times or templates.distinct <= 0.6 * field.distinct else None


def log_fields(field: Field) -> list[Field]:
    """What --templates makes of a field: its templates, under its own name, then `log:host` and the like."""
    lines = LogLines(Texts.of_utf8([text.encode(errors="replace") for text in field.texts]))
    parts = [
        Field(name, lines.field(name).to_list()) for name in lines.likely_fields() if name != LOG_MESSAGE
    ]
    return [Field(field.name, lines.templates().to_list()), *(part for part in parts if part.distinct)]
