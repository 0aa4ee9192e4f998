"""Logs of other shapes and sizes, each in turn with the plain Parquet ledger."""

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


def prepared(shape: str, rows: int, work: Path) -> tuple[Path, list[str]]:
    """The logs, and the options that they need."""
    plain, logs = ledger("parquet", rows), work / "logs"
    if shape == "groups":
        return plain, ["--by=svc", "--window=1h"]
    if shape == "large":
        return ledger("parquet", 5 * rows), []
    logs.mkdir()
    measure(sys.executable, "-m", "benchmarks.make_shape", shape, plain, logs)
    (work / "m.json").write_text('{"gate": {"mode": "u_scale"}}')
    options = {"bad": ["--max-rejected=0.02"], "u_scale": [f"--manifest=u_scale={work}/m.json"]}
    return logs, options.get(shape, [])


def per_row(logs: Path, options: list[str], out: Path) -> Usage:
    warm(logs)
    usage = measure(BAKEOFF, "run", logs, "--out", out, *options)
    rows = json.loads((out / "report.json").read_bytes())["rows"]["read"]
    return usage._replace(seconds=usage.seconds / rows)


def main() -> None:
    args = arguments(__doc__, SHAPES)
    rows = 100_000 if args.quick else 20_000_000
    plain = ledger("parquet", rows)
    heading("Shape", "ns per row", "Against plain", "Peak MiB")
    for shape in args.cases:
        with tempfile.TemporaryDirectory(dir=DATA) as work:
            jobs = (plain, []), prepared(shape, rows, Path(work))
            runs = [[per_row(*job, Path(work, "out")) for job in jobs] for _ in range(args.runs)]
        usual, own = map(typical, zip(*runs, strict=True))
        figures = f"{own.seconds * 1e9:,.0f}", f"{own.seconds / usual.seconds:.2f}x"
        row(SHAPES[shape], *figures, f"{own.peak_mib:,.0f}")


if __name__ == "__main__":
    main()
