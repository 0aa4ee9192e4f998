"""Writes shadow_traffic.csv. The data is synthetic: no real vendor was measured."""

import csv
import math
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 9, 21, 9, tzinfo=UTC)
# Skill in each service, in u-space; median latency in ms; cost per 1,000 tokens; failure rate.
VENDORS = {
    "alder": ({"chat": 0.30, "search": 0.24, "tools": 0.30}, 1400, 0.015, 0.005),
    "birch": ({"chat": 0.17, "search": 0.36, "tools": 0.18}, 650, 0.004, 0.005),
    "cedar": ({"chat": 0.12, "search": 0.05, "tools": 0.10}, 900, 0.008, 0.03),
    "dogwood": ({"chat": 0.0, "search": -0.05, "tools": -0.15}, 300, 0.001, 0.01),
}
COLUMNS = "iso_utc svc req_id vendor RSI g tokens lat_ms cost_unit error".split()  # noqa: SIM905


def rows(rng: random.Random) -> list[list[object]]:
    found: list[list[object]] = []
    for request in range(600):
        time = f"{START + timedelta(seconds=36 * request):%Y-%m-%dT%H:%M:%SZ}"
        svc, ease = rng.choice(["chat", "search", "tools"]), rng.gauss(0.4, 0.5)
        g = rng.choice([1, 1, 1, 0.9, 0.8])
        for vendor, (skill, lat_ms, price, failure_rate) in VENDORS.items():
            tokens = round(rng.lognormvariate(6, 0.5))
            rsi = round(math.tanh(ease + skill[svc] + rng.gauss(0, 0.25)), 3)
            latency, cost = round(lat_ms * rng.lognormvariate(0, 0.4)), price * tokens / 1000
            result = [rsi, g, tokens, latency, f"{cost:.6f}", ""]
            if rng.random() < failure_rate:
                result = ["", "", "", "", "", "timeout"]
            found.append([time, svc, f"r{request:03}", vendor, *result])
    return found


if __name__ == "__main__":
    with Path(__file__).with_name("shadow_traffic.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows(random.Random(1))])
