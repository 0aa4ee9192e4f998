"""Numbers from text. Arrow's parser does the rounding; this decides what is a number."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Problems = list[tuple[int, str]]
"""Positions of values that could not be read, each with the reason."""

MISSING = frozenset({"", "n/a", "#n/a", "na", "null", "none", "\\n", "-"})
PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"

_WORDS = {"true": "1", "false": "0", "pass": "1", "fail": "0"}
_NOT_FINITE = r"[+-]?(nan(\(\w*\))?|inf|infinity)"
_GROUP_OR_FRACTION = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_FRACTION = re.compile(r"\s*[+-]?(?:\d*|[\d.]+(?=,)|[\d,]+(?=\.))([.,])\d+\s*")
# The minus sign, and the full-width forms of East Asian keyboards.
_LOOKALIKES = {0x2212: ord("-")} | {code + 0xFEE0: code for code in b"+,-.0123456789"}
_GROUPED = re.compile(
    r"([+-]?[1-9]\d{0,2}(?P<mark>[,. '\u2019\xa0\u202f])\d{3}(?:(?P=mark)\d{3})*)"
    r"(?!(?P=mark))([.,]\d+)?",
    re.ASCII,
)


def decimal_mark(samples: list[str], default: str) -> str:
    """How a file writes numbers: its decimal mark, then its thousands mark if that is certain.

    So ".," or ",." if the samples show it, "" if they show both, and else the default.
    """
    marks, has_comma = set(), "," in "".join(samples)
    for text in samples:
        if not re.match(_GROUP_OR_FRACTION, text) and (found := _FRACTION.fullmatch(text)):
            marks.add(".," if found[1] == "." else ",.")
            if not has_comma:
                break
    return default if not marks else marks.pop() if len(marks) == 1 else ""


def parse_numbers(text: pa.Array, decimal: str = ".") -> tuple[pa.Array, Problems]:
    """float64 from strings. `decimal`, as from decimal_mark, only settles 1.234 and 1,234."""
    if decimal.startswith("."):
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64()), []
    spelt = pc.ascii_trim_whitespace(text)
    if decimal.startswith("."):
        plain = pc.match_substring_regex(spelt, PLAIN)
    else:
        doubtful = pc.match_substring_regex(spelt, _GROUP_OR_FRACTION)
        spelt = pc.replace_substring(spelt, ",", ".")
        plain = pc.and_not(pc.match_substring_regex(spelt, PLAIN), doubtful)
    numbers = pc.if_else(plain, spelt, None).cast(pa.float64())
    odd = pc.fill_null(pc.invert(plain), False)
    distinct = text.filter(odd).dictionary_encode()
    readings = [_respell(value, decimal) for value in distinct.dictionary.to_pylist()]
    values = pa.array([value for value, _ in readings], pa.string()).cast(pa.float64())
    numbers = pc.replace_with_mask(numbers, odd, values.take(distinct.indices))
    return numbers, spread([reason for _, reason in readings], distinct.indices, odd)


def spread(reasons: list[str | None], indices: pa.Array, among: pa.Array | None = None) -> Problems:
    """Problems of rows from those of distinct values. `indices` covers the rows in `among`."""
    if not any(reasons):
        return []
    codes = pc.fill_null(indices, len(reasons)).to_numpy()
    bad = np.flatnonzero(np.array([*map(bool, reasons), False])[codes])
    places = bad if among is None else pc.indices_nonzero(among).to_numpy()[bad]
    return [
        (at, reasons[code] or "")
        for at, code in zip(places.tolist(), codes[bad].tolist(), strict=True)
    ]


def _respell(value: str, decimal: str) -> tuple[str | None, str | None]:
    """An unusual spelling as a plain one, or the reason why there is none."""
    text = value.translate(_LOOKALIKES).strip().lower()
    if negative := re.fullmatch(r"\(([\d.,]+)\)|([\d.,]+)-", text):  # as accountants write it
        text = "-" + (negative[1] or negative[2])
    if text in MISSING:
        return None, None
    if text in _WORDS or re.fullmatch(_NOT_FINITE, text, re.ASCII):
        return _WORDS.get(text, text), None
    if re.match(_GROUP_OR_FRACTION, text) and text[-4] != decimal[:1]:
        if len(decimal) < 2:
            return None, "ambiguous number: fraction or thousands? Save it without digit grouping"
        return text.replace(text[-4], ""), None
    if re.match(PLAIN, plain := text.replace(",", "."), re.ASCII):
        return plain, None
    if grouped := _GROUPED.fullmatch(text):
        whole, mark, fraction = grouped.groups("")
        return whole.replace(mark, "") + fraction.replace(",", "."), None
    return None, "not a number"
