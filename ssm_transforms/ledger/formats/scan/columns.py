"""From cells to a batch. What was not typed at once is typed as in any other reader."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...batch import Batch, Fault, Kind, Wanted
from ..times import INSTANT
from ..values import make_batch, numbered, spell
from .cells import AS_LABEL, AS_NUMBER, AS_TEXT, AS_TIME, Cells
from .memory import Bytes, Longs, Sizes, compiled, copy, prefetch
from .typed import READY

Decode = Callable[[bytes], object]

_MODES = {Kind.NUMBER: AS_NUMBER, Kind.LABEL: AS_LABEL, Kind.TIME: AS_TIME}
_TYPES = {AS_NUMBER: pa.float64(), AS_TIME: INSTANT}
_ROWS_AHEAD = 32


def modes_of(slots: Mapping[str, int], wanted: Wanted) -> list[int]:
    """How each slot is filled. One that serves two kinds stays text."""
    modes: dict[int, int] = {}
    for name, slot in slots.items():
        mode = _MODES.get(wanted[name], AS_TEXT)
        modes[slot] = mode if modes.get(slot, mode) == mode else AS_TEXT
    return [modes[slot] for slot in range(len(modes))]


def to_batch(
    data: Bytes,
    cells: Cells,
    count: int,
    slots: Mapping[str, int],
    wanted: Wanted,
    decode: Decode | None = None,
    decimal: str = ".",
    others: Mapping[str, pa.Array] | None = None,
) -> Batch:
    """The first `count` rows of some slots, beside `others` that are arrays already."""
    typed, raw, faults = {}, dict(others or {}), []
    for name, slot in slots.items():
        starts, sizes = cells.starts[slot, :count], cells.sizes[slot, :count]
        mode, (present, ready) = cells.modes[slot], cells.counts[slot]
        if not ready:
            raw[name] = _texts(data, starts, sizes, wanted[name], decode)
        elif mode == AS_LABEL and ready == present:
            raw[name] = _labels(data, starts, sizes, cells.labels[slot])
        elif mode == AS_LABEL:
            at = np.flatnonzero(sizes == READY)
            starts, sizes = starts.copy(), sizes.copy()
            starts[at], sizes[at] = cells.labels[slot, starts[at], :2].T
            raw[name] = _texts(data, starts, sizes, wanted[name], decode)
        else:
            # A copy, or a batch of three rows could keep the cells of a hundred thousand alive.
            values, valid = starts.copy(), sizes == READY if ready < count else None
            if valid is not None and ready < present:
                at = np.flatnonzero(~valid & (sizes != 0))
                texts = _texts(data, starts[at], sizes[at], wanted[name], decode)
                rest = make_batch({name: texts}, wanted, *numbered(len(at)), decimal=decimal)
                values[at] = rest.columns[name].view(pa.int64()).fill_null(0).to_numpy()
                valid[at] = rest.columns[name].is_valid().to_numpy(zero_copy_only=False)
                faults += [Fault(int(at[fault.at]), *fault[1:]) for fault in rest.faults]
            typed[name] = as_array(values, valid, _TYPES[mode])
    batch = make_batch(raw, wanted, *numbered(count), faults, decimal)
    return replace(batch, columns={**batch.columns, **typed})


def as_array(
    values: NDArray[np.integer], valid: NDArray[np.bool_] | None, of: pa.DataType
) -> pa.Array:
    return pa.Array.from_buffers(of, len(values), [_bitmap(valid), pa.py_buffer(values)])


def _bitmap(valid: NDArray[np.bool_] | None) -> pa.Buffer | None:
    if valid is None or valid.all():
        return None
    return pa.py_buffer(np.packbits(valid, bitorder="little"))


def _labels(data: Bytes, places: Longs, sizes: Sizes, table: Longs) -> pa.Array:
    used = table[:, 1] > 0
    labels = _gather(data, table[used, 0], table[used, 1].astype(np.int32))
    codes = (np.cumsum(used, dtype=np.int32) - 1).take(places, mode="clip")
    indices = as_array(codes, sizes != 0, pa.int32())
    return pa.DictionaryArray.from_arrays(indices, labels, safe=False)


def _texts(data: Bytes, starts: Longs, sizes: Sizes, kind: Kind, decode: Decode | None) -> pa.Array:
    coded = sizes < 0
    if decode is None or not coded.any():
        return _gather(data, starts, sizes)
    texts = _gather(data, starts, np.abs(sizes)).view(pa.binary())
    distinct = texts.filter(coded).dictionary_encode()
    values = spell([decode(token) for token in distinct.dictionary.to_pylist()], kind)
    return pc.replace_with_mask(texts, coded, values.take(distinct.indices))


def _gather(data: Bytes, starts: Longs, sizes: Sizes) -> pa.Array:
    offsets = pa.allocate_buffer(4 * len(sizes) + 4)
    values = pa.allocate_buffer(int(sizes.sum(dtype=np.int32)))
    codes = np.frombuffer(values, np.uint8)
    _fill(data, starts, sizes, np.frombuffer(offsets, np.int32), codes)
    of = pa.string() if codes.max(initial=0) < 0x80 else pa.binary()  # ASCII needs no more checks
    return pa.Array.from_buffers(of, len(sizes), [_bitmap(sizes > 0), offsets, values])


@compiled
def _fill(data: Bytes, starts: Longs, sizes: Sizes, offsets: Sizes, values: Bytes) -> None:
    end = offsets[0] = 0
    for row in range(len(sizes)):
        ahead = row + _ROWS_AHEAD
        if ahead < len(sizes):
            prefetch(data, starts[ahead])
            prefetch(data, starts[ahead] + sizes[ahead])
        end += copy(data, starts[row], values, end, sizes[row])
        offsets[row + 1] = end
