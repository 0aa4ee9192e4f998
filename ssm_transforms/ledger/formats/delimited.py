"""CSV and TSV."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from io import StringIO
from typing import BinaryIO

import numpy as np

from ...errors import BakeoffError
from ..batch import Batch, Fault, Kind, Wanted
from .base import EmptyLog, Log
from .header import find_header
from .limits import MAX_HEADER_BYTES, MAX_LINE_BYTES, MIB
from .lines import HEAD_BYTES, LineLog, open_text, read_head
from .names import match
from .numbers import decimal_mark
from .quoting import last_row_end, row_ends, some_row_end
from .scan import in_bulk
from .storage import stored_size
from .values import excerpt, make_batch

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True, kw_only=True)
class DelimitedLog(LineLog):
    wanted: Wanted
    places: dict[str, int]  # wanted name -> field number
    width: int
    delimiter: str
    spaced: bool  # spaces follow each delimiter, as in `a, b, c`
    decimal: str

    @property
    def _separator(self) -> str:
        return self.delimiter + " " * self.spaced

    def whole(self, data: bytes | bytearray, end: int | None = None) -> int:
        return last_row_end(data, len(data) if end is None else end, self._separator)

    def row_after(self, stream: BinaryIO, offset: int) -> int | None:
        start = super().row_after(stream, offset)
        if start is None:
            return None
        for size in (4 * HEAD_BYTES, MIB, MAX_LINE_BYTES):
            stream.seek(start)
            window = stream.read(size)
            if end := some_row_end(window, self._separator):
                return start + end
            # With no quote to go by, a long stretch of full rows is taken to be outside quotes.
            # check_rest finds out if that was wrong.
            if b'"' not in window.replace(b'""', b""):
                counts = [line.count(self.delimiter.encode()) for line in window.splitlines()]
                if counts.count(self.width - 1) > len(counts) / 3:
                    return start
        return None

    def check_rest(self, rest: bytes, at_cut: bool) -> None:
        if at_cut:
            raise BakeoffError(
                "a quoted field is never closed, or holds a long table of its own",
                "close the quote, or gzip the file so that it is read in one piece",
                row=1,
            )
        if len(rest.splitlines()) > 1 and not self.whole(rest + b"\n"):
            raise BakeoffError("a quote is never closed", "close it or remove it", row=1)

    def parse(self, data: bytes | memoryview) -> Batch:
        if not in_bulk(len(data), self.size):
            return self.parse_generally(bytes(data))
        from .scan.delimited import scan

        return scan(data, self)

    def parse_generally(self, data: bytes) -> Batch:
        # Bytes that are not UTF-8 only matter if they are in a wanted field.
        lines = StringIO(data.decode(errors="surrogateescape"), newline="").readlines()
        places = list(self.places.values())
        fields: list[object] = []  # the wanted ones, row after row
        rows: list[int] = []
        faults = []
        for first, cells in self._rows(lines):
            if not any(map(str.strip, cells)):
                continue
            if len(cells) == self.width:
                fields += [cells[place] for place in places]
            else:
                reason = f"the header has {self.width} fields, but this row has {len(cells)}"
                faults.append(Fault(len(rows), None, excerpt(lines[first]), reason))
                fields += [None] * len(places)
            rows.append(first + 1)
        raw = {name: fields[at :: len(places)] for at, name in enumerate(self.places)}
        numbers = np.array(rows, np.int64)
        return make_batch(raw, self.wanted, numbers, len(lines), faults, self.decimal)

    def _rows(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        """The fields of each row, after the index of its first line."""
        cut = partial(csv.reader, delimiter=self.delimiter, skipinitialspace=self.spaced)
        reader, first = cut(lines), 0
        for cells in reader:
            alone = []
            if len(cells) != self.width and reader.line_num > first + 1:
                # A stray quote, or a line cut short within quotes, must not swallow good rows.
                alone = [next(cut([line])) for line in lines[first : reader.line_num]]
            if alone and any(len(fields) == self.width for fields in alone[1:]):
                yield from enumerate(alone, first)
            else:
                yield first, cells
            first = reader.line_num


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    head, encoding = read_head(path)
    header = find_header(head, wanted)
    if len(head) == HEAD_BYTES and (header is None or header.size == len(head)):
        with open_text(path, encoding) as stream:
            head = stream.read(MAX_HEADER_BYTES)
        header = find_header(head, wanted)
    if b"\0" in head[: header.size if header else 0]:
        raise BakeoffError("is not a text file", "give it its format's suffix, or save it as CSV")
    if header is None and not head.strip(b'\xef\xbb\xbf \t\r\n,;"') and len(head) < HEAD_BYTES:
        return EmptyLog(path=path)
    if header is None or header.size == MAX_HEADER_BYTES:
        problem = f"has no header in its first lines, or one over {MAX_HEADER_BYTES // MIB} MiB"
        raise BakeoffError(problem, "start the file with a line of column names")
    names = header.names
    places = {name: names.index(found) for name, found in match(wanted, names).items()}
    numbers = [
        row[place]
        for row in header.sample
        if len(row) == len(names)
        for name, place in places.items()
        if wanted[name] is Kind.NUMBER
    ]
    body = head[header.size :]
    rows = len(row_ends(body, header.delimiter)) if b'"' in body else body.count(b"\n")
    return DelimitedLog(
        path=path,
        columns=tuple(name for name in names if name.strip()),
        size=stored_size(path),
        encoding=encoding,
        start=header.size,
        header_lines=header.lines,
        row_bytes=len(body) // (rows + 1) + 1,
        wanted=dict(wanted),
        places=places,
        width=len(names),
        delimiter=header.delimiter,
        spaced=header.spaced,
        # Semicolons are how spreadsheets make room for decimal commas.
        decimal=decimal_mark(numbers, "" if header.delimiter == ";" else "."),
    )
