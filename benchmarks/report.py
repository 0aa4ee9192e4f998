"""What each rendering of a report costs, imports included, from a small report to the limits.

python -m benchmarks.report [--quick]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ssm_pipelines import bakeoff

START_S = 1_790_002_800  # 2026-09-21T15:00:00Z
# Vendors, one-minute windows and requests.
CASES = [(7, 1, 1_000), (40, 1, 1_000), (4, 1_000, 20_000)]
AT_THE_LIMITS = [(500, 1, 40), (40, 1_000, 3_000), (4, 25_000, 50_000)]
# In a new process, which has loaded what a run has when it comes to render.
MEASURE = """
import io, json, sys, time
import apache_beam, ssm_transforms.report.build
report, found = json.load(open(sys.argv[1], "rb")), []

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    print("| Vendors | Windows | HTML | Markdown | CSV | Terminal | All, CPU seconds | HTML MB |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    for case in CASES[:1] if quick else CASES + AT_THE_LIMITS:
        vendors, windows, requests = case
        rows = ledger([f"vendor-{at:03}" for at in range(vendors)], windows, requests)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "report.json")
            file.write_text(bakeoff(rows, window="1m" if windows > 1 else "all").to_json())
            command, rounds = [sys.executable, "-c", MEASURE, file], 3 if case in CASES else 1
            runs = [json.loads(subprocess.check_output(command)) for _ in range(rounds)]
        seconds = [statistics.median(run[at][0] for run in runs) for at in range(4)]
        cells = " | ".join(f"{each:.3f}" for each in (*seconds, sum(seconds)))
        print(f"| {vendors} | {windows:,} | {cells} | {runs[0][0][1] / 1e6:.1f} |", flush=True)


if __name__ == "__main__":
    main()
