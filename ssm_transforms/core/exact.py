"""Sums without rounding, so that no order or sharding can change a bit.

Every float64 is a whole multiple of 2**-1074. An exact sum is a Python integer in that unit:
it adds with `+`, and is rounded once, by `rounded`, to what `math.fsum` would give.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .elementary import Floats, Ints

Exact = int
_UNIT_BITS = 1074
ONE: Exact = 1 << _UNIT_BITS
_FEW = 8  # once fewer than one value in so many has bits left, it pays to pick those out


def exact_sum(x: float | Floats) -> Exact:
    """A float, or the sum of an array."""
    if isinstance(x, (float, int)):
        numerator, denominator = x.as_integer_ratio()
        return numerator << (_UNIT_BITS + 1 - denominator.bit_length())
    values = np.asarray(x, np.float64).ravel()
    return exact_sums(values, np.array([0, len(values)]))[0]


def rounded(total: Exact) -> float:
    return total / ONE


def to_text(total: Exact) -> str:
    """As `MpE`: the hexadecimal integer M times 2**E."""
    zeros = (total & -total).bit_length() - 1 if total else _UNIT_BITS
    return f"{total >> zeros:x}p{zeros - _UNIT_BITS}"


def from_text(text: str) -> Exact:
    mantissa, exponent = text.split("p")
    return int(mantissa, 16) << (int(exponent) + _UNIT_BITS)


def exact_sums(values: Floats, bounds: Ints) -> list[Exact]:
    """The sum of each segment `values[bounds[i]:bounds[i + 1]]`."""
    totals = np.zeros(len(bounds) - 1, object)
    for exponent, part in _parts(values, bounds, sum_bits=62):
        totals += part.astype(object) << (exponent + _UNIT_BITS)
    return list(totals)


def rounded_sums(values: Floats, bounds: Ints) -> Floats:
    """`math.fsum` of each segment, for when segments are too many for Python integers."""
    zeros = np.zeros(len(bounds) - 1)
    parts = [np.ldexp(part, exponent) for exponent, part in _parts(values, bounds, sum_bits=52)]
    first, second, *rest = *parts, zeros, zeros
    sums: Floats = first + second  # one rounding, as long as nothing else is to be added
    wide = np.flatnonzero(np.any(rest, axis=0))
    sums[wide] = [
        math.fsum(terms) for terms in zip(*(part[wide].tolist() for part in parts), strict=True)
    ]
    return sums


def segment_totals(values: NDArray[np.integer | np.bool_], bounds: Ints) -> NDArray[np.int64]:
    """The sum of each segment of integers, modulo 2**64. Segments may be empty."""
    totals = np.zeros(len(bounds) - 1, np.int64)
    filled = bounds[:-1] < bounds[1:]
    totals[filled] = np.add.reduceat(values, bounds[:-1][filled], dtype=np.int64)
    return totals


def _parts(values: Floats, bounds: Ints, sum_bits: int) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Segment sums as integers times 2**exponent, from the leading bits down to the last."""
    largest = max(values.max(initial=0), -values.min(initial=0))
    if not largest < 1e290:
        raise ValueError(f"cannot add {largest} exactly")
    lengths = bounds[1:] - bounds[:-1]
    bits = min(51, sum_bits - int(lengths.max(initial=0)).bit_length())
    exponent = math.frexp(largest)[1]
    while largest:
        exponent = max(exponent - bits, -_UNIT_BITS)
        # Adding this rounds each value to a multiple of 2**exponent, and leaves that multiple
        # in the low bits of the float, where it can be added as an integer.
        shifter = np.float64(math.ldexp(1.5, exponent + 52))
        head = values + shifter
        totals = segment_totals(head.view(np.int64), bounds)
        yield exponent, totals - lengths * shifter.view(np.int64)
        head -= shifter
        unfinished = head != values
        left = np.count_nonzero(unfinished)
        if left * _FEW <= len(values):
            if left:
                at = np.flatnonzero(unfinished)
                yield from _parts(values[at] - head[at], at.searchsorted(bounds), sum_bits)
            return
        values = np.subtract(values, head, out=head)
