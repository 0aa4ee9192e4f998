"""Columns as records for the shuffle, narrowed without loss.

Moving the bytes is much of a job's cost, and most columns need far fewer than eight a row. One
that is constant takes none. One of short decimals, or of integers close together, takes four.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import FIRST_FLOAT, Words, as_records, from_records, halves, new_words, take_words
from .elementary import Ints

# For each column: its bytes a row, a base and a step. A narrow integer stands for
# base + narrow * step or, in a column of floats, for narrow / step.
Packing = NDArray[np.int64]
_Narrow = NDArray[np.int32]
_LARGEST = 2e9  # of a narrow integer
_STEPS = (1, 10**3, 10**6, 10**9)  # times are in nanoseconds, but seldom that precise


def pack(words: Words, order: Ints) -> tuple[Packing, Words]:
    """The rows in `order`. Each is its wide values, then its narrow ones two to a word."""
    fitted = [_fit(column, at >= FIRST_FLOAT) for at, column in enumerate(words)]
    packing = np.array([code for code, _ in fitted], np.int64)
    packed = new_words(record_words(packing), words.shape[1])
    packed[-1] = 0  # half of it may stay unused
    for (_, values), into in zip(fitted, _places(packing, packed), strict=True):
        if into is not None:
            into[:] = values
    return packing, as_records(take_words(packed, order))


def unpack(records: Words, packings: Packing, counts: Sequence[int], words: Words) -> None:
    """Fills `words` from runs of `counts` records, whose `packings` agree in their widths."""

    def for_each_row(values: NDArray[np.int64]) -> Any:
        return values[0] if (values == values[0]).all() else values.repeat(counts)

    places = _places(packings[0], from_records(records))
    for at, (values, into) in enumerate(zip(places, words, strict=True)):
        base, step = map(for_each_row, packings[:, at, 1:].T)
        if values is None:
            into.view(np.int64)[:] = base
        elif values.itemsize == 4:
            _widened(values, base, step, at >= FIRST_FLOAT, into)
        else:
            into[:] = values


def record_words(packing: Packing) -> int:
    return max(-(-int(packing[:, 0].sum()) // 8), 1)


def _places(packing: Packing, packed: Words) -> list[NDArray[Any] | None]:
    """Where among the packed words each column lies."""
    widths = packing[:, 0].tolist()
    wide = iter(packed)
    narrow = (half.view(np.int32) for word in packed[widths.count(8) :] for half in halves(word))
    return [next(wide if width == 8 else narrow) if width else None for width in widths]


def _fit(column: Words, is_float: bool) -> tuple[tuple[int, int, int], NDArray[Any]]:
    """A column's width, base and step, and its values at that width."""
    bits = column.view(np.int64)
    low, high = int(bits.min()), int(bits.max())
    if low == high:
        return (0, low, 0), column
    base, step, narrow = 0, 0, None
    if is_float:
        values = column.view(np.float64)
        if 1e-9 < (largest := max(values.max(), -values.min())) < _LARGEST:
            step = 10 ** int(math.log10(_LARGEST / largest))
            scaled = values * step
            narrow = np.rint(scaled, out=scaled).astype(np.int32)
    elif step := next((each for each in _STEPS if high - low < each * _LARGEST), 0):
        base, narrow = low, ((bits - low) // step).astype(np.int32)
    if narrow is None or (_widened(narrow, base, step, is_float) != column).any():
        return (8, 0, 0), column
    return (4, base, step), narrow


def _widened(
    narrow: _Narrow, base: Any, step: Any, is_float: bool, into: Words | None = None
) -> Words:
    words = np.empty(len(narrow), np.uint64) if into is None else into
    values: Any = words.view(np.float64 if is_float else np.int64)
    values[:] = narrow
    if is_float:
        values /= np.float64(step)
    else:
        values *= step
        values += base
    return words
