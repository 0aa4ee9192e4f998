"""CSV and TSV in bulk. Rows that are ragged, blank or oddly quoted go to the general parser."""

from typing import TYPE_CHECKING

import numpy as np

from ...batch import Batch
from .cells import Cells, Longs, put
from .columns import modes_of, to_batch
from .memory import CR, LF, QUOTE, Bytes, as_bytes, byte, compiled, find, inlined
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
        return _scan(data, ord(log.delimiter), log.spaced, point, slots, cells, rows)

    def typed(cells: Cells, count: int) -> Batch:
        return to_batch(data, cells, count, named, log.wanted, decimal=log.decimal)

    return scan_text(data, modes_of(named, log.wanted), fill, typed, log.parse_generally)


@compiled
def _scan(
    data: Bytes, delimiter: int, spaced: bool, point: int, slots: Longs, cells: Cells, rows: Rows
) -> int:
    """The count of rows, or -1 if there is no room for them."""
    at = row = line = 0
    while at < len(data):
        if row == len(rows.declined):
            return -1
        rows.starts[row], rows.lines[row] = at, line
        field, odd, blank = 0, False, True
        while True:
            slot = slots[field] if field < len(slots) else -1
            while spaced and byte(data, at) == _SPACE:
                at += 1
            if byte(data, at) == QUOTE:
                start = at + 1
                end, breaks, doubled = _closing_quote(data, start)
                at = find(data, end + 1, delimiter, LF, CR)
                odd |= at != end + 1 or (doubled and slot >= 0)
                line += breaks
            else:
                start = at
                at = end = find(data, at, delimiter, LF, CR)
            if slot >= 0:
                put(data, start, end - start, point, cells, slot, row)
                if blank and end > start:
                    blank = not 32 < byte(data, start) < 127
            field += 1
            if byte(data, at) != delimiter:
                break
            at += 1
        rows.declined[row] = odd or blank or field != len(slots)
        at += 2 if byte(data, at) == CR and byte(data, at + 1) == LF else 1
        row, line = row + 1, line + 1
    rows.starts[row], rows.lines[row] = len(data), line
    return row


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
