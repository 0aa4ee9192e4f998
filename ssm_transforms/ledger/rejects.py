"""Rows that were refused: where each was read, and why."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.decisions import Decisions
from ..core.elementary import Bools, Ints
from ..errors import BakeoffError

REJECTS = pa.schema(
    {"place": pa.int64(), "column": pa.string(), "value": pa.string(), "reason": pa.string()}
)
LOCATED = pa.schema([("file", pa.string()), ("row", pa.int64()), *list(REJECTS)[1:]])
CONFLICT = (
    "the same decision was logged with other values at the same time; if ids are reused, "
    "pass --map item_id=COLUMN or --by COLUMN"
)
# Reports count these. They are coarse so that the count is the same in every file format.
CAUSES = (
    "malformed",
    "invalid",
    "off the scale",
    "no vendor",
    "unscored",
    "manifest mismatch",
    "no time",
    "future",
)
Texts: TypeAlias = pa.Array | Sequence[str | None] | str | None


class Rejections:
    """The first reason found against each row of a batch."""

    def __init__(self, places: Ints) -> None:
        self._places = places
        self._tables: list[pa.Table] = []
        self.cause = np.zeros(len(places), np.int8)  # 0, or 1 + the position in CAUSES

    def __bool__(self) -> bool:
        return bool(self._tables)

    def add(self, bad: Bools, cause: str, column: str, values: pa.Array | None, why: str) -> None:
        if len(at := np.flatnonzero(bad & (self.cause == 0))):
            shown = None if values is None else values.take(at).cast(pa.string())
            self.add_at(at, cause, column, shown, why)

    def add_at(self, at: Ints, cause: str, column: Texts, value: Texts, reason: Texts) -> None:
        self.cause[at] = 1 + CAUSES.index(cause)
        self._tables.append(_table(self._places[at], column, value, reason))

    def table(self) -> pa.Table:
        if not self._tables:
            return REJECTS.empty_table()
        return pa.concat_tables(self._tables).sort_by("place")


def conflict_rejects(conflicts: Decisions) -> pa.Table:
    scores = pa.array(conflicts.columns.score).cast(pa.string())
    return _table(conflicts.columns.place, "RSI", scores, CONFLICT).sort_by("place")


def as_error(reject: Mapping[str, Any], remedy: str | None = None) -> BakeoffError:
    """A row of a LOCATED table, in words."""
    value = "" if reject["value"] is None else f"{reject['value']!r}: "
    place = reject["file"], reject["row"], reject["column"]
    return BakeoffError(value + reject["reason"], remedy, *place)


def json_lines(rejects: pa.Table) -> bytes:
    """A JSON object for each row of a table of texts and integers, one to a line."""
    if not len(rejects):
        return b""
    pieces: list[Any] = []
    for name in rejects.column_names:
        pieces += [f'{", " if pieces else "{"}"{name}": ', _json(rejects[name].combine_chunks())]
    lines = pc.binary_join_element_wise(*pieces, "}\n", "")
    return bytes(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _json(texts: pa.Array) -> pa.Array:
    if pa.types.is_integer(texts.type):
        quoted = texts.cast(pa.string())
    elif pc.any(pc.match_substring_regex(texts, r"[^ !#-\[\]-~]")).as_py():
        coded = texts.dictionary_encode()
        quoted = pa.array(map(json.dumps, coded.dictionary.to_pylist())).take(coded.indices)
    else:
        quoted = pc.binary_join_element_wise('"', texts, '"', "")
    return quoted.fill_null("null")


def _table(places: Ints, *texts: Texts) -> pa.Table:
    columns = [
        pa.repeat(pa.scalar(text, pa.string()), len(places))
        if isinstance(text, str | None)
        else text
        for text in texts
    ]
    return pa.table([places, *columns], schema=REJECTS)
