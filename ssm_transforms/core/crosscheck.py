"""Stored RSI_env, U_dec, W_dec and band against what RSI, w and g give."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .align import clamp_align, from_u, gate_apply, to_u
from .bands import band_index
from .elementary import Bools, Floats
from .manifest import Manifest

STORED = ("RSI_env", "U_dec", "W_dec", "band")
TOLERANCE = 2e-6  # in a-space
_ROUNDING = 5e-7  # of an input that was written with six decimals


def stored_mismatches(
    manifest: Manifest, rsi: Floats, w: Floats, g: Floats, stored: Mapping[str, NDArray[Any]]
) -> dict[str, Bools]:
    """For each column of `stored`, the rows that disagree. `w` and `g` have their defaults.

    NaN is a value that was not stored. `band` holds positions in BANDS: NaN or -1 where none
    was stored, and any other number for an unknown name.
    """
    env = gate_apply(rsi, g, manifest.gate_mode, manifest.eps_a)
    wrong = {}
    with np.errstate(all="ignore"):
        for column, values in stored.items():
            # Nearly all rows pass a cheap test that is stricter than the full one.
            doubtful = _doubtful(column, values, manifest, rsi, w, env)
            if len(at := np.flatnonzero(doubtful)):
                doubtful[at] = ~_fits(column, values[at], manifest, rsi[at], w[at], g[at])
            wrong[column] = doubtful
    return wrong


def _doubtful(
    column: str, values: NDArray[Any], manifest: Manifest, rsi: Floats, w: Floats, env: Floats
) -> Bools:
    differs: Bools
    if column == "band":
        differs = (values >= 0) & (values != band_index(env, manifest.band_edges))
    elif column == "U_dec":
        # float32 is several times faster, and its error is well inside the margin left here.
        differs = np.abs(np.tanh(values.astype(np.float32)) - rsi) > TOLERANCE / 2
    else:
        differs = np.abs(values - (env if column == "RSI_env" else w)) > TOLERANCE
    return differs


def _fits(
    column: str, values: NDArray[Any], manifest: Manifest, rsi: Floats, w: Floats, g: Floats
) -> Bools:
    if column == "W_dec":
        return _between(values, w - TOLERANCE - _ROUNDING, w + TOLERANCE + _ROUNDING)
    eps_a, low, high = manifest.eps_a, rsi - _ROUNDING, rsi + _ROUNDING
    if column == "U_dec":
        low = np.minimum(clamp_align(low, eps_a), rsi) - TOLERANCE
        high = np.maximum(clamp_align(high, eps_a), rsi) + TOLERANCE
        plain = from_u(values)
        ends = [
            weight * to_u(a, eps_a)
            for a in (low, high)
            for weight in (w - _ROUNDING, w + _ROUNDING)
        ]
        weighted = _between(values, np.min(ends, 0) - _ROUNDING, np.max(ends, 0) + _ROUNDING)
        return weighted | _between(plain, low, high)
    ends = [
        gate_apply(a, gate, manifest.gate_mode, eps_a)
        for a in (low, high)
        for gate in (g - _ROUNDING, g + _ROUNDING)
    ]
    low, high = np.min(ends, 0) - TOLERANCE, np.max(ends, 0) + TOLERANCE
    if column == "band":
        low, high = band_index(high, manifest.band_edges), band_index(low, manifest.band_edges)
    return _between(values, low, high)


def _between(values: NDArray[Any], low: NDArray[Any], high: NDArray[Any]) -> Bools:
    return (low <= values) & (values <= high)
