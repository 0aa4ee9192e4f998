"""Scores in a-space, (-1, 1), and in u-space, where they add."""

import numpy as np

from .elementary import Floats, Real, atanh, clip, tanh

EPS_A = 1e-6
EPS_W = 1e-12
SCALE_END = 0.9  # at ±1, a few scores at the ends of a scale would outweigh all the rest


def clamp_align(a: Real, eps_a: float = EPS_A) -> Real:
    """`a` limited to [-1 + eps_a, 1 - eps_a]."""
    return clip(a, -1 + eps_a, 1 - eps_a)


def to_u(a: Real, eps_a: float = EPS_A) -> Real:
    """atanh of the clamped `a`."""
    return atanh(clamp_align(a, eps_a))


def from_u(u: Real) -> Real:
    """Back to a-space: tanh(u)."""
    return tanh(u)


def gate_apply(RSI: Real, g: Real | float, mode: str = "mul", eps_a: float = EPS_A) -> Real:
    """RSI_env: the clamped score times `g`, in a-space ("mul") or in u-space ("u_scale")."""
    if mode == "mul":
        return g * clamp_align(RSI, eps_a)
    if mode == "u_scale":
        return from_u(g * to_u(RSI, eps_a))
    raise ValueError(f"gate mode {mode!r} is neither 'mul' nor 'u_scale'")


def scale_from_rsi(rsi: Real, scale: tuple[float, float]) -> Real:
    """The inverse of `rsi_from_scale`."""
    low, high = scale
    share = (rsi / SCALE_END + 1) / 2  # so that the ends come out exactly
    return low * (1 - share) + high * share


def rsi_from_scale(score: Floats, scale: tuple[float, float]) -> Floats:
    """Scores that run from LOW to HIGH, as RSI. Rounding keeps whole scores on band edges."""
    low, high = scale
    return np.round(SCALE_END * (2 * score - low - high) / (high - low), 12) + 0.0
