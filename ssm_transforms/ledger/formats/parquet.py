"""Parquet, cut at row groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import BakeoffError
from ..batch import Batch, Kind, Wanted
from .base import Log, Split
from .limits import (
    MAX_LINE_BYTES,
    MAX_UNPACKED_PARQUET_BYTES,
    MIB,
    SPLIT_ROWS,
)
from .records import Path
from .storage import compression, is_url, open_bytes, reading, stored_size
from .tables import column_names, locate
from .untyped import Untyped, rows_that_fit
from .values import numbered

_BUFFER_BYTES = MIB  # without one, a huge row group's columns are loaded whole
_CODED_BYTES = 8  # a column with fewer bytes a value is dictionary-coded throughout


@dataclass(frozen=True)
class _Plan:
    """How to read one file."""

    wanted: Wanted
    paths: dict[str, Path]
    columns: list[str]  # as stored
    coded: list[str]  # those to keep as dictionaries
    batch_rows: int
    opening: int  # tells this opening of the file from earlier ones


@dataclass(frozen=True, kw_only=True)
class ParquetLog(Log):
    size: int
    group_rows: tuple[int, ...]
    plan: _Plan

    def splits(self) -> list[Split]:
        splits: list[Split] = []
        first = rows = 0
        total = sum(self.group_rows)
        for end, count in enumerate(self.group_rows, 1):
            rows += count
            last = end == len(self.group_rows)
            if rows and (last or rows + self.group_rows[end] > SPLIT_ROWS):
                splits.append(
                    ParquetSplit(
                        path=self.path,
                        index=len(splits),
                        size=self.size * rows // total,
                        rows=rows,
                        groups=range(first, end),
                        plan=self.plan,
                    )
                )
                first, rows = end, 0
        return splits


@dataclass(frozen=True, kw_only=True)
class ParquetSplit(Split):
    groups: range
    plan: _Plan

    def read(self) -> Iterator[Batch]:
        for part in self.untyped():
            yield from Untyped.joined([part])

    def untyped(self) -> Iterator[Untyped]:
        plan, done = self.plan, 0
        with reading(self.path), _source(self.path) as source:
            file = pq.ParquetFile(
                source,
                metadata=_footer(self.path, plan.opening) if self.index else None,
                read_dictionary=plan.coded,
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
            )
            for group in self.groups:  # a batch that spans two would come in slivers
                parts = file.iter_batches(plan.batch_rows, [group], plan.columns, use_threads=False)
                for part in parts:
                    rows, done = numbered(part.num_rows, done)
                    yield Untyped(self.path, part, plan.paths, plan.wanted, rows, done)


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    with _source(path) as source:
        file = pq.ParquetFile(source)
        schema, footer = file.schema_arrow, file.metadata
        leaves = tuple(map(".".join, file.reader.column_paths))
    names, paths, kinds = _layout(schema.serialize().to_pybytes(), leaves, tuple(wanted.items()))
    groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
    filled = [(group, group.num_rows) for group in groups if group.num_rows]
    coded, row_bytes, prefixes = [], 0.0, tuple(f"{name}." for name in kinds)
    for at, leaf in enumerate(leaves):
        if filled and f"{leaf}.".startswith(prefixes):
            size = max(group.column(at).total_uncompressed_size / rows for group, rows in filled)
            row_bytes += size
            if leaf in kinds and (kinds[leaf] is Kind.LABEL or size < _CODED_BYTES):
                coded.append(leaf)
    if row_bytes > MAX_LINE_BYTES:
        problem = f"has rows of more than {MAX_LINE_BYTES // MIB} MiB"
        raise BakeoffError(problem, "drop the large column, or do not map it to a field")
    return ParquetLog(
        path=path,
        columns=names,
        size=stored_size(path),
        group_rows=tuple(group.num_rows for group in groups),
        plan=_Plan(
            dict(wanted), paths, sorted(kinds), coded, rows_that_fit(row_bytes), uuid4().int
        ),
    )


@lru_cache(maxsize=16)
def _layout(
    serialised: bytes, leaves: tuple[str, ...], kinds: tuple[tuple[str, Kind], ...]
) -> tuple[tuple[str, ...], dict[str, Path], dict[str, Kind]]:
    """A schema's names, the paths of the wanted ones, and the stored columns that hold them."""
    schema, wanted = pa.ipc.read_schema(pa.py_buffer(serialised)), dict(kinds)
    paths = locate(schema, wanted)
    stored = {_stored_name(path, leaves): wanted[name] for name, path in paths.items()}
    return column_names(schema, paths.values()), paths, stored


@lru_cache(maxsize=4)
def _footer(path: str, opening: int) -> pq.FileMetaData:
    """A huge file has many splits and a long footer, so they share it."""
    with _source(path) as source:
        return pq.ParquetFile(source).metadata


@contextmanager
def _source(path: str) -> Iterator[object]:
    if not is_url(path) and not compression(path):
        with pa.OSFile(path) as native:  # reads without the GIL
            yield native
        return
    with open_bytes(path) as stream:
        if not compression(path):
            yield stream
            return
        content = stream.read(MAX_UNPACKED_PARQUET_BYTES + 1)
        if len(content) > MAX_UNPACKED_PARQUET_BYTES:
            problem = f"unpacks to more than {MAX_UNPACKED_PARQUET_BYTES // MIB} MiB"
            raise BakeoffError(problem, "unpack it first: Parquet is compressed within")
        yield pa.BufferReader(content)


def _stored_name(path: Path, leaves: tuple[str, ...]) -> str:
    """The narrowest stored column that holds `path`, so that its large siblings stay unread."""
    for depth in range(len(path), 1, -1):
        name = ".".join(path[:depth])
        if any(f"{leaf}.".startswith(f"{name}.") for leaf in leaves):
            return name
    return path[0]
