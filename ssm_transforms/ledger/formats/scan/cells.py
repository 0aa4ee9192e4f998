"""Where the scanners put values.

Short decimals and repeated labels are typed at once, while their bytes are in the cache. Of any
other value only the place is noted.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .memory import Bytes, byte, equal, inlined, word

Longs = NDArray[np.int64]
Sizes = NDArray[np.int32]

AS_TEXT, AS_NUMBER, AS_LABEL = range(3)
READY = 1 << 30

_LABELS = 256
_PROBES = 4
_MINUS, _ZERO = b"-0"
_POWERS = 10.0 ** np.arange(8)
_U: Any = np.uint64  # Numba makes a float of a signed and an unsigned integer
_ONES = _U(0x0101_0101_0101_0101)


class Cells(NamedTuple):
    """By slot (a wanted column) and row, where a value's bytes start and how many they are.

    A size of 0 is a missing value, and a negative one marks bytes that need decoding. With READY,
    the start is the value itself: a number's bits, or a label's place in its table.
    """

    starts: Longs
    sizes: Sizes
    modes: Longs  # by slot
    label_starts: Longs  # by slot, a hash table of the first distinct labels
    label_sizes: Sizes


def empty_cells(modes: Sequence[int], rows: int) -> Cells:
    # Arrow's pool keeps its pages. Fresh ones cost as much as the scanning.
    starts, sizes = (
        np.ndarray((len(modes), rows), f"i{width}", pa.allocate_buffer(len(modes) * rows * width))
        for width in (8, 4)
    )
    sizes.fill(0)
    labels = np.zeros((len(modes), _LABELS), np.int64), np.zeros((len(modes), _LABELS), np.int32)
    return Cells(starts, sizes, np.array(modes, np.int64), *labels)


@inlined
def put(data: Bytes, start: int, size: int, point: int, cells: Cells, slot: int, row: int) -> None:
    """`point` is the decimal mark, or -1."""
    slot, row = _U(slot), _U(row)  # spares the test for a negative index
    if size and cells.modes[slot] == AS_NUMBER:
        number = _short_decimal(data, start, size, point)
        if not np.isnan(number):
            start, size = np.float64(number).view(np.int64), READY  # type: ignore[assignment]
    elif size and cells.modes[slot] == AS_LABEL:
        place = _label(data, start, size, cells.label_starts[slot], cells.label_sizes[slot])
        if place >= 0:
            start, size = place, READY
    cells.starts[slot, row], cells.sizes[slot, row] = start, size


@inlined
def _short_decimal(data: Bytes, start: int, size: int, point: int) -> float:
    """A number of up to eight characters after its sign, such as -0.628113, or else NaN.

    The digits and the power of ten are both exact, so one division rounds as a full parser would.
    All eight characters are handled at once, in one word: a loop's end would be mispredicted.
    """
    negative = byte(data, start) == _MINUS
    size -= negative
    if not 0 < size <= 8:
        return np.nan
    digits = (_U(word(data, start + negative)) ^ _ONES * _U(_ZERO)) << _U(64 - 8 * size)
    others = ((digits + _ONES * _U(0x80 - 10)) | digits) >> _U(7) & _ONES
    places = _U(0)
    if others:
        before = others - _U(1)
        mark = others * _U(point ^ _ZERO)
        if others & before or digits & others * _U(0xFF) != mark or size == 1:
            return np.nan
        places = _U(7) - ((before & _ONES) * _ONES >> _U(56))
        digits = (digits ^ mark) & ~before | (digits & before) << _U(8)
    digits = (digits * _U(10) + (digits >> _U(8))) & _U(0x00FF_00FF_00FF_00FF)
    digits = (digits * _U(100) + (digits >> _U(16))) & _U(0x0000_FFFF_0000_FFFF)
    digits = (digits * _U(10_000) + (digits >> _U(32))) & _U(0xFFFF_FFFF)
    number: float = np.int64(digits) / _POWERS[places]
    return -number if negative else number


@inlined
def _label(data: Bytes, start: int, size: int, starts: Longs, sizes: Sizes) -> int:
    """A label's place in its table, or -1 if there is no room for it."""
    tail = _U(word(data, start + max(size - 8, 0))) << _U(64 - 8 * min(size, 8))
    first = ((tail ^ tail >> _U(32)) + _U(size)) * _U(0x9E37_79B9_7F4A_7C15) >> _U(56)
    for probe in range(_PROBES):
        place = (np.int64(first) + probe) & _LABELS - 1
        if sizes[place] == size and equal(data, start, data, starts[place], size):
            return place  # type: ignore[return-value]
        if not sizes[place]:
            starts[place], sizes[place] = start, size
            return place  # type: ignore[return-value]
    return -1
