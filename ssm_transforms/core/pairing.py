"""Differences between vendors on the requests that they share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .elementary import Floats, Ints
from .moments import Moments, moments_of
from .runs import bounds_of, changes

_MAX_CELLS = 1 << 20  # of the vendors-by-requests table; bounds memory when vendors are many


class Answers(NamedTuple):
    """Each vendor's rows for each request, pooled."""

    request: Ints
    vendor: Ints
    w: Floats
    u: Floats


def pair_up(
    answers: Answers, group_of_request: Ints, vendors: int
) -> Iterator[tuple[int, int, int, Moments]]:
    """(group, a, b, moments of u_a - u_b) for a < b. A pair may come in several parts.

    Requests must be numbered in order of group.
    """
    step = max(1, _MAX_CELLS // vendors)
    for first in range(0, len(group_of_request), step):
        group = group_of_request[first : first + step]
        part = answers
        if len(group) < len(group_of_request):
            inside = np.flatnonzero((answers.request >= first) & (answers.request < first + step))
            part = Answers._make(column.take(inside) for column in answers)
        cell = part.vendor * len(group) + (part.request - first)
        w, u = np.zeros((2, vendors, len(group)))
        w.ravel()[cell], u.ravel()[cell] = part.w, part.u
        for a in range(vendors - 1):
            for group_number, b, moments in _against_rest(w[a:], u[a:], group):
                yield group_number, a, a + b, moments


def _against_rest(w: Floats, u: Floats, group: Ints) -> Iterator[tuple[int, int, Moments]]:
    """The table's first vendor against each of the others."""
    count = np.count_nonzero(w[0] > 0)
    if not count:
        return
    if 2 * count < len(group):
        answered = np.flatnonzero(w[0] > 0)
        w, u, group = w.take(answered, 1), u.take(answered, 1), group.take(answered)
    v = w[0] + w[1:]
    v *= 0.5
    v *= (w[0] > 0) & (w[1:] > 0)
    starts = bounds_of(changes(group))[:-1]
    bounds = np.append(np.add.outer(np.arange(len(v)) * len(group), starts), v.size)
    groups = group[starts].tolist()
    for at, moments in enumerate(moments_of(v.ravel(), (u[0] - u[1:]).ravel(), bounds)):
        if moments.n:
            yield groups[at % len(groups)], 1 + at // len(groups), moments
