"""Rows at fixed instants, and jobs to read them."""

import json
import time
from pathlib import Path

from ssm_pipelines.live.job import Job
from ssm_pipelines.live.store import Store
from ssm_transforms.beam.streaming_slices import Timing
from ssm_transforms.core.settings import Rules, Settings
from ssm_transforms.ledger.layout import Reading

NOON = 1_789_992_000  # 2026-09-21T12:00:00Z


def row(second, request=None, vendor="A", score=0.5, **more):
    named = {"req_id": f"r{second if request is None else request}"}
    return {"iso_utc": NOON + second, "vendor": vendor, **named, "RSI": score, **more}


def lines(*rows):
    return "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in rows)


def append(path, *rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("a") as file:
        file.write(lines(*rows))


def job_for(source, out, window_s=60, delay_s=10, **more):
    return Job(
        **{
            "sources": ((None, str(source)),),
            "store": Store(str(out)),
            "reading": Reading(Settings(window_s=window_s)),
            "rules": Rules(sequential=True),
            "timing": Timing(window_s, delay_s),
            "idle_s": 3600,
            "launched": time.time(),
        }
        | more
    )


def load(path):
    return json.loads(Path(path).read_bytes())


def json_lines(path):
    return list(map(json.loads, Path(path).read_bytes().splitlines()))


def counts(out):
    return {fate: n for fate, n in load(Path(out, "report.json"))["rows"].items() if n}


def window_groups(out):
    paths = sorted(Path(out).glob("windows/*.json"))
    return [group for path in paths for group in load(path)["groups"]]


def pooled_by_window(out):
    """By the minutes and seconds of each window's start."""
    return {
        group["window"]["start"][14:19]: sum(vendor["n"] for vendor in group["vendors"])
        for group in window_groups(out)
    }
