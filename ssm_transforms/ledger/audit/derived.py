"""The columns that follow from RSI, w and g."""

from typing import Any

from ...core.align import gate_apply, to_u
from ...core.bands import to_band
from ...core.elementary import Real
from ...core.manifest import Manifest


def derived_columns(manifest: Manifest, rsi: Real, w: Real, g: Real) -> dict[str, Any]:
    rsi_env = gate_apply(rsi, g, manifest.gate_mode, manifest.eps_a)
    return {
        "RSI_env": rsi_env,
        "band": to_band(rsi_env, manifest.band_edges),
        "U_dec": to_u(rsi, manifest.eps_a),
        "W_dec": w,
    }
