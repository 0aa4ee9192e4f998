"""What to do next: how far an open race is from settled, and whether a candidate is no worse."""

import math
from typing import Any

from ..core.compare import MIN_N_EFF, Difference
from ..core.settings import NoWorse, vendor_key
from ..core.standings import Entrant, Standings
from . import text
from .outline import MAX_CLAMPED_SHARE
from .units import Units
from .verdict import closest, obstacle_to_any_verdict

Json = dict[str, Any]


def outlook(standings: Standings) -> Json | None:
    """For the vendor ranked first and the rival that it has not been told apart from."""
    first = standings.entrants[0]
    if not first.has_evidence or not standings.pairs_of(first):
        return None
    pair = closest(standings, first)
    ends = standings.interval(pair, first)
    if pair.significant or not ends or not pair.difference:
        return None
    if pair.difference.n_eff < MIN_N_EFF:
        return None
    rival, unseen_u = pair.rival_of(first), _unseen(standings, pair.difference)
    ends_u = ends[0] - unseen_u, ends[1] + unseen_u
    units, widest_u = Units(standings.manifest.scale), max(map(abs, ends_u))
    _, gaps = units.lead((first.value(), rival.value()), pair.lead_of(first), ends_u)
    widest = max(map(abs, gaps or ()))
    reach_u = standings.reach_u if standings.sequential else None
    growth = pair.difference.more_needed(len(standings.pairs), reach_u)
    seen = pair.shared if pair.paired else min(first.pool.moments.n, rival.pool.moments.n)
    more = None if growth is None else math.ceil(float(f"{seen * (growth - 1):.2g}"))
    sentence = (
        f"A gap of more than {units.signed(widest).removeprefix('+')} between {first.name} and "
        f"{rival.name} is ruled out. "
    )
    if more is None:
        sentence += "They are so close that no practical number of requests would part them."
    else:
        sentence += f"If the present gap holds, about {more:,} more requests would settle it."
    return {
        "a": first.name,
        "b": rival.name,
        "lead_ruled_out_u": digits(widest_u),
        "lead_ruled_out": digits(widest),
        "more_requests": more,
        "text": sentence,
    }


def no_worse(standings: Standings, gate: NoWorse, too_many_lost: str | None) -> Json:
    """The gate passes only on evidence: what cannot be measured fails."""
    entrants = {entrant.key: entrant for entrant in standings.entrants}
    candidate, incumbent = (entrants.get(vendor_key(n)) for n in (gate.candidate, gate.incumbent))
    checks: list[Json] = []
    obstacle = obstacle_to_any_verdict(standings, too_many_lost)
    if candidate is None or incumbent is None:
        obstacle = f"{gate.incumbent if candidate else gate.candidate} has no rows here"
    elif any(
        e.pool.sums.clamped > MAX_CLAMPED_SHARE * e.pool.sums.n for e in (candidate, incumbent)
    ):
        # There a pool hardly moves: 100% and 50% of passes would differ by 0.0014.
        share = f"{MAX_CLAMPED_SHARE:.0%}"
        obstacle = f"over {share} of the scores are 1 or -1, where no margin can tell; pass --scale"
    else:
        latency = candidate.pool.overlays.get("lat_ms")
        figures = {
            "shortfall": (_shortfall(standings, candidate, incumbent), gate.margin),
            "error rate": (candidate.error_rate, gate.max_error_rate),
            "p95 lat_ms": (latency and latency.quantiles.at([0.95])[0], gate.max_lat_ms),
            "mean cost_unit": (candidate.overlay_mean("cost_unit"), gate.max_cost),
        }
        checks = [
            {
                "name": name,
                "value": digits(value),
                "limit": limit,
                "passed": value is not None and value <= limit,
            }
            for name, (value, limit) in figures.items()
            if limit is not None
        ]
    reasons = [obstacle] if obstacle else [_failure(c) for c in checks if not c["passed"]]
    scale = Units(standings.manifest.scale).range
    claim = f"no more than {gate.margin:g} below {gate.incumbent} in pooled score (scale {scale})"
    sentence = (
        f"Gate passed: {gate.candidate} is {claim}{', within every ceiling' * (len(checks) > 1)}."
    )
    if reasons:
        sentence = (
            f"Gate failed for {gate.candidate} against {gate.incumbent}: {'; '.join(reasons)}."
        )
    return {
        "candidate": gate.candidate,
        "incumbent": gate.incumbent,
        "margin": gate.margin,
        "passed": not reasons,
        "text": sentence,
        "checks": checks,
    }


def digits(value: float | None) -> float | None:
    """Twelve significant digits, on which builds of SciPy and of the C library agree."""
    return None if value is None else float(f"{value:.12g}")


def _shortfall(standings: Standings, candidate: Entrant, incumbent: Entrant) -> float | None:
    """How far below the incumbent the candidate may be, at the far end of the interval."""
    pair = next((p for p in standings.pairs_of(candidate) if incumbent in (p.a, p.b)), None)
    ends = pair and standings.interval(pair, candidate)
    if not pair or not ends or not pair.difference or pair.difference.n_eff < MIN_N_EFF:
        return None
    low_u = ends[0] - _unseen(standings, pair.difference)
    # Failing on hard requests must not pass the gate: failures count as the worst score.
    low_u -= max(0.0, standings.cost_of_failures(candidate) - standings.cost_of_failures(incumbent))
    return -Units(standings.manifest.scale).step(incumbent.value(), low_u)


def _unseen(standings: Standings, difference: Difference) -> float:
    """An interval of no width proves too much: n like results leave room for 3 in n others."""
    if difference.se or standings.sequential:
        return 0.0
    return 3 / difference.n_eff * 2 * standings.reach_u


def _failure(check: Json) -> str:
    name, value, limit = check["name"], text.quantity(check["value"]), text.quantity(check["limit"])
    if name == "shortfall":
        if check["value"] is None:
            return "they share too few requests to tell"
        return f"its pooled score may be as much as {value} lower, and the margin is {limit}"
    if check["value"] is None:
        return f"its {name} is not logged"
    return f"its {name} is {value}, above {limit}"
