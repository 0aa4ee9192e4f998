"""The peer: Bytewax folding only each vendor's U and W into ten-minute windows.

    python -m benchmarks.live_bytewax LEDGER.jsonl

It drops no duplicates, pairs no requests and keeps nothing for a restart. It prints the rows seen.
"""

import math
import sys
from datetime import UTC, datetime, timedelta
from typing import Any

import bytewax.operators as op
import orjson
from bytewax.connectors.files import FileSource
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, fold_window
from bytewax.testing import TestingSink, run_main

Pool = tuple[float, float, int]


def add(pool: Pool, row: dict[str, Any]) -> Pool:
    return pool[0] + row["w"] * math.atanh(row["RSI"]), pool[1] + row["w"], pool[2] + 1


def merge(a: Pool, b: Pool) -> Pool:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def main() -> None:
    flow, closed = Dataflow("pools"), []
    lines = op.input("read", flow, FileSource(sys.argv[1], batch_size=1000))
    rows = op.key_on("vendor", op.map("parse", lines, orjson.loads), lambda row: row["vendor"])
    clock = EventClock(lambda row: datetime.fromisoformat(row["iso_utc"]), timedelta(minutes=1))
    windows = TumblingWindower(timedelta(minutes=10), datetime(1970, 1, 1, tzinfo=UTC))
    pools = fold_window("pool", rows, clock, windows, lambda: (0.0, 0.0, 0), add, merge, False)
    op.output("keep", pools.down, TestingSink(closed))
    run_main(flow)
    print(sum(count for _, (_, (_, _, count)) in closed))


if __name__ == "__main__":
    main()
