"""What `inspect` found, and how it reads."""

import shlex
import textwrap
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from spep.events import Events
from spep.formats.diagnostics import Transitions
from spep.inspection.choices import Choices
from spep.inspection.fields import Field
from spep.monitoring import wording
from spep.monitoring.terminal import plain
from spep.settings.lengths import DAY, HOUR, MINUTE, SECOND
from spep.settings.model import flag
from spep.settings.secret import Secret

_WIDTH = 100
_SHOWN_FIELDS = 40
_EXAMPLES = 3


@dataclass(frozen=True)
class FieldSummary:
    name: str
    kind: str
    distinct: int
    filled: float
    commonest: list[str]
    role: str | None


@dataclass(frozen=True)
class Timing:
    """In milliseconds. Gaps and disorder are within a key."""

    first: int
    last: int
    events_per_second: float | None
    median_gap: float | None
    gap_90: float | None
    out_of_order: float
    """The share of events that are older than the one before."""

    @classmethod
    def of(cls, in_time_order: Transitions, as_arrived: Transitions) -> Timing:
        times, gaps = in_time_order.times, in_time_order.gaps
        # One time in 1970 or 2099 should not decide the rate.
        span = float(np.ptp(np.quantile(times, [0.01, 0.99]))) / 0.98
        median, most = np.quantile(gaps, [0.5, 0.9]).tolist() if len(gaps) else (None, None)
        late = float(np.mean(as_arrived.gaps < 0)) if len(as_arrived.gaps) else 0.0
        rate = len(times) / span * SECOND if span else None
        return cls(int(times.min()), int(times.max()), rate, median, most, late)


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection:
    """Print it to read it. `settings` are those of `command`: `spep.replay(file, **inspection.settings)`."""

    source: str
    format: str
    size: int
    unit: str
    """What `size` counts: a row, a record or a sequence."""
    sampled: int
    fields: list[FieldSummary]
    events: int
    """Those that `names`, `keys` and `timing` describe."""
    names: int
    keys: int
    timing: Timing | None
    warnings: list[str]
    settings: dict[str, Any]
    command: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        sample = f", {self.sampled:,} sampled" if self.sampled < self.size else ""
        lines = [f"{self.source}: {self.format}, {wording.counted(self.size, self.unit)}{sample}", ""]
        lines += [*self._field_table(), ""] if self.fields else []
        lines += [*self._stream_lines(), ""]
        for warning in self.warnings:
            lines += [*textwrap.wrap(warning, _WIDTH, initial_indent="! ", subsequent_indent="  "), ""]
        return "\n".join(map(plain, [*lines, "Try:", self.command]))

    def _field_table(self) -> list[str]:
        kept = sorted(self.fields, key=lambda field: (field.role is None, -field.filled))[:_SHOWN_FIELDS]
        width = max(len(plain(field.name)) for field in kept)
        layout = f"{{:<{min(max(width, 5), 40)}}}  {{:<6}}  {{:<7}}  {{:>8}}  {{:>6}}  {{}}"
        lines = [layout.format("Field", "Use as", "Type", "Distinct", "Filled", "Commonest")]
        for field in filter(kept.__contains__, self.fields):
            figures = f"{field.distinct:,}", wording.percent(field.filled), plain(", ".join(field.commonest))
            line = layout.format(plain(field.name), field.role or "", field.kind, *figures).rstrip()
            lines.append(line if len(line) <= _WIDTH else line[: _WIDTH - 3] + "...")
        more = len(self.fields) - len(kept)
        return [*lines, f"and {wording.counted(more, 'more field')}"] if more else lines

    def _stream_lines(self) -> list[str]:
        keys = f" and {wording.counted(self.keys, 'key')}" if self.keys else ""
        lines = [f"Events    {self.events:,} with {wording.counted(self.names, 'name')}{keys}"]
        if timing := self.timing:
            lines.append(f"Times     {wording.moment(timing.first)} to {wording.moment(timing.last)} UTC")
            if timing.events_per_second:
                lines.append(f"Rate      {_rate(timing.events_per_second)}")
            if timing.median_gap is not None and timing.gap_90 is not None:
                median, most = wording.length(timing.median_gap), wording.length(timing.gap_90)
                lines.append(
                    f"Gaps      between a key's events, half are within {median} and 90% within {most}"
                )
            share = wording.percent(timing.out_of_order)
            lines.append(f"Disorder  {share} of events are older than their key's previous one")
        return lines


def describe_stream(
    events: Events, as_arrived: Events, *, has_times: bool
) -> tuple[Transitions, dict[str, Any]]:
    """The transitions of events in time order, and the parts of an Inspection that describe them."""
    transitions = Transitions.of(events)
    return transitions, {
        "events": events.size,
        "names": int(transitions.names.max()) + 1,
        "keys": int(transitions.keys.max()) + 1 if transitions.has_keys else 0,
        "timing": Timing.of(transitions, Transitions.of(as_arrived)) if has_times else None,
    }


def summarise(sample: list[Field], choices: Choices) -> list[FieldSummary]:
    roles = choices.roles()
    times = {name for choice in choices.times for name in choice.parts}
    return [
        FieldSummary(
            field.name,
            "time" if field.name in times else field.kind,
            field.distinct,
            field.filled,
            [text[:_WIDTH] for text, _ in field.counts.most_common(_EXAMPLES)],
            roles.get(field.name),
        )
        for field in sample
    ]


def changed(settings: Any) -> tuple[dict[str, Any], list[str]]:
    """The settings that differ from their defaults, and apart from those the flags of the secret ones."""
    public, secret = {}, []
    for field in fields(settings):
        value = getattr(settings, field.name)
        if value == field.default:
            continue
        if field.name == "registry" and "@" not in value.reveal():
            public[field.name] = value.reveal()
        elif isinstance(value[0] if isinstance(value, tuple) else value, Secret):
            secret.append(flag(field.name))
        else:
            public[field.name] = list(value) if isinstance(value, tuple) else value is True or str(value)
    return public, secret


def command_line(words: list[str], settings: dict[str, Any]) -> str:
    for name, given in settings.items():
        if given is True:
            words.append(flag(name))
            continue
        for value in map(str, given if isinstance(given, list) else [given]):
            words += [f"{flag(name)}={value}"] if value.startswith("-") else [flag(name), value]
    return shlex.join(["spep", *words])


def _rate(per_second: float) -> str:
    for unit, size in (("a second", SECOND), ("a minute", MINUTE), ("an hour", HOUR)):
        if (amount := per_second * size / SECOND) >= 1:
            return f"{wording.rate(amount)} {unit}"
    return f"{wording.rate(per_second * DAY / SECOND)} a day"
