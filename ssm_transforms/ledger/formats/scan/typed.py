"""The usual spellings of numbers, labels and times, typed while scanning.

Each function takes a column of cells, makes READY those that it can, and returns their count.
"""

from typing import Any

import numpy as np

from .memory import Bytes, Longs, Sizes, apart, byte, equal, inlined, lowest, non_digits, word

READY = 1 << 30

_NO_TIME = -1 << 62
_PROBES = 4
_MINUS, _PLUS, _ZERO, _POINT, _COLON, _SPACE, _T, _Z = b"-+0.: TZ"
_U: Any = np.uint64  # Numba makes a float of a signed and an unsigned integer
_I: Any = np.int64
_ONES = _U(0x0101_0101_0101_0101)

_CLOCK = "0000-00-00T00:00:00"
_CLOCK_SIZE = len(_CLOCK)
_CLOCK_MARKS = sum(1 << at for at, character in enumerate(_CLOCK) if character != "0")
_FIRST_YEAR, _YEARS = 1970, 200
# The day on which each month starts.
_MONTHS = np.arange(12 * _YEARS + 1).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)
_NANOSECONDS = 10 ** np.arange(9, -1, -1)  # in the last digit of a fraction, by its length


@apart
def decimals(data: Bytes, starts: Longs, sizes: Sizes, point: int, spare: Longs) -> int:
    """Numbers of up to eight characters after their sign, such as -0.628113.

    The digits and the power of ten are both exact, so one division rounds as a full parser would.
    The characters are handled in one word and without branches, so the compiler can take several
    rows at once.
    """
    for row in range(len(sizes)):
        if 0 < sizes[row] <= 9:
            negative = byte(data, starts[row]) == _MINUS
            spare[0, row], spare[1, row] = word(data, starts[row] + negative), negative
        else:
            spare[1, row] = 0
    count = 0
    for row in range(len(sizes)):
        negative = spare[1, row]
        size = sizes[row] - negative
        digits = (_U(spare[0, row]) ^ _ONES * _U(_ZERO)) << _U(64 - 8 * size & 63)
        others = ((digits + _ONES * _U(0x80 - 10)) | digits) >> _U(7) & _ONES
        before = others - _U(1) if others else _U(0)
        mark = others * _U(point ^ _ZERO)
        valid = (size > (others != 0)) & (size <= 8) & (others & before == 0)
        valid &= digits & others * _U(0xFF) == mark
        digits = (digits ^ mark) & ~before | (digits & before) << _U(8)
        # A 1 in the place of the last whole digit reads as the power of ten.
        number = _eight_digits(digits) / _eight_digits(others if others else _U(1 << 56))
        bits = np.float64(number).view(np.int64) | negative << 63
        starts[row] = bits if valid else starts[row]
        sizes[row] = READY if valid else sizes[row]
        count += valid
    return count


@inlined
def _eight_digits(digits: Any) -> Any:
    digits = (digits * _U(10) + (digits >> _U(8))) & _U(0x00FF_00FF_00FF_00FF)
    digits = (digits * _U(100) + (digits >> _U(16))) & _U(0x0000_FFFF_0000_FFFF)
    return np.float64(np.int32(digits * _U(10_000) + (digits >> _U(32))))


@apart
def labels(data: Bytes, starts: Longs, sizes: Sizes, table: Longs) -> int:
    """Their places in a hash table, while it has room. It holds starts, sizes and last words."""
    count = 0
    for row in range(len(sizes)):
        start, size = starts[row], _I(sizes[row])
        if not 0 < size < READY:
            continue
        short = 8 - size if size < 8 else 0
        tail = word(data, start + size + short - 8) << 8 * short
        place = _U((tail ^ tail >> 32) + size) * _U(0x9E37_79B9_7F4A_7C15) >> _U(56)
        last = np.uint8(place + _U(_PROBES))
        while place != last:
            known = table[place]
            if not known[1]:
                known[0], known[1], known[2] = start, size, tail
            alike = known[1] == size and known[2] == tail
            if alike and (size <= 8 or equal(data, start, data, known[0], size)):
                starts[row], sizes[row] = place, READY
                count += 1
                break
            place = _U(np.uint8(place + _U(1)))
    return count


@apart
def instants(data: Bytes, starts: Longs, sizes: Sizes) -> int:
    count = 0
    for row in range(len(sizes)):
        if _CLOCK_SIZE <= sizes[row] < READY:
            time = _instant(data, starts[row], sizes[row])
            if time != _NO_TIME:
                starts[row], sizes[row] = time, READY
                count += 1
    return count


@inlined
def _instant(data: Bytes, start: int, size: int) -> int:
    """Nanoseconds since 1970, of 2026-09-21T14:00:00 with any fraction, and Z or +02:00 or none."""
    others, end = non_digits(data, start), start + size
    valid = others & (1 << _CLOCK_SIZE) - 1 == _CLOCK_MARKS
    valid &= (byte(data, start + 4) == _MINUS) & (byte(data, start + 7) == _MINUS)
    valid &= (byte(data, start + 10) == _T) | (byte(data, start + 10) == _SPACE)
    valid &= (byte(data, start + 13) == _COLON) & (byte(data, start + 16) == _COLON)
    year = 100 * _pair(data, start) + _pair(data, start + 2) - _FIRST_YEAR
    month, day = _pair(data, start + 5) - 1, _pair(data, start + 8) - 1
    if not (valid and 0 <= year < _YEARS and 0 <= month < 12 and day >= 0):
        return _NO_TIME
    day += _MONTHS[12 * year + month]
    hour, minute, second = _pair(data, start + 11), _pair(data, start + 14), _pair(data, start + 17)
    valid = (day < _MONTHS[12 * year + month + 1]) & (hour < 24) & (minute < 60) & (second < 60)
    at, fraction = start + _CLOCK_SIZE, 0
    if at < end and byte(data, at) == _POINT:
        places = lowest(others >> _CLOCK_SIZE + 1)
        if not 0 < places <= 9:
            return _NO_TIME
        for digit in range(places):
            fraction = 10 * fraction + byte(data, at + 1 + digit) - _ZERO
        at, fraction = at + 1 + places, fraction * _NANOSECONDS[places]
    zone = byte(data, at)
    if at + 6 == end and (zone == _PLUS) | (zone == _MINUS):
        hours, minutes = _pair(data, at + 1), _pair(data, at + 4)
        valid &= (non_digits(data, at) & 0b111111 == 0b001001) & (byte(data, at + 3) == _COLON)
        valid &= (hours < 24) & (minutes < 60)
        minute += (60 * hours + minutes) * (1 if zone == _MINUS else -1)
    else:
        valid &= (at == end) | (at + 1 == end) & (zone == _Z)
    seconds: int = ((24 * day + hour) * 60 + minute) * 60 + second
    return seconds * 1_000_000_000 + fraction if valid else _NO_TIME


@inlined
def _pair(data: Bytes, at: int) -> int:
    """Two digits."""
    value: int = 10 * byte(data, at) + byte(data, at + 1) - 11 * _ZERO
    return value
