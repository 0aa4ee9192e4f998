"""The canonical row for a whole batch at once. See canonical.py."""

from collections.abc import Callable, Mapping
from json.encoder import encode_basestring
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .canonical import COVERED, HASH_PREFIX, spell_number
from .stamps import Clock, clock_at, digest_of, link

# From here up Arrow writes an exponent, which RFC 8785 does only from 1e21.
_ARROW_EXPONENT_FROM = 1e10
_TEXT = pa.large_string()


def stamps_for(columns: Mapping[str, pa.Array], chain: str) -> list[str]:
    """The stamps that these rows should have after `chain`. A row with no time is dated 1970."""
    clocks, iso_utc = clocks_of(columns["iso_utc"])
    stamps = []
    for clock, row in zip(clocks, canonical_rows({**columns, "iso_utc": iso_utc}), strict=True):
        stamps.append(stamp := link(clock, digest_of(row), chain))
        chain = stamp[-64:]
    return stamps


def clocks_of(times: pa.Array) -> tuple[list[Clock], pa.Array]:
    """Each row's clock fields, and the times as `iso_utc` text. Fractions of a second go."""
    nanoseconds = times.cast(pa.int64()).fill_null(0).to_numpy()
    seconds, index = np.unique(nanoseconds // 10**9, return_inverse=True)
    distinct = [clock_at(second) for second in seconds.tolist()]
    iso_utc = pa.DictionaryArray.from_arrays(
        pa.array(index), pa.array([clock.iso_utc for clock in distinct], pa.string())
    )
    return [distinct[at] for at in index.tolist()], iso_utc


def canonical_rows(columns: Mapping[str, pa.Array]) -> list[bytes]:
    """`columns` are typed as the readers type them, with `iso_utc` from `clocks_of`."""
    covered = {name: columns[name] for name in COVERED if name in columns}
    if "manifest" in covered:
        covered["manifest"] = bare_hashes(covered["manifest"])
    rows: list[bytes] = json_objects(covered).cast(pa.large_binary()).to_pylist()
    return rows


def bare_hashes(hashes: pa.Array) -> pa.Array:
    hashes = hashes.dictionary_encode()
    bare = [text.removeprefix(HASH_PREFIX) or None for text in hashes.dictionary.to_pylist()]
    return pa.array(bare, pa.string()).take(hashes.indices)


def json_objects(columns: Mapping[str, pa.Array], nulls: frozenset[str] = frozenset()) -> pa.Array:
    """One JSON object a row, in column order. Nulls are left out, except in the columns `nulls`."""
    pieces: list[Any] = []
    for name, column in columns.items():
        key = f",{encode_basestring(name)}:"
        if column.null_count == 0:
            pieces += [_text(key), _spell(column)]
        elif name in nulls:
            pieces += [_text(key), _spell(column).fill_null("null")]
        elif column.null_count < len(column):
            pieces.append(_join(_text(key), _spell(column)).fill_null(""))
    if not pieces:
        return pa.repeat(_text("{}"), len(next(iter(columns.values()))))
    members = _join(*pieces, _text("}"))
    # The first member's comma becomes the opening brace.
    opened = pc.binary_replace_slice(members, 0, 1, "{")
    return pc.if_else(pc.equal(members, "}"), _text("{}"), opened)


def _spell(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _spell(column.dictionary).take(column.indices)
    if pa.types.is_floating(column.type):
        awkward = pc.and_(
            pc.greater_equal(pc.abs(column), _ARROW_EXPONENT_FROM), pc.is_finite(column)
        )
        return _respell(pc.add(column, 0.0).cast(_TEXT), column, awkward, spell_number)
    quoted = _join(_text('"'), column.cast(_TEXT), _text('"'))
    awkward = pc.match_substring_regex(column, r'["\\\x00-\x1f]')
    return _respell(quoted, column, awkward, encode_basestring)


def _respell(
    spelt: pa.Array, column: pa.Array, awkward: pa.Array, spell: Callable[[Any], str]
) -> pa.Array:
    if not awkward.true_count:
        return spelt
    better = [spell(value) for value in column.filter(awkward).to_pylist()]
    return pc.replace_with_mask(spelt, awkward.fill_null(False), pa.array(better, _TEXT))


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, _TEXT)


def _join(*pieces: Any) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, _text(""))
