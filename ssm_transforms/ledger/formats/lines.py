"""What the line-based formats share: splits by byte range, read in blocks of whole rows."""

import io
import json
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from ...errors import BakeoffError
from ..batch import Batch
from .base import Log, Split, numbered_on
from .limits import BATCH_BYTES, BATCH_ROWS, MAX_LINE_BYTES, MIB, SPLIT_BYTES, SPLIT_ROWS
from .scan import expect
from .storage import compression, open_bytes, reading

HEAD_BYTES = 1 << 16
_ASSUMED_EXPANSION = 5
_STEP_BYTES = 1 << 18
_SAMPLED_EVERY = 509  # a prime, so that rows of one length are unlikely to keep step with it


@dataclass(frozen=True, kw_only=True)
class LineLog(Log):
    """A text file of rows. To follow a growing one, `parse` the `whole` rows past `start`."""

    size: int  # stored bytes when the file was opened
    encoding: str
    start: int  # bytes of UTF-8 before the first row
    header_lines: int = 0  # lines in those bytes
    row_bytes: int  # a typical row

    @property
    def seekable(self) -> bool:
        """Whether offsets into the text are offsets into the file."""
        return self.encoding.startswith("utf-8") and not compression(self.path)

    def whole(self, data: bytes | bytearray, end: int | None = None) -> int:
        """How many of the first `end` bytes make whole rows. `data` starts at a row."""
        return data.rfind(b"\n", 0, end) + 1

    @abstractmethod
    def parse(self, data: bytes | memoryview) -> Batch:
        """The rows in `data`, numbered by their line in it."""

    def row_after(self, stream: BinaryIO, offset: int) -> int | None:
        """The start of some row soon after `offset`, if one can be found."""
        stream.seek(offset)
        line = stream.readline(MAX_LINE_BYTES)
        return offset + len(line) if line.endswith(b"\n") else None

    def check_rest(self, rest: bytes, at_cut: bool) -> None:
        """Sees the bytes after a split's last whole row, before they are parsed as a row."""

    def splits(self) -> list[Split]:
        cuts: set[int] = set()
        count = -(-self.size // min(SPLIT_ROWS * self.row_bytes, SPLIT_BYTES))
        if self.seekable and count > 1:
            with reading(self.path), open_bytes(self.path) as stream:
                found = (self.row_after(stream, self.size * at // count) for at in range(1, count))
                cuts = {cut for cut in found if cut and self.start < cut < self.size}
        expansion = _ASSUMED_EXPANSION if compression(self.path) else 1
        expect(self.size * expansion)
        return [
            LineSplit(
                path=self.path,
                index=index,
                size=end - start,
                rows=(end - start) * expansion // self.row_bytes + 1,
                log=self,
                start=start,
            )
            for index, (start, end) in enumerate(pairwise([0, *sorted(cuts), self.size]))
        ]


@dataclass(frozen=True, kw_only=True)
class LineSplit(Split):
    log: LineLog
    start: int

    def read(self) -> Iterator[Batch]:
        span = 0 if self.index else self.log.header_lines
        with reading(self.path), open_text(self.path, self.log.encoding) as stream:
            try:
                for batch in numbered_on(map(self.log.parse, self._blocks(stream)), span):
                    span = batch.span
                    yield batch
            except BakeoffError as error:
                if error.row is None:
                    raise
                row = self._lines_before() + span + error.row
                raise BakeoffError(error.problem, error.remedy, row=row) from None

    def _blocks(self, stream: Any) -> Iterator[memoryview]:
        """Whole rows, in one buffer that is used again: fresh pages cost as much as parsing."""
        log = self.log
        skipped = 0 if self.index else log.start
        if self.index:
            stream.seek(self.start)
        stream.read(skipped)
        left = self.size - skipped if log.seekable else 1 << 62
        buffer = bytearray(min(BATCH_BYTES, left + 1, 8 * self.size))
        filled = lines = 0
        while True:
            # In small steps, so that a batch of short rows ends in time.
            step = memoryview(buffer)[filled : filled + min(left, _STEP_BYTES)]
            count = stream.readinto(step)
            filled, left = filled + count, left - count
            lines += count_lines(step[:count], _SAMPLED_EVERY)
            if count and filled < len(buffer) and lines < BATCH_ROWS:
                continue
            if end := log.whole(buffer, filled):
                yield memoryview(buffer)[:end]
                buffer[: filled - end] = buffer[end:filled]
                filled -= end
            lines = 0 if end else -3 * filled  # a long row is searched for its end only so often
            if not count:
                break
            if filled == len(buffer):
                if filled >= MAX_LINE_BYTES:
                    raise too_long(1)
                buffer = buffer + bytes(min(3 * filled, MAX_LINE_BYTES - filled))
        if filled:
            log.check_rest(bytes(buffer[:filled]), self.start + self.size < log.size)
            yield memoryview(buffer)[:filled]

    def _lines_before(self) -> int:
        with open_bytes(self.path) as stream:
            sizes = (min(MIB, self.start - at) for at in range(0, self.start, MIB))
            return sum(count_lines(stream.read(size)) for size in sizes)


def too_long(row: int) -> BakeoffError:
    return BakeoffError(
        f"the row is longer than {MAX_LINE_BYTES // MIB} MiB",
        "look for an unclosed quote or missing line breaks, or drop the large field",
        row=row,
    )


def read_head(path: str) -> tuple[bytes, str]:
    """The first HEAD_BYTES of a file as UTF-8, and the encoding that the file is in."""
    with open_bytes(path) as stream:
        head = stream.read(HEAD_BYTES)
    encoding = json.detect_encoding(head)  # from the byte-order mark; it suits any text
    if not encoding.startswith("utf-8"):
        with open_text(path, encoding) as stream:
            head = stream.read(HEAD_BYTES)
    return head, encoding


def open_text(path: str, encoding: str) -> BinaryIO:
    """A file's content as UTF-8."""
    stream = open_bytes(path)
    if encoding.startswith("utf-8"):
        return stream
    return io.BufferedReader(pa.transcoding_input_stream(pa.PythonFile(stream), encoding, "utf-8"))


def count_lines(data: bytes | memoryview, every: int = 1) -> int:
    """Line feeds or, where lines end in a lone CR, those. An estimate if `every` skips bytes."""
    codes = np.frombuffer(data, np.uint8)[::every]
    return every * int(np.count_nonzero(codes == 10) or np.count_nonzero(codes == 13))
