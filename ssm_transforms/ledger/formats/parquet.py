"""Parquet, cut at row groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import BakeoffError
from ..batch import Batch, Kind, Wanted
from .base import Log, Split
from .limits import BATCH_ROWS, MAX_UNPACKED_PARQUET_BYTES, MIB, SPLIT_ROWS
from .records import Path
from .storage import compression, is_url, open_bytes, reading, stored_size
from .tables import column_names, locate, read_paths


@dataclass(frozen=True, kw_only=True)
class ParquetSplit(Split):
    groups: range
    wanted: Wanted
    paths: dict[str, Path]

    def read(self) -> Iterator[Batch]:
        with reading(self.path), _source(self.path) as source:
            footer = pq.read_metadata(source)
            leaves = [footer.schema.column(at).path for at in range(footer.num_columns)]
            columns = {name: _stored_name(path, leaves) for name, path in self.paths.items()}
            encoded = {
                column
                for name, column in columns.items()
                if column in leaves
                and self.wanted[name] in (Kind.LABEL, Kind.TIME)
                and footer.row_group(self.groups[0])
                .column(leaves.index(column))
                .has_dictionary_page
            }
            # Without a buffer size, a huge row group's columns are loaded whole.
            file = pq.ParquetFile(
                source, metadata=footer, read_dictionary=encoded, buffer_size=MIB, pre_buffer=False
            )
            done = 0
            for part in file.iter_batches(
                BATCH_ROWS, self.groups, sorted(set(columns.values())), use_threads=False
            ):
                yield read_paths(part, self.paths, self.wanted, done)
                done += part.num_rows


@dataclass(frozen=True, kw_only=True)
class ParquetLog(Log):
    size: int
    group_rows: tuple[int, ...]
    wanted: Wanted
    paths: dict[str, Path]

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
                        wanted=self.wanted,
                        paths=self.paths,
                    )
                )
                first, rows = end, 0
        return splits


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    with _source(path) as source:
        file = pq.ParquetFile(source)
        schema, footer = file.schema_arrow, file.metadata
    paths = locate(schema, wanted)
    return ParquetLog(
        path=path,
        columns=column_names(schema, paths.values()),
        size=stored_size(path),
        group_rows=tuple(footer.row_group(at).num_rows for at in range(footer.num_row_groups)),
        wanted=dict(wanted),
        paths=paths,
    )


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


def _stored_name(path: Path, leaves: list[str]) -> str:
    """The narrowest stored column that holds `path`, so that its large siblings stay unread."""
    for depth in range(len(path), 1, -1):
        name = ".".join(path[:depth])
        if any(f"{leaf}.".startswith(f"{name}.") for leaf in leaves):
            return name
    return path[0]
