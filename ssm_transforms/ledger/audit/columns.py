"""The columns of a log that the protocol does not name, which a stamped ledger carries along."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import BakeoffError
from ..batch import Kind
from ..fields import FIELDS
from ..formats import Log
from ..formats.delimited import DelimitedLog
from ..formats.json_items import ItemLog
from ..formats.json_lines import JsonLinesLog
from ..formats.limits import MAX_LINE_BYTES
from ..formats.lines import open_text
from ..formats.names import fold
from ..formats.storage import reading
from ..layout import as_kind

MAX_COLUMNS = 2_000


def columns_to_copy(log: Log) -> tuple[list[str], str | None]:
    """The log's columns, and a note if some must be left out."""
    if isinstance(log, ItemLog) and log.translate:
        # A ledger is made to be shown, and these hold whole prompts and answers.
        note = "of an eval tool's log, only the ledger's fields are copied"
        return [name for name in FIELDS if name in log.columns], note
    names = dict.fromkeys(log.columns if log.fixed_columns else ())
    with reading(log.path):
        for record in _records(log):  # any object may bring a new key
            names |= record if isinstance(record, dict) else {}
            if len(names) > MAX_COLUMNS:
                break
    if len(names) > MAX_COLUMNS:
        remedy = "drop some, or nest them in one object"
        raise BakeoffError(f"has more than {MAX_COLUMNS:,} columns", remedy, log.path)
    unnamed = isinstance(log, DelimitedLog) and log.width > len(log.columns)
    return list(names), "columns without a name are left out" if unnamed else None


def _records(log: Log) -> Iterator[object]:
    if isinstance(log, ItemLog):
        yield from (item.value for item in log.source())
    elif isinstance(log, JsonLinesLog):
        with open_text(log.path, log.encoding) as lines:
            while line := lines.readline(MAX_LINE_BYTES):
                with suppress(ValueError, RecursionError):  # the reader reports these lines
                    yield json.loads(line)
    elif not log.fixed_columns:
        yield dict.fromkeys(log.columns)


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
