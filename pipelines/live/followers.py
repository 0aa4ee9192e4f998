"""Reading one file from a cursor: text that grows by lines, or a finished file of any format."""

import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Batch, Kind
from ssm_transforms.ledger.formats import Log, open_log
from ssm_transforms.ledger.formats.base import EmptyLog
from ssm_transforms.ledger.formats.delimited import DelimitedLog
from ssm_transforms.ledger.formats.limits import MAX_LINE_BYTES, MIB
from ssm_transforms.ledger.formats.lines import HEAD_BYTES, LineLog, count_lines, too_long
from ssm_transforms.ledger.formats.storage import compression, suffix
from ssm_transforms.ledger.inputs import ROW_BITS

from .cursor import Cursor
from .feed import Chunk, Origin, Partition
from .headers import header_of, open_headless
from .job import Job
from .listing import Found

_CHUNK_BYTES = 16 * MIB
_SETTLED_S = 1.0
_LINE_BYTES = 256
_NEVER_APPENDED = (".parquet", ".avro", ".xlsx", ".xlsm", ".json", ".eval")


class Follower:
    """Reads no further than `found.size`, so that all files are seen as of one moment."""

    def __init__(self, name: str, found: Found, cursor: Cursor, job: Job) -> None:
        self.name, self.found, self.cursor, self._job = name, found, cursor, job
        self.warning: str | None = None
        self._log: Log | None = None
        self._opened: tuple[str, int] | None = None
        self._stuck: tuple[int, bool, bool] | None = None
        self._finished: _Finished | None = None
        self._quote_opened: float | None = None  # when the next row was first seen to be open

    def partition(self) -> Partition:
        unread = self.found.size - self.cursor.offset
        behind = (unread > 0 or not self.cursor.complete) and self._stuck != self._situation()
        earliest_ns = None
        if behind and (log := self._open()) and not _grows(log):
            earliest_ns = self._finished.earliest_ns(self.cursor.lines) if self._finished else None
        return Partition(behind, self._quiet_s(), max(unread, 0), earliest_ns)

    def read(self, file: BinaryIO) -> Chunk | None:
        log = self._open()
        parse: Callable[[], Batch] | None = None
        if isinstance(log, LineLog) and _grows(log):
            parse = self._read_lines(file, log)
        elif log and self._finished:
            parse = self._read_finished(file, self._finished)
        if log is None or parse is None:
            self._stuck = self._situation()
            return None
        self.warning = self._quote_opened = None
        if isinstance(log, DelimitedLog):
            self.cursor = self.cursor._replace(header=header_of(log, self.found))
        label = self.found.path.encode(errors="backslashreplace").decode()
        tag = zlib.crc32(label.encode()) % (1 << (63 - ROW_BITS))

        def placed() -> tuple[Batch, Log]:
            batch = parse()
            return replace(batch, rows=batch.rows + (tag << ROW_BITS)), log

        origins = {tag: Origin(self.name, label, self.cursor)}
        return Chunk(origins, placed, self.found.vendor, ordered=_grows(log))

    def _quiet_s(self) -> float:
        return 1e9 if self._job.drain else time.time() - self.found.modified

    def _situation(self) -> tuple[int, bool, bool]:
        """What decides whether an unfinished end can be read."""
        quiet_s = self._quiet_s()
        return self.found.size, quiet_s >= _SETTLED_S, quiet_s >= self._job.idle_s

    def _open(self) -> Log | None:
        path, size = self.found.path, self.found.size
        log, reading = self._log, self._job.reading
        # Delimiters and spellings are guessed from the first rows, so look again as they arrive.
        known = isinstance(log, LineLog) and _grows(log) and log.size >= HEAD_BYTES
        if self._opened == (path, size) or known:
            return log
        self._log, self._finished = None, None
        try:
            header = self.cursor.header
            log = open_headless(self.found, header, self._job) if header else None
            log = log or open_log(path, reading.wanted, reading.scorer)
            if not _grows(log) and not isinstance(log, EmptyLog):
                self._finished = _Finished(log, self._job, self.found.vendor)
            self._log = log
        except BakeoffError as error:
            # A Parquet or packed file cannot be opened until its writer has finished, nor text
            # before its first line is whole.
            unfinished = compression(path) or suffix(path) in _NEVER_APPENDED or size < _LINE_BYTES
            if isinstance(error.__cause__, FileNotFoundError):
                return None
            if self._job.drain or not unfinished or isinstance(error.__cause__, PermissionError):
                raise
            self.warning = f"waiting for {error}"
        self._opened = path, size
        return self._log

    def _read_lines(self, file: BinaryIO, log: LineLog) -> Callable[[], Batch] | None:
        cursor = self.cursor
        start, lines = (
            (cursor.offset, cursor.lines) if cursor.offset else (log.start, log.header_lines)
        )
        if cursor.torn:
            file.seek(start)
            if file.read(1) not in b"\r\n":
                start -= cursor.torn  # its writer has gone on with the row, so it is read whole
        left = self.found.size - start
        # A first look at each file is short: it only has to show where the file stands in time.
        for size in (_CHUNK_BYTES if cursor.offset else HEAD_BYTES, MAX_LINE_BYTES):
            file.seek(start)
            data = file.read(max(min(left, size), 0))
            if (end := log.whole(data)) or len(data) < size:
                break
        else:
            raise too_long(lines + 1)
        unended = not end
        if unended and not self._takes_rest(log, data, lines):
            return None
        end = end or len(data)
        self.cursor = cursor.moved(file, start + end, lines + count_lines(memoryview(data)[:end]))
        if unended and not data.endswith(b"\n") and _is_broken(log, data):
            self.cursor = self.cursor._replace(torn=end)

        def parse() -> Batch:
            batch = log.parse(memoryview(data)[:end])
            return replace(batch, rows=batch.rows + lines)

        return parse

    def _takes_rest(self, log: LineLog, data: bytes, lines: int) -> bool:
        """Whether to read a last row that has no end."""
        _, settled, idle = self._situation()
        if not data.strip():
            return False
        try:
            log.check_rest(data, at_cut=False)
        except BakeoffError as error:
            # The quote may yet be closed. A busy file never falls idle, so the wait is timed too.
            self._quote_opened = self._quote_opened or time.time()
            if idle or time.time() - self._quote_opened >= self._job.idle_s:
                raise BakeoffError(error.problem, error.remedy, row=lines + 1) from None
            return False
        if self._job.drain or (idle and self.found.archived):
            return True  # nobody is waited for, so it is counted as it is
        # Half a JSON object is no object, but half a CSV row may look whole.
        if settled and not log.fixed_columns and not _is_broken(log, data):
            return True
        if idle:
            self.warning = f"{self.found.path} ends in an unfinished row, which is not read yet"
        return False

    def _read_finished(self, file: BinaryIO, finished: "_Finished") -> Callable[[], Batch]:
        batch = finished.next_batch(self.cursor.lines)
        lines = int(batch.rows[-1]) if len(batch) else self.cursor.lines
        complete = lines >= finished.last_row or not len(batch)
        self.cursor = self.cursor.moved(file, self.found.size, lines, complete)
        if complete:
            self._log = self._opened = self._finished = None
        return lambda: batch


def _is_broken(log: LineLog, row: bytes) -> bool:
    return any(fault.column is None for fault in log.parse(row).faults)


def _grows(log: Log) -> bool:
    return isinstance(log, LineLog) and log.seekable


class _Finished:
    """Its rows may be in any order, so its times are read first, to learn what it holds back."""

    def __init__(self, log: Log, job: Job, vendor: str | None) -> None:
        column = job.reading.layout(log, vendor).column("iso_utc")
        headless = isinstance(log, DelimitedLog) and not log.start
        times = log if headless else open_log(log.path, {column: Kind.TIME}, job.reading.scorer)
        self._earliest = [
            (int(batch.rows[-1]), _least(batch.columns.get(column))) for batch in times.batches()
        ]
        self.last_row = self._earliest[-1][0] if self._earliest else 0
        self._batches = log.batches()

    def earliest_ns(self, rows_done: int) -> int | None:
        times = (each for last, each in self._earliest if last > rows_done and each is not None)
        return min(times, default=None)

    def next_batch(self, rows_done: int) -> Batch:
        for batch in self._batches:
            if (skip := int(batch.rows.searchsorted(rows_done, "right"))) < len(batch):
                return batch.slice(skip)
        return Batch({}, np.empty(0, np.int64), 0)


def _least(times: pa.Array | None) -> int | None:
    return None if times is None else pc.min(times.view(pa.int64())).as_py()
