"""The reader that suits a file or a data frame."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from spep.errors import InputError
from spep.formats.extras import needs_extra
from spep.formats.files.aligned import AlignedReader
from spep.formats.files.delimited import DelimitedReader
from spep.formats.files.input_file import InputFile, open_input
from spep.formats.files.layouts import FileKind, layout_of
from spep.formats.files.lines import JsonDocumentReader, LineReader
from spep.formats.files.rows import RowReader
from spep.formats.files.xes import XesReader
from spep.settings.input import InputSettings
lazy from spep.formats.files.sheets import SheetReader

_NO_TABLE = {
    FileKind.SEQUENCES: "seems to hold one sequence a line, which `spep mine --sequences` reads. If it is a "
    "table, pass --format csv",
    FileKind.LOG: "holds log lines, not a table. Pass --templates, or pick out fields with --text-pattern. "
    "If each line is a sequence of events, `spep mine --sequences` reads it",
    FileKind.NAMES: "has no header. If each line is an event's name, pass --format text. If it is a sequence "
    "of events, `spep mine --sequences` reads it",
}


def is_frame(source: Any) -> bool:
    """A single column offers Arrow's interface too, but has no columns."""
    return hasattr(source, "__arrow_c_stream__") and (hasattr(source, "columns") or hasattr(source, "schema"))


@contextmanager
def open_rows(source: Any, settings: InputSettings) -> Iterator[RowReader]:
    """`source` is a path, `-` for standard input, a data frame, or a dictionary of columns."""
    if isinstance(source, str | os.PathLike):
        with open_input(source, settings.encoding) as file:
            yield reader_of(file, settings)
    elif is_frame(source) or isinstance(source, Mapping):
        if settings.each is not None:
            raise InputError(
                "--each reads lists in JSON. Give a frame one row for each event, as with explode()."
            )
        yield _arrow_reader(source)
    else:
        raise InputError(f"Expected a path or a whole data frame, not a {type(source).__name__}.")


def reader_of(file: InputFile, settings: InputSettings) -> RowReader:
    layout, wanted = layout_of(file, settings), [*settings.fields(), "time", "key"]
    if settings.each is not None and layout not in (FileKind.JSON_LINES, FileKind.JSON_DOCUMENTS):
        raise InputError(f"--each reads lists in JSON, and {file.name} is not JSON.")
    if settings.templates and _holds_log_lines(file, layout, settings):
        return LineReader(file, replace(settings, format="text"))
    if layout is FileKind.JSON_LINES or settings.is_text:
        return LineReader(file, settings)
    if layout in _NO_TABLE:
        raise InputError(f"{file.name} {_NO_TABLE[layout]}. `spep inspect` suggests a whole command.")
    if layout is FileKind.JSON_DOCUMENTS:
        return JsonDocumentReader(file, settings)
    if layout is FileKind.WORKBOOK:
        return SheetReader(file, wanted, settings.sheet)
    if layout is FileKind.ALIGNED:
        return AlignedReader(file, wanted)
    if layout is FileKind.PARQUET:
        return _arrow_reader(file)
    return XesReader(file) if layout is FileKind.XES else DelimitedReader(file, wanted)


def _holds_log_lines(file: InputFile, layout: FileKind, settings: InputSettings) -> bool:
    """Lines that happen to split evenly can pass for a table, but then it has no header."""
    if layout is FileKind.TABLE and settings.format == "auto" and settings.line_field == InputSettings.event:
        return DelimitedReader(file, settings.fields()).columns[:1] == ["1"]
    return layout in _NO_TABLE


def _arrow_reader(source: Any) -> RowReader:
    with needs_extra("parquet"):
        from spep.formats.files.arrow import ArrowReader
    return ArrowReader(source)
