"""JSON's strings, numbers and words. Each function returns the token's end and its form."""

import numpy as np

from .memory import CR, LF, QUOTE, Bytes, byte, find, inlined, word

# QUOTED: a string without escapes. PLAIN: an integer, true or false. CODED: needs decoding.
QUOTED, PLAIN, FRACTION, CODED, NULL, INVALID = range(6)

_BACKSLASH, _MINUS, _PLUS, _POINT, _ZERO, _SPACE, _TAB = b"\\-+.0 \t"
_A, _E, _F, _U = b"aefu"
_LOWER = 0x20
_ESCAPES = np.isin(np.arange(256), list(b'"\\/bfnrt'))
_TRUE, _FALSE, _NULL = (int.from_bytes(text, "little") for text in (b"true", b"false", b"null"))
_NAN = int.from_bytes(b"NaN", "little")
_LONGEST_NUMBER = 100


@inlined
def skip_spaces(data: Bytes, at: int) -> int:
    while _is_space(byte(data, at)):
        at += 1
    return at


@inlined
def _is_space(code: int) -> bool:
    return code <= _SPACE and (code == _SPACE) | (code == _TAB) | (code == CR)


@inlined
def scalar(data: Bytes, at: int) -> tuple[int, int]:
    first = byte(data, at)
    if first == QUOTE:
        return string(data, at)
    if first <= _ZERO + 9:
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
        if byte(data, at) != _BACKSLASH:
            return at + 1, form if byte(data, at) == QUOTE else INVALID
        at, form = at + 1, CODED
        if byte(data, at) == _U:
            for digit in range(at + 1, at + 5):
                if not (_is_digit(data, digit) or _A <= byte(data, digit) | _LOWER <= _F):
                    return at, INVALID
        elif not _ESCAPES[byte(data, at)]:
            return at, INVALID


@inlined
def _number(data: Bytes, start: int) -> tuple[int, int]:
    first = start + 1 if byte(data, start) == _MINUS else start
    at = _digits(data, first)
    valid = at > first and (byte(data, first) != _ZERO or at == first + 1)
    form = CODED if first > start and byte(data, first) == _ZERO else PLAIN  # -0 is 0
    if byte(data, at) == _POINT:
        first, form = at + 1, FRACTION
        at = _digits(data, first)
        valid &= at > first
    if byte(data, at) | _LOWER == _E:
        signed = (byte(data, at + 1) == _PLUS) | (byte(data, at + 1) == _MINUS)
        first, form = at + 1 + signed, FRACTION
        at = _digits(data, first)
        valid &= at > first
    return at, form if valid and at - start <= _LONGEST_NUMBER else INVALID


@inlined
def _digits(data: Bytes, at: int) -> int:
    while _is_digit(data, at):
        at += 1
    return at


@inlined
def _is_digit(data: Bytes, at: int) -> bool:
    return _ZERO <= byte(data, at) <= _ZERO + 9
