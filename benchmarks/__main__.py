"""Runs the benchmarks, one after another. Each prints its Markdown tables."""

import subprocess
import sys

from .measure import arguments

SUITE = (
    "batch",
    "shapes",
    "bound",
    "interfaces",
    "first_run",
    "readers",
    "eval_logs",
    "report",
    "audit",
    "live",
    "flink",
)

args = arguments(__doc__, SUITE)
for name in args.cases:
    print(f"\n## {name}", flush=True)
    options = [f"--runs={args.runs}", *["--quick"] * args.quick]
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)
