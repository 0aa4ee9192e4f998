"""CSV and TSV in bulk. Rows that are ragged, blank or oddly quoted go to the general parser."""

from typing import TYPE_CHECKING

import numpy as np

from ...batch import Batch
from .cells import SETTLED_ROWS, Cells, forget, note, settle
from .columns import modes_of, to_batch
from .memory import (
    CR,
    LF,
    QUOTE,
    STEP,
    Bytes,
    Longs,
    as_bytes,
    byte,
    compiled,
    find,
    inlined,
    lowest,
    marks,
    usually,
)
from .rows import Rows, scan_text

if TYPE_CHECKING:
    from ..delimited import DelimitedLog

_SPACE = ord(" ")


def scan(text: bytes | memoryview, log: "DelimitedLog") -> Batch:
    data, fields = as_bytes(text), sorted(set(log.places.values()))
    slots = np.full(log.width, -1)
    slots[fields] = range(len(fields))
    named = {name: int(slots[place]) for name, place in log.places.items()}
    point = ord(log.decimal[0]) if log.decimal else -1

    def fill(cells: Cells, rows: Rows) -> int:
        return _scan(data, ord(log.delimiter), log.spaced, slots, cells, rows)

    def typed(cells: Cells, count: int) -> Batch:
        return to_batch(data, cells, count, named, log.wanted, _undoubled, log.decimal)

    return scan_text(data, modes_of(named, log.wanted), fill, typed, log.parse_generally, point)


def _undoubled(quoted: bytes) -> bytes:
    return quoted.replace(b'""', b'"')


@compiled
def _scan(data: Bytes, delimiter: int, spaced: bool, slots: Longs, cells: Cells, rows: Rows) -> int:
    """The count of rows, or -1 if there is no room for them."""
    at = row = line = 0
    while at < len(data):
        if row == len(rows.declined):
            return -1
        rows.starts[row], rows.lines[row] = at, line
        field, odd = 0, False
        # One search finds the ends of several fields. Those not yet reached are bits of `ends`.
        searched, ends = at - STEP, 0
        while True:
            while spaced and byte(data, at) == _SPACE:
                at += 1
            start = at
            if not usually(byte(data, at) != QUOTE):
                start = at + 1
                end, breaks, doubled = _closing_quote(data, start)
                at = find(data, end + 1, delimiter, LF, CR)
                size = start - end if doubled else end - start
                odd |= at != end + 1
                line, searched, ends = line + breaks, at + 1 - STEP, 0
            else:
                while not ends:
                    searched += STEP
                    ends = marks(data, searched, delimiter, LF, CR)
                at, ends = searched + lowest(ends), ends & ends - 1
                size = at - start
            if field < len(slots) and slots[field] >= 0:
                note(cells, row, slots[field], start, size)
            field += 1
            if not usually(byte(data, at) == delimiter):
                break
            at += 1
        rows.declined[row] = odd or _may_be_blank(data, cells, row) or field != len(slots)
        if rows.declined[row]:
            forget(cells, row)
        at += 2 if byte(data, at) == CR and byte(data, at + 1) == LF else 1
        row, line = row + 1, line + 1
        if not row % SETTLED_ROWS:
            settle(data, cells, row)
    rows.starts[row], rows.lines[row] = len(data), line
    return row


@inlined
def _may_be_blank(data: Bytes, cells: Cells, row: int) -> bool:
    for slot in range(len(cells.modes)):
        if cells.sizes[slot, row] and 32 < byte(data, cells.starts[slot, row]) < 127:
            return False
    return True


@inlined
def _closing_quote(data: Bytes, at: int) -> tuple[int, int, bool]:
    """Its offset, the line breaks before it, and whether there were doubled quotes."""
    breaks, doubled = 0, False
    while True:
        at = find(data, at, QUOTE, LF, CR)
        here, after = byte(data, at), byte(data, at + 1)
        if at == len(data) or (here == QUOTE and after != QUOTE):
            return at, breaks, doubled
        if here == QUOTE:
            at, doubled = at + 1, True
        elif at + 1 < len(data) and (here == LF or after != LF):
            breaks += 1
        at += 1
