"""Each reader alone, on one thread: CPU time per row for the columns that a bake-off reads.

python -m benchmarks.readers [--quick]
"""

import gzip
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from ssm_transforms.ledger.formats import find_files, open_log, scan
from ssm_transforms.ledger.layout import Reading

from .make_ledger import block, write
from .measure import arguments, heading, row

FORMATS = ("parquet", "csv", "avro", "jsonl")
SMALL_ROWS = 10_000
FILE_ROWS = 4_000  # 20 million rows in 5,000 files
WIDE_EVERY = 500  # one row in so many is kept, and made wide
RUNS = 3

Shape = Callable[[pl.DataFrame, Path], None]


def small(frame: pl.DataFrame, path: Path) -> None:
    write(frame[:SMALL_ROWS], path)


def many_files(frame: pl.DataFrame, path: Path) -> None:
    for index, part in enumerate(frame.iter_slices(FILE_ROWS)):
        write(part, path.with_stem(f"part-{index}"))


def bad_rows(frame: pl.DataFrame, path: Path) -> None:
    """One row in a hundred has text for its score. In text formats half of those are cut short."""
    bad = pl.int_range(pl.len()) % 100 == 99
    write(frame.with_columns(RSI=pl.when(bad).then(pl.lit("oops")).otherwise("RSI")), path)
    if path.suffix in (".csv", ".jsonl"):
        lines = path.read_bytes().splitlines(keepends=True)
        first = 100 if path.suffix == ".csv" else 99
        lines[first::200] = [line[:100] + b"\n" for line in lines[first::200]]
        path.write_bytes(b"".join(lines))


def long_numbers(frame: pl.DataFrame, path: Path) -> None:
    write(frame.with_columns(pl.col("RSI", "RSI_env", "U_dec", "lat_ms") / 3), path)


def gzipped(frame: pl.DataFrame, path: Path) -> None:
    write(frame, path)
    with path.open("rb") as plain, gzip.open(f"{path}.gz", "wb", compresslevel=1) as packed:
        shutil.copyfileobj(plain, packed)
    path.unlink()


def wide(frame: pl.DataFrame, path: Path) -> None:
    rows = len(frame) // WIDE_EVERY
    prompts = pl.Series([f"{at:7} words, " * 13_334 for at in range(rows)])
    write(frame[:rows].with_columns(prompt=prompts), path)


SHAPES: dict[str, Shape] = {
    "one large file": write,
    f"files of {FILE_ROWS:,} rows": many_files,
    "1% bad rows": bad_rows,
    "17-digit numbers": long_numbers,
    "gzip": gzipped,
    "unread 200 kB column": wide,
    f"{SMALL_ROWS:,} rows, general parser": small,
}


def ns_per_row(folder: Path) -> float:
    wanted, runs = Reading().wanted, []
    for _ in range(RUNS + 1):  # the first loads the code
        started = time.process_time()
        splits = [
            split for path in find_files(str(folder)) for split in open_log(path, wanted).splits()
        ]
        rows = sum(len(batch) for split in splits for batch in split.read())
        runs.append((time.process_time() - started) / rows * 1e9)
    return statistics.median(runs[1:])


def main() -> None:
    rows = 100_000 if arguments(__doc__).quick else 400_000
    frame = block(np.random.default_rng(0), 0, rows // 4, 4)
    heading("CPU ns per row", *FORMATS)
    for name, shape in SHAPES.items():
        # What a process of its own would choose for a small job, and for a large one.
        scan.BULK_BYTES = 1 << 62 if shape is small else 0
        figures = []
        for suffix in FORMATS:
            with tempfile.TemporaryDirectory() as folder:
                shape(frame, Path(folder, f"ledger.{suffix}"))
                figures.append(f"{ns_per_row(Path(folder)):,.0f}")
        row(name, *figures)


if __name__ == "__main__":
    main()
