"""Quantiles that depend only on the multiset of values, which t-digest and KLL do not.

Up to MAX_EXACT distinct values they are exact. Past that, every value is rounded to ten
significant bits, which moves it by less than 0.1%.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .elementary import Floats

MAX_EXACT = 2048
_DROPPED_BITS = 43
_MAX_LOOSE = 4096  # counting costs tens of microseconds however few the values are
Counts = NDArray[np.int64]


@dataclass(frozen=True, eq=False, slots=True)
class Quantiles:
    values: Floats = field(default_factory=lambda: np.empty(0))  # distinct and ascending
    counts: Counts = field(default_factory=lambda: np.empty(0, np.int64))
    coarse: bool = False
    loose: tuple[Floats, ...] = ()  # values that are not counted yet

    @staticmethod
    def of(values: Floats) -> "Quantiles":
        return Quantiles(_NONE.values, _NONE.counts, False, (values,)) if len(values) else _NONE

    @staticmethod
    def merged(parts: Sequence["Quantiles"]) -> "Quantiles":
        counted = [part for part in parts if len(part.values)] or [_NONE]
        loose = [values for part in parts for values in part.loose]
        if len(counted) > 1 or sum(map(len, loose)) > _MAX_LOOSE:
            return _count(counted, loose)
        # Joining copies the values, and so lets go of the columns that they were cut from.
        joined = (np.concatenate(loose),) if loose else ()
        return Quantiles(counted[0].values, counted[0].counts, counted[0].coarse, joined)

    def settled(self) -> "Quantiles":
        """With every value counted: the one form that this multiset has."""
        return _count([self], self.loose) if self.loose else self

    def at(self, shares: Iterable[float]) -> list[float]:
        """Quantiles by linear interpolation, as `numpy.quantile` gives them."""
        settled = self.settled()
        seen = np.cumsum(settled.counts)
        last = int(seen[-1]) - 1
        found = []
        for share in shares:
            rank, fraction = divmod(share * last, 1)
            ranks = [int(rank), min(int(rank) + 1, last)]
            below, above = settled.values[seen.searchsorted(ranks, "right")].tolist()
            found.append(below + (above - below) * fraction)
        return found

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Quantiles):
            return NotImplemented
        a, b = self.settled(), other.settled()
        same = np.array_equal(a.values, b.values) and np.array_equal(a.counts, b.counts)
        return same and a.coarse == b.coarse


_NONE = Quantiles()


def _count(counted: Sequence[Quantiles], loose: Sequence[Floats]) -> Quantiles:
    coarse = any(part.coarse for part in counted)
    tables = [(part.values, part.counts) for part in counted if len(part.values)]
    if loose:
        joined = np.concatenate(loose)
        tables.append(_count_coarsely(joined) if coarse else _count_exactly(joined))
    values, counts = tables[0]
    if len(tables) > 1:
        values, counts = (np.concatenate(column) for column in zip(*tables, strict=True))
        order = np.argsort(values, kind="stable")  # merges sorted runs in linear time
        values, counts = _add_equal(values[order], counts[order])
    if coarse := coarse or len(values) > MAX_EXACT:
        values, counts = _add_equal(_value_of(_bin_of(values)), counts)
    return Quantiles(values, counts, coarse)


def _count_exactly(values: Floats) -> tuple[Floats, Counts]:
    values.sort()
    edges = np.empty(len(values) + 1, bool)
    edges[0] = edges[-1] = True
    np.not_equal(values[1:], values[:-1], out=edges[1:-1])
    (bounds,) = edges.nonzero()
    return values[bounds[:-1]], bounds[1:] - bounds[:-1]


def _count_coarsely(values: Floats) -> tuple[Floats, Counts]:
    bins = _bin_of(values)
    lowest = bins.min()
    if bins.max() - lowest > 4 * len(bins):
        bins, counts = np.unique(bins, return_counts=True)
        return _value_of(bins), counts
    bins -= lowest
    counts = np.bincount(bins)
    filled = np.flatnonzero(counts)
    return _value_of(filled + lowest), counts[filled]


def _bin_of(values: Floats) -> Counts:
    bins = values.view(np.int64) + (1 << _DROPPED_BITS - 1)
    bins >>= _DROPPED_BITS
    return bins


def _value_of(bins: Counts) -> Floats:
    return (bins << _DROPPED_BITS).view(np.float64) + 0.0  # no negative zero


def _add_equal(values: Floats, counts: Counts) -> tuple[Floats, Counts]:
    firsts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    return values[firsts], np.add.reduceat(counts, firsts)
