"""Searching, comparing and copying bytes, many at a time.

Compiled code checks no index. So the scanners touch their input through these functions alone,
each of which is safe at any offset that is not negative.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Function = TypeVar("Function", bound=Callable[..., Any])

LF, CR, QUOTE = b'\n\r"'
_STEP = 32

_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
_VECTOR = ir.VectorType(ir.IntType(8), _STEP)
# Nothing here allocates, and counting references to arrays would cost more than the scanning.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False}
_INLINED: dict[str, Any] = dict.fromkeys(
    ("forceinline", "no_cpython_wrapper", "no_cfunc_wrapper"), True
)


def compiled(function: Function) -> Function:
    """For a function that Python calls. Its machine code is kept on disk if there is room."""
    # Numba names its cache file after the function, and misses edits to the files that it calls.
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder can be written to
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """For a function that compiled code calls."""
    return cast(Function, numba.njit(**_OPTIONS, **_INLINED)(function))


def as_bytes(data: bytes | memoryview) -> Bytes:
    """Always read-only, since Numba compiles anew for each type of array."""
    return np.frombuffer(memoryview(data).toreadonly(), np.uint8)


def _pointer(context: Any, builder: Any, kind: Any, values: Any, to: Any) -> Any:
    array, at = values
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [at]), to.as_pointer())


def _first_of(_: Any, data: Any, at: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        block = builder.load(_pointer(context, builder, data, values[:2], _VECTOR), align=1)
        lanes = ir.Constant(ir.VectorType(ir.IntType(32), _STEP), None)
        found = ir.IntType(_STEP)(0)
        for code in values[2:]:
            first = builder.insert_element(_VECTOR(None), code, ir.IntType(32)(0))
            hits = builder.icmp_unsigned("==", block, builder.shuffle_vector(first, first, lanes))
            found = builder.or_(found, builder.bitcast(hits, ir.IntType(_STEP)))
        return builder.zext(builder.cttz(found, ir.IntType(1)(0)), ir.IntType(64))

    return numba.int64(data, numba.int64, numba.uint8, numba.uint8, numba.uint8), emit


def _load(_: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, data, values, ir.IntType(64)), align=1)

    return numba.int64(data, numba.int64), emit


def _memcpy(_: Any, source: Any, at: Any, target: Any, to: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = _pointer(context, builder, source, values[:2], ir.IntType(8))
        place = _pointer(context, builder, target, values[2:4], ir.IntType(8))
        cgutils.raw_memcpy(builder, place, start, values[4], 1)  # type: ignore[no-untyped-call]
        return context.get_dummy_value()

    return numba.void(source, numba.int64, target, numba.int64, numba.int64), emit


_move: Any = intrinsic(_memcpy)
_vector_find: Any = intrinsic(_first_of)
_word: Any = intrinsic(_load)


@inlined
def byte(data: Bytes, at: int) -> int:
    """Past the end there is a line feed."""
    return np.int64(data[np.uint64(at)]) if at < len(data) else LF  # type: ignore[return-value]


@inlined
def word(data: Bytes, at: int) -> int:
    """Eight bytes, the first one lowest."""
    value = 0
    if at + 8 <= len(data):
        value = _word(data, at)
    else:
        for index in range(8):
            value |= byte(data, at + index) << 8 * index
    return value


@inlined
def find(data: Bytes, at: int, a: int, b: int, c: int) -> int:
    """The offset of the next of three bytes, or the end."""
    while at + _STEP <= len(data):
        distance: int = _vector_find(data, at, a, b, c)
        if distance < _STEP:
            return at + distance
        at += _STEP
    while at < len(data) and byte(data, at) != a and byte(data, at) != b and byte(data, at) != c:
        at += 1
    return min(at, len(data))


@inlined
def equal(data: Bytes, at: int, other: Bytes, start: int, size: int) -> bool:
    while size > 8 and word(data, at) == word(other, start):
        at, start, size = at + 8, start + 8, size - 8
    return size <= 8 and (word(data, at) ^ word(other, start)) << 64 - 8 * max(size, 1) == 0


@inlined
def copy(source: Bytes, at: int, target: Bytes, to: int, size: int) -> None:
    _move(source, at, target, to, max(min(size, len(source) - at, len(target) - to), 0))
