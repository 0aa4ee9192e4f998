"""Logs of other shapes and sizes, each beside the plain Parquet ledger."""

import json
import sys
import tempfile
from pathlib import Path

from .measure import BAKEOFF, DATA, Usage, arguments, heading, ledger, measure, row, typical, warm

SHAPES = {
    "one-file": "One file",
    "small-files": "5,000 files",
    "vendors": "30 vendors",
    "items": "20 items per request",
    "skew": "One request with a tenth of the rows",
    "duplicates": "Half the rows duplicated",
    "bad": "1% bad rows",
    "u_scale": "`u_scale`",
    "groups": "`--by svc --window 1h`",
    "large": "Five times the rows",
}


def timed(folder: Path, work: Path, runs: int, *options: str) -> tuple[Usage, int]:
    warm(folder)
    command = (BAKEOFF, "run", folder, "--out", work / "out", *options)
    usage = typical(measure(*command) for _ in range(runs))
    return usage, json.loads((work / "out/report.json").read_bytes())["rows"]["read"]


def run_shape(shape: str, rows: int, work: Path, runs: int) -> tuple[Usage, int]:
    plain, logs = ledger("parquet", rows), work / "logs"
    if shape == "plain":
        return timed(plain, work, runs)
    if shape == "groups":
        return timed(plain, work, runs, "--by=svc", "--window=1h")
    if shape == "large":
        return timed(ledger("parquet", 5 * rows), work, runs)
    logs.mkdir()
    measure(sys.executable, "-m", "benchmarks.make_shape", shape, plain, logs)
    (work / "m.json").write_text('{"gate": {"mode": "u_scale"}}')
    options = {"bad": ["--max-rejected=0.02"], "u_scale": [f"--manifest=u_scale={work}/m.json"]}
    return timed(logs, work, runs, *options.get(shape, []))


def main() -> None:
    args = arguments(__doc__, SHAPES)
    heading("Shape", "Rows", "Seconds", "Peak MiB", "Time per row, against plain")
    DATA.mkdir(parents=True, exist_ok=True)
    plain = None
    for shape in ("plain", *args.cases):
        with tempfile.TemporaryDirectory(dir=DATA) as work:
            usage, rows = run_shape(
                shape, 100_000 if args.quick else 20_000_000, Path(work), args.runs
            )
        plain = plain or usage.seconds / rows
        figures = f"{rows:,}", f"{usage.seconds:.1f}", f"{usage.peak_mib:,.0f}"
        row(SHAPES.get(shape, "Plain"), *figures, f"{usage.seconds / rows / plain:.2f}x")


if __name__ == "__main__":
    main()
