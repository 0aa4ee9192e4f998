"""Numbers and users' names as display text."""

import re

MISSING = "-"

# Controls, line separators, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal, break a line or reorder it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def shorten(text: str, width: int) -> str:
    """Cut from the middle, since model names share their beginnings and differ at the end."""
    if len(text) <= width:
        return text
    head = (width - 1) // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def whole_number(value: int | None) -> str:
    return MISSING if value is None else f"{value:,}"


def score(value: float | None) -> str:
    return MISSING if value is None else f"{value:z.4f}"


def signed(value: float | None) -> str:
    return MISSING if value is None else f"{value:+z.4f}"


def interval(ends: tuple[float, float] | None) -> str:
    return MISSING if ends is None else f"{signed(ends[0])} to {signed(ends[1])}"


def quantity(value: float | None) -> str:
    """A figure of unknown unit, to about four significant digits."""
    if value is None:
        return MISSING
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def percent(share: float | None) -> str:
    if share is None:
        return MISSING
    # Rounding must not turn "a few" into "none", or "nearly all" into "all".
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def p_value(p: float | None) -> str:
    if p is None:
        return MISSING
    return "<0.001" if p < 0.001 else f"{p:.3f}"
