"""Rows that stand, summed into one Pool for each vendor of each group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .align import gate_apply, rsi_from_scale, to_u
from .bands import reaches
from .columns import Columns
from .elementary import Bools, Floats, Ints
from .exact import exact_sums, rounded_sums, segment_totals
from .manifest import Manifest
from .moments import moments_of
from .quantiles import Quantiles
from .runs import bounds_of
from .state import Overlay, Pool, Sums


class Cells(NamedTuple):
    """Rows in order of cell, a cell being one vendor in one group."""

    columns: Columns
    order: Ints  # the rows' positions in the columns
    bounds: Ints

    def tally(self, mask: Bools) -> list[int]:
        if not mask.any():
            return [0] * (len(self.bounds) - 1)
        counts: list[int] = segment_totals(mask, self.bounds).tolist()
        return counts

    def extreme(self, which: np.ufunc, values: Floats, empty: float) -> list[float]:
        found = np.full(len(self.bounds) - 1, empty)
        filled = self.bounds[:-1] < self.bounds[1:]
        found[filled] = which.reduceat(values, self.bounds[:-1][filled]) + 0.0
        return [float(value) for value in found]


def pool_cells(
    scored: Cells,
    failed: Cells,
    new_answer: Bools,
    anonymous: Bools,
    overlays: Sequence[str],
    manifest: Manifest,
    ungated: bool,
) -> tuple[list[Pool], Floats, Floats]:
    """Each cell's Pool, and the weight and pooled u of each answer among the scored rows."""
    (columns, order, bounds), eps_a = scored, manifest.eps_a
    score, w, g = (each.take(order) for each in (columns.score, columns.w, columns.g))
    no_g = np.isnan(g)
    if no_g.any():
        g = np.where(no_g, 1.0, g)
    rsi = rsi_from_scale(score, manifest.scale) if manifest.scale else score
    env = gate_apply(rsi, g, manifest.gate_mode, eps_a)
    terms = w * to_u(rsi, eps_a)
    terms_env = terms if (env == rsi).all() else w * to_u(env, eps_a)

    answer_w, answer_sum, answer_bounds = w, terms if ungated else terms_env, bounds
    if not new_answer.all():
        starts = bounds_of(new_answer)
        answer_w, answer_sum = rounded_sums(w, starts), rounded_sums(answer_sum, starts)
        answer_bounds = starts.searchsorted(bounds)
    answer_u = answer_sum / np.where(answer_w > 0, answer_w, 1.0)

    n = np.diff(bounds)
    sums = map(
        Sums,
        n.tolist(),
        np.diff(failed.bounds).tolist(),
        scored.tally(no_g),
        scored.tally(np.abs(rsi) > 1 - eps_a),
        np.diff(answer_bounds).tolist(),
        scored.tally(anonymous),
        exact_sums(terms, bounds),
        exact_sums(terms_env, bounds),
        exact_sums(w, bounds),
        exact_sums(columns.w.take(failed.order), failed.bounds),
        exact_sums(score, bounds),
    )
    reached: NDArray[Any] = np.array([*map(scored.tally, reaches(env, manifest.band_edges)), n])
    pools = map(
        Pool,
        sums,
        map(tuple, np.diff(reached, axis=0, prepend=0).T.tolist()),
        moments_of(answer_w, answer_u, answer_bounds),
        scored.extreme(np.minimum, rsi if ungated else env, np.inf),
        scored.extreme(np.minimum, g, np.inf),
        scored.extreme(np.maximum, g, -np.inf),
        _overlays(scored, overlays),
    )
    return list(pools), answer_w, answer_u


def _overlays(cells: Cells, names: Sequence[str]) -> list[dict[str, Overlay]]:
    found: list[dict[str, Overlay]] = [{} for _ in cells.bounds[1:]]
    for name, column in zip(names, cells.columns.overlays, strict=True):
        values, bounds = column.take(cells.order), cells.bounds
        if (missing := np.isnan(values)).any():
            present = np.flatnonzero(~missing)
            values, bounds = values.take(present), present.searchsorted(bounds)
        ends = bounds.tolist()
        totals = exact_sums(values, bounds)
        for overlays, start, end, total in zip(found, ends, ends[1:], totals, strict=False):
            if start < end:
                overlays[name] = Overlay(end - start, total, Quantiles.of(values[start:end]))
    return found
