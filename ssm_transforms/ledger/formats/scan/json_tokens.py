"""JSON's strings, numbers and words. Each function returns the token's end and its form."""

import numpy as np

from .memory import CR, LF, QUOTE, Bytes, byte, find, inlined, lowest, non_digits, usually, word

# QUOTED: a string without escapes. PLAIN: an integer, true or false. CODED: needs decoding.
QUOTED, PLAIN, FRACTION, CODED, NULL, INVALID = range(6)

_BACKSLASH, _MINUS, _PLUS, _POINT, _ZERO, _SPACE, _TAB = b"\\-+.0 \t"
_A, _E, _F, _U = b"aefu"
_LOWER = 0x20
_ESCAPES = np.isin(np.arange(256), list(b'"\\/bfnrt'))
_TRUE, _FALSE, _NULL = (int.from_bytes(text, "little") for text in (b"true", b"false", b"null"))
_NAN = int.from_bytes(b"NaN", "little")


@inlined
def skip_spaces(data: Bytes, at: int) -> int:
    while True:
        code = byte(data, at)
        if usually(code > _SPACE) or (code != _SPACE) & (code != _TAB) & (code != CR):
            return at
        at += 1


@inlined
def scalar(data: Bytes, at: int) -> tuple[int, int]:
    first = byte(data, at)
    if first == QUOTE:
        return string(data, at)
    if usually(first <= _ZERO + 9):
        return _number(data, at)
    letters = word(data, at) & 0xFF_FFFF_FFFF
    if letters == _FALSE:
        return at + 5, PLAIN
    if letters & 0xFF_FFFF == _NAN:  # not JSON, but Python writes and reads it
        return at + 3, CODED
    letters &= 0xFFFF_FFFF
    return at + 4, PLAIN if letters == _TRUE else NULL if letters == _NULL else INVALID


@inlined
def string(data: Bytes, at: int) -> tuple[int, int]:
    form = QUOTED
    while True:
        at = find(data, at + 1, QUOTE, _BACKSLASH, LF)
        if usually(byte(data, at) != _BACKSLASH):
            return at + 1, form if byte(data, at) == QUOTE else INVALID
        at, form = at + 1, CODED
        if byte(data, at) == _U:
            for digit in range(at + 1, at + 5):
                code = byte(data, digit)
                if not (_ZERO <= code <= _ZERO + 9 or _A <= code | _LOWER <= _F):
                    return at, INVALID
        elif not _ESCAPES[byte(data, at)]:
            return at, INVALID


@inlined
def _number(data: Bytes, start: int) -> tuple[int, int]:
    """One that is too long to be seen at once counts as invalid."""
    others = non_digits(data, start)
    negative = byte(data, start) == _MINUS
    others ^= negative
    size, zero = lowest(others), byte(data, start + negative) == _ZERO
    valid = (size > negative) & ((not zero) | (size == negative + 1))
    form = CODED if negative & zero else PLAIN  # -0 is 0
    if byte(data, start + size) == _POINT:
        first, others, form = size + 1, others & others - 1, FRACTION
        size = lowest(others)
        valid &= size > first
    if not usually(byte(data, start + size) | _LOWER != _E):
        sign = byte(data, start + size + 1)
        first, form = size + 1 + ((sign == _PLUS) | (sign == _MINUS)), FRACTION
        size = lowest(others & -1 << first)
        valid &= size > first
    return start + size, form if valid & (size < 32) else INVALID
