"""A ledger file that is open for appending: its lock, its recovery and the head of its chain."""

import fcntl
import logging
import mmap
import os
import threading
from pathlib import Path
from typing import IO
from weakref import WeakSet

from ...errors import BakeoffError
from ..durable import sync_folder
from .canonical import Value, canonical_row
from .records import MAX_RECORD_BYTES, Ending, NotOursError, RecordFormat
from .stamps import FIRST_CHAIN, Clock, digest_of, link, parse_stamp

_logger = logging.getLogger(__name__)
_open_files: WeakSet["ChainFile"] = WeakSet()


class ChainFile:
    def __init__(self, path: Path, record_format: RecordFormat, fsync: bool) -> None:
        self._path, self._format, self._fsync = path, record_format, fsync
        self._turn = threading.Lock()
        self._why_closed = "this writer is closed"
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b", buffering=0)
        _open_files.add(self)
        try:
            lock(self._file, path)
            # One value, so that an interrupt cannot move the size without the chain.
            self._head = self._recover()
        except BaseException:
            self._file.close()
            raise

    def append(self, row: dict[str, Value], clock: Clock) -> None:
        """Fill in the row's stamp and write it. If that fails, file and chain stay as they were."""
        digest = digest_of(canonical_row(row))
        with self._turn:
            if self._file.closed:
                raise BakeoffError(self._why_closed, "open a new LedgerWriter", str(self._path))
            size, chain = self._head
            row["stamp"] = stamp = link(clock, digest, chain)
            record = self._format.encode(row)
            if len(record) > MAX_RECORD_BYTES:
                problem = f"a record of {len(record):,} bytes is over {MAX_RECORD_BYTES:,}"
                raise BakeoffError(problem, "shorten its text", str(self._path))
            try:
                self._write(record)
                self._head = size + len(record), stamp[-64:]
            except BaseException:
                self._take_back()
                raise

    def close(self) -> None:
        with self._turn:
            if not self._file.closed:
                with self._file:
                    os.fsync(self._file)

    def _write(self, data: bytes) -> None:
        while data:
            data = data[self._file.write(data) :]
        if self._fsync:
            os.fsync(self._file)

    def _take_back(self) -> None:
        try:
            self._file.truncate(self._head[0])
        except OSError:
            # Appending after half a record would bury it where recovery does not look.
            self._why_closed = "a failed write could not be undone"
            self._file.close()

    def _recover(self) -> tuple[int, str]:
        try:
            ending, torn = self._read_ending()
            last = parse_stamp(ending.last_stamp)
            if ending.last_stamp is not None and last is None:
                raise NotOursError("its last row has no stamp")
        except NotOursError as error:
            problem = f"cannot be continued, as {error}"
            raise BakeoffError(problem, "write to a new file", str(self._path)) from error
        if torn:
            kept = self._path.with_name(f"{self._path.name}.torn")
            with kept.open("ab") as file:
                file.write(torn + b"\n")
            _logger.warning(
                "%s: moved a torn record of %d bytes to %s", self._path, len(torn), kept
            )
        self._file.truncate(ending.whole)
        opening = ending.missing if ending.whole else self._format.header
        self._write(opening)
        if self._fsync:
            sync_folder(self._path.parent)
        return ending.whole + len(opening), last.chain if last else FIRST_CHAIN

    def _read_ending(self) -> tuple[Ending, bytes]:
        if os.fstat(self._file.fileno()).st_size == 0:
            return Ending(0), b""
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            size = _size_without_padding(data)
            ending = self._format.resume(data, size)
            return ending, data[ending.whole : size]

    def _leave_to_parent(self) -> None:
        self._turn = threading.Lock()
        self._why_closed = "this writer belongs to the process that was forked"
        self._file.close()


def lock(file: IO[bytes], path: Path) -> None:
    # The kernel drops this lock when its holder dies, so a crash leaves none behind.
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        remedy = "give each process its own file; threads can share one LedgerWriter"
        raise BakeoffError("another writer has it open", remedy, str(path)) from None


def _size_without_padding(data: mmap.mmap) -> int:
    """After a power cut, some file systems show the pages that were lost as zero bytes."""
    size = len(data)
    while size and data[size - 1] == 0:
        start = max(0, size - 2**20)
        size = start + len(data[start:size].rstrip(b"\0"))
    return size


def _leave_all_to_parent() -> None:
    # A child shares its parent's lock, and the two would each continue the same chain.
    for file in _open_files:
        file._leave_to_parent()


os.register_at_fork(after_in_child=_leave_all_to_parent)
