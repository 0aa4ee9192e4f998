"""The five bands of a score."""

from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .elementary import Floats

BANDS = ("A++", "A+", "A0", "A-", "A--")
Edges = tuple[float, float, float, float]
EDGES: Edges = (0.9, 0.6, -0.6, -0.9)


def reaches(x: Any, edges: Edges = EDGES) -> tuple[Any, Any, Any, Any]:
    """Whether `x` is in A++, in A+ or better, in A0 or better, and in A- or better."""
    return x >= edges[0], x >= edges[1], x > edges[2], x > edges[3]


def band_index(x: Any, edges: Edges = EDGES) -> Any:
    """The position in BANDS of a float's band, or of each value's in an array."""
    best, good, fair, poor = reaches(x, edges)
    return (np.int8(4) if isinstance(x, np.ndarray) else 4) - best - good - fair - poor


@overload
def to_band(x: float, edges: Edges = EDGES) -> str: ...
@overload
def to_band(x: Floats, edges: Edges = EDGES) -> NDArray[np.str_]: ...
def to_band(x: float | Floats, edges: Edges = EDGES) -> str | NDArray[np.str_]:
    """The name of the band. A score on an edge belongs to the band further from zero."""
    scalar = isinstance(x, (float, int))
    if x != x if scalar else np.isnan(x).any():
        raise ValueError("NaN has no band")
    band: str | NDArray[np.str_] = (
        BANDS[band_index(x, edges)] if scalar else np.take(BANDS, band_index(np.asarray(x), edges))
    )
    return band
