"""Is a lead real? Tests and intervals from the sums of two vendors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

from .moments import Estimate

ALPHA = 0.05
MIN_N_EFF = 10
MIN_N_EFF_ANYTIME = 30
_Z_POWER = 0.8416212335729143  # the normal quantile of 0.8
_ROUNDING_U = 1e-13
Interval = tuple[float, float]


class Difference(NamedTuple):
    """One vendor's lead over another, in u-space."""

    delta_u: float
    n_eff: float
    se: float | None  # None if there is too little to tell
    freedom: float

    @staticmethod
    def paired(d: Estimate) -> "Difference":
        return Difference(_beyond_rounding(d.mean), d.n_eff, d.se, d.n_eff - 1)

    @staticmethod
    def unpaired(a: Estimate, b: Estimate) -> "Difference":
        """Welch's. Its n_eff is that of the vendor with less evidence."""
        delta_u, n_eff = _beyond_rounding(a.mean - b.mean), min(a.n_eff, b.n_eff)
        if a.se is None or b.se is None or n_eff <= 1:
            return Difference(delta_u, n_eff, None, 0)
        if not (se := math.hypot(a.se, b.se)):
            return Difference(delta_u, n_eff, se, n_eff - 1)
        inverse = (a.se / se) ** 4 / (a.n_eff - 1) + (b.se / se) ** 4 / (b.n_eff - 1)
        return Difference(delta_u, n_eff, se, 1 / inverse)

    def reversed(self) -> "Difference":
        return self._replace(delta_u=0.0 - self.delta_u)

    def p(self) -> float | None:
        """Two-sided, by Student's t."""
        if self.se is None or self.freedom <= 0:
            return None
        if not self.se:
            return 0.0 if self.delta_u else 1.0
        return 2 * float(stdtr(self.freedom, -abs(self.delta_u) / self.se))

    def ci(self) -> Interval | None:
        if self.se is None or self.freedom <= 0:
            return None
        return self._around(self.se * float(stdtrit(self.freedom, 1 - ALPHA / 2)))

    def ci_anytime(self, pairs: int, reach_u: float) -> Interval | None:
        if self.se is None or self.n_eff < MIN_N_EFF_ANYTIME:
            return None
        return self._around(anytime_half_width(self.se, self.n_eff, pairs, reach_u))

    def more_needed(self, pairs: int, reach_u: float | None) -> float | None:
        """By what factor the evidence must grow to confirm this lead, four times in five.

        With `reach_u`, that is by the anytime-valid interval. None if no amount would do.
        """
        if self.se is None:
            return None
        for step in range(1, 400):
            growth = 1.05**step
            se, n_eff = self.se / math.sqrt(growth), self.n_eff * growth
            if n_eff < (MIN_N_EFF if reach_u is None else MIN_N_EFF_ANYTIME):
                continue
            if reach_u is None:
                hurdle = se * float(stdtrit(n_eff - 1, 1 - ALPHA / pairs / 2))
            else:
                hurdle = anytime_half_width(se, n_eff, pairs, reach_u)
            if abs(self.delta_u) > hurdle + se * _Z_POWER:
                return growth
        return None

    def _around(self, half_width: float) -> Interval | None:
        if not math.isfinite(half_width):  # one request carries nearly all the weight
            return None
        return self.delta_u - half_width, self.delta_u + half_width


def _beyond_rounding(delta_u: float) -> float:
    """The mean of three equal scores can miss the score by its last bit. That is no lead."""
    return delta_u if abs(delta_u) > _ROUNDING_U else 0.0


def anytime_half_width(se: float, n_eff: float, pairs: int, reach_u: float) -> float:
    """Waudby-Smith et al.'s asymptotic confidence sequence, tightest near 2,000 requests.

    `reach_u`, the largest possible score, allows for rare extremes that have not appeared yet.
    """
    alpha = ALPHA / pairs
    k = n_eff * (math.log(1 - 2 * math.log(alpha)) - 2 * math.log(alpha)) / 2000
    spread = math.hypot(se, reach_u / n_eff)
    return spread * math.sqrt(2 * (k + 1) / k * math.log(math.sqrt(k + 1) / alpha))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction, over the tests that could be made."""
    tested = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for done, (p, at) in enumerate(tested):
        adjusted[at] = highest = max(highest, min(1.0, p * (len(tested) - done)))
    return adjusted
