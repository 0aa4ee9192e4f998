"""The order in which every rendering tells a report: the whole, its slices, then its windows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.accounting import FATES
from ..core.compare import MIN_N_EFF
from ..core.manifest import Manifest
from .text import count, percent, some
from .units import Units

Report = Mapping[str, Any]
Group = Mapping[str, Any]
Vendor = Mapping[str, Any]

STATISTICS = ("mean", "median", "p95")  # of an overlay
MAX_CLAMPED_SHARE = 0.05  # more suggests that --scale was forgotten


@dataclass(frozen=True)
class Part:
    """Everything under one manifest. Results under different manifests are never mixed."""

    whole: Group
    slices: list[Group] = field(default_factory=list)  # over all windows; upsets first
    windows: list[Group] = field(default_factory=list)  # of every slice, oldest first

    @property
    def upsets(self) -> list[Group]:
        """The slices in which another vendor ranks first than does overall."""
        return [group for group in self.slices if first(group) != first(self.whole)]

    def windows_of(self, one_slice: Group) -> list[Group]:
        return [group for group in self.windows if group["by"] == one_slice["by"]]


def parts(report: Report) -> list[Part]:
    by_manifest: dict[str, list[Group]] = {}
    for group in (*report["overall"], *report["groups"]):
        by_manifest.setdefault(group["manifest"], []).append(group)
    return [_part(groups) for groups in by_manifest.values()]


def _part(groups: list[Group]) -> Part:
    # The widest group comes first: an overall one, or else the only one.
    whole, *rest = groups
    slices = [group for group in rest if not group["window"]]
    slices.sort(key=lambda group: first(group) == first(whole))
    windows = sorted((g for g in rest if g["window"]), key=lambda g: g["window"]["start"])
    return Part(whole, slices, windows)


def headline(report: Report) -> str:
    """The one sentence that sums the report up."""
    wholes = [part.whole for part in parts(report)]
    if not wholes:
        return "No results: no row has been pooled."
    if len(wholes) == 1:
        return str(wholes[0]["verdict"])
    hashes = ", ".join(short_hash(group) for group in wholes[:5])
    return (
        f"No single winner: the rows ran under {len(wholes)} manifests "
        f"({hashes}{', ...' if len(wholes) > 5 else ''}), and each has a verdict of its own."
    )


def opening(sentence: str, winner: str | None) -> tuple[str, str]:
    """A verdict's first words, such as "No winner:", and the rest. A name may hold a colon."""
    cut = sentence.find(":", len(winner or "")) + 1
    return sentence[:cut], sentence[cut:].lstrip()


def first(group: Group) -> str | None:
    """The vendor ranked first, unless nobody has a score."""
    top = group["vendors"][0] if group["vendors"] else None
    return top["vendor"] if top and has_pool(top) else None


def has_pool(vendor: Vendor) -> bool:
    # Without evidence the protocol's pool is 0, which would read as a real score.
    return vendor["rank"] is not None and not vendor["insufficient_evidence"]


def pool_key(report: Report) -> str:
    """The field that vendors are ranked on."""
    return "RSI_pool" if report["options"]["ungated"] else "RSI_pool_env"


def manifest(report: Report, group: Group) -> Manifest:
    return Manifest(report["manifests"][group["manifest"]])


def units(report: Report, group: Group) -> Units:
    return Units(manifest(report, group).scale)


def is_gated(group: Group) -> bool:
    return any(vendor["RSI_pool"] != vendor["RSI_pool_env"] for vendor in group["vendors"])


def overlay(vendor: Vendor, name: str, statistic: str) -> float | None:
    value: float | None = vendor["overlays"].get(name, {}).get(statistic)
    return value


def overlay_names(group: Group) -> list[str]:
    seen = (name for v in group["vendors"] for name in v["overlays"] if overlay(v, name, "n"))
    return list(dict.fromkeys(seen))


@dataclass(frozen=True)
class Margin:
    """A pair of vendors, seen from the side of one of them."""

    side: str
    rival: str
    lead: float | None  # on the scale of the logs
    interval: tuple[float, float] | None  # the one that the verdict rests on
    pair: Mapping[str, Any]

    @property
    def result(self) -> str:
        if self.lead is None or self.interval is None or self.pair["n_eff"] < MIN_N_EFF:
            return "too few"
        if not self.pair["significant"]:
            return "too close"
        ahead = (self.pair["delta_u"] > 0) == (self.side == self.pair["a"])
        return "ahead" if ahead else "behind"


def margins(report: Report, group: Group, pairs: list[Mapping[str, Any]]) -> Iterator[Margin]:
    """Each pair from both sides."""
    scale, key = units(report, group), "ci_anytime" if report["options"]["sequential"] else "ci"
    pools = {vendor["vendor"]: vendor[pool_key(report)] for vendor in group["vendors"]}
    for pair in pairs:
        a, b, lead, ends = pair["a"], pair["b"], None, None
        if pair["delta_u"] is not None:
            lead, ends = scale.lead((pools[a], pools[b]), pair["delta_u"], pair[key])
        yield Margin(a, b, lead, ends, pair)
        yield Margin(b, a, lead and -lead, ends and (-ends[1], -ends[0]), pair)


def leader(group: Group) -> str | None:
    """The winner, who need not rank first, or else the vendor ranked first."""
    return group["winner"] or first(group)


def leader_margins(report: Report, group: Group) -> list[Margin]:
    side = leader(group)
    own = [pair for pair in group["pairs"] if side in (pair["a"], pair["b"])]
    return [margin for margin in margins(report, group, own) if margin.side == side]


def tally(groups: list[Group]) -> list[tuple[str, int, int]]:
    """Each vendor that ever led, with how often it ranked first and how often it won."""
    firsts = Counter(first(group) for group in groups)
    wins = Counter(group["winner"] for group in groups)
    return [(name, firsts[name], wins[name]) for name, _ in (firsts + wins).most_common() if name]


def short_hash(group: Group) -> str:
    return str(group["manifest"][:12])


def slice_label(group: Group) -> str:
    return ", ".join(f"{column}={value or '(empty)'}" for column, value in group["by"].items())


def scope(report: Report, part: Part) -> str:
    """What a part's main table covers, such as '1,024 requests · 3 slices'."""
    whole = part.whole
    facts = [count(len(whole["vendors"]), "vendor")]
    if whole["requests"]:
        facts.append(count(whole["requests"], "request"))
    if whole["traffic"]:
        facts.append(whole["traffic"].replace("_", " "))
    if whole["by"]:
        facts.append(slice_label(whole))
    if part.slices:
        facts.append(f"{count(len(part.slices), 'slice')} by {', '.join(report['options']['by'])}")
    spans = [group["window"] for group in (whole, *part.windows) if group["window"]]
    if spans:
        start, end = _clock(spans[0]["start"]), _clock(spans[-1]["end"])
        end = end.removeprefix(start[: start.index(" ") + 1])
        windows = count(len({span["start"] for span in spans}), "window")
        facts.append(f"{windows} from {start} to {end} UTC")
    if len(report["manifests"]) > 1:
        facts.append(f"manifest {short_hash(whole)}")
    return " · ".join(facts)


def _clock(instant: str) -> str:
    return instant.replace("T", " ").removesuffix("Z").removesuffix(":00")


def row_counts(report: Report) -> str:
    words = {"errors": "failed calls"}
    counts = (
        f"{report['rows'][fate]:,} {words.get(fate, fate)}"
        for fate in FATES
        if report["rows"][fate] or fate == "pooled"
    )
    return f"{count(report['rows']['read'], 'row')} read: {', '.join(counts)}."


def advice(group: Group) -> list[str]:
    """The sentences that go with a verdict: what would settle it, and the no-worse gate."""
    return [group[key]["text"] for key in ("outlook", "no_worse") if group[key]]


def caveats(part: Part) -> list[str]:
    """What a reader who stops at the overall verdict would miss."""
    found, whole = [], part.whole
    if silent := [v["vendor"] for v in whole["vendors"] if v["errors"] and not v["n"]]:
        found.append(f"Every call failed for {some(silent)}.")
    clamped, rows = (sum(v[key] or 0 for v in whole["vendors"]) for key in ("clamped", "n"))
    if clamped > MAX_CLAMPED_SHARE * rows:
        found.append(
            f"{percent(clamped / rows)} of the scores are at -1 or 1, where they outweigh the "
            "rest and make leads look small. For scores from 0 to 1, pass --scale 0:1."
        )
    others = [g for g in part.slices if g["winner"] not in (None, whole["winner"])]
    if wins := [f"{group['winner']} wins in {slice_label(group)}" for group in others]:
        found.append(f"By slice, the verdict differs: {some(wins)}.")
    gates = [group["no_worse"] for group in part.windows or part.slices if group["no_worse"]]
    if failed := sum(not gate["passed"] for gate in gates):
        where = count(len(gates), group_noun(part))
        found.append(
            f"Taken one at a time, {failed:,} of {where} fail{'s' * (failed == 1)} the gate."
        )
    return found


def group_noun(part: Part) -> str:
    """What the narrowest groups are called."""
    return " ".join(["slice"] * bool(part.slices) + ["window"] * bool(part.windows))


def remarks(part: Part) -> list[str]:
    return advice(part.whole) + caveats(part)
