"""Tells what a JSON file holds: an eval tool's log, rows of some kind, or no log at all."""

import codecs
import json
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from ...core.manifest import DEFAULTS
from ...errors import BakeoffError
from ..batch import Wanted
from . import json_lines
from .base import EmptyLog, Log
from .inspect_log import inspect_log, is_header
from .json_items import array_items, item_log, sample, top_items
from .json_stream import MAX_VALUE_CHARS, JsonStream, dig, json_stream
from .lines import HEAD_BYTES, open_text, read_head
from .names import fold
from .promptfoo import is_result, promptfoo_log
from .records import leaves
from .storage import reading, suffix

_MAX_KEYS = 1000
_KNOWN = "give an array of objects, JSON Lines, promptfoo results or an Inspect AI log"
_TWO_LINES = re.compile(rb"\{[^\n]*\}\s*\n\s*\{")
_OPENS_DOCUMENT = re.compile(rb"\[\s*\{|\{\s*\n")

Outline = dict[str, Any]


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    head, encoding = _head(path)
    rows = partial(top_items, path, encoding)
    if _TWO_LINES.match(head) or (suffix(path) != ".json" and not _OPENS_DOCUMENT.match(head)):
        if _starts_with_result(path, encoding, head):
            return promptfoo_log(path, wanted, scorer, rows)
        return json_lines.open_log(path, wanted, scorer)
    document, alone = _outline(path, encoding)
    under = partial(partial, array_items, path, encoding)
    if is_header(document):
        return inspect_log(path, wanted, scorer, under("samples"), document)
    if _is_promptfoo(document):
        return promptfoo_log(path, wanted, scorer, under("results", "results"), document["results"])
    if alone and (kind := _side_file(document)):
        remedy = "pass it with --manifest" if kind == "a manifest" else "name the logs instead"
        raise BakeoffError(f"is {kind}, not a log", remedy)
    if alone and _wanted_values(document, wanted) < 2:
        rows = under(_key_of_rows(document, wanted))
    first = sample(rows())
    if not first:
        return EmptyLog(path=path)
    if is_result(first[0].value):
        return promptfoo_log(path, wanted, scorer, rows)
    if not any(isinstance(item.value, dict) for item in first):
        raise BakeoffError("holds no objects with named fields", _KNOWN)
    return item_log(path, wanted, rows)


def is_side_file(path: str) -> bool:
    """Whether this is a known file that lies among logs without being one, such as a manifest."""
    if suffix(path) == ".json":
        with suppress(BakeoffError), reading(path):  # opening it as a log reports the fault
            document, alone = _outline(path, _head(path)[1])
            return alone and _side_file(document) is not None
    return False


def _head(path: str) -> tuple[bytes, str]:
    head, encoding = read_head(path)
    return head.removeprefix(codecs.BOM_UTF8).lstrip(), encoding


def _starts_with_result(path: str, encoding: str, head: bytes) -> bool:
    line = head.partition(b"\n")[0]
    with suppress(ValueError, RecursionError):
        if len(line) > HEAD_BYTES // 2:  # it may go on past the head
            return is_result(next(top_items(path, encoding)).value)
        return is_result(json.loads(line))
    return False


def _outline(path: str, encoding: str) -> tuple[Outline, bool]:
    """The first value if it is an object, with its arrays cut short, and whether it is alone."""
    document: Outline = {}
    with json_stream(open_text(path, encoding)) as stream:
        if stream.peek() != "{":
            return document, False

        def enough() -> bool:
            if is_header(document):
                return "samples" in document and "status" in document
            return _is_promptfoo(document) and {"timestamp", "prompts"} <= set(document["results"])

        _fill(document, stream, enough, nested=False)
        return document, enough() or not stream.peek()


def _fill(into: Outline, stream: JsonStream, enough: Callable[[], bool], nested: bool) -> None:
    """Stops wherever it stands once there is enough, so that a tool's log is not read twice."""
    kept = 0
    for count, key in enumerate(stream.keys()):
        if count == _MAX_KEYS or kept > MAX_VALUE_CHARS:
            raise BakeoffError("is one large object, not a list of rows", _KNOWN)
        if stream.peek() == "[":
            items = stream.items()
            into[key] = []
            for value, chars in islice(items, _MAX_KEYS if nested and key == "prompts" else 1):
                into[key].append(value)
                kept += chars
                if kept > MAX_VALUE_CHARS:
                    break
            if not enough():
                deque(items, maxlen=0)
        elif stream.peek() == "{" and key == "results" and not nested:
            into[key] = {}
            _fill(into[key], stream, enough, nested=True)
        else:
            into[key], chars = stream.item()
            kept += chars
        if enough():
            return


def _is_promptfoo(document: Outline) -> bool:
    rows = dig(document, "results", "results")
    return isinstance(rows, list) and "version" in document["results"]


def _side_file(document: Outline) -> str | None:
    keys = document.keys()
    if is_header(document) or _is_promptfoo(document):
        return None
    if keys >= {"format", "rows", "groups"} or keys >= {"inputs", "versions", "runner"}:
        return "the output of a bake-off"
    if "rollup_sha256" in keys:
        return "an anchor"
    if any(fold(path[-1]) == "rsi" for path, _ in leaves(document)):
        return None
    if not keys or keys & DEFAULTS.keys() or keys <= {"scale", "traffic"}:
        return "a manifest"
    listed = (is_header(entry) or dig(entry, "task_id") for entry in document.values())
    if keys >= {"eval_set_id", "tasks"} or all(listed):
        return "an index of Inspect AI's logs"
    return None


def _wanted_values(record: object, wanted: Wanted) -> int:
    plain = (path for path, value in leaves(record) if not isinstance(value, dict | list))
    return len({fold(".".join(path)) for path in plain} & set(map(fold, wanted)))


def _key_of_rows(document: Outline, wanted: Wanted) -> str:
    """Where an export such as {"data": [...], "page": 1} has its rows."""
    arrays = {
        key: value[0]
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    keys = [key for key, first in arrays.items() if _wanted_values(first, wanted)] or [*arrays]
    if len(keys) == 1:
        return keys[0]
    found = ", ".join(map(repr, islice(keys or document, 8)))
    if keys:
        raise BakeoffError(f"has several lists of rows ({found})", "save each as its own file")
    raise BakeoffError(f"is not a log: it is one object, with the keys {found}", _KNOWN)
