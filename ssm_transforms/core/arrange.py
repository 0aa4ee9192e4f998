"""Which request and group each row belongs to, and the order in which rows are folded."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .columns import Columns
from .decisions import Decisions, Label, positions
from .elementary import Hashes, Ints
from .hashing import hash_values, mix
from .limits import check_limit, check_pools
from .runs import bounds_of, changes, gather_equal, narrowed, renumbered, run_numbers, stable_order
from .settings import Settings, vendor_key
from .windows import window_start

Slot = tuple[tuple[str, ...], int | None]  # a group's --by values and window


class Requests(NamedTuple):
    """The rows in an order that keeps each request's together."""

    order: Ints  # positions among the decisions
    label: Ints  # of each row in that order
    request: Ints  # of each row in that order, numbered from 0
    group: Ints  # of each request: a position in `groups`
    groups: list[Slot]


class Arrangement(NamedTuple):
    """The rows in order of group, vendor and request."""

    order: Ints
    label: Ints  # of each row in that order
    request: Ints  # of each row in that order; requests are numbered in order of group
    cell_bounds: Ints
    cells: list[tuple[int, int]]  # positions in `groups` and `vendors`
    groups: list[Slot]
    vendors: list[str]
    group_of_request: Ints


def find_requests(columns: Columns, labels: Sequence[Label], settings: Settings) -> Requests:
    order, new = gather_equal(columns.request, columns.request_low.copy())
    label = narrowed(columns.label, len(labels)).take(order)
    if any(anonymous := [each.anonymous for each in labels]):
        new |= np.take(anonymous, label)
    firsts = np.flatnonzero(new)

    slices = positions(each.by for each in labels)
    check_limit("--by slices", len(slices))
    group = np.array([slices[each.by] for each in labels]).take(label.take(firsts))
    starts: list[int | None] = [None]
    if size_s := settings.window_s:
        earliest_ns = np.minimum.reduceat(columns.time_ns.take(order), firsts)
        start = window_start(earliest_ns // 10**9, size_s)
        origin = int(start.min())
        steps = (start - origin) // size_s
        used, window = renumbered(steps, int(steps.max()) + 1)
        starts = (origin + used * size_s).tolist()
        group = group * len(starts) + window
    used, group = renumbered(group, len(slices) * len(starts))
    check_pools(len(used))
    by = list(slices)
    groups = [(by[at // len(starts)], starts[at % len(starts)]) for at in used.tolist()]
    return Requests(order, label, run_numbers(new), group, groups)


def arrange(requests: Requests, labels: Sequence[Label]) -> Arrangement:
    order, label, request, group, groups = requests
    vendors = positions(vendor_key(each.vendor) for each in labels)
    check_limit("vendors", len(vendors))
    cell = narrowed([vendors[vendor_key(each.vendor)] for each in labels], len(vendors)).take(label)
    if len(groups) > 1:
        cell = cell + group.take(request) * len(vendors)
        by_group = stable_order(group, len(groups))
        number = np.empty_like(by_group)
        number[by_group] = np.arange(len(by_group))
        request, group = number.take(request), group.take(by_group)
    by_cell = stable_order(cell, len(groups) * len(vendors))
    order, label, request, cell = (each.take(by_cell) for each in (order, label, request, cell))
    bounds = bounds_of(changes(cell))
    filled = cell[bounds[:-1]].astype(np.intp)
    per_group = np.bincount(filled // len(vendors))
    check_pools(int(per_group.sum()), int((per_group * (per_group - 1)).sum()) // 2)
    cells = [divmod(code, len(vendors)) for code in filled.tolist()]
    return Arrangement(order, label, request, bounds, cells, groups, list(vendors), group)


def most_groups(decisions: Decisions, settings: Settings) -> int:
    """A quick upper bound."""
    windows = 1
    if settings.window_s:
        time_ns = decisions.columns.time_ns
        windows += (int(time_ns.max()) - int(time_ns.min())) // (settings.window_s * 10**9) + 1
    return windows * len({label.by for label in decisions.labels})


def spread_by_group(decisions: Decisions, settings: Settings, rows_together: float) -> Hashes:
    """A 32-bit hash for each row that is shared by about `rows_together` rows of one group.

    Those are whole requests, or all of a smaller group.
    """
    columns = decisions.columns
    found = find_requests(columns, decisions.labels, settings)
    group = np.empty(len(decisions), np.intp)
    group[found.order] = found.group.take(found.request)
    slices = {by: hash_values(*by)[0] for by in {by for by, _ in found.groups}}
    words = mix(np.array([start or 0 for _, start in found.groups]).view(np.uint64))
    words += np.array([slices[by] for by, _ in found.groups])
    pieces = np.ceil(np.bincount(group) / rows_together).astype(np.uint64)
    piece = (columns.request >> np.uint64(32)) * pieces.take(group) >> np.uint64(32)
    return mix(words.take(group) + piece) >> np.uint64(32)
