"""Charts of quality against cost and latency."""

import math
from collections.abc import Sequence

from . import outline, text
from .figures import BLUE, GREY, Figure, plain, score_title
from .outline import Group, Report, Vendor

# With more vendors than these, names and then the ranks off the frontier would overlap.
MAX_NAMED = 6
MAX_NUMBERED = 20


def frontier(points: Sequence[tuple[float, float]]) -> list[int]:
    """Which (price, quality) points no other beats on one and equals on the other, cheap first."""
    kept: list[int] = []
    best = -math.inf
    for index in sorted(range(len(points)), key=lambda i: (points[i][0], -points[i][1])):
        if points[index][1] > best or points[index] == points[kept[-1]]:
            kept.append(index)
            best = points[index][1]
    return kept


def trade_offs(report: Report, group: Group) -> dict[str, tuple[Figure, list[Vendor]]]:
    """Against cost, or tokens where no cost is logged, and against latency."""
    cost = "cost_unit" if "cost_unit" in outline.overlay_names(group) else "tokens"
    prices = {cost: "mean", "lat_ms": "median"}.items()
    return {name: found for name, how in prices if (found := _trade_off(report, group, name, how))}


def _trade_off(
    report: Report, group: Group, name: str, statistic: str
) -> tuple[Figure, list[Vendor]] | None:
    """Quality against an overlay of which less is better, and the vendors on the frontier."""
    units, metric = outline.units(report, group), text.metric(name)
    priced = {
        at: (price, units.score(vendor[outline.pool_key(report)]))
        for at, vendor in enumerate(group["vendors"])
        if outline.has_pool(vendor)
        and (price := outline.overlay(vendor, name, statistic)) is not None
    }
    if len(priced) < 2:
        return None
    vendors, points = [group["vendors"][at] for at in priced], list(priced.values())
    best, everyone = frontier(points), range(len(points))

    def dots(title: str, picked: Sequence[int], colour: str) -> Figure:
        return {
            "name": title,
            "mode": "markers+text",
            "cliponaxis": False,
            "x": [points[i][0] for i in picked],
            "y": [points[i][1] for i in picked],
            "text": [str(vendors[i]["rank"]) for i in picked],
            "textfont": {"color": "white", "size": 11},
            "marker": {"size": 20, "color": colour, "line": {"color": "white", "width": 1}},
            "hovertext": [
                f"{plain(vendors[i]['vendor'])}<br>Pooled {units.figure(points[i][1])}<br>"
                f"{metric} {text.quantity(points[i][0])}"
                for i in picked
            ],
        }

    xaxis, middle = _price_axis(f"{metric} ({statistic})", min(points)[0], max(points)[0])
    others = dots("Others", [index for index in everyone if index not in best], GREY)
    line = {"shape": "hv", "dash": "dot", "width": 1.5, "color": BLUE}
    data = [others, dots("Frontier", best, BLUE) | {"mode": "lines+markers+text", "line": line}]
    if len(points) > MAX_NUMBERED:
        others |= {"mode": "markers", "marker": {"size": 8, "color": GREY}}
    if len(points) <= MAX_NAMED:
        names = {
            "text": [plain(text.shorten(vendor["vendor"], 20)) for vendor in vendors],
            "textposition": [f"top {'left' if x > middle else 'right'}" for x, _ in points],
            "textfont": {"size": 11},
            "marker": {"size": 12, "opacity": 0},
        }
        data.insert(0, dots("Names", everyone, GREY) | names)
    yaxis = {"title": {"text": score_title(units)}}
    layout = {"height": 320, "showlegend": False, "xaxis": xaxis, "yaxis": yaxis}
    return {"data": data, "layout": layout}, [vendors[index] for index in best]


def _price_axis(title: str, cheapest: float, dearest: float) -> tuple[Figure, float]:
    """The axis, and the price at its middle."""
    if 0 < 30 * cheapest < dearest:
        axis = {"title": {"text": f"{title}, log scale"}, "type": "log", "exponentformat": "power"}
        return axis, math.sqrt(cheapest * dearest)
    return {"title": {"text": title}, "rangemode": "tozero"}, dearest / 2
