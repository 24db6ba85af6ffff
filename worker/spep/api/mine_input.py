"""What `mine` reads, in batches for its methods. `exact` takes everything as one."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spep.api.mine_examples import ExampleFinder
from spep.errors import InputError
from spep.formats.files.input_file import open_input
from spep.formats.files.layouts import FileKind, layout_of
from spep.formats.files.opening import is_frame, open_rows, reader_of
from spep.formats.files.reader import read_events
from spep.formats.files.rows import RowReader, find_column
from spep.formats.files.sequences import Line, Sequences, from_lists, number_names, parse_sequences
from spep.mining import window_batches
from spep.mining.trie import Nodes, events_in, renumbered
from spep.mining.window_batches import Stream, WindowBatch
from spep.settings.connection import ConnectionSettings
from spep.settings.input import InputSettings
from spep.settings.mine import MineSettings, Windows
lazy from spep.kafka.client.clients import Clients
lazy from spep.kafka.client.sample import read_spans, topic_spans

_CHUNK = 10_000
_SPARE_NAMES = 10_000
_MAX_BATCHES = 1_000_000


@dataclass
class MineInput:
    settings: MineSettings
    numbers: dict[str, int] = field(default_factory=dict)
    """Each name's number, in rising order."""
    warnings: list[str] = field(default_factory=list)
    is_sequences: bool = True
    finder: ExampleFinder | None = None
    """With --examples, once the input is read."""

    def of_file(self, path: str | os.PathLike[str], reading: InputSettings) -> Iterator[WindowBatch]:
        with open_input(path, reading.encoding) as source:

            def reject(line: int, fault: str) -> None:
                raise InputError(f"{source.name}, line {line:,}: {fault}.")

            if self.settings.sequences or layout_of(source, reading) is FileKind.SEQUENCES:
                if reading.where or reading.ignore:
                    raise InputError(f"{source.name} holds sequences; --where and --ignore apply to events.")
                chunks = parse_sequences(
                    enumerate(source.lines(), 1), self._chunk, self.settings.separator, reject
                )
                yield from self._of_sequences(chunks, source.name)
            else:
                yield from self._of_events(reader_of(source, reading), reading)

    def of_values(self, values: Any, reading: InputSettings) -> Iterator[WindowBatch]:
        """A data frame, a dictionary of columns or of sequences, or any other iterable of sequences."""
        names = list(map(str, values)) if isinstance(values, Mapping) else []
        if is_frame(values) or any(find_column(names, name) for name in reading.event_template.fields):
            with open_rows(values, reading) as reader:
                yield from self._of_events(reader, reading)
        elif reading != InputSettings() or not isinstance(values, Iterable):
            raise InputError(
                "Expected a path or a whole data frame, or else lists of events without options such as "
                f"`event` and `key`, but got a {type(values).__name__}."
            )
        else:
            sequences = values.values() if isinstance(values, Mapping) else values
            yield from self._of_sequences(from_lists(sequences, self._chunk), "The list")

    def of_topic(self, topic: str, connection: ConnectionSettings) -> Iterator[WindowBatch]:
        """What the topic holds now. One partition follows another, so that batches do not vary by run."""
        clients = Clients(connection)
        clients.check()
        rejected = 0

        def lines() -> Iterator[Line]:
            for partition, span in topic_spans(clients, topic).items():
                for _, messages in read_spans(clients, topic, {partition: span}):
                    for message in messages:
                        text = (message.value() or b"").decode(errors="surrogateescape")
                        yield (partition, message.offset()), text

        def reject(place: tuple[int, int], fault: str) -> None:
            nonlocal rejected
            rejected += 1
            if rejected == 1:
                self.warnings.append(f"Skipped partition {place[0]}, offset {place[1]:,}: {fault}.")

        chunks = parse_sequences(lines(), self._chunk, self.settings.separator, reject)
        yield from self._of_sequences(chunks, f"The topic {topic}")
        if rejected > 1:
            self.warnings.append(f"Skipped {rejected:,} records in all.")

    def forget_unused_names(self, nodes: Nodes) -> Nodes:
        """Keeps memory bounded when a stream of sequences brings ever new names. Renumbers the nodes."""
        if not self._streams or len(self.numbers) < 2 * len(nodes) + _SPARE_NAMES:
            return nodes
        names, used = list(self.numbers), events_in(nodes)
        self.numbers = {names[old]: new for new, old in enumerate(used.tolist())}
        return renumbered(nodes, np.searchsorted(used, np.arange(len(names))).astype(np.int32))

    @property
    def _streams(self) -> bool:
        return self.is_sequences and self.settings.method != "exact" and self.settings.windows is None

    @property
    def _chunk(self) -> int:
        return self.settings.batch_size if self._streams else _CHUNK

    def _of_sequences(self, chunks: Iterator[Sequences], name: str) -> Iterator[WindowBatch]:
        first = next(chunks, None)
        if first is None:
            raise InputError(" ".join([f"{name} holds no sequences.", *self.warnings]))
        windows = self.settings.windows
        if windows and not windows.in_events:
            raise InputError(f"{name} holds sequences, which have no times. Try --window 10events.")
        if self._streams and self.settings.examples:
            raise InputError(
                f"--method {self.settings.method} forgets each batch of sequences, so it has no --examples. "
                "Use --method exact."
            )
        batches = (
            _without_short_tail(first, chunks)
            if self._streams
            else [Sequences.joined(chain([first], chunks))]
        )
        for part in batches:
            events = number_names(part.names, self.numbers)[part.events]
            keys = np.repeat(np.arange(part.size, dtype=np.int32), np.diff(part.bounds))
            stream = Stream(part.steps, keys, events)
            self._keep_for_examples(stream, range(1, part.size + 1), None)
            if windows is None:
                yield window_batches.of_sequences(events, part.steps, part.bounds)
            elif len(events):
                yield from self._of_windows(window_batches.end_to_end(stream, windows.length), windows)

    def _of_events(self, source: RowReader, reading: InputSettings) -> Iterator[WindowBatch]:
        self.is_sequences = False
        windows = self.settings.windows
        on_time_clock = windows is not None and not windows.in_events
        file = read_events([source], reading, on_time_clock)
        self.warnings += file.warnings
        columns = file.numbered()
        key_numbers: dict[str, int] = {}
        keys, former = _by_first_appearance(number_names(columns.key_texts, key_numbers)[columns.key_numbers])
        key_texts = list(map(list(key_numbers).__getitem__, former.tolist()))
        times, names = columns.times, number_names(columns.name_texts, self.numbers)[columns.name_numbers]
        if windows and not on_time_clock:
            order = np.argsort(keys, kind="stable")
            times, keys, names = times[order], keys[order], names[order]
        counts_rows = not on_time_clock and (windows is not None or not file.has_times)
        ticks = np.arange(file.size) if counts_rows else times // (windows.tick if windows else 1)
        stream = Stream(ticks, keys, names)
        self._keep_for_examples(stream, key_texts, times if file.has_times else None)
        if not counts_rows:
            stream = window_batches.without_duplicates(stream)
        if windows:
            stream = stream if on_time_clock else window_batches.end_to_end(stream, windows.length)
            yield from self._of_windows(stream, windows)
        elif keys.any():
            yield from self._of_keys(stream)
        else:
            raise InputError(
                f"{source.name} has only one key, so it would be a single sequence. Name the column that "
                "tells sequences apart with --key, or count sliding windows: --window 10m, --window 10events."
            )

    def _keep_for_examples(
        self, stream: Stream, key_texts: Sequence[str | int], times: NDArray[np.int64] | None
    ) -> None:
        if self.settings.examples:
            windows = self.settings.windows
            length = windows.length if windows else None
            self.finder = ExampleFinder(stream, list(self.numbers), key_texts, times, length)

    def _of_keys(self, stream: Stream) -> Iterator[WindowBatch]:
        stream, bounds = stream.by_key()
        count = len(bounds) - 1
        size = count if self.settings.method == "exact" else self.settings.batch_size
        starts = range(0, max(count - (size - 1) // 2, 1), size)
        for first, stop in zip(starts, [*starts[1:], count], strict=True):
            part = stream.take(slice(bounds[first], bounds[stop]))
            yield window_batches.of_sequences(
                part.events, part.ticks, bounds[first : stop + 1] - bounds[first]
            )

    def _of_windows(self, stream: Stream, windows: Windows) -> Iterator[WindowBatch]:
        settings = self.settings
        if settings.count_empty:
            self._check_one_window_a_tick(stream, windows)
        if settings.method == "exact":
            if settings.count_empty:
                until = int(stream.ticks[-1]) + 1
                batch = window_batches.of_windows(stream, windows.length, until=until)
                yield batch._replace(windows=until - int(stream.ticks[0]))
            else:
                yield window_batches.of_windows(stream, windows.length)
            return
        batches = int(np.minimum(np.diff(stream.ticks), windows.length).sum()) // settings.batch_size
        if batches > _MAX_BATCHES:
            raise InputError(
                f"--batch {settings.batch} would make {batches:,} batches; the limit is {_MAX_BATCHES:,}. "
                "Give a longer one, many times the --window."
            )
        yield from window_batches.time_batches(
            stream, windows.length, settings.batch_size, settings.count_empty
        )

    @staticmethod
    def _check_one_window_a_tick(stream: Stream, windows: Windows) -> None:
        if np.any((np.diff(stream.keys) != 0) & (np.diff(stream.ticks) < windows.length)):
            raise InputError(
                "--count-empty takes one window a tick, but here several keys are active at once. "
                "Leave it out, or make them one stream with --key none."
            )


def _by_first_appearance(numbers: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """New numbers, so that sequences come in order of time whatever the rows' order, and each one's old."""
    firsts = np.full(numbers.max() + 1, len(numbers))
    np.minimum.at(firsts, numbers, np.arange(len(numbers)))
    former = np.argsort(firsts, kind="stable")
    return np.argsort(former).astype(np.int32)[numbers], former


def _without_short_tail(batch: Sequences, later: Iterator[Sequences]) -> Iterator[Sequences]:
    """A last batch under half the size joins the one before: alone, it would make anything frequent."""
    for following in later:
        if 2 * following.size < batch.size:
            batch = Sequences.joined([batch, following])
        else:
            yield batch
            batch = following
    yield batch
