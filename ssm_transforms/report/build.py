"""From a state to the report: a function of the rows and the options alone."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from ..core import accounting
from ..core.bands import BANDS, to_band
from ..core.compare import Interval
from ..core.exact import ONE, rounded
from ..core.settings import Rules
from ..core.standings import Entrant, Pair, Standings
from ..core.state import MAX_SEEDS, Group, GroupKey, State
from ..core.windows import iso_utc, window_name
from . import text
from .decisions import Json, digits, no_worse, outlook
from .verdict import obstacle_to_any_verdict, verdict

FORMAT = 1


def build_report(state: State, rules: Rules) -> Json:
    """The content of report.json."""
    return _Builder(state, rules).report()


def report_bytes(report: Mapping[str, Any]) -> bytes:
    # Indenting gives up the C encoder, so only small reports get it.
    indent = 2 if sum(len(group["pairs"]) + 1 for group in report["groups"]) < 2000 else None
    return json.dumps(report, indent=indent, allow_nan=False).encode() + b"\n"


class _Builder:
    def __init__(self, state: State, rules: Rules) -> None:
        self.state, self.rules, self.settings = state, rules, state.settings
        self.spellings = accounting.spellings(state.outcomes)
        self.names = {key: spelt[0].strip() for key, spelt in self.spellings.items()}
        self.losses, self.vendor_losses = accounting.losses(state.outcomes)
        self.too_many_lost = self._too_many_lost()
        self.manifests = sorted({key.manifest for key in state.groups})

    def report(self) -> Json:
        state, settings = self.state, self.settings
        scales = {state.manifests[key].scale for key in self.manifests}
        scale = scales.pop() if len(scales) == 1 else None
        overall = []
        if settings.by:
            overall += self._groups(state.regrouped(lambda key: GroupKey(key.manifest, (), None)))
        if settings.window_s:
            overall += self._groups(state.roll_up(None).groups)
        return {
            "format": FORMAT,
            "rows": accounting.row_counts(state.outcomes),
            "groups": self._groups(state.groups),
            "overall": overall,
            "options": {
                "by": list(settings.by),
                "window": window_name(settings.window_s),
                "overlays": list(settings.overlays),
                "scale": scale and list(scale),
                "ungated": settings.ungated,
                "sequential": self.rules.sequential,
                "scored": settings.scored,
                "max_rejected": float(self.rules.max_rejected),
            },
            "quality": {
                "lost_share": self.losses.share,
                "too_many_lost": bool(self.too_many_lost),
                "rejected_by_reason": accounting.rejected_by_reason(state.outcomes),
                "stored_mismatches": state.stored_mismatches,
                "vendors": {self.names[k]: v._asdict() for k, v in self.vendor_losses.items()},
                "compared_by_svc": "compared_by_svc" in state.flags,
                "requests_split": "requests_split" in state.flags,
                "stamps_verified": False,
            },
            "manifests": {key: json.loads(state.manifests[key].text) for key in self.manifests},
            "seeds": list(state.seeds[:MAX_SEEDS]),
            "more_seeds": len(state.seeds) > MAX_SEEDS,
            "notes": list(self._notes()),
        }

    def _too_many_lost(self) -> str | None:
        limit = self.rules.max_rejected
        whose = {"the": self.losses}
        whose |= {f"{self.names[key]}'s": each for key, each in self.vendor_losses.items()}
        for owner, losses in whose.items():
            if losses.share > limit:
                share = text.percent(losses.share)
                return (
                    f"{share} of {owner} rows were lost, and --max-rejected allows {100 * limit:g}%"
                )
        return None

    def _notes(self) -> Iterator[str]:
        flags, mismatches = self.state.flags, self.state.stored_mismatches
        if "compared_by_svc" in flags:
            yield "The logs name no vendor, so the values of svc are compared."
        for key, spelt in sorted(self.spellings.items()):
            if key and len(spelt) > 1:
                yield f"{', '.join(map(repr, spelt))} are counted as one vendor, {self.names[key]}."
        if mismatches:
            yield (
                f"In {mismatches:,} of the rows the stored RSI_env, U_dec, W_dec or band disagrees "
                "with RSI, w and g. The results use RSI, w and g."
            )
        if "requests_split" in flags:
            yield (
                "Some requests lie in several of the merged states. Pools, bands and overlays are "
                "exact, but those requests could not be paired."
            )

    def _groups(self, groups: Mapping[GroupKey, Group]) -> list[Json]:
        return [self._group(key, groups[key]) for key in sorted(groups)]

    def _group(self, key: GroupKey, group: Group) -> Json:
        manifest, gate = self.state.manifests[key.manifest], self.rules.no_worse
        standings = Standings(self.state, group, manifest, self.names, self.rules.sequential)
        winner, sentence = verdict(standings, self.manifests, self.too_many_lost)
        blocked = obstacle_to_any_verdict(standings, self.too_many_lost)
        window = None
        if key.window is not None and (size_s := self.settings.window_s):
            window = {"start": iso_utc(key.window), "end": iso_utc(key.window + size_s)}
        scored = self.settings.scored
        return {
            "manifest": key.manifest,
            "by": dict(zip(self.settings.by, key.by, strict=False)),
            "window": window,
            "vendors": [
                _vendor(standings, entrant, rank)
                for rank, entrant in enumerate(standings.entrants, 1)
            ],
            "pairs": [_pair(standings, pair) for pair in standings.pairs],
            "winner": winner and winner.name,
            "verdict": sentence,
            "outlook": None if winner or blocked else outlook(standings),
            "no_worse": gate and no_worse(standings, gate, self.too_many_lost),
            "traffic": manifest.traffic,
            "gate_mode": manifest.gate_mode,
            "requests": standings.requests,
            "bucket_stamp": bucket_stamp(standings) if scored else None,
        }


def _vendor(standings: Standings, entrant: Entrant, rank: int) -> Json:
    sums, bands, requests = entrant.pool.sums, entrant.pool.bands, standings.requests
    pool_env = entrant.value(ungated=False)
    scores = {
        "rank": rank,
        "U": rounded(sums.U),
        "U_env": rounded(sums.U_env),
        "W": rounded(sums.W),
        "RSI_pool": entrant.value(ungated=True),
        "RSI_pool_env": pool_env,
        "band": to_band(pool_env, entrant.manifest.band_edges) if sums.W else "A0",
        "bands": dict(zip(BANDS, bands, strict=True)),
        "band_shares": {band: n / max(sums.n, 1) for band, n in zip(BANDS, bands, strict=True)},
        "score_mean": sums.score / (sums.n * ONE) if sums.n else None,
        "missing_g": sums.missing_g,
        "clamped": sums.clamped,
    }
    overlays = {}
    for name, overlay in sorted(entrant.pool.overlays.items()):
        median, p95 = overlay.quantiles.at([0.5, 0.95])
        mean = entrant.overlay_mean(name)
        overlays[name] = {"n": overlay.n, "mean": mean, "median": median, "p95": p95}
    return {
        "vendor": entrant.name,
        "n": sums.n,
        "errors": sums.errors,
        "error_rate": entrant.error_rate,
        **(scores if standings.settings.scored else dict.fromkeys(scores)),
        "insufficient_evidence": not entrant.has_evidence,
        "requests": sums.requests if requests else None,
        "request_share": sums.requests / requests if requests else None,
        "requests_missing": requests - sums.requests if requests else None,
        "overlays": overlays,
    }


def _pair(standings: Standings, pair: Pair) -> Json:
    difference = pair.difference
    return {
        "a": pair.a.name,
        "b": pair.b.name,
        "paired": pair.paired,
        "complete": "requests_split" not in standings.flags,
        "n": pair.shared,
        "n_eff": difference and difference.n_eff,
        "delta_u": difference and difference.delta_u,
        "se": difference and difference.se,
        "p": digits(pair.p),
        "p_adjusted": digits(pair.p_adjusted),
        "ci": _interval(pair.ci),
        "ci_anytime": _interval(pair.ci_anytime),
        "significant": pair.significant,
    }


def _interval(ends: Interval | None) -> list[float | None] | None:
    return None if ends is None else [digits(end) for end in ends]


def bucket_stamp(standings: Standings) -> str:
    bucket, pools = standings.group.bucket, [entrant.pool for entrant in standings.entrants]
    parts = ["SSMBO", f"bucket={'mixed' if bucket is None else quote(bucket, safe='')}"]
    for entrant in sorted(standings.entrants, key=lambda entrant: entrant.name):
        sums, name = entrant.pool.sums, quote(entrant.name, safe="")
        figures = {"U": rounded(sums.U), "W": rounded(sums.W), "RSI_pool": entrant.value(True)}
        parts += [f"{name}.{what}={figure:z.6f}" for what, figure in figures.items()]
    g_low, g_high = min(pool.g_low for pool in pools), max(pool.g_high for pool in pools)
    parts.append(f"g={g_low:.6f}" if g_low == g_high else "g=mixed")
    manifest = standings.manifest
    return "|".join([*parts, f"mode={manifest.gate_mode}", f"manifest={manifest.hash}"])
