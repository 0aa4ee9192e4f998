"""The columns of a log that the protocol does not name, which a stamped ledger carries along."""

import json
from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import BakeoffError
from ..batch import Kind
from ..formats import Log
from ..formats.json_lines import JsonLinesLog
from ..formats.lines import open_text
from ..formats.names import fold
from ..formats.storage import reading
from ..layout import as_kind

MAX_COLUMNS = 2_000


def all_columns(log: Log) -> list[str]:
    """Those of the header or, since any line of JSON may bring a new key, of every line."""
    names = dict.fromkeys(log.columns)
    if isinstance(log, JsonLinesLog):
        names = {}
        with reading(log.path), open_text(log.path, log.encoding) as lines:
            for line in lines:
                with suppress(ValueError, RecursionError):  # the reader reports these lines
                    if isinstance(record := json.loads(line.decode("utf-8-sig")), dict):
                        names |= record
                if len(names) > MAX_COLUMNS:
                    break
    if len(names) > MAX_COLUMNS:
        remedy = "drop some, or nest them in one object"
        raise BakeoffError(f"has more than {MAX_COLUMNS:,} columns", remedy, log.path)
    return list(names)


def as_text(column: pa.Array) -> pa.Array:
    """Any typed column as text that reads back the same, fractions of a second included."""
    if pa.types.is_timestamp(column.type):
        spaced = column.cast(pa.timestamp("ns")).cast(pa.string())
        return pc.replace_substring_regex(spaced, r" ([\d:]+(?:\.\d*[1-9])?)[.0]*$", r"T\1Z")
    return column.cast(pa.string())


def holds_numbers(text: pa.Array) -> bool:
    """Whether float64 keeps every character: true of 7 and 0.5, but not of 007 or 1.50."""
    try:
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    exact = pc.and_(pc.is_finite(numbers), pc.equal(numbers.cast(pa.string()), text))
    return not exact.false_count


def unless_equal(logged: pa.Array, written: pa.Array | None, kind: Kind) -> pa.Array:
    """The logged values that the ledger's column of that name does not hold, as text."""
    if written is None:
        return as_text(logged)
    same = pc.equal(as_kind(logged, kind), written).fill_null(False)
    return pc.if_else(same, None, as_text(logged)) if same.false_count else pa.nulls(len(same))


def unused_name(name: str, taken: Iterable[str]) -> str:
    folded = set(map(fold, taken))
    while fold(name) in folded:
        name += "_"
    return name
