"""Sorting and run-finding for columns of integers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .elementary import Bools, Hashes, Ints


def changes(*columns: NDArray[Any]) -> Bools:
    """True at the first row, and wherever any column differs from the row before."""
    new = np.zeros(len(columns[0]), bool)
    new[:1] = True
    for column in columns:
        new[1:] |= column[1:] != column[:-1]
    return new


def bounds_of(new: Bools) -> Ints:
    """Where each run starts, and where the last one ends."""
    return np.flatnonzero(np.append(new, True))


def run_numbers(new: Bools) -> Ints:
    numbers = np.cumsum(new, dtype=np.intp)
    numbers -= 1
    return numbers


def in_long_run(new: Bools) -> Bools:
    """True for the rows of runs that have more than one."""
    alone: Bools = new & np.append(new[1:], True)
    return ~alone


def gather_equal(hashes: Hashes, *columns: NDArray[Any]) -> tuple[Ints, Bools]:
    """An order that brings equal rows together, and where in that order each run starts."""
    # Sorting positions packed under the hashes' top bits is several times faster than argsort.
    low_bits = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = hashes & ~low_bits
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    order = (packed & low_bits).view(np.int64)
    keys = (hashes, *columns)
    new = changes(*(key.take(order) for key in keys))
    if (new != changes(packed | low_bits)).any():  # the top bits alone told too little
        order = np.lexsort(keys)
        new = changes(*(key.take(order) for key in keys))
    return order, new


def renumbered(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """The distinct codes, all below `size`, in order, and each row's position among them."""
    if size > 8 * len(codes) + 1024:
        return np.unique(codes, return_inverse=True)
    present = np.zeros(size, bool)
    present[codes] = True
    if present.all():
        return np.arange(size), codes
    return np.flatnonzero(present), run_numbers(present).take(codes)


def stable_order(codes: Ints, size: int) -> Ints:
    """The order of codes below `size`. NumPy sorts narrow integers in linear time."""
    return np.argsort(narrowed(codes, size), kind="stable")


def narrowed(codes: Ints | list[int], size: int) -> Ints:
    """In the narrowest type that holds `size`, so that more of them stay in the cache."""
    return np.asarray(codes).astype(np.min_scalar_type(size), copy=False)
