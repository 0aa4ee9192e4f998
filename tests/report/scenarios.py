"""Reports of every shape, each from a real run on a small synthetic ledger."""

import json
from functools import cache
from pathlib import Path

import pyarrow as pa

from benchmarks.report import ledger
from ssm_pipelines import bakeoff
from ssm_transforms.core.manifest import Manifest
from ssm_transforms.core.settings import NoWorse, Rules, Settings
from ssm_transforms.core.state import State
from ssm_transforms.report.build import build_report

EXAMPLE = Path(__file__).parents[2] / "examples" / "shadow_traffic.csv"
HOSTILE = [
    *("<script>alert(1)</script>", "=1+1", "a|b", "../x", "[red]", "模型"),
    *('<a href="#x">%{x}</a>', "**b** `c` &amp;", "</script><!--", "2026-01-01"),
]
STEERING = "clear\x1b[2J\nthe\u202escreen"


def rows(vendors=("a", "b", "c"), windows=1, requests=60):
    return ledger(vendors, windows, requests).to_pylist()


def run(found, **options):
    return bakeoff(pa.Table.from_pylist(found), **options)


def hostile():
    found = rows([*HOSTILE[1:], STEERING, HOSTILE[0]], windows=3)
    for row in found:
        row |= {"<b>by</b>": HOSTILE[row["req_id"] % 3], "=<i>m</i>": 1.0, "seed": HOSTILE[0]}
    return run(
        found,
        by="<b>by</b>",
        overlay="=<i>m</i>",
        window="1m",
        manifest=Manifest({"note": HOSTILE[0]}),
        no_worse=NoWorse(HOSTILE[0], HOSTILE[1], 0.1),
    )


def manifests():
    both = [Manifest({"traffic": "frozen_eval_set"}), Manifest({"gate": {"mode": "u_scale"}})]
    found = [row | {"manifest": both[row["req_id"] % 2].hash} for row in rows(windows=3)]
    return run(found, manifest=both, window="1m")


def failing(*vendors):
    failed, scored = {"RSI": None, "error": "timeout"}, {"error": None}
    return run([row | (failed if row["vendor"] in vendors else scored) for row in rows()])


def lossy():
    found = rows()
    return run([*found, *found[:5], found[0] | {"RSI": 87.0}, *[found[1] | {"RSI": None}] * 9])


def pass_fail():
    found = [row | {"RSI": float(row["RSI"] > 0.3), "g": 1.0} for row in rows(windows=4)]
    return run(found, scale=(0, 1), window="1m")


SCENARIOS = {
    "example": lambda: bakeoff(EXAMPLE, by="svc", window="1h"),
    "two vendors": lambda: run(rows("ab")),
    "forty vendors": lambda: run(rows([f"lab/model-{at:02}-instruct" for at in range(40)])),
    "thousand windows": lambda: run(rows("ab", 1000, 3000), window="1m"),
    "no scores": lambda: bakeoff(EXAMPLE, no_scores=True, by="svc", window="2h"),
    "sequential": lambda: bakeoff(EXAMPLE, sequential=True, ungated=True),
    "gate": lambda: bakeoff(EXAMPLE, by="svc", no_worse=NoWorse("birch", "alder", 0.05, 0.02, 900)),
    "manifests": manifests,
    "one vendor": lambda: run(rows("a")),
    "one request": lambda: run(rows(requests=1), window="1h"),
    "one vendor fails": lambda: failing("c"),
    "all vendors fail": lambda: failing("a", "b", "c"),
    "no request ids": lambda: bakeoff(ledger("abc", 1, 60).select(["vendor", "RSI"])),
    "nothing shared": lambda: run([row | {"req_id": at} for at, row in enumerate(rows())]),
    "pass or fail": pass_fail,
    "lossy": lossy,
    "no groups": lambda: build_report(State(Settings(window_s=60)), Rules(sequential=True)),
    "hostile": hostile,
}
SMALL = [name for name in SCENARIOS if name != "thousand windows"]


@cache
def report(name):
    """As read back from report.json."""
    return json.loads(json.dumps(dict(SCENARIOS[name]())))


def wildbench(real_data):
    columns = {"vendor": "model", "req_id": "session_id", "RSI": "score"}
    return bakeoff(real_data / "wildbench/scores.csv", map=columns, scale=(1, 10))


def llmperf(real_data):
    log, columns = real_data / "llmperf/requests.csv", {"error": "error_code"}
    return bakeoff(log, map=columns, overlay="ttft_s", by="model_size", no_scores=True)
