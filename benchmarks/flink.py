"""Rows a second on a local Flink cluster, beside the DirectRunner, with start-up apart.

Start-up is the time of the same command on a few rows. Every report must equal the DirectRunner's.
The cases are parallelisms.
"""

import contextlib
import json
import sys
import time
from pathlib import Path

import psutil

from localcluster.flink import Cluster, flink_cluster

from .measure import BAKEOFF, Usage, arguments, heading, ledger, measure, row

_FEW_ROWS = 4_000


def cpu_seconds() -> float:
    """Of this process and all below it, living or reaped: commands, cluster and workers."""
    total = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def run(logs: Path, *options: str) -> Usage:
    before = cpu_seconds()
    usage = measure(BAKEOFF, "run", logs, "--json", *options)
    return usage._replace(cpu_seconds=cpu_seconds() - before)


def shuffled_bytes(cluster: Cluster) -> int:
    """What the newest job's steps read from one another, as Flink counts it."""
    return sum(step["metrics"]["read-bytes"] for step in cluster.newest_job()["vertices"])


def main() -> None:
    args = arguments(__doc__, ["1", "2", "4"])
    logs = ledger("parquet", 100_000 if args.quick else 5_000_000)
    few = ledger("parquet", _FEW_ROWS)
    run(few)  # fills the file cache
    direct_start, direct = run(few), run(logs)
    rows = json.loads(direct.stdout)["rows"]["read"]

    def show(name: str, start: Usage, whole: Usage, shuffled: str) -> None:
        if whole.stdout != direct.stdout:
            sys.exit(f"{name}: report.json differs from the DirectRunner's")
        rates = (
            f"{rows / spent:,.0f}" if spent > 0.1 else "too few rows"
            for spent in (whole.seconds - start.seconds, whole.cpu_seconds - start.cpu_seconds)
        )
        row(name, f"{whole.seconds:.1f}", f"{start.seconds:.1f}", *rates, shuffled)

    heading(
        f"{rows:,} rows of Parquet",
        "Total, s",
        "Start-up, s",
        "Rows/s after start-up",
        "Rows per core-second",
        "Bytes shuffled per row",
    )
    show("DirectRunner", direct_start, direct, "")
    began = time.perf_counter()
    with flink_cluster() as cluster:
        cluster_s = time.perf_counter() - began
        on_flink = ["--runner", "FlinkRunner", "--", *cluster.beam_args]
        run(few, *on_flink, "--parallelism=2")  # A cluster's first job is slower.
        for parallelism in ["2"] if args.quick else args.cases:
            options = [*on_flink, f"--parallelism={parallelism}"]
            start, whole = run(few, *options), run(logs, *options)
            per_row = f"{shuffled_bytes(cluster) / rows:.0f}"
            show(f"Flink, parallelism {parallelism}", start, whole, per_row)
    print(f"\nEvery report.json is byte-identical. The cluster started in {cluster_s:.0f} s.")


if __name__ == "__main__":
    main()
