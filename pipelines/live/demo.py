"""Synthetic shadow traffic, and the pooler that watches it: `python -m ssm_pipelines.live.demo`.

The three vendors and all their scores are made up. `synthetic-b` is built to be a little better.
"""

import contextlib
import itertools
import logging
import math
import random
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ssm_transforms import LedgerWriter

from ..cli import cli

# Each vendor's skill in u-space, its median latency in ms, and its cost per token.
VENDORS = {
    "synthetic-a": (0.00, 420, 1e-6),
    "synthetic-b": (0.06, 650, 3e-6),
    "synthetic-c": (-0.08, 300, 5e-7),
}
REQUESTS_PER_S = 50
SEED = 0


def answers(rng: random.Random, request: int) -> Iterator[dict[str, Any]]:
    """Every vendor's decision on one request. Its difficulty matters more than their skill."""
    ease = rng.gauss(0.6, 0.5)
    for vendor, (skill, lat_ms, price) in VENDORS.items():
        tokens = round(rng.lognormvariate(6, 0.5))
        yield {
            "vendor": vendor,
            "svc": "chat",
            "req_id": f"request-{request}",
            "RSI": round(math.tanh(ease + skill + rng.gauss(0, 0.3)), 6),
            "g": round(rng.uniform(0.85, 1), 3),
            "tokens": tokens,
            "lat_ms": round(lat_ms * rng.lognormvariate(0, 0.3)),
            "cost_unit": tokens * price,
        }


def generate(ledger: Path, stop: threading.Event) -> None:
    rng, start = random.Random(SEED), time.monotonic()
    with LedgerWriter(ledger) as writer:
        for request in itertools.count():
            if stop.wait(start + request / REQUESTS_PER_S - time.monotonic()):
                return
            for decision in answers(rng, request):
                writer.log(**decision)


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--folder", type=Path, help="A new folder in which to keep the ledger and results.")
@click.argument("live_options", nargs=-1, type=click.UNPROCESSED)
def demo(folder: Path | None, live_options: tuple[str, ...]) -> None:
    """Write synthetic traffic and pool it, until Ctrl-C. Other options go to `live`."""
    with contextlib.ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        stop = threading.Event()
        traffic = threading.Thread(target=generate, args=[folder / "logs/synthetic.jsonl", stop])
        traffic.start()
        stack.callback(traffic.join)
        stack.callback(stop.set)
        click.echo(
            f"Synthetic traffic: {REQUESTS_PER_S} requests a second, each to three made-up "
            "vendors. A winner takes about half a minute. Ctrl-C stops.",
            err=True,
        )
        paths = [str(folder / "logs"), "--out", str(folder / "out")]
        cli(["live", *paths, "--window", "2s", "--max-delay", "1s", *live_options])


if __name__ == "__main__":
    logging.basicConfig(level=logging.ERROR)  # as in cli.main
    demo()
