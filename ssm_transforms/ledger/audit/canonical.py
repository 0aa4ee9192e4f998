"""The canonical row, whose hash is a stamp's digest: RFC 8785 JSON of the ledger's columns.

The rfc8785 package defines the spelling, but takes most of a decision's time budget. So
ordinary values are spelt by faster means, here a row at a time and in canonical_columns.py
a batch at a time, and property tests hold both to the package.
"""

from collections.abc import Mapping
from json.encoder import encode_basestring

import rfc8785

from ..fields import FIELDS

COVERED = tuple(sorted(FIELDS.keys() - {"stamp"}))
HASH_PREFIX = "sha256:"

Value = str | float | None


def spell_number(number: float) -> str:
    # Adding zero turns -0.0 into 0.0. Python's spelling differs only where it has an exponent.
    text = repr(number + 0.0)
    return rfc8785.dumps(number).decode() if "e" in text else text.removesuffix(".0")


def canonical_row(row: Mapping[str, Value]) -> bytes:
    """`row` is already typed: text, finite floats, and a manifest hash without its prefix."""
    members = [
        f'"{name}":{encode_basestring(value) if isinstance(value, str) else spell_number(value)}'
        for name in COVERED
        if (value := row.get(name)) is not None and value != ""
    ]
    return f"{{{','.join(members)}}}".encode()
