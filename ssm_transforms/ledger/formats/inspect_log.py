"""Inspect AI's logs. A task's sample is a request, and each epoch is one of its items."""

import math
from functools import partial
from typing import Any

from ...errors import BakeoffError
from ..batch import Wanted
from .base import EmptyLog, Log
from .json_items import Source, item_log
from .json_stream import dig
from .scorers import choose

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "no": 0.0}


def is_header(document: object) -> bool:
    return all(isinstance(dig(document, "eval", key), str) for key in ("task", "model"))


def inspect_log(
    path: str, wanted: Wanted, scorer: str | None, source: Source, header: dict[str, Any]
) -> Log:
    if next(source(), None) is None:
        if header.get("status") == "success":
            raise BakeoffError("holds no samples", "run the task without --no-log-samples")
        return EmptyLog(path=path)  # the run stopped, or has only just begun
    spec = header["eval"]
    run = {key: spec.get(key) for key in ("model", "task", "task_id", "created")}
    # A job that reads no scores, or maps them from another field, has no choice to make.
    name = choose(scorer, (_scores(row) for row, _ in source())) if "RSI" in wanted else None
    scored = bool(name or spec.get("scorers"))
    return item_log(path, wanted, source, partial(_fields, run, name, scored))


def _fields(
    run: dict[str, Any], score: str | None, scored: bool, sample: dict[str, Any]
) -> dict[str, Any]:
    usage = dig(sample, "model_usage", run["model"])  # other models there are graders and helpers
    seconds = sample.get("working_time") or sample.get("total_time")
    error = sample.get("error")
    value = "invalidated" if sample.get("invalidation") else _scores(sample).get(score or "")
    return {
        "vendor": run["model"],
        "svc": run["task"],
        "req_id": sample.get("id"),
        # A retried task keeps its task_id, so its samples replace the failed ones. A new run adds.
        "item_id": f"{run['task_id']}/{sample.get('epoch')}".removesuffix(".0"),
        "iso_utc": sample.get("started_at") or _first_event(sample) or run["created"],
        "error": (error.get("message") or "error") if isinstance(error, dict) else error,
        "tokens": dig(usage, "total_tokens"),
        "lat_ms": _milliseconds(seconds),
        "cost_unit": dig(usage, "total_cost"),
    } | ({"RSI": value} if scored else {})


def _milliseconds(seconds: Any) -> object:
    try:
        return round(float(seconds) * 1000, 6)
    except (TypeError, ValueError, OverflowError):
        return seconds  # missing, or to be rejected as it is spelt


def _first_event(sample: dict[str, Any]) -> object:
    events = sample.get("events")
    return dig(events[0], "timestamp") if isinstance(events, list) and events else None


def _scores(sample: object) -> dict[str, object]:
    """By scorer, or as `scorer.key` where one gives several values. Unscored ones are left out."""
    scores = dig(sample, "scores")
    values: dict[str, object] = {}
    for name, score in scores.items() if isinstance(scores, dict) else ():
        value = dig(score, "value")
        if isinstance(value, dict | list):
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            values |= {f"{name}.{key}": part for key, part in parts}
        else:
            values[name] = value
    return {
        name: _GRADES.get(value, _WORDS.get(value.lower(), value)) if type(value) is str else value
        for name, value in values.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }
