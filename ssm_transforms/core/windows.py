"""UTC tumbling windows. A size is in seconds, and None means one window for all time."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from ..errors import BakeoffError

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_FIRST_MONDAY = 4 * _SECONDS["d"]  # Unix time starts on a Thursday
_LONGEST = 5_200 * _SECONDS["w"]


def parse_duration(text: str) -> int:
    """Seconds, from text such as `90s` or `1h`."""
    match = re.fullmatch(r"([0-9]{1,10})([smhdw])", text.strip().lower())
    if not match or (seconds := int(match[1]) * _SECONDS[match[2]]) > _LONGEST:
        raise BakeoffError(
            f"{text!r} is not a duration of up to a century",
            "give a whole number and s, m, h, d or w, such as 1h",
        )
    return seconds


def parse_window(text: str) -> int | None:
    if text.strip().lower() == "all":
        return None
    if not (seconds := parse_duration(text)):
        raise BakeoffError("a window cannot be empty", "use 1s or more, or all")
    return seconds


def window_name(size_s: int | None) -> str:
    if size_s is None:
        return "all"
    return next(f"{size_s // s}{unit}" for unit, s in _SECONDS.items() if size_s % s == 0)


def window_offset(size_s: int) -> int:
    """When one of the windows starts, in Unix seconds. Whole weeks start on a Monday."""
    return _FIRST_MONDAY if size_s % _SECONDS["w"] == 0 else 0


def window_start(unix_s: Any, size_s: int) -> Any:
    """The start of the window that holds an instant, or each instant of an array."""
    offset = window_offset(size_s)
    return (unix_s - offset) // size_s * size_s + offset


def nests(inner_s: int | None, outer_s: int | None) -> bool:
    """Whether every inner window lies within one outer window."""
    if outer_s is None or inner_s is None:
        return outer_s is None
    shift = window_offset(outer_s) - window_offset(inner_s)
    return outer_s % inner_s == 0 and shift % inner_s == 0


def iso_utc(unix_s: int) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=unix_s):%Y-%m-%dT%H:%M:%SZ}"
