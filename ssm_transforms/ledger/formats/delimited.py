"""CSV and TSV. Arrow cuts the fields, and they are typed as in any other format."""

import re
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from ...errors import BakeoffError
from ..batch import Batch, Fault, Kind, Wanted
from .base import EmptyLog, Log
from .header import find_header
from .limits import MAX_HEADER_BYTES, MAX_LINE_BYTES, MIB
from .lines import HEAD_BYTES, LineLog, open_text, read_head
from .names import match
from .numbers import decimal_mark
from .quoting import last_row_end, line_ends, row_ends
from .storage import stored_size
from .values import NOT_UTF8, excerpt, is_utf8, make_batch, numbered

_UNDECODED = "\uffff"  # a non-character, put in place of bytes that are not UTF-8
_LABELS = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True, kw_only=True)
class DelimitedLog(LineLog):
    wanted: Wanted
    places: dict[str, int]  # wanted name -> field number
    width: int
    delimiter: str
    decimal: str

    def whole(self, data: bytes | bytearray, end: int | None = None) -> int:
        return last_row_end(data, len(data) if end is None else end, self.delimiter)

    def row_after(self, stream: BinaryIO, offset: int) -> int | None:
        start = super().row_after(stream, offset)
        if start is None:
            return None
        for size in (4 * HEAD_BYTES, MAX_LINE_BYTES):
            stream.seek(start)
            window = stream.read(size)
            if len(certain := row_ends(window, self.delimiter, from_anchor=True)):
                return start + int(certain[0])
            # With no quote to go by, a long stretch of full rows is taken to be outside quotes.
            # check_rest finds out if that was wrong.
            widths = [line.count(self.delimiter.encode()) + 1 for line in window.splitlines()]
            if (
                b'"' not in window.replace(b'""', b"")
                and widths.count(self.width) > len(widths) / 3
            ):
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
        if not len(data):
            return make_batch({}, self.wanted, *numbered(0))
        decodable = is_utf8(data)
        if not decodable:
            text = bytes(data).decode(errors="surrogateescape")
            data = re.sub("[\udc80-\udcff]", _UNDECODED, text).encode()
        quoted = _QUOTE.search(data) is not None
        table, ragged = self._fields(data, quoted)
        rows, span = numbered(table.num_rows + len(ragged))
        faults: list[Fault] = []
        if quoted and span != len(line_ends(data)):
            rows, span = self._first_lines(data, span)
        if ragged or all(column.null_count for column in table.columns):
            table, rows, faults = self._mend(data, table, rows, ragged)
        raw = {name: table.column(str(place)) for name, place in self.places.items()}
        if not decodable:
            for name, column in raw.items():
                column = column.cast(pa.string()).combine_chunks()
                bad = pc.match_substring(column, _UNDECODED)
                for at in pc.indices_nonzero(bad).to_pylist():
                    shown = excerpt(column[at].as_py().replace(_UNDECODED, "\ufffd"))
                    faults.append(Fault(at, name, shown, NOT_UTF8))
                raw[name] = pc.if_else(bad, None, column)
        return make_batch(raw, self.wanted, rows, span, faults, self.decimal)

    def _fields(
        self, data: bytes | memoryview, quoted: bool
    ) -> tuple[pa.Table, list[csv.InvalidRow]]:
        """The wanted fields as text, and the rows left out for having too many or too few."""
        types = {
            str(place): _LABELS if self.wanted[name] is Kind.LABEL else pa.string()
            for name, place in self.places.items()
        } or {"0": pa.string()}
        ragged: list[csv.InvalidRow] = []

        def skip(row: csv.InvalidRow) -> str:
            ragged.append(row)
            return "skip"

        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 1,
                column_names=list(map(str, range(self.width))),
            ),
            csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return table, ragged

    def _starts(self, data: bytes | memoryview) -> NDArray[np.intp]:
        return np.concatenate([[0], row_ends(data, self.delimiter), [len(data)]])

    def _first_lines(self, data: bytes | memoryview, count: int) -> tuple[NDArray[np.int64], int]:
        """The line on which each row starts, and the count of lines."""
        ends = line_ends(data)
        lines = np.searchsorted(ends, self._starts(data)[:count], "right") + 1
        return lines, len(ends) + (data[-1] != ord("\n"))

    def _mend(
        self,
        data: bytes | memoryview,
        table: pa.Table,
        rows: NDArray[np.int64],
        ragged: list[csv.InvalidRow],
    ) -> tuple[pa.Table, NDArray[np.int64], list[Fault]]:
        """Puts a null row in the place of each ragged one, and drops the blank ones."""
        parsed = np.ones(len(rows), bool)
        parsed[[row.number - 1 for row in ragged]] = False
        kept = np.ones(len(rows), bool)
        filler = f' \t\r\n"{self.delimiter}'
        kept[[row.number - 1 for row in ragged if not row.text.strip(filler)]] = False
        empty = np.flatnonzero(parsed)
        for column in table.columns if all(c.null_count for c in table.columns) else ():
            empty = np.intersect1d(empty, np.flatnonzero(parsed)[column.is_null().to_numpy()], True)
        if all(column.null_count for column in table.columns) and len(empty):
            starts = self._starts(data)
            # A row whose only content is in other columns is not blank: it must be counted.
            content = ~np.isin(np.frombuffer(data, np.uint8), list(filler.encode()))
            kept[empty] = np.logical_or.reduceat(content, starts[: len(rows)])[empty]
        places = np.cumsum(kept) - 1
        faults = [
            Fault(int(places[row.number - 1]), None, excerpt(row.text), self._reason(row))
            for row in ragged
            if kept[row.number - 1]
        ]
        if faults or not kept.all():
            table = table.take(pa.array((np.cumsum(parsed) - 1)[kept], mask=~parsed[kept]))
        return table, rows[kept], faults

    def _reason(self, row: csv.InvalidRow) -> str:
        return f"too {'many' if row.actual_columns > self.width else 'few'} fields for the header"


_QUOTE = re.compile(b'"')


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
    return DelimitedLog(
        path=path,
        columns=tuple(name for name in names if name.strip()),
        size=stored_size(path),
        encoding=encoding,
        start=header.size,
        header_lines=header.lines,
        row_bytes=len(body) // (body.count(b"\n") + 1) + 1,
        wanted=dict(wanted),
        places=places,
        width=len(names),
        delimiter=header.delimiter,
        # Semicolons are how spreadsheets make room for decimal commas.
        decimal=decimal_mark(numbers, "" if header.delimiter == ";" else "."),
    )
