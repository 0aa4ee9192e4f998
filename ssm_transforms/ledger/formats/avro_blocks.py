"""The framing of an Avro container file: a header, then compressed blocks of records.

Blocks are unpacked here rather than by the libraries that decode them, since those cannot start in
the middle of a file, put no limit on a block's size and do not all know every codec.
"""

import bz2
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import fastavro
import pyarrow as pa

from ...errors import BakeoffError
from .limits import MAX_AVRO_BLOCK_BYTES, MAX_HEADER_BYTES, MIB
from .storage import DAMAGED

_MAGIC = b"Obj\x01"
_METADATA: Any = {"type": "map", "values": "bytes"}
SYNC_BYTES = 16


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

    def blocks(self, stream: BinaryIO, size: int) -> Iterator[tuple[int, bytes, int]]:
        """The blocks in the next `size` bytes: count of records, their bytes, and bytes stored."""
        while size > 0 and (first := stream.read(1)):
            count, count_bytes = _read_long(stream, first)
            length, length_bytes = _read_long(stream, stream.read(1))
            if count < 0 or length < 0:
                raise BakeoffError("has a broken Avro block", DAMAGED)
            data = stream.read(_within_limit(length))
            if stream.read(SYNC_BYTES) != self.sync:
                raise BakeoffError("has an incomplete Avro block", DAMAGED)
            if self.codec != "null":
                try:
                    data = _CODECS[self.codec](data)
                except (zlib.error, lzma.LZMAError) as error:
                    raise BakeoffError(f"has a broken Avro block ({error})", DAMAGED) from None
            if count > _within_limit(len(data)):
                raise BakeoffError("has a broken Avro block", DAMAGED)
            stored = count_bytes + length_bytes + length + SYNC_BYTES
            size -= stored
            yield count, data, stored

    def block_after(self, stream: BinaryIO, offset: int, end: int) -> int | None:
        """The start of the first block between two offsets."""
        step = 1 << 18
        for at in range(offset, end, step):
            stream.seek(at)
            if (found := stream.read(step + SYNC_BYTES).find(self.sync)) >= 0:
                return at + found + SYNC_BYTES
        return None


def _within_limit(size: int) -> int:
    if size > MAX_AVRO_BLOCK_BYTES:
        raise BakeoffError(
            f"has an Avro block of more than {MAX_AVRO_BLOCK_BYTES // MIB} MiB",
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


def _read_long(stream: BinaryIO, first: bytes) -> tuple[int, int]:
    zigzag, size = _read_varint(stream, first)
    return (zigzag >> 1) ^ -(zigzag & 1), size


def _snappy(data: bytes) -> bytes:
    size, _ = _read_varint(io.BytesIO(data[1:10]), data[:1])
    plain: bytes = pa.decompress(data[:-4], _within_limit(size), "snappy", asbytes=True)
    if zlib.crc32(plain) != int.from_bytes(data[-4:]):
        raise BakeoffError("has an Avro block with a wrong checksum", DAMAGED)
    return plain


def _zstandard(data: bytes) -> bytes:
    stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd")
    parts: list[bytes] = []
    step = min(8 * len(data), MIB)
    while part := stream.read(step):
        parts.append(part)
        _within_limit((len(parts) - 1) * step)
    return b"".join(parts)


_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "deflate": lambda data: zlib.decompressobj(-15).decompress(data, MAX_AVRO_BLOCK_BYTES + 1),
    "snappy": _snappy,
    "zstandard": _zstandard,
    "bzip2": lambda data: bz2.BZ2Decompressor().decompress(data, MAX_AVRO_BLOCK_BYTES + 1),
    "xz": lambda data: lzma.LZMADecompressor().decompress(data, MAX_AVRO_BLOCK_BYTES + 1),
}
