"""Rows a second on a local Flink cluster, beside the DirectRunner, with start-up apart.

Start-up is the time of the same command on a few rows. Every report must equal the DirectRunner's.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from localcluster.flink import Cluster, flink_cluster

_FEW_ROWS = 4_000


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    report: bytes


def generate(folder: Path, rows: int) -> Path:
    make = [sys.executable, "-m", "benchmarks.make_ledger", str(folder), f"--rows={rows}"]
    subprocess.run(make, check=True)
    return folder


def cpu_seconds() -> float:
    """Of this process and all below it, living or reaped: commands, cluster and workers."""
    total = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def run(ledger: Path, options: list[str]) -> Run:
    command = [sys.executable, "-m", "ssm_pipelines", "run", str(ledger), "--json", *options]
    started, cpu = time.perf_counter(), cpu_seconds()
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return Run(time.perf_counter() - started, cpu_seconds() - cpu, report)


def shuffled_bytes(cluster: Cluster) -> int:
    """What the newest job's steps read from one another, as Flink counts it."""
    newest = max(cluster.rest.ask("jobs/overview")["jobs"], key=lambda job: job["start-time"])
    steps = cluster.rest.ask(f"jobs/{newest['jid']}")["vertices"]
    return sum(step["metrics"]["read-bytes"] for step in steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="100,000 rows, at parallelism 2")
    parser.add_argument("--rows", type=int, default=5_000_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as work:
        ledger = generate(Path(work, "ledger"), 100_000 if args.quick else args.rows)
        few = generate(Path(work, "few"), _FEW_ROWS)
        run(few, [])  # fills the file cache
        direct_start, direct = run(few, []), run(ledger, [])
        rows = json.loads(direct.report)["rows"]["read"]

        def show(name: str, start: Run, whole: Run, shuffled: str) -> None:
            if whole.report != direct.report:
                sys.exit(f"{name}: report.json differs from the DirectRunner's")
            rates = (
                f"{rows / spent:,.0f}" if spent > 0.1 else "too few rows"
                for spent in (whole.seconds - start.seconds, whole.cpu_seconds - start.cpu_seconds)
            )
            cells = (name, f"{whole.seconds:.1f}", f"{start.seconds:.1f}", *rates, shuffled)
            print("|", " | ".join(cells), "|", flush=True)

        print(f"{rows:,} rows of Parquet.\n")
        print(
            "| Runner | Total, s | Start-up, s | Rows/s after start-up |"
            " Rows per core-second | Bytes shuffled per row |"
        )
        print("|---|--:|--:|--:|--:|--:|")
        show("DirectRunner", direct_start, direct, "")
        began = time.perf_counter()
        with flink_cluster() as cluster:
            cluster_s = time.perf_counter() - began
            on_flink = ["--runner", "FlinkRunner", "--", *cluster.beam_args]
            run(few, [*on_flink, "--parallelism=2"])  # A cluster's first job is slower.
            for parallelism in [2] if args.quick else [1, 2, 4]:
                options = [*on_flink, f"--parallelism={parallelism}"]
                start, whole = run(few, options), run(ledger, options)
                per_row = f"{shuffled_bytes(cluster) / rows:.0f}"
                show(f"Flink, parallelism {parallelism}", start, whole, per_row)
        print(f"\nEvery report.json is byte-identical. The cluster started in {cluster_s:.0f} s.")


if __name__ == "__main__":
    main()
