"""Charts as plain Plotly figure dictionaries; importing plotly to build them would cost more."""

import html
from collections.abc import Sequence
from typing import Any

from . import outline, tables, text
from .outline import Group, Report, Vendor
from .units import Units

Figure = dict[str, Any]

# Charts show the best so many vendors; the tables beside them show all.
MAX_VENDORS = 50
BLUE, ORANGE, GREY, PALE = "#1f63b5", "#c8551b", "#8792a2", "#e6e9ee"
_RESULT_COLOURS = {"ahead": BLUE, "behind": ORANGE, "too close": GREY, "too few": GREY}
_BAND_COLOURS = {"A++": "#17498a", "A+": "#6fa3dc", "A0": "#d5dae1", "A-": "#efa878", "A--": ORANGE}


def plain(words: str) -> str:
    """Plotly reads tags and %{templates} in labels, and shows entities as text."""
    return html.escape(text.printable(words), quote=False).replace("%", "&#37;")


def label(vendor: Vendor) -> str:
    rank = f"{vendor['rank']}. " if vendor["rank"] else ""
    return rank + plain(text.shorten(vendor["vendor"], 28))


def score_title(units: Units) -> str:
    return f"Pooled score ({units.range})"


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
    height = 80 + len(rows) * (30 if len(rows) <= 12 else 19)
    return {
        "data": [{"y": rows, **trace} for trace in data],
        "layout": {"height": height, "xaxis": xaxis, "yaxis": yaxis, **layout},
    }


def ranking(report: Report, group: Group) -> Figure | None:
    if len(vendors := _ranked(group)) < 2:
        return None
    units, ranked_on = outline.units(report, group), outline.pool_key(report)

    def dots(key: str, name: str) -> Figure:
        scores = [units.score(vendor[key]) for vendor in vendors]
        symbol = "circle" if key == ranked_on else "circle-open"
        return {
            "name": name,
            "mode": "markers",
            "x": scores,
            "marker": {"size": 12, "symbol": symbol, "color": BLUE},
            "hovertext": [
                f"{plain(vendor['vendor'])}<br>{name} {units.figure(score)}"
                for vendor, score in zip(vendors, scores, strict=True)
            ],
        }

    data = [dots(ranked_on, "Pooled")]
    if outline.is_gated(group):
        data = [dots("RSI_pool_env", "Gated"), dots("RSI_pool", "Ungated")]
    return _by_row(vendors, data, {"title": {"text": score_title(units)}})


def margins(report: Report, group: Group) -> Figure | None:
    vendors = {vendor["vendor"]: vendor for vendor in _ranked(group)}
    found = [
        (m, m.lead, m.interval)
        for m in outline.leader_margins(report, group)
        if m.lead is not None and m.interval and m.rival in vendors
    ]
    if not found:
        return None
    units = outline.units(report, group)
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
            "hovertext": _describe(m, units),
        }
        for row, (m, lead, (low, high)) in enumerate(found)
    ]
    xaxis = {
        "title": {"text": f"Lead in pooled score, with {tables.interval_name(report).lower()}"},
        "rangemode": "tozero",
        "zeroline": True,
    }
    return _by_row([vendors[m.rival] for m, _, _ in found], data, xaxis, showlegend=False)


def _describe(margin: outline.Margin, units: Units) -> str:
    shared = f" on {margin.pair['n']:,} shared requests" if margin.pair["paired"] else ", unpaired"
    return (
        f"against {plain(margin.rival)}: {margin.result}{shared}"
        f"<br>{units.signed(margin.lead)} ({units.interval(margin.interval)})"
    )


def matrix(report: Report, group: Group) -> Figure | None:
    vendors = _ranked(group)
    size = len(vendors)
    if size < 3:  # with two vendors it would repeat the leader's margin
        return None
    place = {vendor["vendor"]: index for index, vendor in enumerate(vendors)}
    shade: list[list[int | None]] = [[None] * size for _ in vendors]
    leads, hovers = ([[""] * size for _ in vendors] for _ in range(2))
    units = outline.units(report, group)
    pairs = [pair for pair in group["pairs"] if pair["a"] in place and pair["b"] in place]
    for margin in outline.margins(report, group, pairs):
        row, column = place[margin.side], place[margin.rival]
        shade[row][column] = {"ahead": 1, "too close": 0, "behind": -1}.get(margin.result)
        if shade[row][column] is not None:
            leads[row][column] = units.signed(margin.lead)
        hovers[row][column] = f"{plain(margin.side)}<br>{_describe(margin, units)}"
    if not any(map(any, leads)):
        return None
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
    ticks = range(size) if size <= 12 else [0, *range(4, size, 5)]
    xaxis = {
        "title": {"text": "Rival, by rank"},
        "tickvals": list(ticks),
        "ticktext": [str(vendors[index]["rank"]) for index in ticks],
        "showgrid": False,
        "ticks": "",
    }
    figure = _by_row(vendors, [cells], xaxis)
    figure["layout"]["yaxis"] |= {"showgrid": False, "ticks": ""}
    return figure


def bands(report: Report, group: Group) -> Figure | None:
    if not (vendors := _ranked(group)):
        return None
    units = outline.units(report, group)
    edges = [f"{units.score(edge):z.4g}" for edge in outline.manifest(report, group).band_edges]
    ranges = map(" ".join, zip("≥≥>>≤", [*edges, edges[-1]], strict=True))
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": plain(f"{band} ({scores})"),
            "x": [vendor["band_shares"][band] for vendor in vendors],
            "marker": {"color": colour},
            "hovertext": [f"{band}: {text.count(v['bands'][band], 'row')}" for v in vendors],
        }
        for (band, colour), scores in zip(_BAND_COLOURS.items(), ranges, strict=True)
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
    return _by_row(
        vendors, data, {"title": {"text": plain(text.metric(name))}, "rangemode": "tozero"}
    )
