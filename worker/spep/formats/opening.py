"""Recognising what kind of table a file holds, by its content."""

from spep.errors import InputError
from spep.formats.delimited import DelimitedTable
from spep.formats.lines import LineTable
from spep.formats.sources import Source
from spep.formats.tables import Table
from spep.settings.input import InputSettings


def open_table(source: Source, settings: InputSettings) -> Table:
    start = next(source.blocks(), "").lstrip()
    if not start:
        raise InputError(f"{source.name} is empty.")
    if settings.is_text or settings.format == "json" or (settings.format == "auto" and start[0] == "{"):
        return LineTable(source, settings)
    return DelimitedTable(source, [*settings.fields(), "time", "key"])
