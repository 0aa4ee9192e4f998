"""One group's vendors in rank order, and every pair of them compared."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from .align import SCALE_END, from_u, to_u
from .compare import ALPHA, MIN_N_EFF, Difference, Interval, holm
from .exact import ONE, exact_sum
from .fuse import mean_u
from .manifest import Manifest
from .moments import Estimate, Moments
from .state import Group, Pool, State


@dataclass(frozen=True, eq=False)
class Entrant:
    """A vendor in a group."""

    key: str
    name: str
    pool: Pool
    manifest: Manifest
    ungated: bool

    @property
    def has_evidence(self) -> bool:
        return self.pool.sums.W > 0

    @cached_property
    def estimate(self) -> Estimate | None:
        return self.pool.moments.estimate()

    @property
    def error_rate(self) -> float | None:
        calls = self.pool.sums.n + self.pool.sums.errors
        return self.pool.sums.errors / calls if calls else None

    def value(self, ungated: bool | None = None, failed_u: float | None = None) -> float:
        """The pool that it is ranked on. With `failed_u`, its failed calls count at that."""
        sums = self.pool.sums
        u, w = sums.U if (self.ungated if ungated is None else ungated) else sums.U_env, sums.W
        if failed_u is not None:
            u, w = u + sums.failed_W * exact_sum(failed_u) // ONE, w + sums.failed_W
        return from_u(mean_u(u, w, self.manifest.eps_w))

    def overlay_mean(self, name: str) -> float | None:
        overlay = self.pool.overlays.get(name)
        return overlay.total / (overlay.n * ONE) if overlay else None


class Pair(NamedTuple):
    """`a` ranks above `b`."""

    a: Entrant
    b: Entrant
    paired: bool
    shared: int
    difference: Difference | None
    p: float | None
    p_adjusted: float | None
    ci: Interval | None
    ci_anytime: Interval | None
    significant: bool

    def lead_of(self, side: Entrant) -> float:
        delta_u = self.difference.delta_u if self.difference else 0.0
        return delta_u if side is self.a else -delta_u

    def rival_of(self, side: Entrant) -> Entrant:
        return self.b if side is self.a else self.a


class Standings:
    def __init__(
        self,
        state: State,
        group: Group,
        manifest: Manifest,
        names: Mapping[str, str],
        sequential: bool,
    ) -> None:
        self.group, self.manifest, self.sequential = group, manifest, sequential
        self.flags, self.settings = state.flags, state.settings
        self.reach_u = to_u(SCALE_END if manifest.scale else 1.0, manifest.eps_a)
        entrants = [
            Entrant(key, names[key], pool, manifest, state.settings.ungated)
            for key, pool in group.pools.items()
        ]
        scored = state.settings.scored
        self.entrants = ranked(entrants) if scored else sorted(entrants, key=lambda e: e.name)
        self.pairs = self._pairs() if scored else []

    @property
    def requests(self) -> int | None:
        """How many requests the group saw, if the logs can tell."""
        anonymous = all(e.pool.sums.anonymous == e.pool.sums.n for e in self.entrants)
        return None if anonymous or "requests_split" in self.flags else self.group.requests

    def pairs_of(self, side: Entrant) -> list[Pair]:
        """Its comparisons with each rival that has evidence."""
        own = (pair for pair in self.pairs if side is pair.a or side is pair.b)
        return [pair for pair in own if pair.rival_of(side).has_evidence]

    def interval(self, pair: Pair, side: Entrant) -> Interval | None:
        """The lead of `side`, by the interval that the verdict rests on."""
        ends = pair.ci_anytime if self.sequential else pair.ci
        return ends and (ends if side is pair.a else (-ends[1], -ends[0]))

    @cached_property
    def worst_u(self) -> float:
        """What a failed call counts as, when it is asked whether failures decide the result."""
        worst = min(-0.9, *(entrant.pool.lowest for entrant in self.entrants))
        return to_u(worst, self.manifest.eps_a)

    def cost_of_failures(self, entrant: Entrant) -> float:
        """How far, in u, its pool falls when its failed calls count."""
        return to_u(entrant.value()) - to_u(entrant.value(failed_u=self.worst_u))

    def _pairs(self) -> list[Pair]:
        sides = list(combinations(self.entrants, 2))
        found = [self._difference(a, b) for a, b in sides]
        p_values = [difference and difference.p() for _, _, difference in found]
        pairs = []
        for (a, b), each, p, adjusted in zip(sides, found, p_values, holm(p_values), strict=True):
            ci = anytime = None
            significant = False
            if difference := each[2]:
                ci, anytime = difference.ci(), difference.ci_anytime(len(sides), self.reach_u)
                if self.sequential:
                    significant = anytime is not None and not anytime[0] <= 0 <= anytime[1]
                elif adjusted is not None:
                    significant = adjusted < ALPHA and difference.n_eff >= MIN_N_EFF
            pairs.append(Pair(a, b, *each, p, adjusted, ci, anytime, significant))
        return pairs

    def _difference(self, a: Entrant, b: Entrant) -> tuple[bool, int, Difference | None]:
        first, second = sorted((a.key, b.key))
        shared = self.group.pairs.get((first, second), Moments())
        # Counts alone choose the test, so that the choice cannot favour a result.
        blind = "requests_split" in self.flags or a.pool.sums.anonymous or b.pool.sums.anonymous
        paired = not blind or 2 * shared.n >= max(1, min(a.pool.moments.n, b.pool.moments.n))
        difference = None
        if not paired and a.estimate and b.estimate:
            difference = Difference.unpaired(a.estimate, b.estimate)
        elif paired and (estimate := shared.estimate()):
            difference = Difference.paired(estimate)
            difference = difference if a.key == first else difference.reversed()
        if difference and "answers_split" in self.flags:
            # Parts of one answer would count as independent, and the error look too small.
            difference = difference._replace(se=None)
        return paired, shared.n, difference


def ranked(entrants: Sequence[Entrant], failed_u: float | None = None) -> list[Entrant]:
    def key(entrant: Entrant) -> tuple[object, ...]:
        sums, bands = entrant.pool.sums, entrant.pool.bands
        costs = (entrant.overlay_mean(name) for name in ("tokens", "lat_ms"))
        return (
            not (sums.W or (failed_u is not None and sums.failed_W)),
            -round(entrant.value(failed_u=failed_u), 9),
            *(-count / max(sums.n, 1) for count in bands[:2]),
            *(math.inf if cost is None else cost for cost in costs),
            entrant.name,
        )

    return sorted(entrants, key=key)
