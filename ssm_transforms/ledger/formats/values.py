"""Typing a column. Every format comes through here, so a value reads the same in all of them."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..batch import Batch, Fault, Kind, Wanted
from .numbers import Problems, parse_numbers, spread
from .times import from_numbers, from_timestamps, parse_times

_SHOWN_CHARACTERS = 200
_FLOAT, _LABELS = pa.float64(), pa.dictionary(pa.int32(), pa.string())
_ENCODABLE = (pa.binary(), pa.string(), pa.int32(), pa.int64(), pa.float64())
_UNCHECKED = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}
NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"


def excerpt(value: object) -> str:
    """Enough of a bad value or line to recognise it by."""
    if isinstance(value, bytes | memoryview):
        value = bytes(value[: 4 * _SHOWN_CHARACTERS]).decode(errors="surrogateescape")
    text = str(value).rstrip("\r\n")
    shown = text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."
    return shown.encode(errors="replace").decode()


def make_batch(
    raw: Mapping[str, pa.Array | pa.ChunkedArray | list[object]],
    wanted: Wanted,
    rows: NDArray[np.int64],
    span: int,
    faults: Iterable[Fault] = (),
    decimal: str = ".",
) -> Batch:
    """Types each raw column as wanted. Values that do not fit become null, with a Fault."""
    columns, faults = {}, list(faults)
    for name, values in raw.items():
        if isinstance(values, pa.ChunkedArray):
            values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        columns[name], problems = convert(values, wanted[name], decimal)
        faults += [Fault(at, name, _shown(values, at), reason) for at, reason in problems]
    return Batch(columns, rows, span, in_order(faults))


def in_order(faults: Iterable[Fault]) -> list[Fault]:
    """By row and column, so that a row's first fault does not depend on how it was read."""
    return sorted(faults, key=lambda fault: (fault.at, fault.column or ""))


def numbered(count: int, after: int = 0) -> tuple[NDArray[np.int64], int]:
    """The `rows` and `span` of consecutive rows."""
    return np.arange(after + 1, after + count + 1), after + count


def convert(
    values: pa.Array | list[object], kind: Kind, decimal: str = "."
) -> tuple[pa.Array, Problems]:
    if isinstance(values, list):
        values = _from_python(values, kind)
    source = values.type
    if kind is Kind.NUMBER and source == _FLOAT:
        return values, []
    if pa.types.is_dictionary(source):
        return _from_dictionary(values, kind, decimal)
    is_number = pa.types.is_integer(source) or pa.types.is_floating(source)
    is_time = pa.types.is_timestamp(source) or pa.types.is_date(source)
    if kind is Kind.NUMBER and (is_number or source in (pa.bool_(), pa.null())):
        return values.cast(pa.float64(), safe=False), []
    if kind is Kind.NUMBER and pa.types.is_duration(source):  # in milliseconds, as lat_ms is
        nanoseconds = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}[source.unit]
        ticks = values.cast(pa.int64()).cast(_FLOAT, safe=False)
        return pc.divide(pc.multiply(ticks, nanoseconds), 1e6), []
    if kind is Kind.TIME and (is_number or is_time):
        return from_numbers(values) if is_number else from_timestamps(values)
    if kind is Kind.LABEL and source in _ENCODABLE:
        return _from_dictionary(_encoded(values), kind, decimal)
    text, unreadable = _as_text(values)
    if kind is Kind.NUMBER:
        array, problems = parse_numbers(text, decimal)
    elif kind is Kind.TIME:
        array, problems = parse_times(text)
    else:
        array, problems = text.dictionary_encode() if kind is Kind.LABEL else text, []
    return array, unreadable + problems


def _encoded(values: pa.Array) -> pa.Array:
    if pa.types.is_integer(values.type) and len(values) and not values.null_count:
        numbers = values.to_numpy()
        if (numbers == numbers[0]).all():  # as a seed mostly is; hashing each costs ten times more
            return pa.DictionaryArray.from_arrays(
                np.zeros(len(values), np.int32), values[:1], safe=False
            )
    return values.dictionary_encode()


def _from_dictionary(values: pa.Array, kind: Kind, decimal: str) -> tuple[pa.Array, Problems]:
    """Types each distinct value once."""
    if kind is Kind.LABEL and values.type == _LABELS and len(words := values.dictionary) < 100:
        with suppress(UnicodeError):  # the usual case, without the fixed cost of Arrow's kernels
            if len({*words.to_pylist(), "", None}) == len(words) + 2:
                return values, []
    entries, bad = convert(values.dictionary, Kind.TEXT if kind is Kind.LABEL else kind, decimal)
    reasons = dict(bad)
    problems = spread(list(map(reasons.get, range(len(entries)))), values.indices) if bad else []
    if kind is not Kind.LABEL:
        return entries.take(values.indices), problems
    indices = values.indices.cast(pa.int32())
    labels = entries.dictionary_encode()
    if len(labels.dictionary) < len(entries):  # some were empty, or equal once they were text
        indices = labels.indices.take(indices)
    return pa.DictionaryArray.from_arrays(indices, labels.dictionary, safe=False), problems


def _as_text(values: pa.Array) -> tuple[pa.Array, Problems]:
    source = values.type
    if pa.types.is_timestamp(source) or pa.types.is_date(source):
        times, problems = from_timestamps(values)
        seconds = pc.floor_temporal(times.cast(pa.timestamp("ns")), unit="second")
        spaced = seconds.cast(pa.timestamp("s")).cast(pa.string())
        return pc.binary_join_element_wise(
            pc.replace_substring(spaced, " ", "T"), "Z", ""
        ), problems
    if source in _UNCHECKED and not _is_ascii(values):  # Parquet's reader checks no text
        values = values.view(_UNCHECKED[source])
    if not (
        pa.types.is_nested(source)
        or pa.types.is_floating(source)
        or isinstance(source, pa.BaseExtensionType)
    ):
        try:
            text = values.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
        else:
            return _without_empty(text), []
    texts: list[str | None] = []
    problems = []
    for at, value in enumerate(spell(_to_python(values), Kind.TEXT).to_pylist()):
        try:
            texts.append(value.decode() if value else None)
        except UnicodeError:
            texts.append(None)
            problems.append((at, NOT_UTF8))
    return pa.array(texts, pa.string()), problems


def _to_python(values: pa.Array) -> list[Any]:
    """Times in nanoseconds come as text, since Python has no type for them."""
    plain = _without_nanoseconds(values.type)
    found: list[Any] = (values if plain == values.type else values.cast(plain)).to_pylist()
    return found


def _without_nanoseconds(kind: pa.DataType) -> pa.DataType:
    if getattr(kind, "unit", None) == "ns":
        return pa.string()
    fields = [kind.field(at) for at in range(kind.num_fields)]
    plain = [field.with_type(_without_nanoseconds(field.type)) for field in fields]
    if plain == fields:
        return kind
    return pa.struct(plain) if pa.types.is_struct(kind) else pa.large_list(*plain)


def _is_ascii(text: pa.Array) -> bool:
    return bool(np.frombuffer(text.buffers()[2] or b"", np.uint8).max(initial=0) < 128)


def _without_empty(text: pa.Array) -> pa.Array:
    lengths = pc.binary_length(text)
    return pc.if_else(pc.equal(lengths, 0), None, text) if pc.min(lengths).as_py() == 0 else text


def _from_python(values: list[object], kind: Kind) -> pa.Array:
    types = set(map(type, values)) - {type(None)}
    with suppress(pa.ArrowInvalid, OverflowError, UnicodeError):
        if types <= {str}:
            return pa.array(values, pa.string())
        if types == {int}:
            return pa.array(values, pa.int64())
        if types <= {int, float} and kind is Kind.NUMBER:
            return pa.array(values, pa.float64())
    return spell(values, kind)


def spell(values: Sequence[object], kind: Kind) -> pa.Array:
    """Values of any type as the bytes that a CSV file would hold for them."""
    if kind is Kind.NUMBER:  # NaN is a bad number, although it is missing text
        values = [repr(float(value)) if isinstance(value, float) else value for value in values]
    elif kind is Kind.TIME:  # keep the fraction of a second
        values = [value.isoformat() if isinstance(value, date) else value for value in values]
    return pa.array([None if value is None else _bytes_of(value) for value in values], pa.binary())


def _bytes_of(value: object) -> bytes:
    """What is not text comes out as bytes that are not UTF-8, and is rejected as such."""
    if isinstance(value, bytes):
        return value
    try:
        text = _text_of(value)
    except (ValueError, TypeError, RecursionError):
        text = "\udcff"
    try:
        return text.encode()
    except UnicodeError:
        return re.sub("[\ud800-\udfff]", "\udcff", text).encode(errors="surrogateescape")


def _text_of(value: object) -> str:
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case float() if math.isnan(value):  # how pandas spells missing text
            return ""
        case float() if value.is_integer():  # an integer column that met a null in pandas
            return str(int(value))
        case datetime():
            moment = value.astimezone(UTC) if value.tzinfo else value
            return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
        case date():
            return f"{value}T00:00:00Z"
        case dict() | list() | tuple():
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
        case np.generic():
            return _text_of(value.item())
    return str(value)


def _shown(values: pa.Array | list[object], at: int) -> str:
    try:
        return excerpt(
            values[at] if isinstance(values, list) else _to_python(values[at : at + 1])[0]
        )
    except (ValueError, OverflowError, RecursionError):
        return "(cannot be shown)"
