"""The few operations that differ between a float and an array. All else is written once."""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Real = TypeVar("Real", float, Floats)


def clip(x: Real, low: float, high: float) -> Real:
    if isinstance(x, (float, int)):
        return low if x < low else high if x > high else float(x)
    return np.clip(np.asarray(x, np.float64), low, high)


def atanh(x: Real) -> Real:
    return math.atanh(x) if isinstance(x, (float, int)) else _from_c_library("atanh", x)


def tanh(x: Real) -> Real:
    return math.tanh(x) if isinstance(x, (float, int)) else _from_c_library("tanh", x)


def _from_c_library(function: str, x: Floats) -> Floats:
    # Not NumPy's own functions: their last bit depends on the CPU's vector instructions.
    # Arrow loops over the C library's, which `math` calls too.
    import pyarrow as pa
    import pyarrow.compute as pc

    x = np.asarray(x, np.float64, order="C")
    column = pa.Array.from_buffers(pa.float64(), x.size, [None, pa.py_buffer(x)])
    values = pc.call_function(function, [column]).buffers()[1]
    return np.frombuffer(values, np.float64, x.size).reshape(x.shape)
