"""The chart of windows over time."""

import math
from collections import defaultdict
from dataclasses import dataclass

from ..core.align import from_u
from . import figures, outline
from .figures import Figure
from .outline import Group, Report, Vendor
from .units import Units

# Beyond this, neighbouring windows are merged: a line of a thousand small windows is only noise.
MAX_POINTS = 100
# As many lines as can be told apart. The other vendors are a click away, in the legend.
_COLOURS = ("#1f63b5", "#e08a00", "#00916e", "#c8408a", "#56b4e9", "#7a4fb5", "#8c5a2b", "#333c48")


@dataclass(frozen=True)
class Timeline:
    figure: Figure
    windows_per_point: int
    lines_shown: int


def timeline(report: Report, whole: Group, windows: list[Group]) -> Timeline | None:
    """Each vendor's pool, or without scores its share of failed calls, window by window."""
    starts = sorted({group["window"]["start"] for group in windows})
    if len(starts) < 2:
        return None
    step = math.ceil(len(starts) / MAX_POINTS)
    point_of = {start: index // step for index, start in enumerate(starts)}
    points = starts[::step]
    cells: dict[tuple[str, int], list[Vendor]] = defaultdict(list)
    for group in windows:
        for vendor in group["vendors"]:
            cells[vendor["vendor"], point_of[group["window"]["start"]]].append(vendor)

    units = outline.units(report, whole)
    data = [
        {
            "name": figures.label(vendor),
            "mode": "lines+markers",
            "x": points,
            "y": [
                _value(report, units, cells[vendor["vendor"], point])
                for point in range(len(points))
            ],
            "line": {"color": _COLOURS[index % len(_COLOURS)], "width": 1.75},
            "marker": {"size": 6 if len(points) <= 40 else 3},
            "visible": index < len(_COLOURS) or "legendonly",
            "hoverinfo": "x+y+name",
        }
        for index, vendor in enumerate(whole["vendors"][: figures.MAX_VENDORS])
    ]
    yaxis: Figure = {"title": {"text": figures.score_title(units)}}
    if not report["options"]["scored"]:
        yaxis = {"title": {"text": "Failed calls"}, "tickformat": ".1%", "rangemode": "nonnegative"}
    layout = {"height": 360, "showlegend": True, "xaxis": {"type": "date"}, "yaxis": yaxis}
    return Timeline({"data": data, "layout": layout}, step, min(len(data), len(_COLOURS)))


def _value(report: Report, units: Units, entries: list[Vendor]) -> float | None:
    """One vendor over several windows or slices. They merge by their sums, as shards do."""
    if not report["options"]["scored"]:
        calls = sum(entry["n"] + entry["errors"] for entry in entries)
        return sum(entry["errors"] for entry in entries) / calls if calls else None
    pooled = [entry for entry in entries if outline.has_pool(entry)]
    if not pooled:
        return None
    key = "U" if report["options"]["ungated"] else "U_env"
    u, w = (math.fsum(entry[name] for entry in pooled) for name in (key, "W"))
    return float(f"{units.score(from_u(u / w)):.6g}")
