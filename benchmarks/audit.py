"""LedgerWriter, `stamp`, `anchor` and `verify`, beside a plain loop that checks the same stamps.

python -m benchmarks.audit [--quick]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .measure import BAKEOFF, Usage, arguments, heading, measure, row

FORMATS = ("jsonl", "csv", "avro", "parquet")
# Digest and chain only: it is spared the clock fields, stored columns and manifest.
PLAIN_LOOP = """
import hashlib, json, sys, rfc8785
chain = "0" * 64
for line in open(sys.argv[1], "rb"):
    row = json.loads(line)
    core, _, link = row.pop("stamp").rpartition("|")
    digest = hashlib.sha256(rfc8785.dumps({k: v for k, v in row.items() if v is not None}))
    chain = hashlib.sha256(f"{chain}|{core}".encode()).hexdigest()
    assert core.endswith(digest.hexdigest()) and link == chain
"""
# In a process of its own, since a child's peak memory starts from its parent's.
MAKE_LOG = """
import sys, numpy, benchmarks.make_ledger as make
rows = make.block(numpy.random.default_rng(0), 0, int(sys.argv[2]) // 4, 4)
rows.drop("stamp").write_parquet(sys.argv[1])
print(len(rows))
"""


def writer_microseconds(path: Path, decisions: int) -> float:
    """The median of five rounds."""
    from ssm_transforms import LedgerWriter

    rounds = []
    with LedgerWriter(path) as writer:
        for _ in range(5):
            start = time.perf_counter()
            for at in range(decisions):
                writer.log(
                    vendor="vendor-01",
                    svc="chat",
                    req_id=f"{at:032x}",
                    item_id=0,
                    seed=7,
                    RSI=at / decisions,
                    w=1.0,
                    g=0.8,
                    tokens=412,
                    lat_ms=310.5,
                    cost_unit=0.000824,
                    m=0.75,
                )
            rounds.append((time.perf_counter() - start) / decisions * 1e6)
    return statistics.median(rounds)


def print_commands(folder: Path, size: int) -> None:
    log = folder / "log.parquet"
    rows = int(subprocess.check_output([sys.executable, "-c", MAKE_LOG, log, str(size)]))
    ledgers = {suffix: folder / f"ledger.{suffix}" for suffix in FORMATS}

    def show(name: str, figures: Usage, plain: float | None = None) -> None:
        seconds, cpu, megabytes, _ = figures
        ratio = f"{plain / seconds:.1f}x" if plain else ""
        row(name, f"{rows:,}", f"{seconds:.2f}", f"{cpu:.2f}", f"{megabytes:.0f}", ratio)

    for suffix, ledger in ledgers.items():
        show(f"`stamp`, Parquet to {suffix}", measure(BAKEOFF, "stamp", log, "--out", ledger))
    plain = measure(sys.executable, "-c", PLAIN_LOOP, ledgers["jsonl"])
    show("Plain loop, jsonl", plain)
    for suffix, ledger in ledgers.items():
        show(f"`verify`, {suffix}", measure(BAKEOFF, "verify", ledger), plain[0])
    show("`anchor`, jsonl", measure(BAKEOFF, "anchor", ledgers["jsonl"]))


def main() -> None:
    quick = arguments(__doc__).quick
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        heading("Command", "Rows", "Seconds", "CPU seconds", "Peak MiB", "Against the loop")
        for size in (1_000,) if quick else (1_000, 600_000):
            print_commands(folder, size)
        heading("`LedgerWriter`", "Microseconds a decision")
        for suffix in FORMATS[:3]:
            each = writer_microseconds(folder / f"service.{suffix}", 1_000 if quick else 10_000)
            row(suffix, f"{each:.1f}")


if __name__ == "__main__":
    main()
