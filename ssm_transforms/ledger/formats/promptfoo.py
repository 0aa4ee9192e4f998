"""promptfoo's results. A test is a request, and each answer to it is one of its items."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from typing import Any

from ..batch import Wanted
from .base import Log
from .json_items import Source, item_log
from .json_stream import dig
from .scorers import choose
from .storage import without_credentials

_FAILED_CALL = (2, "2")  # a failureReason; 1 is a failed assertion, which is a score


def is_result(row: object) -> bool:
    fields = {"provider", "prompt", "success", "score", "namedScores"}
    return isinstance(row, dict) and fields <= row.keys()


def promptfoo_log(
    path: str, wanted: Wanted, scorer: str | None, source: Source, summary: object = None
) -> Log:
    """`summary` is the object that holds the rows. JSON Lines output has none."""
    name = choose(scorer or "score", (_scores(row) for row, _ in source()))
    twins = _twins(dig(summary, "prompts"))
    return item_log(path, wanted, source, partial(_fields, name, dig(summary, "timestamp"), twins))


def _fields(
    score: str | None, time: object, twins: Mapping[str, int], row: dict[str, Any]
) -> dict[str, Any]:
    vendor = dig(row, "provider", "label") or _without_keys(dig(row, "provider", "id"))
    column = str(row.get("promptIdx"))
    error = _error(row)
    # An answer from the cache took no time and cost nothing, which says nothing about the vendor.
    fresh = not dig(row, "response", "cached")
    return {
        "vendor": f"{vendor} #{twins[column]}" if column in twins else vendor,
        "req_id": _request(row),
        "item_id": row.get("id") or f"{row.get('testIdx')}/{column}",
        "RSI": None if error else _scores(row).get(score or ""),
        "error": error,
        "tokens": dig(row, "response", "tokenUsage", "total"),
        "lat_ms": row.get("latencyMs") if fresh else None,
        "cost_unit": row.get("cost") if fresh else None,
    } | ({"iso_utc": time} if time else {})


def _without_keys(provider: object) -> object:
    """An HTTP provider's id is its URL. A digest of the query still tells two of them apart."""
    if not isinstance(provider, str) or "://" not in provider:
        return provider
    address, _, query = without_credentials(provider).partition("?")
    return f"{address}?{sha256(ascii(query).encode()).hexdigest()[:6]}" if query else address


def _scores(row: object) -> dict[str, object]:
    own = {"score": dig(row, "score"), "success": dig(row, "success")}
    named = dig(row, "namedScores")
    return own | named | own if isinstance(named, dict) else own


def _error(row: dict[str, Any]) -> object:
    if "failureReason" in row:
        return (row.get("error") or "error") if row["failureReason"] in _FAILED_CALL else None
    # Older releases give no reason, but they grade only answers that arrived.
    return None if row.get("gradingResult") else row.get("error")


def _request(row: dict[str, Any]) -> str:
    """Not testIdx, which differs between repeats of a test and between runs that filter tests."""
    variables = dig(row, "testCase", "vars") or row.get("vars")
    test = variables or [row.get("testIdx"), dig(row, "prompt", "label")]
    return sha256(json.dumps(test, sort_keys=True).encode()).hexdigest()[:24]


def _twins(columns: object) -> dict[str, int]:
    """By promptIdx, a number for each provider that has another's name, but its own config."""
    keys = [
        tuple(str(dig(column, key)) for key in ("provider", "id", "label", "raw"))
        for column in (columns if isinstance(columns, list) else ())
    ]
    counts, seen = Counter(keys), Counter[tuple[str, ...]]()
    twins = {}
    for at, key in enumerate(keys):
        seen[key] += 1
        if counts[key] > 1:
            twins[str(at)] = seen[key]
    return twins
