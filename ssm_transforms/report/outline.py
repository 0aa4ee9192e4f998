"""The order in which every rendering tells a report: the whole, its slices, then its windows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Report = Mapping[str, Any]
Group = Mapping[str, Any]
Vendor = Mapping[str, Any]

STATISTICS = ("mean", "median", "p95")  # of an overlay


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
        return "No results yet: no row has been pooled."
    if len(wholes) == 1:
        return str(wholes[0]["verdict"])
    hashes = ", ".join(short_hash(group) for group in wholes[:5])
    return (
        f"No single winner: the rows ran under {len(wholes)} manifests "
        f"({hashes}{', ...' if len(wholes) > 5 else ''}), and each has a verdict of its own."
    )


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

    rival: str
    lead: float | None
    interval: tuple[float, float] | None  # the one that the verdict rests on
    pair: Mapping[str, Any]

    @property
    def result(self) -> str:
        if self.lead is None or self.interval is None:
            return "too few"
        if not self.pair["significant"]:
            return "too close"
        return "ahead" if self.lead > 0 else "behind"


def margin(report: Report, pair: Mapping[str, Any], side: str) -> Margin:
    lead = pair["delta_u"]
    interval = pair["ci_anytime" if report["options"]["sequential"] else "ci"]
    if side == pair["a"]:
        return Margin(pair["b"], lead, interval and (interval[0], interval[1]), pair)
    return Margin(pair["a"], lead and -lead, interval and (-interval[1], -interval[0]), pair)


def leader(group: Group) -> str | None:
    """The winner, who need not rank first, or else the vendor ranked first."""
    return group["winner"] or first(group)


def leader_margins(report: Report, group: Group) -> list[Margin]:
    side = leader(group)
    if side is None:
        return []
    return [margin(report, pair, side) for pair in group["pairs"] if side in (pair["a"], pair["b"])]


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
        windows = count(len({span["start"] for span in spans}), "window")
        facts.append(f"{windows} from {_clock(spans[0]['start'])} to {_clock(spans[-1]['end'])} UTC")
    return " · ".join([*facts, f"manifest {short_hash(whole)}"])


def _clock(instant: str) -> str:
    return instant.replace("T", " ").removesuffix("Z").removesuffix(":00")


def row_counts(report: Report) -> str:
    words = {"errors": "failed calls"}
    counts = (
        f"{report['rows'][fate]:,} {words.get(fate, fate)}"
        for fate in ("pooled", "duplicates", "superseded", "errors", "rejected", "late")
        if report["rows"][fate] or fate == "pooled"
    )
    return f"{count(report['rows']['read'], 'row')} read: {', '.join(counts)}."


def advice(group: Group) -> list[str]:
    """The sentences that go with a verdict: what would settle it, and the no-worse gate."""
    return [group[key]["text"] for key in ("outlook", "no_worse") if group[key]]


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
