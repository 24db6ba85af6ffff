import gc
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Annotated

from cyclopts import Parameter
lazy import msgspec
lazy from rich.console import Console
lazy from rich.progress import Progress

from spep.errors import InputError
from spep.settings.input import InputSettings
from spep.settings.model import ModelSettings
lazy from spep.api.options import moment_of
lazy from spep.api.player import Player
lazy from spep.api.report import report_page
lazy from spep.formats.files.reader import read_file
lazy from spep.formats.model_files import EventFields, read_starting_model
lazy from spep.kernels.jit import announcing_compilation
lazy from spep.monitoring.summary import print_summary
lazy from spep.monitoring.terminal import plain


def replay(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *more_files: str,
    model: Annotated[ModelSettings, Parameter(name="*", group="Model")],
    input_settings: Annotated[InputSettings, Parameter(name="*", group="Input")] = InputSettings(),
    json: bool = False,
    predictions: Path | None = None,
    outcomes: Path | None = None,
    notices: Path | None = None,
    patterns: Path | None = None,
    report: Path | None = None,
    save_model: Path | None = None,
    start_from: Path | None = None,
    score_from: str | None = None,
    partitions: int = 1,
) -> None:
    """Learn from a file, and say how well spep would have predicted it.

    Parameters
    ----------
    file
        CSV, TSV, JSON, XES, xlsx or Parquet, gzipped or not, or - for standard input.
    more_files
        Further files. All their events are replayed together, in time order.
    json
        Print the scores as one JSON object.
    predictions
        Write every prediction to this file, as JSON Lines.
    outcomes
        Write whether each was a hit, a miss or averted to this file.
    notices
        Write the notices of --overdue to this file.
    patterns
        Write the pattern table to this file.
    report
        Write a self-contained HTML page to this file.
    save_model
        Write the model to this file, for --start-from or for Predictor.load in Python.
    start_from
        Begin with what the model in this file has learned. The scores are those of these events alone.
    score_from
        Learn from the events before this time, but leave them out of the scores.
    partitions
        Split the keys over this many models, as `run --models partitions` would on so many partitions.
    """
    files = [file, *more_files]
    for model_file in (start_from, save_model):  # These two may be the same.
        _refuse_overwriting(*map(Path, files), predictions, outcomes, notices, patterns, report, model_file)
    if save_model and not save_model.parent.is_dir():
        raise InputError(f"--save-model {save_model}: there is no folder {save_model.parent}.")
    if notices and model.overdue is None:
        raise InputError("--notices needs --overdue to say which predictions get one, as in --overdue 0.95.")

    fields = EventFields.of(input_settings.meaning(), is_topic=False)
    scored_from = moment_of(score_from, "--score-from", input_settings)
    player = Player(model, partitions, scored_from, read_starting_model(start_from, model, fields))
    with ExitStack() as stack:
        bar = stack.enter_context(_progress_bar())
        stack.enter_context(announcing_compilation(lambda message: print(message, file=sys.stderr)))
        task = bar.add_task("Reading", total=1)
        source = read_file(
            files,
            input_settings,
            needs_time=not model.clock.in_events,
            context=model.context,
            progress=lambda share: bar.update(task, completed=share),
        )
        # Opened only now, so that a file that cannot be read costs no earlier results.
        prediction_file, outcome_file, notice_file, pattern_file, report_file = (
            stack.enter_context(path.open("wb")) if path else None
            for path in (predictions, outcomes, notices, patterns, report)
        )
        bar.reset(task, description="Replaying", total=source.size)
        for played in player.play(source, predictions=bool(predictions or notices), outcomes=bool(outcomes)):
            _write_lines(prediction_file, played.predictions)
            _write_lines(outcome_file, played.outcomes)
            _write_lines(notice_file, played.notices)
            bar.advance(task, played.events.size if played.events else 0)
        scores = player.scores()
        if save_model:
            player.save_model(save_model, fields)
        if pattern_file:
            pattern_file.write(msgspec.json.Encoder().encode_lines(player.patterns().records()))
        if report_file:
            title = Path(file).name + (f" and {len(more_files):,} more" if more_files else "")
            bar.reset(task, description="Trying other settings", total=1)
            page = report_page(title, source, player, lambda share: bar.update(task, completed=share))
            report_file.write(page.encode())

    if json:
        for warning in scores["warnings"]:
            print(f"spep: {plain(warning)}", file=sys.stderr)
        sys.stdout.buffer.write(msgspec.json.encode(scores) + b"\n")
    else:
        print_summary(scores, model)
    gc.freeze()  # At its exit Python would take Numba's objects apart, which is a fifth of a short replay.


def _refuse_overwriting(*paths: Path | None) -> None:
    seen: set[Path] = set()
    for path in filter(None, paths):
        if path.resolve() in seen and (path.is_file() or not path.exists()):
            raise InputError(f"{path} is named twice. Each input and each output needs a file of its own.")
        seen.add(path.resolve())


def _progress_bar() -> Progress:
    return Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def _write_lines(file: IO[bytes] | None, lines: list[bytes]) -> None:
    if file and lines:
        file.write(b"\n".join(lines) + b"\n")
