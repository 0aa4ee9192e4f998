"""Avro, cut at blocks. Polars decodes the schemas that it knows, and fastavro the rest."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, BinaryIO

import fastavro
import pyarrow as pa

from ...errors import BakeoffError
from ..batch import Batch, Wanted
from .avro_blocks import Container
from .base import Log, Split
from .limits import BATCH_ROWS, MAX_NESTING, MIB, SPLIT_ROWS
from .names import fold, match
from .records import read_records
from .storage import DAMAGED, compression, open_bytes, reading, stored_size
from .tables import read_table

_BATCH_BYTES = 16 * MIB
_SLOW_BATCH_BYTES = 2 * MIB  # Python objects take ten times the room
_MAX_SPLIT_BYTES = 128 * MIB
_PRIMITIVES = ("boolean", "int", "long", "float", "double", "string", "bytes")
_COLUMNAR_LOGICAL_TYPES = (None, "date", "timestamp-millis", "timestamp-micros")


@dataclass(frozen=True, kw_only=True)
class AvroLog(Log):
    container: Container
    size: int
    row_bytes: float  # stored, in the first block
    wanted: Wanted
    fields: tuple[str, ...] | None  # the top-level fields to decode as columns; None: row by row

    def splits(self) -> list[Split]:
        count = int(self.size // min(SPLIT_ROWS * self.row_bytes, _MAX_SPLIT_BYTES)) + 1
        cuts: set[int] = set()
        if count > 1 and not compression(self.path):
            marks = pairwise(self.size * at // count for at in range(1, count + 1))
            with reading(self.path), open_bytes(self.path) as stream:
                found = (self.container.block_after(stream, *between) for between in marks)
                cuts = {cut for cut in found if cut and self.container.start < cut < self.size}
        return [
            AvroSplit(
                path=self.path,
                index=index,
                size=end - start,
                rows=int((end - start) / self.row_bytes),
                log=self,
                start=start,
            )
            for index, (start, end) in enumerate(pairwise([0, *sorted(cuts), self.size]))
        ]


@dataclass(frozen=True, kw_only=True)
class AvroSplit(Split):
    log: AvroLog
    start: int

    def read(self) -> Iterator[Batch]:
        span = 0
        with reading(self.path), open_bytes(self.path) as stream:
            for file in self._pieces(stream):
                for batch in self._by_row(file) if self.log.fields is None else self._columns(file):
                    yield replace(batch, rows=batch.rows + span, span=batch.span + span)
                    span += batch.span

    def _pieces(self, stream: BinaryIO) -> Iterator[io.BytesIO]:
        container = self.log.container
        skipped = 0 if self.index else container.start
        if self.index:
            stream.seek(self.start)
        stream.read(skipped)
        stored = 1 << 62 if compression(self.path) else self.size - skipped
        limit = _SLOW_BATCH_BYTES if self.log.fields is None else _BATCH_BYTES
        blocks, rows, size = [], 0, 0
        for count, data, _ in container.blocks(stream, stored):
            if count:
                blocks.append((count, data))
                rows, size = rows + count, size + len(data)
            if rows >= BATCH_ROWS * 0.9 or size >= limit:
                yield container.repack(blocks)
                blocks, rows, size = [], 0, 0
        if blocks:
            yield container.repack(blocks)

    def _columns(self, file: io.BytesIO) -> Iterator[Batch]:
        import polars as pl

        try:
            table = pa.table(pl.read_avro(file, columns=list(self.log.fields or ())))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise _undecodable(error) from None
        for first in range(0, table.num_rows, BATCH_ROWS):
            yield read_table(table.slice(first, BATCH_ROWS), self.log.wanted)

    def _by_row(self, file: io.BytesIO) -> Iterator[Batch]:
        records = fastavro.reader(file)
        while True:
            try:
                part = list(islice(records, BATCH_ROWS // 8))
            except (ValueError, LookupError, EOFError, OverflowError, RecursionError) as error:
                raise _undecodable(error) from None
            if not part:
                return
            yield read_records(part, self.log.wanted)


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    with open_bytes(path) as stream:
        container = Container.read(stream)
    with open_bytes(path) as stream:
        stream.read(container.start)
        count, _, stored = next(container.blocks(stream, 1), (0, b"", 1))
    names, containers, columnar = _describe(container.schema)
    inside = [name for name in wanted if fold(name).startswith(containers)]
    top = [name for name in names if "." not in name]
    fields = match({name.partition(".")[0] for name in wanted}, top).values()
    return AvroLog(
        path=path,
        columns=tuple(dict.fromkeys([*names, *inside])),
        container=container,
        size=stored_size(path),
        row_bytes=stored / max(count, 1),
        wanted=dict(wanted),
        fields=tuple(name for name in top if name in fields) or (top[0],) if columnar else None,
    )


def _undecodable(error: BaseException) -> BakeoffError:
    return BakeoffError(f"has Avro records that do not fit its schema ({error})", DAMAGED)


@lru_cache(maxsize=16)
def _describe(text: bytes) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """A schema's dotted names, the prefixes of its maps and arrays, and whether Polars reads it."""
    names: dict[str, None] = {}
    containers: list[str] = []
    defined: dict[str, Any] = {}

    def visit(kind: Any, prefix: str, within: tuple[str, ...]) -> bool:
        if len(within) > MAX_NESTING or len(names) > 100_000:
            problem = f"has a schema over {MAX_NESTING} records deep or 100,000 fields wide"
            raise BakeoffError(problem, "export the needed fields alone")
        if isinstance(kind, list):
            known = [visit(branch, prefix, within) for branch in kind if branch != "null"]
            return len(kind) == 2 and known == [True]
        if isinstance(kind, str):
            if kind in defined and kind not in within:
                visit(defined[kind], prefix, within)
            return kind in _PRIMITIVES
        if kind["type"] in ("map", "array"):
            containers.append(fold(prefix))
            return kind["type"] == "array" and visit(kind["items"], f"{prefix}0.", within)
        if kind["type"] != "record":
            plain = kind["type"] in (*_PRIMITIVES, "enum")
            return plain and kind.get("logicalType") in _COLUMNAR_LOGICAL_TYPES
        columnar = bool(kind["fields"])
        for field in kind["fields"]:
            names[prefix + field["name"]] = None
            columnar &= visit(field["type"], f"{prefix}{field['name']}.", (*within, kind["name"]))
        return columnar

    try:
        schema = fastavro.parse_schema(json.loads(text), defined)
    except Exception as error:  # fastavro raises whatever a malformed schema leads it into
        raise BakeoffError(f"has a broken Avro schema ({error})", DAMAGED) from None
    columnar = visit(schema, "", ())
    if not names:
        raise BakeoffError("does not hold Avro records", "write each row as a record")
    return tuple(names), tuple(containers), columnar and isinstance(schema, dict)
