"""Charts as plain Plotly figure dictionaries; importing plotly to build them would cost more."""

import html
import math
from collections.abc import Sequence
from typing import Any

from . import outline, tables, text
from .outline import Group, Report, Vendor

Figure = dict[str, Any]

# Charts show the best so many vendors; the tables beside them show all.
MAX_VENDORS = 50
BLUE, ORANGE, GREY, PALE = "#1f63b5", "#c8551b", "#8792a2", "#e6e9ee"
_RESULT_COLOURS = {"ahead": BLUE, "behind": ORANGE, "too close": GREY}
_BAND_COLOURS = {"A++": "#17498a", "A+": "#6fa3dc", "A0": "#d5dae1", "A-": "#efa878", "A--": ORANGE}


def plain(words: str) -> str:
    """Plotly reads tags and %{templates} in labels, and shows entities as text."""
    return html.escape(text.printable(words), quote=False).replace("%", "&#37;")


def label(vendor: Vendor) -> str:
    rank = f"{vendor['rank']}. " if vendor["rank"] else ""
    return rank + plain(text.shorten(vendor["vendor"], 28))


def _ranked(group: Group) -> list[Vendor]:
    return [vendor for vendor in group["vendors"] if outline.has_pool(vendor)][:MAX_VENDORS]


def _by_row(vendors: Sequence[Vendor], data: list[Figure], xaxis: Figure, **layout: Any) -> Figure:
    """A chart with a row for each vendor. Rows are numbered, since a name may look like a date."""
    rows = list(range(len(vendors)))
    yaxis = {
        "tickvals": rows,
        "ticktext": [label(vendor) for vendor in vendors],
        "range": [len(rows) - 0.5, -0.5],
        "zeroline": False,
    }
    height = 90 + len(rows) * (30 if len(rows) <= 12 else 19)
    return {
        "data": [{"y": rows, **trace} for trace in data],
        "layout": {"height": height, "xaxis": xaxis, "yaxis": yaxis, **layout},
    }


def ranking(group: Group) -> Figure | None:
    if not (vendors := _ranked(group)):
        return None

    def dots(name: str, key: str, symbol: str) -> Figure:
        return {
            "name": name,
            "mode": "markers",
            "x": [vendor[key] for vendor in vendors],
            "marker": {"size": 11, "symbol": symbol, "color": BLUE},
            "hovertext": [f"{plain(v['vendor'])}<br>{name} {text.score(v[key])}" for v in vendors],
        }

    data = [dots("Pool", "RSI_pool_env", "circle")]
    if outline.is_gated(group):
        data = [dots("Gated", "RSI_pool_env", "circle"), dots("Ungated", "RSI_pool", "circle-open")]
    return _by_row(vendors, data, {"title": {"text": "Pooled score"}})


def margins(report: Report, group: Group) -> Figure | None:
    vendors = {vendor["vendor"]: vendor for vendor in _ranked(group)}
    found = [
        (m, m.lead, m.interval)
        for m in outline.leader_margins(report, group)
        if m.lead is not None and m.interval and m.rival in vendors
    ]
    if not found:
        return None
    data = [
        {
            "mode": "markers",
            "x": [lead],
            "y": [row],
            "marker": {"size": 9, "color": _RESULT_COLOURS[m.result]},
            "error_x": {
                "array": [high - lead],
                "arrayminus": [lead - low],
                "color": _RESULT_COLOURS[m.result],
            },
            "hovertext": _describe(m),
        }
        for row, (m, lead, (low, high)) in enumerate(found)
    ]
    xaxis = {
        "title": {"text": f"Lead, with {tables.interval_name(report).lower()}"},
        "rangemode": "tozero",
        "zeroline": True,
    }
    return _by_row([vendors[m.rival] for m, _, _ in found], data, xaxis, showlegend=False)


def _describe(margin: outline.Margin) -> str:
    shared = f" on {margin.pair['n']:,} shared requests" if margin.pair["paired"] else ", unpaired"
    return (
        f"against {plain(margin.rival)}: {margin.result}{shared}"
        f"<br>{text.signed(margin.lead)} ({text.interval(margin.interval)})"
    )


def matrix(report: Report, group: Group) -> Figure | None:
    vendors = _ranked(group)
    size = len(vendors)
    if size < 3:  # with two vendors it would repeat the leader's margin
        return None
    place = {vendor["vendor"]: index for index, vendor in enumerate(vendors)}
    shade: list[list[int | None]] = [[None] * size for _ in vendors]
    leads, hovers = ([[""] * size for _ in vendors] for _ in range(2))
    for pair in group["pairs"]:
        if pair["a"] in place and pair["b"] in place:
            for side in (pair["a"], pair["b"]):
                margin = outline.margin(report, pair, side)
                row, column = place[side], place[margin.rival]
                shade[row][column] = {"ahead": 1, "too close": 0, "behind": -1}.get(margin.result)
                leads[row][column] = "" if margin.lead is None else f"{margin.lead:+z.2f}"
                hovers[row][column] = f"{plain(side)}<br>{_describe(margin)}"
    cells = {
        "type": "heatmap",
        "z": shade,
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, ORANGE], [0.5, PALE], [1, BLUE]],
        "showscale": False,
        "xgap": 2 if size <= 12 else 1,
        "ygap": 2 if size <= 12 else 1,
        "hovertext": hovers,
        "hoverinfo": "text",
        "hoverongaps": False,
    }
    if size <= 12:
        cells |= {"text": leads, "texttemplate": "%{text}"}
    ticks = range(0, size, 1 if size <= 12 else 5)
    xaxis = {
        "title": {"text": "Rival, by rank"},
        "tickvals": list(ticks),
        "ticktext": [str(vendors[index]["rank"]) for index in ticks],
        "showgrid": False,
    }
    figure = _by_row(vendors, [cells], xaxis)
    figure["layout"]["yaxis"]["showgrid"] = False
    return figure


def bands(group: Group) -> Figure | None:
    if not (vendors := _ranked(group)):
        return None
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": band,
            "x": [vendor["band_shares"][band] for vendor in vendors],
            "marker": {"color": colour},
            "hovertext": [f"{band}: {outline.count(v['bands'][band], 'row')}" for v in vendors],
        }
        for band, colour in _BAND_COLOURS.items()
    ]
    xaxis = {"title": {"text": "Share of rows"}, "tickformat": ".0%", "range": [0, 1]}
    return _by_row(vendors, data, xaxis, barmode="stack", legend={"traceorder": "normal"})


def spread(group: Group, name: str) -> Figure:
    """The median and 95th percentile of one overlay."""
    vendors = [v for v in group["vendors"] if outline.overlay(v, name, "n")][:MAX_VENDORS]
    data = [
        {
            "name": statistic,
            "mode": "markers",
            "x": [outline.overlay(vendor, name, statistic) for vendor in vendors],
            "marker": {"size": 11, "symbol": symbol, "color": BLUE},
            "hoverinfo": "x+name",
        }
        for statistic, symbol in (("median", "circle"), ("p95", "circle-open"))
    ]
    return _by_row(vendors, data, {"title": {"text": plain(name)}, "rangemode": "tozero"})


def frontier(points: Sequence[tuple[float, float]]) -> list[int]:
    """Which (price, quality) points no other beats on one and equals on the other, cheap first."""
    kept: list[int] = []
    best = -math.inf
    for index in sorted(range(len(points)), key=lambda i: (points[i][0], -points[i][1])):
        if points[index][1] > best or points[index] == points[kept[-1]]:
            kept.append(index)
            best = points[index][1]
    return kept


def trade_off(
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
    points = [(price, vendor[outline.pool_key(report)]) for vendor, price in priced]
    best = frontier(points)

    def dots(title: str, picked: list[int], colour: str, mode: str) -> Figure:
        return {
            "name": title,
            "mode": mode,
            "x": [points[i][0] for i in picked],
            "y": [points[i][1] for i in picked],
            "text": [str(vendors[i]["rank"]) for i in picked],
            "textfont": {"color": "white", "size": 11},
            "marker": {"size": 20, "color": colour, "line": {"color": "white", "width": 1}},
            "line": {"shape": "hv", "dash": "dot", "width": 1.5, "color": colour},
            "hovertext": [
                f"{plain(vendors[i]['vendor'])}<br>pool {text.score(points[i][1])}, "
                f"{name} {text.quantity(points[i][0])}"
                for i in picked
            ],
        }

    rest = [index for index in range(len(points)) if index not in best]
    data = [
        dots("Others", rest, GREY, "markers+text"),
        dots("Frontier", best, BLUE, "lines+markers+text"),
    ]
    cheapest, dearest = min(points)[0], max(points)[0]
    xaxis: Figure = {"title": {"text": f"{statistic.capitalize()} {name}"}}
    if 0 < 30 * cheapest < dearest:
        xaxis = {"title": {"text": f"{xaxis['title']['text']} (log scale)"}, "type": "log"}
        xaxis["exponentformat"] = "power"
    layout = {"height": 340, "xaxis": xaxis, "yaxis": {"title": {"text": "Pooled score"}}}
    return {"data": data, "layout": layout}, [vendors[index] for index in best]
