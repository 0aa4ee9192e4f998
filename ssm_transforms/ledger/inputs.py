"""The logs of one job, cut into tasks that any worker can read."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import BakeoffError
from ..threads import in_threads
from .batch import Batch
from .formats import Log, Split, find_files, open_log
from .formats.limits import BATCH_BYTES, BATCH_ROWS, SPLIT_BYTES, SPLIT_ROWS
from .formats.parquet import ParquetSplit
from .formats.storage import without_credentials
from .formats.untyped import Untyped
from .layout import Layout, Reading

# A row's place is its split's number in the job, then its number within the split.
ROW_BITS = 40
_FULL = 0.6  # of a batch


def split_label(spec: str) -> tuple[str | None, str]:
    """`NAME=LOG` as (NAME, LOG). A path that exists, such as `day=1/a.csv`, has no label."""
    name, equals, log = spec.partition("=")
    if not (equals and name.strip() and log) or "://" in name:
        return None, spec
    if Path(spec).exists() or any(glob.iglob(spec, recursive=True)):  # noqa: PTH207
        return None, spec
    return name, log


class Piece(NamedTuple):
    number: int
    split: Split
    layout: Layout


@dataclass(frozen=True)
class Task:
    """Consecutive splits: one large one, or many small ones."""

    pieces: Sequence[Piece]

    def batches(self, spans: dict[int, int]) -> Iterator[tuple[Batch, Layout]]:
        """Batches numbered by place. `spans` learns how many row numbers each split used."""
        for parts, layout in self._gathered(spans):
            yield from ((batch, layout) for batch in parts[0].joined(parts))

    def _gathered(self, spans: dict[int, int]) -> Iterator[tuple[list[Any], Layout]]:
        """Parts to join. Validation has a fixed cost, which small files would pay too often."""
        held: list[Batch | Untyped] = []
        load, layout = 0.0, self.pieces[0].layout
        for number, split, own in self.pieces:
            for part in split.untyped() if isinstance(split, ParquetSplit) else split.read():
                spans[number] = part.span
                if held and not (own is layout and held[0].fits(part)):
                    yield held, layout
                    held, load = [], 0
                held.append(replace(part, rows=part.rows + (number << ROW_BITS)))
                load, layout = load + max(len(part.rows) / BATCH_ROWS, part.size / BATCH_BYTES), own
                if load > _FULL:
                    yield held, layout
                    held, load = [], 0
        if held:
            yield held, layout

    def located(self, error: BakeoffError) -> BakeoffError:
        """An error that gives a place as its row, with the file and the row there."""
        if error.file or error.row is None:
            return error
        number, row = divmod(error.row, 1 << ROW_BITS)
        _, split, layout = next(piece for piece in self.pieces if piece.number == number)
        if split.index:  # only reading the earlier splits tells how many rows they hold
            log = open_log(split.path, layout.reading.wanted, layout.reading.scorer)
            for earlier in log.splits()[: split.index]:
                row += max((batch.span for batch in earlier.read()), default=0)
        return BakeoffError(error.problem, error.remedy, split.path, row, error.column)


@dataclass(frozen=True)
class Inputs:
    files: Sequence[str]
    pieces: Sequence[Piece]

    @staticmethod
    def find(specs: Iterable[str], reading: Reading, threads: int = 1) -> "Inputs":
        """Opens every log, so that a missing file or column stops the job before it starts."""
        found: dict[tuple[str, str | None], tuple[str, str | None]] = {}
        for label, log in map(split_label, specs):
            for path in find_files(log):  # a file that two patterns match is read once
                found.setdefault((path if "://" in path else _real(path), label), (path, label))
        if not found:
            raise BakeoffError("no log is named", "name a file, folder, glob or URL")
        paths, labels = zip(*found.values(), strict=True)
        logs = list(
            in_threads(lambda p: open_log(p, reading.wanted, reading.scorer), paths, threads)
        )
        return Inputs.of(list(zip(logs, labels, strict=True)), reading)

    @staticmethod
    def of(logs: Sequence[tuple[Log, str | None]], reading: Reading) -> "Inputs":
        """From logs that are open, each with its vendor label."""
        pieces: list[Piece] = []
        for (log, _), layout in zip(logs, reading.layouts(logs), strict=True):
            splits = enumerate(log.splits(), len(pieces))
            pieces += [Piece(number, split, layout) for number, split in splits]
        return Inputs([log.path for log, _ in logs], pieces)

    @property
    def rows(self) -> int:
        """An estimate."""
        return sum(piece.split.rows for piece in self.pieces)

    def tasks(self) -> list[Task]:
        groups: list[list[Piece]] = []
        load = 0.0
        for piece in self.pieces:
            load += (own := max(piece.split.rows / SPLIT_ROWS, piece.split.size / SPLIT_BYTES))
            if not groups or load > 1:
                groups.append([])
                load = own
            groups[-1].append(piece)
        return list(map(Task, groups))

    def locator(self, spans: dict[int, int]) -> "Locator":
        before = [0]
        for piece in self.pieces[1:]:
            before.append(before[-1] + spans.get(piece.number - 1, 0) if piece.split.index else 0)
        paths = [without_credentials(piece.split.path) for piece in self.pieces]
        printable = [path.encode(errors="backslashreplace").decode() for path in paths]
        return Locator(pa.array(printable, pa.string()), np.array(before))


class Locator(NamedTuple):
    """Turns places into files and rows."""

    files: pa.Array  # by split
    rows_before: np.ndarray

    def locate(self, rejects: pa.Table) -> pa.Table:
        """The table with `file` and `row` for `place`."""
        split, row = np.divmod(rejects["place"].to_numpy(), 1 << ROW_BITS)
        rest = rejects.drop_columns("place").add_column(0, "row", [row + self.rows_before[split]])
        return rest.add_column(0, "file", self.files.take(split))


def _real(path: str) -> str:
    status = Path(path).stat()
    return f"{status.st_dev}:{status.st_ino}" if status.st_ino else path
