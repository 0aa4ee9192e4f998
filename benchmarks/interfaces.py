"""Small jobs, and the interfaces other than `run` on large logs."""

import math
import os
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

from .measure import BAKEOFF, arguments, heading, ledger, measure, row, typical


def process(name: str, *command: object, runs: int = 3) -> None:
    usage = typical(measure(*command) for _ in range(runs))
    row(name, f"{usage.seconds:.2f}", f"{usage.peak_mib:,.0f}")


def commands(work: Path, rows: int) -> None:
    heading("Command", "Seconds", "Peak MiB")
    run, small = (BAKEOFF, "run", "--out", work / "out"), ledger("parquet", 10_000)
    process("`--help`", BAKEOFF, "--help", runs=7)
    process("Importing Beam, for comparison", sys.executable, "-c", "import apache_beam", runs=7)
    for form in ("parquet", "csv", "avro", "jsonl"):
        process(f"`run`, 10,000 rows of {form}", *run, ledger(form, 10_000), runs=7)
    if real := os.environ.get("SSM_REAL_DATA"):
        maps = ("--map=vendor=model", "--map=req_id=session_id", "--map=RSI=score", "--scale=1:10")
        process("`run`, WildBench", *run, f"{real}/wildbench/scores.csv", *maps, runs=7)
    for count, log in ((10_000, small), (rows, ledger("parquet", rows))):
        process(f"`check-shards` (four passes), {count:,} rows", BAKEOFF, "check-shards", log)
    measure(sys.executable, "-c", "from benchmarks.interfaces import minutes; minutes()", work)
    process("`merge`, 2 states", BAKEOFF, "merge", *sorted(work.glob("*.avro"))[:2])
    merge = (BAKEOFF, "merge", work / "*.avro", "--out", work / "out")
    process("`merge`, 1,440 states of a minute and 12,000 rows each", *merge)


def minutes() -> None:
    """Writes a day of one-minute states, as `live` would."""
    import numpy as np

    from ssm_transforms.core.fold import fold
    from ssm_transforms.ledger.formats import read_table
    from ssm_transforms.ledger.formats.base import EmptyLog
    from ssm_transforms.ledger.layout import Reading
    from ssm_transforms.ledger.state_file import state_to_bytes
    from ssm_transforms.ledger.validate import validate

    from .make_ledger import START, block

    reading, rng = Reading.of(window="1m"), np.random.default_rng(0)
    layout = reading.layout(EmptyLog(path="rows"))
    for minute in range(1440):
        table = block(rng, (minute * 60 - START % 60) * 50, 3000, 4).to_arrow()
        decisions = validate(read_table(table, reading.wanted), layout).decisions
        state, _ = fold(decisions, reading.settings)
        Path(sys.argv[1], f"{minute:04}.avro").write_bytes(state_to_bytes(state))


def seconds(call: Callable[[], object]) -> float:
    timer = timeit.Timer(call)
    number, _ = timer.autorange()
    return sorted(timer.repeat(3, number))[1] / number


def functions() -> None:
    import numpy as np
    from apache_beam.transforms.combiners import MeanCombineFn

    import ssm_transforms as ssm
    from ssm_transforms.beam import FuseFn

    a = np.random.default_rng(0).uniform(-1, 1, 1_000_000)
    w, few, state, end = a + 1, a[:100], ssm.fuse_init(), 1 - 1e-6
    fuse, mean, values = FuseFn(), MeanCombineFn(), a[:10_000].tolist()
    pairs = [(value, 1.0) for value in values]

    def plain_u(x: np.ndarray) -> np.ndarray:
        return np.arctanh(np.clip(x, -end, end))

    def combine(fn: object, elements: list[object]) -> Callable[[], object]:
        return lambda: fn.extract_output(fn.add_inputs(fn.create_accumulator(), elements))

    cases = {
        "`to_u`, a float": (1, lambda: ssm.to_u(0.5), lambda: math.atanh(min(max(0.5, -end), end))),
        "`fuse_add`, a float": (
            1,
            lambda: ssm.fuse_add(state, 0.5, 2.0),
            lambda: 1.0 + 2.0 * math.atanh(min(max(0.5, -end), end)),
        ),
        "`to_u`, 100 values": (100, lambda: ssm.to_u(few), lambda: plain_u(few)),
        "`to_u`, a million": (len(a), lambda: ssm.to_u(a), lambda: plain_u(a)),
        "`fuse_add`, a million": (
            len(a),
            lambda: ssm.fuse_add(state, a, w),
            lambda: ((w * plain_u(a)).sum(), w.sum()),
        ),
        "`FuseFn`, floats": (len(values), combine(fuse, pairs), combine(mean, values)),
    }
    heading("Function", "ns per value", "`math`, NumPy or `MeanCombineFn`")
    for name, (count, *calls) in cases.items():
        row(name, *(f"{seconds(call) / count * 1e9:,.0f}" for call in calls))


def frames(rows: int) -> None:
    import polars as pl

    from ssm_pipelines import bakeoff

    heading("`bakeoff()`, once imported", "10,000 rows", f"{rows:,} rows")
    logs = [ledger("parquet", count) for count in (10_000, rows)]
    polars = [pl.read_parquet(log) for log in logs]
    sources = {"Parquet files": logs, "Polars": polars}
    sources |= {"pandas": [f.to_pandas() for f in polars], "Arrow": [f.to_arrow() for f in polars]}
    for name, both in sources.items():
        row(name, *(f"{seconds(lambda source=source: bakeoff(source)):.2f} s" for source in both))


def main() -> None:
    args = arguments(__doc__, ["commands", "functions", "frames"])
    rows = 100_000 if args.quick else 2_000_000
    if "commands" in args.cases:
        with tempfile.TemporaryDirectory() as work:
            commands(Path(work), rows)
    if "functions" in args.cases:
        functions()
    if "frames" in args.cases:
        frames(rows)


if __name__ == "__main__":
    main()
