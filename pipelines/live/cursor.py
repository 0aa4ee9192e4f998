"""How much of a file has been read, in a form that knows the file again after rotation."""

import contextlib
import hashlib
import os
import sys
from typing import Any, BinaryIO, NamedTuple

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.formats.limits import MIB
from ssm_transforms.ledger.formats.storage import compression, open_bytes, reading

_HEAD_BYTES, _TAIL_BYTES = 4096, 256
Header = dict[str, Any]  # JSON; see headers.py


class Cursor(NamedTuple):
    """Names and inodes are reused, so content identifies the file."""

    inode: int
    offset: int = 0  # in stored bytes; for a finished file, its size
    lines: int = 0
    complete: bool = True  # False in the middle of a finished file
    head_size: int = 0
    head: str = ""  # digest of the first bytes, unpacked
    tail: str = ""  # and of the stored bytes before `offset`
    unpacked: tuple[int, str] | None = None  # a packed file's size and tail, once unpacked
    torn: int = 0  # the bytes before `offset` of an unfinished row that was rejected
    header: Header | None = None

    def moved(self, file: BinaryIO, offset: int, lines: int, complete: bool = True) -> "Cursor":
        head = read_head(file)[: None if compression(file.name) else offset]
        unpacked = self.unpacked if compression(file.name) else None
        if compression(file.name) and (unpacked is None or offset != self.offset):
            size, last, _ = content_until(file.name, sys.maxsize)
            unpacked = size, digest(last)
        marks = len(head), digest(head), _tail(file, offset), unpacked
        return Cursor(self.inode, offset, lines, complete, *marks, header=self.header)

    def same_head(self, head: bytes) -> bool:
        return bool(self.head_size) and digest(head[: self.head_size]) == self.head

    def continues_in(self, file: BinaryIO) -> bool:
        return self.same_head(read_head(file)) and _tail(file, self.offset) == self.tail


def read_head(file: BinaryIO) -> bytes:
    if not compression(file.name):
        file.seek(0)
        return file.read(_HEAD_BYTES)
    with contextlib.suppress(BakeoffError), reading(file.name), open_bytes(file.name) as unpacked:
        return unpacked.read(_HEAD_BYTES)
    return b""  # it is still being packed


def content_until(path: str, end: int) -> tuple[int, bytes, bool]:
    """How far the unpacked content goes towards `end`, its tail there, and whether more follows."""
    with reading(path), open_bytes(path) as stream:
        at, last = 0, b""
        if not compression(path):
            at = stream.seek(max(min(end, stream.seek(0, os.SEEK_END)) - _TAIL_BYTES, 0))
        while block := stream.read(min(end - at, MIB)):
            at, last = at + len(block), (last + block[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        return at, last, bool(stream.read(1))


def _tail(file: BinaryIO, offset: int) -> str:
    start = file.seek(max(offset - _TAIL_BYTES, 0))
    return digest(file.read(offset - start))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
