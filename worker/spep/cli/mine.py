"""`spep mine`: the frequent patterns of a file or a topic."""

import sys
from typing import Annotated

from cyclopts import Parameter

from spep.errors import InputError
from spep.settings.connection import ConnectionSettings
from spep.settings.input import InputSettings
from spep.settings.mine import MineSettings
lazy from spep.api.mine import Mined, mine_with
lazy from spep.cli.pattern_output import print_json, print_spmf, print_table
lazy from spep.monitoring.terminal import plain


def mine(
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    settings: Annotated[MineSettings | None, Parameter(name="*")] = None,
    json: bool = False,
    spmf: bool = False,
    topic: str | None = None,
    reading: Annotated[InputSettings, Parameter(name="*", group="Event files")] = InputSettings(),
    connection: Annotated[ConnectionSettings, Parameter(name="*", group="Kafka")] = ConnectionSettings(),
) -> None:
    """Find the frequent patterns in a file or a topic.

    Parameters
    ----------
    file
        Any file that `spep replay` reads, a file of sequences, or - for standard input.
    json
        Print one JSON object a pattern.
    spmf
        Print in SPMF's format.
    topic
        Without a file: read this topic, whose records are sequences, up to its present end.
    """
    if json and spmf:
        raise InputError("Choose one of --json and --spmf.")
    settings = settings or MineSettings()
    if spmf and settings.examples:
        raise InputError("SPMF's format has no room for --examples. Use --json.")

    found = mine_with(file, topic, settings, reading, connection)
    (print_json if json else print_spmf if spmf else print_table)(found)
    sys.stdout.flush()
    for line in (*found.warnings, *_summary(found, settings)):
        print(plain(line), file=sys.stderr)


def _summary(found: Mined, settings: MineSettings) -> list[str]:
    unit = "windows" if settings.windows else "sequences"
    lines = [f"{len(found):,} pattern{'' if len(found) == 1 else 's'} in {found.windows:,} {unit}."]
    if settings.method != "exact":
        figures = "".join(f", {name} {value:.6g}" for name, value in found.figures.items())
        lines.append(f"The table holds {len(found.table):,}; error bound {found.error_bound:,}{figures}.")
        lines.append(
            "No frequent pattern is missing."
            if found.complete
            else f"Patterns with a count of up to {found.error_bound:,} may be missing. "
            "A larger --max-patterns lowers that."
        )
    return lines
