"""What each rendering of a report costs, imports included, from a small report to the limits.

python -m benchmarks.report [--quick]
"""

import json
import pickle
import statistics
import subprocess
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ssm_pipelines import bakeoff
from ssm_transforms.core.windows import iso_utc

from .measure import arguments, heading, row

START_S = 1_790_002_800  # 2026-09-21T15:00:00Z
# Vendors and one-minute windows. The last three are at or near the limits of a bake-off.
CASES = [(7, 1), (40, 1), (4, 1_000), (500, 1), (40, 1_000), (4, 25_000)]
# In a new process, which has loaded what a run has when it comes to render.
MEASURE = """
import io, json, pickle, sys, time
import apache_beam, ssm_transforms.report.build
report, found = pickle.load(sys.stdin.buffer), []

def html():
    from ssm_transforms.report.html import render_html
    return render_html(report)

def markdown():
    from ssm_transforms.report.markdown import render_markdown
    return render_markdown(report)

def spreadsheet():
    from ssm_transforms.report.spreadsheet import render_csv
    return render_csv(report)

def terminal():
    from rich.console import Console
    from ssm_transforms.report.terminal import render_terminal
    Console(file=(out := io.StringIO()), width=120).print(render_terminal(report))
    return out.getvalue()

for render in (html, markdown, spreadsheet, terminal):
    start = time.process_time()
    size = len(render().encode())
    found.append((time.process_time() - start, size))
print(json.dumps(found))
"""


def ledger(vendors: Sequence[str], windows: int, requests: int) -> pa.Table:
    """Synthetic shadow traffic over so many minutes. Later vendors score higher and cost more."""
    rng = np.random.default_rng(0)
    request, vendor = np.divmod(np.arange(requests * len(vendors)), len(vendors))
    rows, skill = len(request), vendor / len(vendors)
    u = rng.normal(0.3, 0.5, requests)[request] + 0.4 * skill + rng.normal(0, 0.3, rows)
    price = (0.001 + 0.01 * skill) * rng.uniform(0.5, 2, len(vendors))[vendor]
    return pa.table(
        {
            "iso_utc": START_S + request * 60 * windows // requests,
            "svc": np.array(["chat", "search", "tools"])[request % 3],
            "req_id": request,
            "vendor": pa.array(vendors).take(vendor),
            "RSI": np.tanh(u),
            "g": rng.choice([0.8, 1.0], rows),
            "lat_ms": rng.uniform(300, 1500, len(vendors))[vendor] * rng.lognormal(0, 0.3, rows),
            "cost_unit": price * rng.lognormal(0, 0.3, rows),
        }
    )


def make_report(vendors: int, windows: int) -> dict[str, Any]:
    """A real run's. Only rendering is timed, so its one window is repeated to make many."""
    rows = ledger([f"vendor-{at:03}" for at in range(vendors)], 1, 40)
    report = dict(bakeoff(rows, window="1m" if windows > 1 else "all"))
    if windows > 1:
        edges = (iso_utc(START_S + 60 * at) for at in range(windows + 1))
        spans = ({"start": start, "end": end} for start, end in pairwise(edges))
        report["groups"] = [report["groups"][0] | {"window": span} for span in spans]
    return report


def main() -> None:
    quick = arguments(__doc__).quick
    heading("Vendors", "Windows", "HTML", "Markdown", "CSV", "Terminal", "All, CPU s", "HTML MB")
    for vendors, windows in CASES[:1] if quick else CASES:
        report = pickle.dumps(make_report(vendors, windows))
        command = [sys.executable, "-c", MEASURE]
        runs = [json.loads(subprocess.check_output(command, input=report)) for _ in range(3)]
        seconds = [statistics.median(run[at][0] for run in runs) for at in range(4)]
        cells = (f"{each:.3f}" for each in (*seconds, sum(seconds)))
        row(vendors, f"{windows:,}", *cells, f"{runs[0][0][1] / 1e6:.1f}")


if __name__ == "__main__":
    main()
