"""Logs that are bound by the reader: the whole job beside reading its columns alone."""

import sys
import tempfile
from pathlib import Path

from .measure import BAKEOFF, DATA, arguments, heading, measure, row, typical, warm

GZIP_ROWS, WIDE_ROWS = 2_000_000, 10_000
# The shape in readers.py, the format, the rows and the files.
CASES = {
    "csv.gz": ("gzip", "csv", GZIP_ROWS, 4),
    "jsonl.gz": ("gzip", "jsonl", GZIP_ROWS, 4),
    "one-jsonl.gz": ("gzip", "jsonl", GZIP_ROWS, 1),
    **{
        f"wide-{form}": ("unread 200 kB column", form, WIDE_ROWS, 1)
        for form in ("parquet", "csv", "avro", "jsonl")
    },
}


def make(folder: str, shape: str, form: str, rows: str, files: str) -> None:
    import numpy as np

    from .make_ledger import block
    from .readers import SHAPES, WIDE_EVERY

    rng, requests = np.random.default_rng(0), int(rows) // int(files) // 4
    requests *= 1 if shape == "gzip" else WIDE_EVERY
    for at in range(int(files)):
        SHAPES[shape](block(rng, at * requests, requests, 4), Path(folder, f"{at}.{form}"))


def read(folder: str) -> None:
    """On as many threads as the job has."""
    from ssm_pipelines.tuning import tune_process

    tune_process()
    from ssm_transforms.ledger.inputs import Inputs
    from ssm_transforms.ledger.layout import Reading
    from ssm_transforms.threads import default_threads, in_threads

    tasks = Inputs.find([folder], Reading()).tasks()
    list(in_threads(lambda task: sum(1 for _ in task.batches({})), tasks, default_threads()))


def call(function: str, *args: object) -> tuple[object, ...]:
    """In a process of its own, so that this one stays small."""
    script = f"import sys; from benchmarks.bound import {function}; {function}(*sys.argv[1:])"
    return sys.executable, "-c", script, *args


def main() -> None:
    args = arguments(__doc__, CASES)
    heading("Log", "Reading alone, s", "Whole job, s", "Peak MiB")
    DATA.mkdir(parents=True, exist_ok=True)
    for shape, form, rows, files in map(CASES.__getitem__, args.cases):
        count = rows // 20 if args.quick else rows
        with tempfile.TemporaryDirectory(dir=DATA) as logs, tempfile.TemporaryDirectory() as out:
            measure(*call("make", logs, shape, form, count, files))
            warm(Path(logs))
            commands = call("read", logs), (BAKEOFF, "run", logs, "--out", out)
            runs = [[measure(*command) for command in commands] for _ in range(args.runs)]
        alone, whole = map(typical, zip(*runs, strict=True))
        figures = f"{alone.seconds:.1f}", f"{whole.seconds:.1f}", f"{whole.peak_mib:,.0f}"
        row(f"{form}, {shape}, {count:,} rows in {files}", *figures)


if __name__ == "__main__":
    main()
