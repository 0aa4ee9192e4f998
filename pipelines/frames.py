"""A data frame as a log. It reaches the pipeline through a temporary Arrow file."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Batch, Wanted
from ssm_transforms.ledger.formats import Log, Split
from ssm_transforms.ledger.formats.limits import BATCH_ROWS
from ssm_transforms.ledger.formats.names import fold
from ssm_transforms.ledger.formats.tables import column_names, locate, read_paths

_NAME = "the data frame"


@dataclass(frozen=True, kw_only=True)
class _FrameSplit(Split):
    file: str
    batch: int
    rows_before: int
    wanted: Wanted

    def read(self) -> Iterator[Batch]:
        with pa.OSFile(self.file) as source:
            rows = pa.ipc.open_file(source).get_batch(self.batch)
        yield read_paths(rows, locate(rows.schema, self.wanted), self.wanted, self.rows_before)


@dataclass(frozen=True, kw_only=True)
class _FrameLog(Log):
    parts: list[Split]

    def splits(self) -> list[Split]:
        return self.parts


def frame_log(frame: Any, wanted: Wanted, file: str) -> Log:
    """Writes the wanted columns to `file`, which must last as long as the log."""
    table = _as_table(frame, wanted)
    paths = locate(table.schema, wanted)
    needed = table.select(sorted({path[0] for path in paths.values()})).unify_dictionaries()
    splits: list[Split] = []
    with pa.ipc.new_file(file, needed.schema) as writer:
        for at, start in enumerate(range(0, len(table), BATCH_ROWS)):
            part = needed.slice(start, BATCH_ROWS).combine_chunks()
            writer.write_table(part)
            place = {"file": file, "batch": at, "rows_before": start}
            splits.append(
                _FrameSplit(path=_NAME, index=0, size=0, rows=len(part), wanted=wanted, **place)  # type: ignore[arg-type]
            )
    return _FrameLog(path=_NAME, columns=column_names(table.schema, paths.values()), parts=splits)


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
