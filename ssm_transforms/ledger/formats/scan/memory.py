"""Searching, comparing and copying bytes, many at a time.

Compiled code checks no index. So the scanners touch their input through these functions alone,
each of which is safe at any offset that is not negative.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Longs = NDArray[np.int64]
Sizes = NDArray[np.int32]
Function = TypeVar("Function", bound=Callable[..., Any])

LF, CR, QUOTE = b'\n\r"'
STEP = 64  # bytes that are searched at once

_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
_LLVM: Any = cgutils
_ARGUMENTS: Any = numba.types.StarArgTuple
_BYTE, _LONG = ir.IntType(8), ir.IntType(64)
# Nothing here allocates, and counting references to arrays would cost more than the scanning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True}


def compiled(function: Function) -> Function:
    """For a function that Python calls. Its machine code is kept on disk if there is room."""
    # Numba names its cache file after the function, and misses edits to the files that it calls.
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        kept: Any = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written to
        return cast(Function, numba.njit(**_OPTIONS)(function))
    # Before it loads machine code, Numba spends over half a second on what only compiling needs.
    with suppress(AttributeError):
        kept._cache.load_overload = kept._cache._load_overload
    return cast(Function, kept)


def inlined(function: Function) -> Function:
    """For a function that compiled code calls."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS, **_UNWRAPPED)(function))


def apart(function: Function) -> Function:
    """For a loop that compiled code calls, and that needs the registers to itself."""
    return cast(Function, numba.njit(**_OPTIONS, **_UNWRAPPED)(function))


def as_bytes(data: bytes | memoryview) -> Bytes:
    """Always read-only, since Numba compiles anew for each type of array."""
    return np.frombuffer(memoryview(data).toreadonly(), np.uint8)


def _instructions(emit: Callable[..., Any]) -> Any:
    """A function for compiled code, from one that is given LLVM's builder and values.

    Numba has no vectors, and is slow to compile even the smallest function. Arguments are
    integers, or arrays of bytes, which arrive as an address and a length. The result is an integer.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if not isinstance(kind, numba.types.Array):
                return context.cast(builder, value, kind, numba.int64)
            array = context.make_array(kind)(context, builder, value)
            return array.data, array.nitems

        return emit(builder, *map(plain, signature.args[0], _LLVM.unpack_tuple(builder, values[0])))

    def declare(_: Any, *kinds: Any) -> Any:
        return numba.int64(_ARGUMENTS.from_types(kinds)), lower

    declare.__name__ = emit.__name__
    return intrinsic(declare)


def _load(builder: Any, data: Any, at: Any, width: int) -> Any:
    """A vector of bytes. Past the end there are line feeds."""
    (start, size), vector = data, ir.VectorType(_BYTE, width)
    place, left, before = builder.gep(start, [at]), builder.sub(size, at), builder.block
    with builder.if_then(builder.icmp_signed("<", left, _LONG(width)), likely=False):
        spare = _LLVM.alloca_once(builder, _BYTE, width)
        _LLVM.memset(builder, spare, _LONG(width), LF)
        some = builder.select(builder.icmp_signed(">", left, _LONG(0)), left, _LONG(0))
        _LLVM.raw_memcpy(builder, spare, place, some, 1)
        near_end = builder.block
    source = builder.phi(place.type)
    source.add_incoming(place, before)
    source.add_incoming(spare, near_end)
    return builder.load(builder.bitcast(source, vector.as_pointer()), align=1)


def _bits(builder: Any, lanes: Any) -> Any:
    return builder.zext(builder.bitcast(lanes, ir.IntType(lanes.type.count)), _LONG)


def _among(builder: Any, block: Any, codes: Any) -> Any:
    zeros, found = ir.VectorType(ir.IntType(32), block.type.count)(None), _LONG(0)
    for code in codes:
        first = builder.insert_element(block.type(None), builder.trunc(code, _BYTE), _LONG(0))
        hits = builder.icmp_unsigned("==", block, builder.shuffle_vector(first, first, zeros))
        found = builder.or_(found, _bits(builder, hits))
    return found


@_instructions
def byte(builder: Any, data: Any, at: Any) -> Any:
    """Past the end there is a line feed."""
    before = builder.block
    with builder.if_then(builder.icmp_signed("<", at, data[1]), likely=True):
        found, within = builder.zext(builder.load(builder.gep(data[0], [at])), _LONG), builder.block
    code = builder.phi(_LONG)
    code.add_incoming(_LONG(LF), before)
    code.add_incoming(found, within)
    return code


@_instructions
def word(builder: Any, data: Any, at: Any) -> Any:
    """Eight bytes, the first one lowest."""
    return builder.bitcast(_load(builder, data, at, 8), _LONG)


@_instructions
def marks(builder: Any, data: Any, at: Any, *codes: Any) -> Any:
    """A bit for each of the next STEP bytes, set if it is one of `codes`. The first is lowest."""
    return _among(builder, _load(builder, data, at, STEP), codes)


@_instructions
def non_digits(builder: Any, data: Any, at: Any) -> Any:
    """As `marks`, for what is not a digit among the next 32 bytes. The higher bits are set."""
    block = _load(builder, data, at, 32)
    values = builder.sub(block, block.type([ord("0")] * 32))
    return builder.not_(_bits(builder, builder.icmp_unsigned("<", values, block.type([10] * 32))))


@_instructions
def matching(builder: Any, data: Any, at: Any, other: Any, start: Any) -> Any:
    """How many bytes are the same in both, up to 32."""
    ours, theirs = _load(builder, data, at, 32), _load(builder, other, start, 32)
    same = _bits(builder, builder.icmp_unsigned("==", ours, theirs))
    return builder.cttz(builder.not_(same), ir.IntType(1)(0))


@_instructions
def lowest(builder: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set, or 64."""
    return builder.cttz(bits, ir.IntType(1)(0))


@_instructions
def usually(builder: Any, condition: Any) -> Any:
    """The condition itself. The compiler keeps its registers for the case that it holds."""
    kind = ir.FunctionType(_LONG, [_LONG, _LONG])
    expect = _LLVM.get_or_insert_function(builder.module, kind, "llvm.expect.i64")
    return builder.call(expect, [condition, _LONG(1)])


@_instructions
def prefetch(builder: Any, data: Any, at: Any) -> Any:
    """Starts to bring a byte into the cache."""
    place, whole = builder.gep(data[0], [at]), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [place.type, whole, whole, whole])
    fetch = _LLVM.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(fetch, [place, whole(0), whole(3), whole(1)])
    return at


@_instructions
def copy(builder: Any, source: Any, at: Any, target: Any, to: Any, size: Any) -> Any:
    """Copies nothing unless all of it fits."""
    fits = builder.icmp_signed(">", size, _LONG(0))
    for (_, length), offset in ((source, at), (target, to)):
        fits = builder.and_(fits, builder.icmp_signed("<=", size, builder.sub(length, offset)))
    with builder.if_then(fits, likely=True):
        places = builder.gep(target[0], [to]), builder.gep(source[0], [at])
        _LLVM.raw_memcpy(builder, *places, size, 1)
    return size


@inlined
def find(data: Bytes, at: int, a: int, b: int, c: int) -> int:
    """The offset of the next of three bytes, or the end."""
    while at < len(data):
        distance: int = lowest(marks(data, at, a, b, c))
        if distance < STEP:
            return at + distance if at + distance < len(data) else len(data)
        at += STEP
    return len(data)


@inlined
def equal(data: Bytes, at: int, other: Bytes, start: int, size: int) -> bool:
    while True:
        same: int = matching(data, at, other, start)
        if same < 32 or size <= 32:
            return same >= size
        at, start, size = at + 32, start + 32, size - 32
