"""Numbers and users' names as display text."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

MISSING = "-"
_METRICS = {"cost_unit": "Cost", "lat_ms": "Latency, ms", "tokens": "Tokens"}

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


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def some(items: Sequence[str]) -> str:
    """The first three, and how many more there are."""
    return ", ".join(items[:3]) + (f" and {len(items) - 3:,} more" if len(items) > 3 else "")


def score(value: float | None) -> str:
    return MISSING if value is None else f"{value:z.4f}"


def quantity(value: float | None) -> str:
    """A figure of unknown unit, to about four significant digits."""
    if value is None:
        return MISSING
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def aligned(values: Iterable[float | None]) -> Callable[[float | None], str]:
    """Spells a column of quantities with equal decimals, unless their sizes are far apart."""
    sizes = [abs(value) for value in values if value]
    if not sizes or not 1e-7 < min(sizes) <= max(sizes) < min(1e12, 1e4 * min(sizes)):
        return quantity
    decimals = max(0, 2 - math.floor(math.log10(min(sizes))))
    return lambda value: MISSING if value is None else f"{value:z,.{decimals}f}"


def metric(name: str) -> str:
    """An overlay's heading. Users' own overlays keep their names."""
    return _METRICS.get(name, name)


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
