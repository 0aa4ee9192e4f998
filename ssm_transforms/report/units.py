"""Pools and leads on the scale that the logs use, which is the one that their readers know."""

import math
from dataclasses import dataclass

from ..core.align import SCALE_END, from_u, scale_from_rsi, to_u
from ..core.compare import Interval
from .text import MISSING


@dataclass(frozen=True)
class Units:
    scale: tuple[float, float] | None  # None if the logs hold RSI

    @property
    def range(self) -> str:
        low, high = self.scale or (-1, 1)
        return f"{low:g} to {high:g}"

    def score(self, rsi: float) -> float:
        return rsi if self.scale is None else scale_from_rsi(rsi, self.scale)

    def step(self, pool: float, delta_u: float) -> float:
        """How far a step in u moves a pool."""
        step = from_u(to_u(pool) + delta_u) - from_u(to_u(pool))
        return step * (self.scale[1] - self.scale[0]) / (2 * SCALE_END) if self.scale else step

    def lead(
        self, pools: tuple[float, float], delta_u: float, ends: Interval | None
    ) -> tuple[float, Interval | None]:
        """The first pool's lead over the second, and its interval.

        Both are measured from the vendor that trails, so the rival's are these negated.
        """
        sign, base = (1, pools[1]) if delta_u >= 0 else (-1, pools[0])
        lead, low, high = (sign * self.step(base, sign * u) for u in (delta_u, *(ends or (0, 0))))
        return lead, ends and (low, high)

    def figure(self, value: float | None, sign: str = "") -> str:
        """With the same decimals for every figure on this scale, so that columns line up."""
        if value is None:
            return MISSING
        low, high = self.scale or (-1, 1)
        decimals = min(max(4 - round(math.log10(high - low)), 0), 12)
        return f"{value:{sign}z,.{decimals}f}"

    def signed(self, value: float | None) -> str:
        # Which side of zero an interval ends on matters, however near to it.
        if value and not self.figure(value).strip("0."):
            return f"{value:+.1g}"
        return self.figure(value, "+")

    def interval(self, ends: Interval | None) -> str:
        return MISSING if ends is None else f"{self.signed(ends[0])} to {self.signed(ends[1])}"
