"""How fast `live` pools, how soon a window appears, and what kills and ten minutes do to it.

    python -m benchmarks.live [speed] [kafka] [delay] [kills] [soak] [--quick]

With no names, the first three. `speed` needs bytewax and orjson; `kafka` and `kills` need Java.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import psutil

from localcluster.kafka import Broker
from ssm_pipelines.live.store import window_stem
from ssm_transforms.core.windows import iso_utc

from . import live_harness as harness
from .make_ledger import START
from .measure import arguments, heading, measure, row

Rows = Iterator[tuple[str, str]]
WINDOW_S = 600
WINDOW_ROWS = WINDOW_S * harness.ROWS_PER_S


def rate(rows: int, seconds: float) -> str:
    return f"{rows / seconds / 1e6:.2f}M rows/s ({rows:,} rows, {seconds:.1f} s with start-up)"


def drain(*options: object) -> float:
    return measure(*harness.command(*options, "--drain")).seconds


def timed_drain(source: object, out: Path, rows: int) -> float:
    seconds = drain(source, "--out", out, "--window", "10m")
    counts = json.loads((out / "report.json").read_bytes())["rows"]
    assert counts["pooled"] + counts["duplicates"] == rows, counts
    return seconds


def speed(work: Path, quick: bool) -> Rows:
    ledger, rows = work / "ledger.jsonl", 0
    with ledger.open("wb") as file:
        for first in range(0, 500_000 if quick else 6_000_000, 500_000):
            frame = harness.ordered(500_000, first)
            frame.write_ndjson(file)
            rows += len(frame)
    ours = timed_drain(ledger, work / "out", rows)
    peer = measure(sys.executable, "-m", "benchmarks.live_bytewax", ledger)
    assert int(peer.stdout) == rows
    yield "`live` from JSON Lines", rate(rows, ours)
    yield "Bytewax, the pools alone", rate(rows, peer.seconds)
    yield "Ratio", f"{peer.seconds / ours:.1f}x"


def kafka(work: Path, quick: bool) -> Rows:
    lines = harness.ordered(200_000 if quick else 2_000_000).write_ndjson().encode().splitlines()
    with Broker(work / "broker") as broker:
        broker.create_topic("ledger", 8)
        broker.produce("ledger", lines)
        seconds = timed_drain(f"kafka://{broker.address}/ledger", work / "out", len(lines))
    yield "`live` from Kafka, 8 partitions, broker on the same cores", rate(len(lines), seconds)


def delay(work: Path, quick: bool) -> Rows:
    """From writing the row that closes a window until the window's report can be read."""
    ledger, out, delays = work / "ledger.jsonl", work / "out", []
    frame = harness.ordered((3 if quick else 8) * WINDOW_ROWS)
    options = ["--out", out, "--window", "10m", "--idle-timeout", "1h"]
    ledger.touch()
    written = 0
    with harness.running(ledger, *options, log=work / "log") as job, ledger.open("ab", 0) as file:
        for end_s in range(START - START % WINDOW_S + 2 * WINDOW_S, 2 * START, WINDOW_S):
            closing = frame["iso_utc"].search_sorted(iso_utc(end_s + 120))
            if closing == len(frame):
                break
            file.write(frame[written:closing].write_ndjson().encode())
            harness.wait_for(lambda rows=closing: harness.rows_read(out) == rows, job)
            report = out / f"windows/{window_stem(end_s - WINDOW_S)}.json"
            assert not report.exists()
            start, written = time.perf_counter(), closing + 1
            file.write(frame[closing:written].write_ndjson().encode())
            harness.wait_for(report.exists, job)
            delays.append(time.perf_counter() - start)
    figures = (
        f"median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s of {len(delays)}"
    )
    yield f"From closing to output, windows of {WINDOW_ROWS:,} rows", figures


def kills(work: Path, quick: bool) -> Rows:
    count = 3 if quick else 20
    lines = harness.untidy_lines(30_000 * (count + 1))
    options = ["--window", "5s", "--max-delay", "2s", "--idle-timeout", "1h"]
    with Broker(work / "broker") as broker:
        broker.create_topic("ledger", 4)
        feeds = {
            "files": (work / "logs", harness.file_instalments(work / "logs", lines, count + 1)),
            "Kafka": (
                f"kafka://{broker.address}/ledger",
                harness.kafka_instalments(broker, "ledger", lines, count + 1),
            ),
        }
        for name, (source, feed) in feeds.items():
            killed, calm = work / f"{name}-killed", work / f"{name}-calm"
            harness.kill_repeatedly([source, *options], killed, feed, count)
            for out in (killed, calm):
                drain(source, *options, "--out", out)
            ours, expected = harness.published(killed), harness.published(calm)
            assert ours == expected, "the kills changed the results"
            assert json.loads((calm / "report.json").read_bytes())["rows"]["read"] == len(lines)
            figures = f"all {len(ours):,} files equal an undisturbed run's ({len(lines):,} rows)"
            yield f"{count} times `kill -9`, from {name}", figures


def soak(work: Path, quick: bool) -> Rows:
    """2,000 rows a second in one-second windows, into a log that is rotated every stretch."""
    stretch_s, out, logs = 5 if quick else 60, work / "out", work / "logs"
    logs.mkdir()
    options = ["--out", out, "--window", "1s", "--max-delay", "1s"]
    with harness.running(logs, *options, log=work / "log") as job:
        harness.wait_for((out / "report.json").exists, job)
        process, start = psutil.Process(job.pid), time.time()
        cpu_s, windows = sum(process.cpu_times()[:2]), 0
        for stretch in range(10):
            with (logs / "ledger.jsonl").open("ab", 0) as file:
                for tick in range(4 * stretch * stretch_s, 4 * (stretch + 1) * stretch_s):
                    time.sleep(max(start + tick / 4 - time.time(), 0))
                    now = pl.lit(iso_utc(int(time.time())))
                    frame = harness.ordered(500, 500 * tick).with_columns(iso_utc=now)
                    file.write(frame.write_ndjson().encode())
            (logs / "ledger.jsonl").replace(logs / "ledger.jsonl.1")
            cpu_before, windows_before = cpu_s, windows
            cpu_s, windows = sum(process.cpu_times()[:2]), len(list(out.glob("windows/*.json")))
            cost_ms = 1000 * (cpu_s - cpu_before) / max(windows - windows_before, 1)
            yield (
                f"Soak, after {(stretch + 1) * stretch_s} s",
                f"{process.memory_info().rss / 1e6:.0f} MB, {cost_ms:.0f} ms of CPU a window, "
                f"{windows} windows, {len(list(out.glob('.live/journal/*')))} journal entries",
            )


def main() -> None:
    parts = {part.__name__: part for part in (speed, kafka, delay, kills, soak)}
    args = arguments(__doc__, ["speed", "kafka", "delay"])
    heading("Measure", "Result")
    for part in [parts[name] for name in args.cases]:
        with tempfile.TemporaryDirectory() as work:
            for name, figures in part(Path(work), args.quick):
                row(name, figures)


if __name__ == "__main__":
    main()
