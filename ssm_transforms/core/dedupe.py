"""Which row stands when a decision was logged more than once."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .columns import NO_TIME, Columns
from .elementary import Bools, Ints
from .hashing import mix
from .runs import bounds_of, changes, gather_equal, in_long_run, run_numbers


class Fate(IntEnum):
    STANDS = 0
    DUPLICATE = 1
    SUPERSEDED = 2
    CONFLICT = 3


def fates_of(rows: Columns, order: Ints, new_answer: Bools) -> NDArray[np.int8]:
    """The Fate of each row in `order`, in which a vendor's rows for a request are adjacent."""
    fates = np.zeros(len(order), np.int8)
    at = np.flatnonzero(in_long_run(new_answer))
    answer = run_numbers(new_answer[at]).astype(np.uint64)
    item = rows.item[order[at]]
    by_item, new = gather_equal(mix(item + answer), item)
    repeated = in_long_run(new)
    at, new = at[by_item[repeated]], new[repeated]

    # Mostly these are plain redeliveries, of which any one may stand.
    fates[at[~new]] = Fate.DUPLICATE
    copies, decision = rows.take(order[at]), run_numbers(new)
    differs = changes(*_values(copies, copies.g)) & ~new
    disputed = np.isin(decision, decision[differs], kind="table")
    if disputed.any():
        fates[at[disputed]] = _settle(copies.take(np.flatnonzero(disputed)), decision[disputed])
    return fates


def _values(rows: Columns, g: NDArray[np.float64]) -> list[NDArray[np.int64]]:
    """What copies have in common. As bits, so that NaN equals NaN."""
    return [column.view(np.int64) for column in (rows.score, rows.w, g, *rows.overlays)]


def _settle(rows: Columns, decision: Ints) -> NDArray[np.int8]:
    fates = np.full(len(rows), Fate.DUPLICATE, np.int8)
    no_g, time = np.isnan(rows.g), rows.time_ns
    values = _values(rows, np.where(no_g, 1.0, rows.g))

    # The earliest of equal copies represents them.
    order = np.lexsort((rows.place, no_g, time, *values, decision))
    versions = order[changes(*(column[order] for column in (decision, *values)))]

    # Last in each decision comes its latest scored version or, with none, its latest failed one.
    # The sort is stable, so ties stay in order of their values, whatever order they were read in.
    scored = ~np.isnan(rows.score)
    versions = versions[np.lexsort((time[versions], scored[versions], decision[versions]))]
    bounds = bounds_of(changes(decision[versions]))
    last = np.repeat(versions[bounds[1:] - 1], np.diff(bounds))
    tied = scored[versions] & ((time[versions] == time[last]) | (time[last] == NO_TIME))
    conflict = np.isin(last, last[tied & (versions != last)])

    fates[versions] = np.where(versions == last, Fate.STANDS, Fate.SUPERSEDED)
    fates[versions[tied & conflict]] = Fate.CONFLICT
    return fates
