"""Who wins a group, or why no one does, in one sentence."""

from collections.abc import Sequence

from ..core.compare import MIN_N_EFF, MIN_N_EFF_ANYTIME
from ..core.standings import Entrant, Pair, Standings, ranked
from . import text
from .units import Units


def verdict(
    standings: Standings, manifests: Sequence[str], too_many_lost: str | None
) -> tuple[Entrant | None, str]:
    """`manifests` are all those of the run. `too_many_lost` says how many, if so."""
    if not standings.settings.scored:
        return None, "No ranking: these logs were read without scores."
    if obstacle := obstacle_to_any_verdict(standings, too_many_lost):
        return None, f"No winner: {obstacle}."
    rivals = [entrant for entrant in standings.entrants if entrant.has_evidence]
    if len(rivals) < 2:
        return None, f"No winner: {_unopposed(rivals, manifests)}."
    beaten = {
        pair.b if pair.lead_of(pair.a) > 0 else pair.a
        for pair in standings.pairs
        if pair.significant
    }
    for entrant in (rival for rival in rivals if rival not in beaten):
        if all(pair.significant for pair in standings.pairs_of(entrant)):
            return _unless_failures_decide(standings, entrant)
    return None, f"No winner: {_unsettled(standings, rivals[0])}."


def obstacle_to_any_verdict(standings: Standings, too_many_lost: str | None) -> str | None:
    if too_many_lost:
        return too_many_lost
    scored = [entrant for entrant in standings.entrants if entrant.pool.sums.n]
    ungated = [e for e in scored if e.pool.sums.missing_g == e.pool.sums.n]
    if not standings.settings.ungated and 0 < len(ungated) < len(scored):
        return (
            f"g is logged for some vendors and never for {_listed(ungated)}, "
            "so the gated pools are not alike; compare with --ungated"
        )
    if "answers_split" in standings.flags:
        return (
            "a vendor's rows for one request lie in several states, which leaves no valid test; "
            "run the logs together, or shard them by request"
        )
    return None


def closest(standings: Standings, side: Entrant) -> Pair:
    """The comparison in which `side` is least clearly ahead."""

    def clarity(pair: Pair) -> tuple[bool, float]:
        ends = standings.interval(pair, side)
        won = pair.significant and pair.lead_of(side) > 0
        if not ends or ends[0] == ends[1]:
            return won, float("inf" if won else "-inf")
        return won, pair.lead_of(side) / (ends[1] - ends[0])

    return min(standings.pairs_of(side), key=clarity)


def _unless_failures_decide(standings: Standings, winner: Entrant) -> tuple[Entrant | None, str]:
    place = standings.entrants.index(winner)
    if ahead := _ahead_after_failures(standings, winner):
        return None, (
            f"No winner: {winner.name} leads on the calls that succeeded, but "
            f"{text.percent(winner.error_rate)} of its calls failed, and with failures counted as "
            f"the worst score it falls behind {_listed(ahead)}."
        )
    pairs = standings.pairs_of(winner)
    pair = min(pairs, key=lambda each: each.lead_of(winner))
    rival = pair.rival_of(winner).name
    everyone = "both" if len(pairs) == 2 else f"all {len(pairs)}"
    whom = rival if len(pairs) == 1 else f"{everyone} rivals, and the closest, {rival},"
    sentence = f"{winner.name} wins: it beats {whom} by {_lead(standings, pair, winner)}, "
    sentence += _basis(standings, pairs)
    if place:
        first = standings.entrants[0].name
        sentence += (
            f"; {first} ranks first only because the vendors saw different requests or weights"
        )
    return winner, f"{sentence}."


def _ahead_after_failures(standings: Standings, winner: Entrant) -> list[Entrant]:
    """The rivals that it loses to once failed calls count as the worst score."""
    before, after = standings.entrants, ranked(standings.entrants, standings.worst_u)
    ahead, were_ahead = (ranking[: ranking.index(winner)] for ranking in (after, before))
    if len(ahead) > len(were_ahead):
        return [rival for rival in ahead if rival not in were_ahead]
    # One that ranks low has no place to lose, but failures may still wipe out its lead.
    leads = {pair.rival_of(winner): pair.lead_of(winner) for pair in standings.pairs_of(winner)}
    cost = standings.cost_of_failures
    return [r for r in ahead if r in leads and cost(winner) - cost(r) >= leads[r]]


def _unopposed(rivals: Sequence[Entrant], manifests: Sequence[str]) -> str:
    if not rivals:
        return "no vendor has a score that carries any weight"
    reason = f"{rivals[0].name} has no rival with scores"
    if len(manifests) > 1:
        hashes = ", ".join(each[:12] for each in manifests)
        reason += f" under this manifest, and rows under different ones ({hashes}) are never pooled"
    return reason


def _unsettled(standings: Standings, first: Entrant) -> str:
    pair = closest(standings, first)
    rival, difference = pair.rival_of(first).name, pair.difference
    if difference is None:
        what = "no request of any weight" if pair.shared or not pair.paired else "no request"
        return f"{first.name} and {rival} share {what}, so they cannot be compared"
    needed = MIN_N_EFF_ANYTIME if standings.sequential else MIN_N_EFF
    if difference.n_eff < needed or not standings.interval(pair, first):
        return (
            f"{first.name} ranks first, but its comparison with {rival} rests on the equivalent of "
            f"{text.count(int(difference.n_eff), 'request')}, and a verdict needs {needed}"
        )
    if pair.significant:
        return f"{first.name} ranks first, but {rival} beats it on the requests that they share"
    reason = f"{first.name} ranks first, but its lead over {rival}, {_lead(standings, pair, first)}"
    reason += ", could be chance"
    ends = standings.interval(pair, first)
    if ends and not ends[0] <= 0 <= ends[1]:
        reason += f" given that {len(standings.pairs)} pairs were compared"
    return reason


def _lead(standings: Standings, pair: Pair, side: Entrant) -> str:
    kind = "anytime-valid interval" if standings.sequential else "95% interval"
    units, pools = Units(standings.manifest.scale), (side.value(), pair.rival_of(side).value())
    lead, ends = units.lead(pools, pair.lead_of(side), standings.interval(pair, side))
    size = units.signed(lead).removeprefix("+")
    return f"{size} in pooled score (scale {units.range}; {kind} {units.interval(ends)})"


def _basis(standings: Standings, pairs: Sequence[Pair]) -> str:
    split = "requests_split" in standings.flags
    if not all(pair.paired for pair in pairs):
        why = "requests lie in several states" if split else "request ids are missing"
        return f"in an unpaired comparison of all the rows, because {why}"
    fewest = min(pair.shared for pair in pairs)
    basis = f"on {'at least ' * (len(pairs) > 1)}{fewest:,} shared requests"
    if standings.requests:
        return f"{basis} ({text.percent(fewest / standings.requests)} of all)"
    return f"{basis}, leaving out those that lie in several states"


def _listed(entrants: Sequence[Entrant]) -> str:
    return text.some([entrant.name for entrant in entrants])
