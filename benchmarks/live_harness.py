"""Traffic for `live`, and the means to start, watch and kill it. The tests use these too."""

import contextlib
import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from .make_ledger import block

if TYPE_CHECKING:
    from localcluster.kafka import Broker

VENDORS = 4
ROWS_PER_S = 50 * VENDORS  # in the event time of make_ledger


def ordered(rows: int, first: int = 0) -> pl.DataFrame:
    """About so many rows with every ledger column, in order of time."""
    rng = np.random.default_rng(first)
    return block(rng, first // VENDORS, rows // VENDORS, VENDORS).sort("iso_utc")


def untidy_lines(rows: int) -> list[bytes]:
    """JSON lines, with a sprinkling of late, broken and conflicting ones."""
    lines, rng = ordered(rows).write_ndjson().encode().splitlines(), random.Random(0)
    for at in range(len(lines) - 1, 30 * ROWS_PER_S, -997):
        twin = json.dumps(json.loads(lines[at]) | {"RSI": 0.125}).encode()
        lines.insert(at, rng.choice([lines[at - 30 * ROWS_PER_S], lines[at][:99], twin]))
    return lines


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "ssm_pipelines", "live", *map(str, arguments)]


@contextlib.contextmanager
def running(*arguments: object, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving the block is `kill -9`."""
    with (
        log.open("ab") as output,
        subprocess.Popen(command(*arguments), stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def wait_for(
    condition: Callable[[], object], process: subprocess.Popen[bytes] | None = None
) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if process and process.poll() is not None:
            raise RuntimeError(f"live ended with status {process.returncode}")
        if time.monotonic() > deadline:
            raise TimeoutError("live made no progress")
        time.sleep(0.005)


def rows_read(out: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        status = json.loads((out / ".live/status.json").read_bytes())
        return sum(pulse["rows_read"] for pulse in status["pulses"].values())
    return 0


def kill_repeatedly(
    arguments: Sequence[object], out: Path, feed: Callable[[int], None], kills: int
) -> None:
    """Feeds instalments 0 to `kills`, and kills the job while it works on each but the last."""
    rng = random.Random(1)

    def newest_entry() -> str:
        return max((path.name for path in out.glob(".live/journal/*")), default="")

    for instalment in range(kills):
        before = newest_entry()
        feed(instalment)
        with running(*arguments, "--out", out, log=out.with_suffix(".log")) as process:
            wait_for(lambda before=before: newest_entry() > before, process)
            time.sleep(rng.uniform(0, 0.5))
    feed(kills)


def file_instalments(folder: Path, lines: list[bytes], count: int) -> Callable[[int], None]:
    """Deals the lines out to three files. An instalment ends in the middle of a line."""
    folder.mkdir()
    texts = [b"\n".join(lines[at::3]) + b"\n" for at in range(3)]

    def feed(number: int) -> None:
        for at, text in enumerate(texts):
            with (folder / f"{at}.jsonl").open("ab") as file:
                file.write(text[len(text) * number // count : len(text) * (number + 1) // count])

    return feed


def kafka_instalments(
    broker: "Broker", topic: str, lines: list[bytes], count: int
) -> Callable[[int], None]:
    share = len(lines) // count + 1
    return lambda number: broker.produce(topic, lines[number * share : (number + 1) * share])


def published(out: Path) -> dict[str, object]:
    """The files that kills must not change. Rejected and late rows may come in any order."""
    paths = [out / "report.json", out / "state.avro", *out.glob("windows/*")]
    files: dict[str, object] = {path.name: path.read_bytes() for path in paths}
    for name in ("rejects.jsonl", "late/rows.jsonl"):
        files[name] = sorted((out / name).read_bytes().splitlines())
    return files
