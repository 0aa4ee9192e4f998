"""A data frame as a log. Workers in other processes get it through a temporary Arrow file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Batch, Wanted
from ssm_transforms.ledger.formats import Log, Split
from ssm_transforms.ledger.formats.limits import BATCH_ROWS
from ssm_transforms.ledger.formats.names import fold
from ssm_transforms.ledger.formats.tables import column_names, locate, read_paths

from .outputs import temporary_folder

_NAME = "the data frame"
# By the file that stands for each. Beam would copy a table that a split itself held.
_in_process: dict[str, pa.Table] = {}


@dataclass(frozen=True, kw_only=True)
class _FrameSplit(Split):
    file: str
    start: int
    wanted: Wanted

    def read(self) -> Iterator[Batch]:
        if (table := _in_process.get(self.file)) is None:
            table = pa.ipc.open_file(pa.memory_map(self.file)).read_all()
        # A copy, since a slice would bring the buffers of the whole table to each later step.
        rows = pa.concat_batches(table.slice(self.start, self.rows).to_batches())
        yield read_paths(rows, locate(rows.schema, self.wanted), self.wanted, self.start)


@dataclass(frozen=True, kw_only=True)
class _FrameLog(Log):
    file: str
    rows: int
    wanted: Wanted

    def splits(self) -> list[Split]:
        whole = _FrameSplit(
            path=_NAME, index=0, size=0, rows=0, file=self.file, start=0, wanted=self.wanted
        )
        starts = range(0, self.rows, BATCH_ROWS)
        return [replace(whole, start=at, rows=min(BATCH_ROWS, self.rows - at)) for at in starts]


@contextmanager
def frame_log(frame: Any, wanted: Wanted, in_process: bool) -> Iterator[Log]:
    table = _as_table(frame, wanted)
    paths = locate(table.schema, wanted)
    needed = table.select(sorted({path[0] for path in paths.values()})).unify_dictionaries()
    with temporary_folder() as folder:
        file, columns = f"{folder}/rows", column_names(table.schema, paths.values())
        if in_process:
            _in_process[file] = needed
        else:
            with pa.ipc.new_file(file, needed.schema) as writer:
                writer.write_table(needed)
        try:
            yield _FrameLog(path=_NAME, columns=columns, file=file, rows=len(table), wanted=wanted)
        finally:
            _in_process.pop(file, None)


def _as_table(frame: Any, wanted: Wanted) -> pa.Table:
    heads = {fold(part) for name in wanted for part in (name, name.partition(".")[0])}
    library = type(frame).__module__.partition(".")[0]
    if library == "pandas" and hasattr(frame, "columns"):
        named = [name for name in frame.index.names if name and name not in frame.columns]
        frame = frame.reset_index(named) if named else frame
        unread = pa.nulls(len(frame))
        columns = [
            _from_pandas(column) if fold(str(name)) in heads else unread
            for name, column in frame.items()
        ]
        return pa.table(columns, names=list(map(str, frame.columns)))
    if library == "polars" and hasattr(frame, "lazy"):
        frame = frame.lazy()
        names = frame.collect_schema().names()
        # Not through the C stream, whose string views would drag whole buffers into each batch.
        table = frame.select([name for name in names if fold(name) in heads]).collect().to_arrow()
        for name in (name for name in names if fold(name) not in heads and table.num_columns):
            table = table.append_column(name, pa.nulls(len(table)))
        return table if table.num_columns else frame.head(1).collect().to_arrow()
    if hasattr(frame, "__arrow_c_stream__"):
        rows = None
        with suppress(pa.ArrowInvalid):  # a single column has a stream too
            rows = pa.RecordBatchReader.from_stream(frame)
        if rows is not None:
            return rows.read_all()
    raise BakeoffError(
        f"cannot read a {type(frame).__name__}", "pass paths, or a pandas, Polars or Arrow table"
    )


def _from_pandas(column: Any) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, as where text strayed into numbers
        return pa.array(column.astype("string"), from_pandas=True)
