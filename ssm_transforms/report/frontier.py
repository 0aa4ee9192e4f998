"""Charts of quality against cost and latency."""

import math
from collections.abc import Sequence

from . import outline, text
from .figures import BLUE, GREY, Figure, plain, score_title
from .outline import Group, Report, Vendor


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
    priced = [
        (vendor, price)
        for vendor in group["vendors"]
        if outline.has_pool(vendor)
        and (price := outline.overlay(vendor, name, statistic)) is not None
    ]
    if len(priced) < 2:
        return None
    vendors = [vendor for vendor, _ in priced]
    units, metric = outline.units(report, group), text.metric(name)
    points = [(price, units.score(vendor[outline.pool_key(report)])) for vendor, price in priced]
    best = frontier(points)

    def dots(title: str, picked: list[int], colour: str, mode: str) -> Figure:
        return {
            "name": title,
            "cliponaxis": False,
            "mode": mode,
            "x": [points[i][0] for i in picked],
            "y": [points[i][1] for i in picked],
            "text": [str(vendors[i]["rank"]) for i in picked],
            "textfont": {"color": "white", "size": 11},
            "marker": {"size": 20, "color": colour, "line": {"color": "white", "width": 1}},
            "line": {"shape": "hv", "dash": "dot", "width": 1.5, "color": colour},
            "hovertext": [
                f"{plain(vendors[i]['vendor'])}<br>Pooled {units.figure(points[i][1])}<br>"
                f"{metric} {text.quantity(points[i][0])}"
                for i in picked
            ],
        }

    rest = [index for index in range(len(points)) if index not in best]
    data = [
        dots("Others", rest, GREY, "markers+text"),
        dots("Frontier", best, BLUE, "lines+markers+text"),
    ]
    cheapest, dearest = min(points)[0], max(points)[0]
    xaxis: Figure = {"title": {"text": f"{metric} ({statistic})"}}
    middle = (cheapest + dearest) / 2
    if 0 < 30 * cheapest < dearest:
        middle = math.sqrt(cheapest * dearest)
        xaxis = {"title": {"text": f"{xaxis['title']['text']}, log scale"}, "type": "log"}
        xaxis["exponentformat"] = "power"
    layout = {
        "height": 320,
        "showlegend": False,
        "xaxis": xaxis,
        "yaxis": {"title": {"text": score_title(units)}},
    }
    return {"data": data, "layout": layout}, [vendors[index] for index in best]
