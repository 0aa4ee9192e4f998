"""The framing of an Avro container file: a header, then compressed blocks of records.

Blocks are unpacked here rather than by the libraries that decode them, since those cannot start in
the middle of a file, put no limit on a block's size and do not all know every codec.
"""

import bz2
import io
import lzma
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import fastavro
import pyarrow as pa
from isal import isal_zlib

from ...errors import BakeoffError
from .limits import MAX_AVRO_BLOCK_BYTES, MAX_HEADER_BYTES, MIB
from .storage import DAMAGED, check_expansion

_MAGIC = b"Obj\x01"
_METADATA: Any = {"type": "map", "values": "bytes"}
SYNC_BYTES = 16
CHUNK_BYTES = MIB

Chunk = bytes | memoryview


@dataclass(frozen=True)
class Container:
    schema: bytes  # JSON
    codec: str
    sync: bytes  # ends the header and every block
    start: int  # of the first block

    @classmethod
    def read(cls, stream: BinaryIO) -> "Container":
        head = stream.read(1 << 14)
        if not _MAGIC.startswith(head[:4]):
            raise BakeoffError("is not an Avro file", "give it the suffix of its real format")
        for more in (0, MAX_HEADER_BYTES):
            head += stream.read(more)
            header = io.BytesIO(head)
            header.seek(len(_MAGIC))
            try:
                metadata: Any = fastavro.schemaless_reader(header, _METADATA)
                schema, sync = metadata["avro.schema"], header.read(SYNC_BYTES)
            except (EOFError, ValueError, LookupError, OverflowError, MemoryError):
                continue
            codec = metadata.get("avro.codec", b"null").decode(errors="replace")
            if codec != "null" and codec not in _CODECS:
                problem = f"uses the unknown Avro codec {codec!r}"
                raise BakeoffError(problem, f"write it with one of {', '.join(_CODECS)}")
            if len(sync) == SYNC_BYTES:
                return cls(schema, codec, sync, header.tell())
        raise BakeoffError("has an incomplete Avro header", DAMAGED)

    def contents(self, stream: BinaryIO, size: int) -> Iterator[tuple[int, Chunk]]:
        """The blocks in the next `size` bytes, in chunks, each with the records that it declares.

        Some writers put a whole table into one block, so a chunk may end within a record.
        """
        stored = unpacked = 0
        while stored < size and (head := block_head(stream)):
            count, length, head_bytes = head
            stored += head_bytes + length + SYNC_BYTES
            for chunk in self._unpack(stream, length):
                unpacked += len(chunk)
                check_expansion(unpacked, stored)
                yield count, chunk
                count = 0
            if count or stream.read(SYNC_BYTES) != self.sync:
                raise BakeoffError("has an incomplete Avro block", DAMAGED)

    def _unpack(self, stream: BinaryIO, length: int) -> Iterator[Chunk]:
        if self.codec == "null":
            while length and (chunk := stream.read(min(length, CHUNK_BYTES))):
                length -= len(chunk)
                yield chunk
            return
        data = stream.read(_within_limit(length))
        if len(data) < length:
            raise BakeoffError("has an incomplete Avro block", DAMAGED)
        try:
            yield from _CODECS[self.codec](data)
        except lzma.LZMAError as error:
            raise BakeoffError(f"has a broken Avro block ({error})", DAMAGED) from None

    def block_after(self, stream: BinaryIO, offset: int, end: int) -> int | None:
        """The start of the first block between two offsets."""
        step = 1 << 18
        for at in range(offset, end, step):
            stream.seek(at)
            if (found := stream.read(step + SYNC_BYTES).find(self.sync)) >= 0:
                return at + found + SYNC_BYTES
        return None


def block_head(stream: BinaryIO) -> tuple[int, int, int] | None:
    """A block's count of records, its stored length, and the bytes that these two took."""
    if not (first := stream.read(1)):
        return None
    count, count_bytes = _read_varint(stream, first)
    length, length_bytes = _read_varint(stream, stream.read(1))
    if (count | length) & 1:  # the lowest bit is the sign
        raise BakeoffError("has a broken Avro block", DAMAGED)
    return count >> 1, length >> 1, count_bytes + length_bytes


def _within_limit(size: int) -> int:
    if size > MAX_AVRO_BLOCK_BYTES:
        raise BakeoffError(
            f"has a compressed Avro block of more than {MAX_AVRO_BLOCK_BYTES // MIB} MiB",
            "write it in smaller blocks, or copy it again if it is damaged",
        )
    return size


def _read_varint(stream: BinaryIO, byte: bytes) -> tuple[int, int]:
    value = 0
    for index in range(10):
        if not byte:
            break
        value |= (byte[0] & 0x7F) << 7 * index
        if byte[0] < 0x80:
            return value, index + 1
        byte = stream.read(1)
    raise BakeoffError("has an incomplete Avro block", DAMAGED)


def _deflate(data: bytes) -> Iterator[Chunk]:
    unpacker, step = isal_zlib.decompressobj(-15), 1 << 16
    for at in range(0, len(data), step):
        rest = data[at : at + step]
        while chunk := unpacker.decompress(rest, CHUNK_BYTES):
            yield chunk
            if unpacker.eof:
                return
            rest = unpacker.unconsumed_tail


def _snappy(data: bytes) -> Iterator[Chunk]:
    size, _ = _read_varint(io.BytesIO(data[1:10]), data[:1])
    plain = memoryview(pa.decompress(memoryview(data)[:-4], _within_limit(size), "snappy"))
    if isal_zlib.crc32(plain) != int.from_bytes(data[-4:]):
        raise BakeoffError("has an Avro block with a wrong checksum", DAMAGED)
    return (plain[at : at + CHUNK_BYTES].cast("B") for at in range(0, size, CHUNK_BYTES))


def _streamed(opened: Callable[[bytes], Any]) -> Callable[[bytes], Iterator[Chunk]]:
    return lambda data: iter(partial(opened(data).read, min(16 * len(data), CHUNK_BYTES)), b"")


_CODECS: dict[str, Callable[[bytes], Iterator[Chunk]]] = {
    "deflate": _deflate,
    "snappy": _snappy,
    "zstandard": _streamed(lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd")),
    "bzip2": _streamed(lambda data: bz2.BZ2File(io.BytesIO(data))),
    "xz": _streamed(lambda data: lzma.LZMAFile(io.BytesIO(data))),  # noqa: SIM115
}
