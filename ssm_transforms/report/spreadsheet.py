"""vendors.csv: one row for each vendor of each group, with every digit."""

import csv
import io

from ..core.bands import BANDS
from . import outline
from .text import printable

_POOL = ("RSI_pool_env", "RSI_pool", "band")
_FIELDS = (
    *("score_mean", "n", "errors", "error_rate", "U", "U_env", "W"),
    *("requests", "request_share", "requests_missing", "clamped", "missing_g"),
)
_STATISTICS = ("n", *outline.STATISTICS)


def render_csv(report: outline.Report) -> str:
    scopes = {"overall": report["overall"], "group": report["groups"]}
    by = report["options"]["by"]
    names = (name for group in report["groups"] for name in outline.overlay_names(group))
    metrics = [(name, statistic) for name in sorted(set(names)) for statistic in _STATISTICS]

    out = io.StringIO()
    # Without a byte-order mark Excel reads UTF-8 as the local code page.
    out.write("\ufeff")
    writer = csv.writer(out)
    writer.writerow(
        [
            *("scope", "manifest", *(_inert(f"by_{column}") for column in by)),
            *("window_start", "window_end", "vendor", "rank", "winner", *_POOL, *_FIELDS),
            *(f"rows_{band}" for band in BANDS),
            *(_inert(f"{name}_{statistic}") for name, statistic in metrics),
        ]
    )
    for scope, groups in scopes.items():
        for group in groups:
            window = group["window"] or {"start": "", "end": ""}
            place = [scope, _inert(group["manifest"])]
            place += [_inert(group["by"].get(column) or "") for column in by]
            place += [window["start"], window["end"]]
            writer.writerows([*place, *_cells(group, v, metrics)] for v in group["vendors"])
    return out.getvalue()


def _cells(
    group: outline.Group, vendor: outline.Vendor, metrics: list[tuple[str, str]]
) -> list[object]:
    name, has_pool = vendor["vendor"], outline.has_pool(vendor)
    return [
        *(_inert(name), vendor["rank"], "true" if name == group["winner"] else "false"),
        *(vendor[key] if has_pool else None for key in _POOL),
        *(vendor[key] for key in _FIELDS),
        *((vendor["bands"] or {}).get(band) for band in BANDS),
        *(outline.overlay(vendor, *metric) for metric in metrics),
    ]


def _inert(words: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    words = printable(words)
    return f"'{words}" if words.lstrip().startswith(("=", "+", "-", "@")) else words
