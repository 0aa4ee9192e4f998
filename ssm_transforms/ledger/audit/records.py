"""Formats that can grow a record at a time, and where the last whole record of a file ends."""

import csv
import io
import json
from collections.abc import Callable, Mapping
from mmap import mmap
from typing import IO, Any, NamedTuple, Protocol, cast

import fastavro

from ..fields import MINIMUM
from ..formats.avro_blocks import SYNC_BYTES
from .avro_encoding import AvroEncoder
from .canonical import Value
from .schema import Columns
from .stamps import parse_stamp

MAX_RECORD_BYTES = 128 * 1024
_OTHER_COLUMNS = "its columns are not the ones that this writer writes"


class NotOursError(Exception):
    """The file is damaged, or is not a ledger that a writer may continue."""


class Ending(NamedTuple):
    """How a file ends. What lies past `whole` is a torn record."""

    whole: int
    last_stamp: str | None = None  # None before the first record
    missing: bytes = b""  # the line break of a record that is otherwise complete


class RecordFormat(Protocol):
    header: bytes

    def encode(self, row: Mapping[str, Value]) -> bytes: ...

    def resume(self, data: mmap, size: int) -> Ending:
        """Prepare to continue the file whose content is data[:size]."""


class JsonLines:
    header = b""
    _opening = b'{"iso_utc":'

    def __init__(self, columns: Columns) -> None:
        self._dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
        self._required = frozenset(MINIMUM)

    def encode(self, row: Mapping[str, Value]) -> bytes:
        required = self._required
        kept = {name: value for name, value in row.items() if value is not None or name in required}
        return f"{self._dumps(kept)}\n".encode()

    def resume(self, data: mmap, size: int) -> Ending:
        whole = data.rfind(b"\n", 0, size) + 1
        tail = _tail(data, whole, size)
        if stamp := self._stamp_of(tail):
            return Ending(size, stamp, b"\n")
        if not self._opening.startswith(tail[: len(self._opening)]):
            raise NotOursError("its last line is not a ledger row")
        if whole == 0:
            return Ending(0)
        last_line = _tail(data, data.rfind(b"\n", 0, whole - 1) + 1, whole)
        return Ending(whole, self._stamp_of(last_line) or "")

    @staticmethod
    def _stamp_of(line: bytes) -> str | None:
        try:
            return str(json.loads(line)["stamp"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return None


class Csv:
    """Text is always quoted, so a hex digit, one quote and a line break can only end a record."""

    def __init__(self, columns: Columns) -> None:
        self._width = len(columns)
        self.header = f"{','.join(columns)}\n".encode()

    def encode(self, row: Mapping[str, Value]) -> bytes:
        # Not csv.writer: it is several times slower on long text, and quotes a missing value.
        cells = [
            '"' + value.replace('"', '""') + '"'
            if isinstance(value, str)
            else ("" if value is None else repr(value))
            for value in row.values()
        ]
        return f"{','.join(cells)}\n".encode()

    def resume(self, data: mmap, size: int) -> Ending:
        if not self.header.startswith(data[: min(size, len(self.header))]):
            raise NotOursError(_OTHER_COLUMNS)
        if size < len(self.header):
            return Ending(0)
        ending = self._last_record(data, size)
        tail = _tail(data, ending.whole, size)
        if b"\n" in b"".join(tail.split(b'"')[::2]):
            raise NotOursError("its last line is not a ledger row")
        if tail.endswith(b'"') and tail.count(b'"') % 2 == 0:
            cells = next(csv.reader(io.StringIO(tail.decode(errors="replace"), newline="")))
            if len(cells) == self._width:
                return Ending(size, cells[-1], b"\n")
        return ending

    def _last_record(self, data: mmap, size: int) -> Ending:
        floor = max(len(self.header), size - 2 * MAX_RECORD_BYTES)
        end = size
        while (end := data.rfind(b'"\n', floor, end)) >= 0:
            stamp = data[data.rfind(b'"', floor, end) + 1 or end : end].decode(errors="replace")
            # Text that ends in a stamp is followed by a comma, never by a line break.
            if parse_stamp(stamp):
                return Ending(end + 2, stamp)
        return Ending(len(self.header))


class Avro:
    """One block a record, so that a record is in the file as soon as it is logged."""

    def __init__(self, columns: Columns) -> None:
        # Not fastavro's Writer: interrupted, it would carry half a record into the next block.
        self._encoder = AvroEncoder(columns)
        self.header = self._encoder.header

    def encode(self, row: Mapping[str, Value]) -> bytes:
        return self._encoder.row_block(row.values())

    def resume(self, data: mmap, size: int) -> Ending:
        before_sync = self.header[:-SYNC_BYTES]
        if size < len(self.header) and before_sync.startswith(data[: min(size, len(before_sync))]):
            return Ending(0)
        try:
            return self._resume(data, size)
        except (ValueError, EOFError, LookupError, OverflowError) as error:
            raise NotOursError(f"it is not an Avro ledger, or is damaged ({error})") from error

    def _resume(self, data: mmap, size: int) -> Ending:
        opened = fastavro.reader(cast(IO[bytes], data))
        header = data[: data.tell()]
        same = fastavro.schema.to_parsing_canonical_form
        if same(opened.writer_schema) != same(self._encoder.schema):
            raise NotOursError(_OTHER_COLUMNS)
        if opened.codec != "null":
            raise NotOursError("it is compressed")
        self._encoder.sync = sync = header[-SYNC_BYTES:]
        whole = data.rfind(sync, 0) + SYNC_BYTES
        _tail(data, whole, max(size, whole))
        if whole == len(header):
            return Ending(whole)
        last_block = data[data.rfind(sync, 0, whole - SYNC_BYTES) + SYNC_BYTES : whole]
        records: list[Any] = list(fastavro.reader(io.BytesIO(header + last_block)))
        return Ending(whole, records[-1]["stamp"])


def _tail(data: mmap, start: int, end: int) -> bytes:
    if end - start > MAX_RECORD_BYTES:
        raise NotOursError("it ends in something longer than any record")
    return data[start:end]


RECORD_FORMATS: dict[str, Callable[[Columns], RecordFormat]] = {
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".csv": Csv,
    ".avro": Avro,
}
