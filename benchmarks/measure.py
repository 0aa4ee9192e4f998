"""What the benchmarks share: generated ledgers, timed processes and Markdown tables."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

BAKEOFF = Path(sys.executable).with_name("ssm-bakeoff")
DATA = Path(os.environ.get("SSM_BENCH_DATA") or Path(__file__).parents[1] / ".cache/bench")


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float  # at least this process's own peak, so keep this one small
    stdout: bytes


def measure(*command: object) -> Usage:
    """One whole process, which must succeed."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{stderr.read().decode()[-2000:]}")
        return Usage(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stdout.read()
        )


def typical(runs: Iterable[Usage]) -> Usage:
    """The median times, and the highest peak."""
    seconds, cpu_seconds, peaks, outputs = zip(*runs, strict=True)
    return Usage(statistics.median(seconds), statistics.median(cpu_seconds), max(peaks), outputs[0])


def ledger(form: str, rows: int) -> Path:
    """A folder from make_ledger.py, which is kept for the next time."""
    folder = DATA / f"{form}-{rows}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        measure(
            sys.executable, "-m", "benchmarks.make_ledger", draft, "--rows", rows, "--format", form
        )
        draft.rename(folder)
    return folder


def warm(folder: Path) -> None:
    """Finishes pending writes, and brings the files into the page cache."""
    os.sync()
    for path in folder.iterdir():
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


def arguments(about: str | None, cases: Iterable[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
    parser.add_argument("--runs", type=int, default=3, help="of each large job")
    parser.add_argument("cases", nargs="*", default=list(cases), help="default: %(default)s")
    return parser.parse_args()


def heading(*names: str) -> None:
    print()
    row(*names)
    row("---", *["--:"] * (len(names) - 1))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
