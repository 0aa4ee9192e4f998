"""Avro records in bulk. The schema becomes a short program, which is run once for each record."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from fastavro.read import LOGICAL_READERS

from ...batch import Batch, Wanted
from ..limits import MAX_NESTING
from ..names import fold
from .cells import SETTLED_ROWS, Cells, empty_cells, note, settle
from .columns import as_array, modes_of, to_batch
from .memory import Bytes, Longs, as_bytes, byte, compiled, inlined, usually, word
from .typed import READY

# A step is (operation, argument, slot). _UNION is followed by a _JUMP for each branch.
_LONG, _ENUM, _FIXED, _BYTES, _UNION, _JUMP, _OPEN, _ITEM = range(8)
_U: Any = np.uint64  # as an index it spares the test for a negative one
_MAX_STEPS = 100_000
_SIZES = {"boolean": 1, "float": 4, "double": 8}
_TEXTS = ("string", "bytes")
_TIMES = {"timestamp-millis": pa.timestamp("ms"), "timestamp-micros": pa.timestamp("us")}


class NotScannableError(Exception):
    """The schema is recursive, or a wanted value has a type that only fastavro decodes."""


class Program:
    def __init__(self, schema: Any, named: Mapping[str, Any], wanted: Wanted) -> None:
        self._named, self._wanted = named, wanted
        self._names = set(map(fold, wanted))
        self._steps: list[list[int]] = []
        self._slots: dict[str, tuple[int, Mapping[str, Any]]] = {}
        self._add(schema, "", 0)
        self._code = np.array(self._steps, np.int64).reshape(-1, 3)
        slots = {name: self._slots[fold(name)] for name in wanted if fold(name) in self._slots}
        self._modes = modes_of({name: slot for name, (slot, _) in slots.items()}, wanted)
        self._texts = {name: slot for name, (slot, kind) in slots.items() if kind["type"] in _TEXTS}
        self._others = {name: found for name, found in slots.items() if name not in self._texts}

    def read(self, records: memoryview, most: int) -> tuple[Batch, int]:
        """The whole records at the start, and the bytes that they took."""
        data, cells = as_bytes(records), empty_cells(self._modes, most)
        rows, used = _run(data, self._code, np.empty(MAX_NESTING + 1, np.int64), cells)
        if rows % SETTLED_ROWS:
            settle(data, cells, rows)
        others = {name: _values(cells, rows, *found) for name, found in self._others.items()}
        return to_batch(data, cells, rows, self._texts, self._wanted, others=others), used

    def _add(self, kind: Any, name: str | None, depth: int) -> None:
        """`name` is the folded, dotted name of the value, or None within an array or a map."""
        if depth >= MAX_NESTING or len(self._steps) > _MAX_STEPS:
            raise NotScannableError
        if isinstance(kind, list):
            self._add_union(kind, name, depth)
            return
        if isinstance(kind, str):
            kind = self._named.get(kind, {"type": kind})
        match kind["type"]:
            case "null":
                pass
            case "record" | "array" | "map" if name in self._names:
                raise NotScannableError
            case "record":
                for field in kind["fields"]:
                    inner = f"{name}.{fold(field['name'])}" if name else fold(field["name"])
                    self._add(field["type"], None if name is None else inner, depth + 1)
            case "array" | "map":
                if any(other.startswith(f"{name}.") for other in self._names):
                    raise NotScannableError
                self._step(_OPEN)
                item = self._step(_ITEM)
                if kind["type"] == "map":
                    self._step(_BYTES)
                self._add(kind["values" if kind["type"] == "map" else "items"], None, depth + 1)
                self._steps[item][1] = self._step(_JUMP, item) + 1
            case _:
                self._add_value(kind, name)

    def _add_union(self, branches: list[Any], name: str | None, depth: int) -> None:
        self._step(_UNION, len(branches))
        entries, exits, follows = [self._step(_JUMP) for _ in branches], [], False
        for entry, branch in zip(entries, branches, strict=True):
            if branch == "null":
                exits.append(entry)
                continue
            if follows:
                exits.append(self._step(_JUMP))  # the previous branch ends here
            self._steps[entry][1], follows = len(self._steps), True
            self._add(branch, name, depth + 1)
        for step in exits:
            self._steps[step][1] = len(self._steps)

    def _add_value(self, kind: Mapping[str, Any], name: str | None) -> None:
        base, logical, slot = kind["type"], kind.get("logicalType"), -1
        if name is not None and name in self._names:
            converted = f"{base}-{logical}" in LOGICAL_READERS and logical not in _TIMES
            if name in self._slots or base == "fixed" or converted:
                raise NotScannableError
            slot = len(self._slots)
            self._slots[name] = slot, kind
        if base in ("int", "long"):
            self._step(_LONG, 0, slot)
        elif base in _TEXTS:
            self._step(_BYTES, 0, slot)
        elif base == "enum":
            self._step(_ENUM, len(kind["symbols"]), slot)
        elif isinstance(size := _SIZES.get(base, kind.get("size")), int) and 0 <= size < 1 << 31:
            self._step(_FIXED, size, slot)
        else:
            raise NotScannableError

    def _step(self, operation: int, argument: int = 0, slot: int = -1) -> int:
        self._steps.append([operation, argument, slot])
        return len(self._steps) - 1


def _values(cells: Cells, rows: int, slot: int, kind: Mapping[str, Any]) -> pa.Array:
    longs = as_array(
        cells.starts[slot, :rows].copy(), cells.sizes[slot, :rows] == READY, pa.int64()
    )
    match kind["type"]:
        case "double":
            return longs.view(pa.float64())
        case "float":
            return longs.cast(pa.int32(), safe=False).view(pa.float32())
        case "boolean":
            return longs.cast(pa.int8(), safe=False).cast(pa.bool_())
        case "enum":
            return pa.DictionaryArray.from_arrays(longs, kind["symbols"])
        case "long" if kind.get("logicalType") in _TIMES:
            return longs.view(_TIMES[kind["logicalType"]])
    return longs


@compiled
def _run(data: Bytes, code: Longs, left: Longs, cells: Cells) -> tuple[int, int]:
    """Fills rows until a record is cut short or wrong. Returns their count and their end.

    `left` holds, for each open array or map, the items left in its current block.
    """
    at = 0
    for row in range(cells.sizes.shape[1]):
        start, step, depth = at, 0, 0
        while step < len(code):
            operation, argument, slot = code[_U(step), 0], code[_U(step), 1], code[_U(step), 2]
            step, value, size = step + 1, 0, READY
            if operation == _UNION:
                value, at = _long(data, at)
                if not 0 <= value < argument:
                    return row, start
                step = code[_U(step + value), 1]
            elif operation == _FIXED:
                value, at = word(data, at), at + argument
            elif operation == _BYTES:
                size, value = _long(data, at)
                if not 0 <= size <= len(data):
                    return row, start
                at = value + size
            elif operation <= _ENUM:
                value, at = _long(data, at)
                if operation == _ENUM and not 0 <= value < argument:
                    return row, start
            elif operation == _JUMP:
                step = argument
            elif operation == _OPEN:
                depth += 1
                left[depth] = 0
            else:
                if left[depth] == 0:
                    left[depth], at = _long(data, at)
                    if left[depth] < 0:  # then the block's size in bytes follows
                        left[depth], at = -left[depth], _long(data, at)[1]
                    if not 0 <= left[depth] <= len(data) - at:
                        return row, start
                left[depth] -= 1
                if left[depth] < 0:
                    step, depth = argument, depth - 1
            if at > len(data):
                return row, start
            if slot >= 0:
                note(cells, row, slot, value, size)
        if not (row + 1) % SETTLED_ROWS:
            settle(data, cells, row + 1)
    return cells.sizes.shape[1], at


@inlined
def _long(data: Bytes, at: int) -> tuple[int, int]:
    """A zigzag varint, and the offset after it."""
    value, shift, at = byte(data, at), 7, at + 1
    if not usually(value < 0x80):
        value &= 0x7F
        while True:
            code = byte(data, at)
            value, shift, at = value | (code & 0x7F) << shift, shift + 7, at + 1
            if code < 0x80 or shift > 63:
                break
    return (value >> 1 & 0x7FFF_FFFF_FFFF_FFFF) ^ -(value & 1), at
