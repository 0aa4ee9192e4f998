"""The sums behind a weighted mean and its standard error."""

import math
from typing import NamedTuple

from .elementary import Floats, Ints
from .exact import ONE, Exact, exact_sums, segment_totals


class Estimate(NamedTuple):
    mean: float
    n_eff: float
    se: float | None  # None with fewer than two observations


class Moments(NamedTuple):
    """Exact sums over observations d with weights v."""

    n: int = 0
    v: Exact = 0
    vv: Exact = 0
    vd: Exact = 0
    vvd: Exact = 0
    vvdd: Exact = 0

    def estimate(self) -> Estimate | None:
        n, v, vv, vd, vvd, vvdd = self
        if not vv:
            return None
        # Integers throughout: in floats, this expansion cancels catastrophically.
        v_squared = v * v
        spread = vvdd * v_squared - 2 * vd * v * vvd + vd * vd * vv  # sum(vv (d - mean)²) v²
        if spread << 48 < vvdd * v_squared:  # no more than the rounding of the terms
            spread = 0
        freedom = v_squared - vv * ONE
        se = math.sqrt(spread * ONE / (v_squared * freedom)) if n > 1 and freedom > 0 else None
        return Estimate(vd / v, v_squared / (vv * ONE), se)


def moments_of(v: Floats, d: Floats, bounds: Ints) -> list[Moments]:
    """The moments of each segment. Observations with v = 0 are left out."""
    n, vv, vd = segment_totals(v > 0, bounds).tolist(), v * v, v * d
    sum_vd, sum_vvdd = exact_sums(vd, bounds), exact_sums(vd * vd, bounds)
    if (vv == v).all():  # most logs have no weights
        sum_v = [count * ONE for count in n]
        return list(map(Moments, n, sum_v, sum_v, sum_vd, sum_vd, sum_vvdd))
    sum_v, sum_vv, sum_vvd = (exact_sums(terms, bounds) for terms in (v, vv, v * vd))
    return list(map(Moments, n, sum_v, sum_vv, sum_vd, sum_vvd, sum_vvdd))
