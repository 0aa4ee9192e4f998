"""A report's tables as plain text cells. Each rendering escapes and draws them in its own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from . import outline, text
from .outline import Group, Part, Report


@dataclass(frozen=True)
class Column:
    heading: str
    cell: Callable[[Any], str]
    is_name: bool = False  # users' text: aligned left and free to wrap, unlike a figure
    shown: bool = True
    metric: str = ""  # a heading that neighbouring columns share


@dataclass(frozen=True)
class Table:
    """False when it has no rows, so that a rendering can skip it."""

    title: str
    columns: list[Column]
    rows: list[list[str]]
    more: str  # says what was left out, if anything

    def __bool__(self) -> bool:
        return bool(self.rows)

    def runs(self) -> list[tuple[str, list[int]]]:
        """The columns that belong together: those of each metric, and each other one alone."""
        runs = groupby(range(len(self.columns)), lambda at: self.columns[at].metric or at)
        return [(key if isinstance(key, str) else "", list(run)) for key, run in runs]


def _table(title: str, items: Sequence[Any], limit: int | None, *columns: Column) -> Table:
    shown = [column for column in columns if column.shown]
    rows = [[text.printable(column.cell(item)) for column in shown] for item in items[:limit]]
    left_out = len(items) - len(rows)
    return Table(title, shown, rows, f"{left_out:,} more in report.json." if left_out else "")


def _field(
    heading: str, key: str, spell: Callable[[Any], str] = text.whole_number, shown: bool = True
) -> Column:
    return Column(heading, lambda item: spell(item[key]), shown=shown)


def _pool(heading: str, key: str, spell: Callable[[Any], str], shown: bool) -> Column:
    return Column(
        heading, lambda v: spell(v[key]) if outline.has_pool(v) else text.MISSING, shown=shown
    )


def _any(group: Group, key: str) -> bool:
    return any(vendor[key] for vendor in group["vendors"])


_CHECKS = {
    "shortfall": "Shortfall in pooled score, at worst",
    "error rate": "Share of calls that failed",
    "p95 lat_ms": "Latency, ms, 95th percentile",
    "mean cost_unit": "Mean cost",
}
_VENDOR = Column("Vendor", lambda vendor: vendor["vendor"], is_name=True)


def ranking(report: Report, group: Group, limit: int | None = None) -> Table:
    scored, gated = report["options"]["scored"], outline.is_gated(group)
    units = outline.units(report, group)

    def on_scale(pool: float) -> str:
        return units.figure(units.score(pool))

    ranked_on = "ungated" if report["options"]["ungated"] else "gated"
    title = f"Ranking by {f'{ranked_on} ' * gated}pooled score, on a scale of {units.range}"
    return _table(
        title if scored else "Calls",
        group["vendors"],
        limit,
        _field("#", "rank", shown=scored),
        _VENDOR,
        _pool("Gated" if gated else "Pooled", "RSI_pool_env", on_scale, scored),
        _pool("Ungated", "RSI_pool", on_scale, gated),
        _field("Mean", "score_mean", units.figure, scored),
        _pool("As RSI", outline.pool_key(report), text.score, scored and bool(units.scale)),
        _pool("Band", "band", str, scored),
        _field("Rows", "n"),
        _field("Failed", "error_rate", text.percent, not scored or _any(group, "errors")),
    )


def margins(report: Report, group: Group, limit: int | None = None) -> Table:
    found = outline.leader_margins(report, group)
    sequential, units = report["options"]["sequential"], outline.units(report, group)
    return _table(
        text.printable(f"Lead of {outline.leader(group)}, in pooled score"),
        found,
        limit,
        Column("Over", lambda m: m.rival, is_name=True),
        Column("Lead", lambda m: units.signed(m.lead)),
        Column(interval_name(report), lambda m: units.interval(m.interval)),
        Column("Adj. p", lambda m: text.p_value(m.pair["p_adjusted"]), shown=not sequential),
        Column("Result", lambda m: m.result),
        Column("Shared", lambda m: text.whole_number(m.pair["n"]), shown=bool(group["requests"])),
        Column(
            "Pairing",
            _pairing,
            shown=any(not (m.pair["paired"] and m.pair["complete"]) for m in found),
        ),
    )


def interval_name(report: Report) -> str:
    return "Anytime interval" if report["options"]["sequential"] else "95% interval"


def _pairing(margin: outline.Margin) -> str:
    if not margin.pair["paired"]:
        return "unpaired"
    return "full" if margin.pair["complete"] else "partial"


def overlays(
    group: Group, names: Sequence[str], statistics: Sequence[str], limit: int | None = None
) -> Table:
    columns = [_overlay(group, name, statistic) for name in names for statistic in statistics]
    return _table("Other metrics", group["vendors"] if names else [], limit, _VENDOR, *columns)


def _overlay(group: Group, name: str, statistic: str) -> Column:
    spell = text.aligned(outline.overlay(vendor, name, statistic) for vendor in group["vendors"])
    metric = text.printable(text.metric(name))
    return Column(statistic, lambda v: spell(outline.overlay(v, name, statistic)), metric=metric)


def slices(report: Report, part: Part, limit: int | None = None) -> Table:
    scored, key = report["options"]["scored"], outline.pool_key(report)
    units = outline.units(report, part.whole)

    def best_pool(group: Group) -> str:
        return units.figure(units.score(group["vendors"][0][key]) if outline.first(group) else None)

    def total(key: str) -> Callable[[Group], str]:
        return lambda group: text.whole_number(sum(v[key] for v in group["vendors"]))

    def gate(group: Group) -> str:
        return _outcome(group["no_worse"]["passed"]) if group["no_worse"] else text.MISSING

    upsets = len(part.upsets)
    changes = (
        f": the leader changes in {f'{upsets:,}' if upsets else 'none'} of {len(part.slices):,}"
    )
    return _table(
        f"Slices{changes if scored else ''}",
        part.slices,
        limit,
        Column("Slice", outline.slice_label, is_name=True),
        Column("Ranks first", lambda g: outline.first(g) or text.MISSING, True, scored),
        Column("Winner", lambda g: g["winner"] or "(none)", True, scored),
        Column("Best pooled", best_pool, shown=scored),
        Column("Rows", total("n")),
        Column("Failed", total("errors"), shown=not scored),
        Column("No worse", gate, shown=bool(part.whole["no_worse"])),
    )


def windows(part: Part, limit: int | None = None) -> Table:
    return _table(
        f"Leaders of {text.count(len(part.windows), outline.group_noun(part))}",
        outline.tally(part.windows),
        limit,
        Column("Vendor", lambda row: row[0], is_name=True),
        Column("Ranks first in", lambda row: text.whole_number(row[1])),
        Column("Wins", lambda row: text.whole_number(row[2])),
    )


def no_worse(group: Group) -> Table:
    return _table(
        "No-worse gate",
        group["no_worse"]["checks"] if group["no_worse"] else [],
        None,
        Column("Check", lambda check: _CHECKS.get(check["name"], check["name"]), is_name=True),
        _field("Value", "value", text.quantity),
        _field("Limit", "limit", text.quantity),
        _field("Result", "passed", _outcome),
    )


def _outcome(passed: bool) -> str:
    return "passed" if passed else "failed"


def coverage(report: Report, group: Group) -> Table:
    scored = report["options"]["scored"]
    has_ids = bool(group["requests"])
    frozen = group["traffic"] == "frozen_eval_set"
    return _table(
        "Coverage",
        group["vendors"],
        None,
        _VENDOR,
        _field("Requests", "requests", shown=has_ids),
        _field("Share of all", "request_share", text.percent, has_ids),
        _field("Requests lacking", "requests_missing", shown=frozen),
        _field("Failed calls", "errors"),
        _field("Clamped scores", "clamped", shown=scored),
        _field("Rows without g", "missing_g", shown=outline.is_gated(group)),
    )


def losses(report: Report) -> Table:
    vendors = report["quality"]["vendors"].items()
    return _table(
        "Lost rows by vendor",
        [{"vendor": name, **rows} for name, rows in vendors if rows["lost"]],
        None,
        _VENDOR,
        _field("Read", "read"),
        _field("Lost", "lost"),
    )


def rejects(report: Report, limit: int | None = None) -> Table:
    return _table(
        "Rejected rows",
        sorted(report["quality"]["rejected_by_reason"].items(), key=lambda item: -item[1]),
        limit,
        Column("Reason", lambda item: item[0], is_name=True),
        Column("Rows", lambda item: text.whole_number(item[1])),
    )


def digest(report: Report, part: Part, vendors: int, others: int) -> list[Table]:
    """The tables of a short rendering, with at most so many vendors and other rows each."""
    metrics = outline.overlay_names(part.whole)
    statistics = ("mean", "median") if report["options"]["scored"] else outline.STATISTICS
    found = [
        ranking(report, part.whole, vendors),
        margins(report, part.whole, others),
        overlays(part.whole, metrics, statistics, vendors),
        slices(report, part, others),
        windows(part, others),
        no_worse(part.whole),
    ]
    return [table for table in found if table]
