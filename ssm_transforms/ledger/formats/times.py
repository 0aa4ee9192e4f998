"""Instants from text and from Unix time. A time without an offset is UTC."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .numbers import MISSING, PLAIN, Problems, spread

INSTANT = pa.timestamp("ns", "UTC")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_NS = 9.2e18  # int64 nanoseconds end in 2262
_OUT_OF_RANGE = "not a time between 1679 and 2261"
_NOT_A_TIME = "not a time; write it like 2026-09-21T14:00:00Z"
_CLOCK = (
    r"^(19|20|21)\d\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"[T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?"
)


def from_timestamps(stamps: pa.Array) -> tuple[pa.Array, Problems]:
    """From Arrow timestamps or dates of any unit and zone."""
    if pa.types.is_date(stamps.type):
        stamps = stamps.cast(pa.timestamp("ms"))
    unit_ns = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[stamps.type.unit]
    ticks, limit = stamps.cast(pa.int64()), int(_MAX_NS) // unit_ns
    beyond = pc.or_(pc.greater(ticks, limit), pc.less(ticks, -limit))
    problems = [(at, _OUT_OF_RANGE) for at in pc.indices_nonzero(beyond).to_pylist()]
    if problems:
        ticks = pc.if_else(beyond, None, ticks)
    return pc.multiply(ticks, unit_ns).cast(INSTANT), problems


def parse_times(text: pa.Array) -> tuple[pa.Array, Problems]:
    """From strings. Arrow reads the usual spellings, and Python each distinct one of the rest."""
    if not len(text) or text.null_count == len(text):
        return pa.nulls(len(text), INSTANT), []
    for parse in (_zoned, _naive, _digits):
        try:
            parse(text[:16])  # a cast that fails on every value is slow
            return parse(text), []
        except pa.ArrowInvalid:
            pass
    times = pa.nulls(len(text), INSTANT)
    left = text.is_valid()
    for pattern, parse in (
        (_CLOCK + r"(Z|[+-](0\d|1[0-4])(:?[0-5]\d)?)$", _zoned),
        (_CLOCK + "$", _naive),
        (r"^(\d{1,18}|[1-8]\d{18})$", lambda digits: _unix(digits.cast(pa.int64()))),
        (PLAIN, lambda digits: _unix(digits.cast(pa.float64()))),
    ):
        rest = text.filter(left)
        try:
            parsed = parse(pc.if_else(pc.match_substring_regex(rest, pattern), rest, None))
        except pa.ArrowInvalid:  # 30 February fits the pattern
            continue
        times = pc.replace_with_mask(times, left, parsed)
        left = pc.and_(left, times.is_null())
    distinct = text.filter(left).dictionary_encode()
    readings = [_read(value) for value in distinct.dictionary.to_pylist()]
    values = pa.array([ns for ns, _ in readings], pa.int64()).cast(INSTANT)
    times = pc.replace_with_mask(times, left, values.take(distinct.indices))
    return times, spread([reason for _, reason in readings], distinct.indices, left)


def from_numbers(numbers: pa.Array) -> tuple[pa.Array, Problems]:
    """From Unix time, exactly as if the same digits were text."""
    if numbers.type in (pa.int64(), pa.float64()):
        times = _unix(numbers)
        if times.null_count == numbers.null_count:
            return times, []
    return parse_times(numbers.cast(pa.string()))


def _zoned(text: pa.Array) -> pa.Array:
    return text.cast(INSTANT)


def _naive(text: pa.Array) -> pa.Array:
    return text.cast(pa.timestamp("ns")).cast(INSTANT)


def _digits(text: pa.Array) -> pa.Array:
    times = _unix(text.cast(pa.int64()))
    if times.null_count > text.null_count or pc.any(pc.starts_with(text, "0")).as_py():
        raise pa.ArrowInvalid("not all are plainly Unix times")  # Arrow also reads 0x10
    return times


def _unix(numbers: pa.Array) -> pa.Array:
    """The unit follows from the size. Null where a number is more likely something else."""
    values = pc.fill_null(numbers, 0).to_numpy()
    size = np.abs(values.astype(np.float64))
    unit_ns = np.array([10**9, 10**6, 10**3, 1])[np.searchsorted([1e11, 1e14, 1e17], size, "right")]
    usable = (size < _MAX_NS / unit_ns) & numbers.is_valid().to_numpy(zero_copy_only=False)
    usable &= ~_is_serial(size) & ~((size >= 1900_01_01) & (size <= 2199_12_31))
    usable &= ~((size >= 1900_01_01_00_00) & (size <= 2199_12_31_23_59))
    values = np.where(usable, values, 0)
    whole = values.astype(np.int64)
    # A float64 holds today's time to a quarter of a microsecond; finer digits are noise.
    fraction_ns = np.rint((values - whole) * unit_ns / 1000).astype(np.int64) * 1000
    return pa.array(whole * unit_ns + fraction_ns, mask=~usable).cast(INSTANT)


def _is_serial(days: np.ndarray) -> np.ndarray:
    """Spreadsheets count days from 1900. These are the years 2000 to 2099."""
    return (days >= 36_526) & (days < 73_051)


def _read(value: str) -> tuple[int | None, str | None]:
    """Nanoseconds since 1970, or the reason why there are none."""
    text = value.strip()
    if text.lower() in MISSING or text.lower() in ("nat", "nan"):
        return None, None
    if text.lstrip("-") == "inf":
        return None, _OUT_OF_RANGE
    if re.match(PLAIN, number := text.replace(",", "."), re.ASCII):
        if number != value:
            times, problems = parse_times(pa.array([number]))
            return times.cast(pa.int64())[0].as_py(), problems[0][1] if problems else None
        if _is_serial(np.array(float(number))):
            return None, "looks like a spreadsheet's day number; format the column as a date"
        if not text.isdigit() or len(text) not in (8, 12, 14):  # not 20260921[1400[00]]
            return None, _OUT_OF_RANGE
        text = f"{text[:8]}T{text[8:] or '00'}"
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        try:
            first, second = _readings(text)
        except (ValueError, OverflowError, ArithmeticError):
            return None, _NOT_A_TIME
        if first != second:
            return None, "ambiguous date: day or month first? Write it like 2026-09-21"
        moment = first
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    beyond_us = re.search(r"\d\d[.,]\d{6}(\d{1,3})", text)
    ns = since // timedelta(microseconds=1) * 1000
    ns += int(beyond_us[1].ljust(3, "0")) if beyond_us else 0
    return (ns, None) if abs(ns) < _MAX_NS else (None, _OUT_OF_RANGE)


def _readings(text: str) -> tuple[datetime, datetime]:
    """A date as people write it, read day first and month first."""
    from dateutil import parser, tz

    def zone(name: str | None, offset: int | None) -> object:
        if name and offset is None:
            raise ValueError("IST, CST and the like each name several zones")
        if abs(offset or 0) >= 86_400:
            raise ValueError("no zone is a day from UTC")
        return None if offset is None else tz.tzoffset(None, offset)

    if len(text) > 64:
        raise ValueError("too long for a date")
    # dateutil gives GMT+2 the POSIX meaning, two hours behind. Logs mean two hours ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    if re.match(r"\d{4}", text):
        orders = (False, False)
    else:
        orders = (True, bool(re.match(r"\d\d?\.\d\d?\.\d", text)))  # 1.2.2026 is always day first
    # Unlike defaults expose a date that lacks its year, month or day.
    first, second, check = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=zone)
        for default, day_first in (
            (datetime(2000, 1, 1), orders[0]),
            (datetime(2000, 1, 1), orders[1]),
            (datetime(2004, 3, 3), orders[0]),
        )
    )
    if first != check:
        raise ValueError("part of the date is missing")
    return first, second
