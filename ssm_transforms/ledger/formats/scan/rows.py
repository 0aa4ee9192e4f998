"""What the scanners of text share: room for rows, and merging in those that they decline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...batch import Batch, Fault
from ..lines import count_lines
from ..values import in_order
from .cells import SETTLED_ROWS, Cells, empty_cells, settle
from .memory import CR, LF, Bytes, Longs

_SAMPLE_BYTES = 1 << 17


class Rows(NamedTuple):
    """Where each row of text starts. One more entry holds the end of the last."""

    starts: Longs
    lines: Longs  # from 0
    declined: NDArray[np.bool_]  # left to the general parser


def scan_text(
    data: Bytes,
    modes: Sequence[int],
    fill: Callable[[Cells, Rows], int],
    typed: Callable[[Cells, int], Batch],
    general: Callable[[bytes], Batch],
    point: int = ord("."),
) -> Batch:
    """All rows, in order.

    `fill` scans and returns the count of rows, or -1 if it runs out of room. `typed` makes a batch
    of so many rows of cells, and `general` parses the rows that were declined.
    """
    for room in _room(data):
        cells = empty_cells(modes, room, point)
        rows = Rows(np.zeros(room + 1, np.int64), np.arange(room + 1), np.zeros(room, np.bool_))
        if (count := fill(cells, rows)) >= 0:
            break
    declined = np.flatnonzero(rows.declined)
    if count % SETTLED_ROWS:
        settle(data, cells, count)
    batch = replace(typed(cells, count), rows=rows.lines[:count] + 1, span=int(rows.lines[count]))
    if not len(declined):
        return batch
    bounds = zip(rows.starts[declined].tolist(), rows.starts[declined + 1].tolist(), strict=True)
    texts = (data[start:end].tobytes().removesuffix(b"\n") for start, end in bounds)
    rest = general(b"\n".join(texts) + b"\n")
    lines = np.flatnonzero(np.repeat(rows.declined[:count], np.diff(rows.lines[: count + 1]))) + 1
    kept = np.flatnonzero(~rows.declined[:count])
    return _interleave(batch, kept, replace(rest, rows=lines[rest.rows - 1]))


def _room(data: Bytes) -> Iterator[int]:
    """A likely bound on the count of rows, then a certain one."""
    lines = count_lines(data[:_SAMPLE_BYTES].data) + 1
    yield lines * max(len(data), _SAMPLE_BYTES) // _SAMPLE_BYTES * 5 // 4
    yield int(np.count_nonzero(data == LF) + np.count_nonzero(data == CR)) + 1


def _interleave(first: Batch, kept: Longs, second: Batch) -> Batch:
    """The rows of `second`, and those `kept` of `first`, by their numbers."""
    rows = np.concatenate([first.rows, second.rows])
    order = np.concatenate([kept, np.arange(len(first), len(rows))])
    order = order[np.argsort(rows[order], kind="stable")]
    places = np.empty_like(rows)
    places[order] = np.arange(len(order))
    # Rows that are merely bad are null in `first` already.
    in_place = np.array_equal(rows[order], first.rows)
    columns = dict(first.columns)
    for name, column in {**first.columns, **second.columns}.items():
        ours = first.columns.get(name) or pa.nulls(len(first), column.type)
        theirs = second.columns.get(name) or pa.nulls(len(second), column.type)
        if not in_place or theirs.null_count < len(theirs):
            columns[name] = pa.concat_arrays([ours, theirs]).take(order)
    faults = [
        Fault(int(places[at + offset]), column, value, reason)
        for part, offset in ((first, 0), (second, len(first)))
        for at, column, value, reason in part.faults
    ]
    return Batch(columns, rows[order], first.span, in_order(faults))
