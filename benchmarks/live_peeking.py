"""How often equal vendors get a winner when the running total is read after every window.

    python -m benchmarks.live_peeking [--quick]

The rows go through the steps that `live` uses: validate, fold, merge and the report.
"""

import math

import numpy as np
import pyarrow as pa

from ssm_transforms.core.fold import fold
from ssm_transforms.core.settings import Rules, Settings
from ssm_transforms.core.state import State
from ssm_transforms.ledger.formats import read_table
from ssm_transforms.ledger.formats.base import EmptyLog
from ssm_transforms.ledger.layout import Reading
from ssm_transforms.ledger.validate import validate
from ssm_transforms.report.build import build_report

from .make_ledger import START
from .measure import arguments, heading, row

REQUESTS_PER_WINDOW = 50
EXTREME_SHARE, EXTREME_U = 0.01, math.atanh(1 - 1e-6)
READING = Reading(Settings(window_s=1))


def scores(rng: np.random.Generator, requests: int, vendors: int, extremes: bool) -> np.ndarray:
    """In u-space, with the same expected value for every vendor."""
    u = rng.normal(0.5, 0.5, (requests, 1)) + rng.normal(0, 0.3, (requests, vendors))
    if extremes:
        # The first vendor now and then scores -1, and makes up for it the rest of the time. So it
        # looks ahead until its first disasters have come.
        bonus = EXTREME_SHARE * (EXTREME_U + 0.5) / (1 - EXTREME_SHARE)
        u[:, 0] = np.where(rng.random(requests) < EXTREME_SHARE, -np.inf, u[:, 0] + bonus)
    return u


def names_a_winner(u: np.ndarray, rules: Rules) -> bool:
    request, vendor = np.indices(u.shape).reshape(2, -1)
    second = START + request // REQUESTS_PER_WINDOW
    columns = {"iso_utc": second, "vendor": vendor, "req_id": request, "RSI": np.tanh(u).ravel()}
    batch = read_table(pa.table(columns), READING.wanted)
    windows, _ = fold(
        validate(batch, READING.layout(EmptyLog(path=""))).decisions, READING.settings
    )
    total = State(Settings(), manifests=windows.manifests, outcomes=windows.outcomes)
    for key in sorted(windows.groups):
        total = total.merge(State(Settings(), {key._replace(window=None): windows.groups[key]}))
        if build_report(total, rules)["groups"][0]["winner"]:
            return True
    return False


def false_winners(runs: int, windows: int, vendors: int, extremes: bool, anytime: bool) -> float:
    rng, requests = np.random.default_rng(2026), windows * REQUESTS_PER_WINDOW
    ledgers = (scores(rng, requests, vendors, extremes) for _ in range(runs))
    return sum(names_a_winner(u, Rules(sequential=anytime)) for u in ledgers) / runs


def main() -> None:
    runs, windows = (20, 20) if arguments(__doc__).quick else (500, 100)
    heading(f"{runs} runs of {windows} windows", "`live`", "A fixed-sample test at each look")
    cases = {
        "2 equal vendors": (2, False),
        "4 equal vendors": (4, False),
        "2 equal vendors, 1% of one's scores at -1": (2, True),
    }
    for name, case in cases.items():
        row(
            name,
            *(f"{false_winners(runs, windows, *case, anytime):.1%}" for anytime in (True, False)),
        )


if __name__ == "__main__":
    main()
