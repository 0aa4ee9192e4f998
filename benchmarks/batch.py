"""`ssm-bakeoff run` beside DuckDB and Polars: whole processes, defaults, alternating runs."""

import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

from .measure import BAKEOFF, Usage, arguments, heading, ledger, measure, row, typical, warm

ROWS = {"parquet": 20_000_000, "csv": 20_000_000, "avro": 20_000_000, "jsonl": 10_000_000}


def check_agreement(report: dict[str, Any], peer: dict[str, Any]) -> None:
    """Medians within 0.1%, and all else within 1e-9."""
    (group,) = report["groups"]
    ours = {}
    for vendor in group["vendors"]:
        overlays = vendor["overlays"].items()
        flat = {f"{name}_{what}": value for name, each in overlays for what, value in each.items()}
        ours[vendor["vendor"], None] = vendor | vendor["bands"] | flat
    for pair in group["pairs"]:
        ours[pair["a"], pair["b"]] = pair
        ours[pair["b"], pair["a"]] = pair | {"delta_u": -pair["delta_u"]}
    if (len(peer["vendors"]), len(peer["pairs"])) != (len(group["vendors"]), len(group["pairs"])):
        sys.exit("the peer found other vendors")
    for theirs in (*peer["vendors"], *peer["pairs"]):
        key = theirs.get("vendor") or theirs["a"], theirs.get("b")
        for name in theirs.keys() - {"vendor", "a", "b"}:
            tolerance = 1e-3 if name.endswith("_median") else 1e-9
            if not math.isclose(ours[key][name], theirs[name], rel_tol=tolerance):
                sys.exit(f"{key} {name}: we have {ours[key][name]}, and the peer {theirs[name]}")


def compare(folder: Path, peers: list[str], out: str, rounds: int) -> dict[str, Usage]:
    runs: dict[str, list[Usage]] = {name: [] for name in ("ours", *peers)}
    for _ in range(rounds):
        warm(folder)
        runs["ours"].append(measure(BAKEOFF, "run", folder, "--out", out))
        report = json.loads(Path(out, "report.json").read_bytes())
        for peer in peers:
            warm(folder)
            runs[peer].append(measure(sys.executable, "-m", "benchmarks.peers", peer, folder))
            check_agreement(report, json.loads(runs[peer][-1].stdout))
    return {name: typical(each) for name, each in runs.items()}


def main() -> None:
    args = arguments(__doc__, ROWS)
    heading("Input", "ssm-bakeoff", "DuckDB", "Polars", "Against the faster")
    for form in args.cases:
        rows = 100_000 if args.quick else ROWS[form]
        peers = ["polars"] if form == "avro" else ["duckdb", "polars"]  # DuckDB needs an extension
        with tempfile.TemporaryDirectory() as out:
            found = compare(ledger(form, rows), peers, out, args.runs)
        cells = {n: f"{u.seconds:.1f} s, {u.peak_mib:,.0f} MiB" for n, u in found.items()}
        ratio = min(found[peer].seconds for peer in peers) / found["ours"].seconds
        engines = (cells.get(name, "-") for name in ("ours", "duckdb", "polars"))
        row(f"{form}, {rows:,} rows", *engines, f"{ratio:.1f}x")


if __name__ == "__main__":
    main()
