"""Numbers from text. Arrow's parser does the rounding; this decides what is a number."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Problems = list[tuple[int, str]]
"""Positions of values that could not be read, each with the reason."""

MISSING = frozenset({"", "n/a", "#n/a", "na", "null", "none", "\\n", "-"})
PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"

_WORDS = {"true": "1", "false": "0", "pass": "1", "fail": "0"}
_NOT_FINITE = r"[+-]?(nan(\(\w*\))?|inf|infinity)"
_GROUP_OR_FRACTION = r"^[+-]?[1-9]\d{0,2}[%s]\d{3}$"
_GROUPED = re.compile(
    r"([+-]?[1-9]\d{0,2}(?P<mark>[,. '\u2019\xa0\u202f])\d{3}(?:(?P=mark)\d{3})*)"
    r"(?!(?P=mark))([.,]\d+)?",
    re.ASCII,
)


def decimal_mark(samples: list[str], default: str) -> str:
    """The decimal mark that a file's numbers show: a point, a comma, or "" if it is unclear."""
    marks = set()
    for text in samples:
        if not text.isdigit() and not re.match(_GROUP_OR_FRACTION % ".,", text):
            found = re.fullmatch(r"\s*[+-]?(?:\d*|[\d.]+(?=,)|[\d,]+(?=\.))([.,])\d+\s*", text)
            marks.update(found.groups() if found else ())
    return default if not marks else marks.pop() if len(marks) == 1 else ""


def parse_numbers(text: pa.Array, decimal: str = ".") -> tuple[pa.Array, Problems]:
    """float64 from strings. `decimal` only settles whether 1.234 and 1,234 are fractions."""
    if decimal == ".":
        try:
            return text.cast(pa.float64()), []
        except pa.ArrowInvalid:
            pass
    spelt = pc.ascii_trim_whitespace(text)
    unclear = {".": ",", ",": "."}.get(decimal, ".,")
    if decimal == ".":
        plain = pc.match_substring_regex(spelt, PLAIN)
    else:
        doubtful = pc.match_substring_regex(spelt, _GROUP_OR_FRACTION % unclear)
        spelt = pc.replace_substring(spelt, ",", ".")
        plain = pc.and_not(pc.match_substring_regex(spelt, PLAIN), doubtful)
    numbers = pc.if_else(plain, spelt, None).cast(pa.float64())
    odd = pc.fill_null(pc.invert(plain), False)
    distinct = text.filter(odd).dictionary_encode()
    readings = [_respell(value, unclear) for value in distinct.dictionary.to_pylist()]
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


def _respell(value: str, unclear: str) -> tuple[str | None, str | None]:
    """An unusual spelling as a plain one, or the reason why there is none."""
    text = value.strip().lower().replace("\u2212", "-")
    if text in MISSING:
        return None, None
    if text in _WORDS or re.fullmatch(_NOT_FINITE, text, re.ASCII):
        return _WORDS.get(text, text), None
    if re.match(_GROUP_OR_FRACTION % unclear, text):
        return None, "ambiguous number: a fraction or thousands? Save it without digit grouping"
    if re.match(PLAIN, plain := text.replace(",", "."), re.ASCII):
        return plain, None
    if grouped := _GROUPED.fullmatch(text):
        whole, mark, fraction = grouped.groups("")
        return whole.replace(mark, "") + fraction.replace(",", "."), None
    return None, "not a number"
