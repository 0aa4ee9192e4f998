"""Where the scanners put values.

A scanner only notes where each value is. After every few rows, while their bytes are still in the
cache, `settle` types the usual values a column at a time. The rest keep their places.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .memory import Bytes, Longs, Sizes, compiled, inlined
from .typed import READY, decimals, instants, labels

AS_TEXT, AS_NUMBER, AS_LABEL, AS_TIME = range(4)
SETTLED_ROWS = 256

_LABELS = 256
_U: Any = np.uint64  # as an index it spares the test for a negative one


class Cells(NamedTuple):
    """By slot (a wanted column) and row, where a value's bytes start and how many they are.

    A size of 0 is a missing value, and a negative one marks bytes that need decoding. With READY,
    the start is the value itself: a number's bits, nanoseconds, or a label's place in its table.
    """

    starts: Longs
    sizes: Sizes
    modes: Longs  # by slot
    counts: Longs  # by slot, the values that are present, and those of them that are READY
    labels: Longs  # by slot, a hash table of the first distinct labels
    spare: Longs  # room for the work on one column
    point: int  # the decimal mark, or -1


def empty_cells(modes: Sequence[int], rows: int, point: int = ord(".")) -> Cells:
    slots = len(modes)
    # Arrow's pool keeps its pages. Fresh ones cost as much as the scanning.
    starts, sizes = (
        np.ndarray((slots, rows), f"i{width}", pa.allocate_buffer(slots * rows * width))
        for width in (8, 4)
    )
    sizes.fill(0)
    counts, tables = np.zeros((slots, 2), np.int64), np.zeros((slots, _LABELS, 3), np.int64)
    spare = np.empty((2, SETTLED_ROWS), np.int64)
    return Cells(starts, sizes, np.array(modes, np.int64), counts, tables, spare, point)


@inlined
def note(cells: Cells, row: int, slot: int, start: int, size: int) -> None:
    cells.starts[_U(slot), _U(row)], cells.sizes[_U(slot), _U(row)] = start, size


@inlined
def forget(cells: Cells, row: int) -> None:
    for slot in range(len(cells.modes)):
        cells.sizes[slot, row] = 0


@compiled
def settle(data: Bytes, cells: Cells, end: int) -> None:
    """Call it whenever the count of rows is a multiple of SETTLED_ROWS, and for any that remain."""
    first = end - 1 & -SETTLED_ROWS
    for slot in range(len(cells.modes)):
        starts, sizes = cells.starts[slot][first:end], cells.sizes[slot][first:end]
        present = ready = 0
        for row in range(len(sizes)):
            present += sizes[row] != 0
            ready += sizes[row] == READY
        mode = cells.modes[slot] if ready < present else AS_TEXT
        if mode == AS_NUMBER:
            ready += decimals(data, starts, sizes, cells.point, cells.spare)
        elif mode == AS_LABEL:
            ready += labels(data, starts, sizes, cells.labels[slot])
        elif mode == AS_TIME:
            ready += instants(data, starts, sizes)
        cells.counts[slot, 0] += present
        cells.counts[slot, 1] += ready
