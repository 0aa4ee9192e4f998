"""Avro, cut at blocks."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import fastavro
import pyarrow as pa

from ...errors import BakeoffError
from ..batch import Batch, Kind, Wanted
from .avro_blocks import CHUNK_BYTES, Container, block_head
from .base import Log, Split, numbered_on
from .limits import (
    BATCH_BYTES,
    BATCH_ROWS,
    MAX_LINE_BYTES,
    MAX_NESTING,
    MIB,
    SPLIT_BYTES,
    SPLIT_ROWS,
)
from .names import fold
from .records import read_records
from .scan import expect, in_bulk
from .storage import DAMAGED, compression, open_bytes, reading, stored_size

if TYPE_CHECKING:
    from .scan.avro import Program

_GENERAL_BATCH_ROWS = BATCH_ROWS // 8  # Python objects take ten times the room
_MAX_FIELDS = 100_000
_read_record = partial(fastavro.schemaless_reader, handle_unicode_errors="surrogateescape")


@dataclass(frozen=True, kw_only=True)
class AvroLog(Log):
    container: Container
    size: int
    row_bytes: float  # stored, in the first block
    wanted: Wanted

    def splits(self) -> list[Split]:
        count = int(self.size // min(SPLIT_ROWS * self.row_bytes, SPLIT_BYTES)) + 1
        cuts: set[int] = set()
        if count > 1 and not compression(self.path):
            marks = pairwise(self.size * at // count for at in range(1, count + 1))
            with reading(self.path), open_bytes(self.path) as stream:
                found = (self.container.block_after(stream, *between) for between in marks)
                cuts = {cut for cut in found if cut and self.container.start < cut < self.size}
        expect(self.size)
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
        with reading(self.path), open_bytes(self.path) as stream:
            yield from numbered_on(self._batches(stream))

    def _batches(self, stream: BinaryIO) -> Iterator[Batch]:
        container = self.log.container
        skipped = 0 if self.index else container.start
        if self.index:
            stream.seek(self.start)
        stream.read(skipped)
        stored = 1 << 62 if compression(self.path) else self.size - skipped
        # One buffer is used again: fresh pages cost as much as decoding.
        buffer = memoryview(pa.allocate_buffer(MAX_LINE_BYTES + CHUNK_BYTES)).cast("B")
        pending = size = 0  # records declared and bytes unpacked, but not yet decoded
        for count, chunk in chain(container.contents(stream, stored), [(0, b"")]):
            buffer[size : size + len(chunk)] = chunk
            pending, size = pending + count, size + len(chunk)
            if chunk and size < BATCH_BYTES:
                continue
            done = 0
            while pending and done < size:
                batch, used = self._decode(buffer[done:size], min(pending, BATCH_ROWS))
                if not used:
                    break
                yield batch
                pending, done = pending - len(batch), done + used
                if chunk and done > size // 2:  # the rest is better read with what follows
                    break
            buffer[: size - done] = buffer[done:size]
            size -= done
            if size >= MAX_LINE_BYTES:
                break
        if pending or size:
            problem = "has an Avro record that does not fit its schema, or is longer than"
            raise BakeoffError(f"{problem} {MAX_LINE_BYTES // MIB} MiB", DAMAGED)

    def _decode(self, data: memoryview, most: int) -> tuple[Batch, int]:
        """The whole records at the start of `data`, and the bytes that they took."""
        schema, wanted = self.log.container.schema, self.log.wanted
        if in_bulk(len(data), self.log.size) and (scan := _program(schema, tuple(wanted.items()))):
            return scan.read(data, most)
        stream, parsed, used = io.BytesIO(data), _describe(schema).parsed, 0

        def records() -> Iterator[object]:
            nonlocal used
            with suppress(ValueError, LookupError, EOFError, OverflowError, RecursionError):
                for _ in range(min(most, _GENERAL_BATCH_ROWS)):
                    yield _read_record(stream, parsed)
                    used = stream.tell()

        return read_records(records(), wanted), used


@lru_cache(maxsize=16)
def _program(text: bytes, wanted: tuple[tuple[str, Kind], ...]) -> "Program | None":
    from .scan.avro import NotScannableError, Program

    schema = _describe(text)
    try:
        return Program(schema.parsed, schema.named, dict(wanted))
    except NotScannableError:
        return None


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    with open_bytes(path) as stream:
        container = Container.read(stream)
    with open_bytes(path) as stream:
        stream.read(container.start)
        count, stored, _ = block_head(stream) or (0, 0, 0)
    schema = _describe(container.schema)
    inside = [name for name in wanted if fold(name).startswith(schema.containers)]
    return AvroLog(
        path=path,
        columns=tuple(dict.fromkeys([*schema.names, *inside])),
        container=container,
        size=stored_size(path),
        row_bytes=max(stored / max(count, 1), 1),
        wanted=dict(wanted),
    )


class _Schema(NamedTuple):
    parsed: Any
    named: dict[str, Any]  # the types that others may refer to
    names: tuple[str, ...]  # of the fields, dotted
    containers: tuple[str, ...]  # folded prefixes of what lies within maps and arrays


@lru_cache(maxsize=16)
def _describe(text: bytes) -> _Schema:
    names: dict[str, None] = {}
    containers: list[str] = []
    named: dict[str, Any] = {}

    def visit(kind: Any, prefix: str, within: tuple[str, ...]) -> None:
        if len(within) > MAX_NESTING or len(names) > _MAX_FIELDS:
            problem = f"has a schema over {MAX_NESTING} records deep or {_MAX_FIELDS:,} fields wide"
            raise BakeoffError(problem, "export the needed fields alone")
        if isinstance(kind, list):
            for branch in kind:
                visit(branch, prefix, within)
        elif isinstance(kind, str):
            if kind in named and kind not in within:
                visit(named[kind], prefix, within)
        elif kind["type"] in ("map", "array"):
            containers.append(fold(prefix))
        elif kind["type"] == "record":
            for field in kind["fields"]:
                names[prefix + field["name"]] = None
                visit(field["type"], f"{prefix}{field['name']}.", (*within, kind["name"]))

    try:
        parsed = fastavro.parse_schema(json.loads(text, object_hook=_uuid_as_text), named)
    except Exception as error:  # fastavro raises whatever a malformed schema leads it into
        raise BakeoffError(f"has a broken Avro schema ({error})", DAMAGED) from None
    visit(parsed, "", ())
    if not names:
        raise BakeoffError("does not hold Avro records", "write each row as a record")
    return _Schema(parsed, named, tuple(names), tuple(containers))


def _uuid_as_text(kind: dict[str, Any]) -> dict[str, Any]:
    """Ids are kept as they are spelt, where fastavro would parse them."""
    is_uuid = kind.get("logicalType") == "uuid" and kind.get("type") == "string"
    return {"type": "string"} if is_uuid else kind
