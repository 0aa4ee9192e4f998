"""Lines of JSON to columns. DuckDB parses them: it is the fastest, and types each value alone."""

import codecs
import json
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..batch import Batch, Fault, Kind, Wanted
from .names import fold
from .records import NOT_AN_OBJECT, Path, leaves
from .values import NOT_UTF8, excerpt, is_utf8, make_batch, numbered

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SAMPLE_ROWS = 32
_local = threading.local()


@dataclass(frozen=True)
class Keys:
    """Where the wanted names are expected, judging by the first rows."""

    seen: tuple[str, ...]
    paths: dict[str, tuple[Path, ...]]  # by wanted name; the first that has a value counts
    numeric: frozenset[str]  # names that nearly always hold a JSON number

    @classmethod
    def sample(cls, head: bytes, wanted: Wanted) -> "Keys":
        seen: dict[Path, None] = {}
        numbers: Counter[Path] = Counter()
        lines = list(islice(filter(bytes.strip, head.split(b"\n", 4 * _SAMPLE_ROWS)), _SAMPLE_ROWS))
        for line in lines:
            with suppress(ValueError, RecursionError):
                if isinstance(record := json.loads(line), dict):
                    fields = dict(leaves(record))
                    seen |= dict.fromkeys(fields)
                    numbers.update(p for p, value in fields.items() if type(value) in (int, float))
        spellings: dict[str, list[Path]] = {}
        for path in seen:
            spellings.setdefault(fold(".".join(path)), []).append(path)
        paths = {}
        for name in wanted:
            alike = sorted(spellings.get(fold(name), ()), key=lambda path: ".".join(path) != name)
            paths[name] = tuple(dict.fromkeys(alike or [(name,), tuple(name.split("."))]))
        numeric = frozenset(
            name
            for name, (path, *others) in paths.items()
            if wanted[name] is Kind.NUMBER and not others and numbers[path] > 0.8 * len(lines)
        )
        return cls(tuple(".".join(path) for path in seen), paths, numeric)


def read_json_lines(data: bytes, wanted: Wanted) -> Batch:
    """One row for each line that is not blank, numbered by its line."""
    data = data.removeprefix(codecs.BOM_UTF8)
    return parse_lines(data, Keys.sample(data[: 1 << 20], wanted), wanted)


def parse_lines(data: bytes | memoryview, keys: Keys, wanted: Wanted) -> Batch:
    raw_lines = _split(data)
    rows, span = numbered(len(raw_lines))
    if is_utf8(data):
        lines = raw_lines.view(pa.large_string())
    else:
        decodable = pa.array([is_utf8(line) for line in raw_lines.to_pylist()])
        lines = pc.if_else(decodable, raw_lines, None).view(pa.large_string())
    raw, is_object = _extract(lines, keys, wanted)
    faults = []
    if not is_object.all():
        blank = pc.match_substring_regex(raw_lines, r"^[ \t\r\n]*$").to_numpy(zero_copy_only=False)
        places = np.cumsum(~blank) - 1
        for at in np.flatnonzero(~is_object & ~blank).tolist():
            line = raw_lines[at].as_py()
            faults.append(Fault(int(places[at]), None, excerpt(line), _reason(line)))
        if blank.any():
            raw, rows = {name: column.filter(~blank) for name, column in raw.items()}, rows[~blank]
    return make_batch(raw, wanted, rows, span, faults)


def _split(data: bytes | memoryview) -> pa.Array:
    """The lines, each with its line break, without copying them."""
    codes = np.frombuffer(data, np.uint8)
    step = 1 << 18  # the comparison's result then stays in cache
    ends = [
        np.flatnonzero(codes[at : at + step] == 10) + at + 1 for at in range(0, len(codes), step)
    ]
    unfinished = [len(codes)] if len(codes) and codes[-1] != 10 else []
    offsets = np.concatenate([[0], *ends, np.array(unfinished, np.int64)])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _extract(lines: pa.Array, keys: Keys, wanted: Wanted) -> tuple[dict[str, pa.Array], np.ndarray]:
    """The wanted fields of each line, and which lines are objects."""
    import duckdb

    # Top-level fields come from one pass that also converts numbers; the rest need a second.
    flat: dict[str, str] = {}
    for name, (path, *others) in keys.paths.items():
        if len(path) == 1 and not others and path[0].lower() not in map(str.lower, flat.values()):
            flat[name] = path[0]
    shape = {key: "DOUBLE" if name in keys.numeric else "VARCHAR" for name, key in flat.items()}
    select = f"json_transform(line, {_quote(json.dumps(shape or {'_': 'VARCHAR'}))})"
    try:
        fields = _query(lines, select)
    except duckdb.InvalidInputException:
        lines = pc.if_else(_query(lines, "json_valid(line)"), lines, None)
        fields = _query(lines, select)
    is_object = pc.starts_with(lines, "{")
    if not pc.all(is_object).as_py():
        is_object = pc.match_substring_regex(lines, r"^\s*\{")
        lines = pc.if_else(is_object, lines, None)
    raw = dict(zip(flat, fields.flatten(), strict=False))
    raw |= _as_text(lines, {name: path for name, path in keys.paths.items() if name not in flat})
    _reread_numbers(lines, raw, keys)
    for name, kind in wanted.items():
        if kind in (Kind.TEXT, Kind.LABEL):
            raw[name] = _whole_as_digits(lines, raw[name], keys.paths[name])
    return raw, pc.fill_null(is_object, False).to_numpy(zero_copy_only=False)


def _as_text(
    lines: pa.Array, paths: dict[str, tuple[Path, ...]], function: str = "json_extract_string"
) -> dict[str, pa.Array]:
    every = [path for options in paths.values() for path in options]
    if not every:
        return {}
    pointers = ("".join(f"/{s.replace('~', '~0').replace('/', '~1')}" for s in p) for p in every)
    found = _query(lines, f"{function}(line, [{', '.join(map(_quote, pointers))}])")
    return {
        name: pc.coalesce(*(pc.list_element(found, every.index(path)) for path in options))
        for name, options in paths.items()
    }


def _reread_numbers(lines: pa.Array, raw: dict[str, pa.Array], keys: Keys) -> None:
    """DuckDB gives null for a value that is no number. Such a column goes on as text instead."""
    gaps = [
        name for name, column in raw.items() if column.type == pa.float64() and column.null_count
    ]
    if not gaps:
        return
    doubtful = np.logical_or.reduce([raw[n].is_null().to_numpy(zero_copy_only=False) for n in gaps])
    again = _as_text(lines.filter(doubtful), {name: keys.paths[name] for name in gaps})
    for name, text in again.items():
        if text.null_count < raw[name].null_count:
            raw[name] = pc.replace_with_mask(raw[name].cast(pa.string()), doubtful, text)


def _whole_as_digits(lines: pa.Array, text: pa.Array, paths: tuple[Path, ...]) -> pa.Array:
    """The number 7.0 is the id 7, as in the binary formats. The string "7.0" stays."""
    if text.null_count == len(text):
        return text
    doubtful = pc.fill_null(pc.or_(pc.ends_with(text, ".0"), pc.equal(text, "NaN")), False)
    if not doubtful.true_count:
        return text
    is_number = pc.equal(_as_text(lines.filter(doubtful), {"": paths}, "json_type")[""], "DOUBLE")
    spelt = text.filter(doubtful)
    digits = pc.replace_substring_regex(spelt, r"\.0$|^NaN$", "")
    return pc.replace_with_mask(text, doubtful, pc.if_else(is_number, digits, spelt))


def _query(lines: pa.Array, select: str) -> pa.Array:
    relation = _connection().from_arrow(pa.table({"line": lines}).__arrow_c_stream__())
    column = relation.project(select).to_arrow_table().column(0)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _connection() -> "DuckDBPyConnection":
    """This thread's own database, which does its work in this thread and touches no file."""
    if not hasattr(_local, "connection"):
        import duckdb

        _local.connection = duckdb.connect(config={"threads": 1, "enable_external_access": False})
        _local.connection.execute("SET enable_progress_bar = false")
    connection: DuckDBPyConnection = _local.connection
    return connection


def _quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _reason(line: bytes) -> str:
    if not is_utf8(line):
        return NOT_UTF8
    return "not valid JSON" if line.lstrip().startswith(b"{") else NOT_AN_OBJECT
