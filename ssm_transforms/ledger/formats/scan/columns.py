"""From cells to a batch. What was not typed at once is typed as in any other reader."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...batch import Batch, Fault, Kind, Wanted
from ..values import make_batch, numbered, spell
from .cells import AS_LABEL, AS_NUMBER, AS_TEXT, READY, Cells, Longs, Sizes
from .memory import Bytes, compiled, copy

Decode = Callable[[bytes], object]

_MODES = {Kind.NUMBER: AS_NUMBER, Kind.LABEL: AS_LABEL}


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
    raw, faults = dict(others or {}), []
    for name, slot in slots.items():
        starts, sizes = cells.starts[slot, :count], cells.sizes[slot, :count]
        ready = sizes == READY
        all_ready = np.count_nonzero(ready) == np.count_nonzero(sizes)
        if cells.modes[slot] == AS_NUMBER:
            if not all_ready:
                at = np.flatnonzero(~ready & (sizes != 0))
                texts = _texts(data, starts[at], sizes[at], wanted[name], decode)
                rest = make_batch({name: texts}, wanted, *numbered(len(at)), decimal=decimal)
                starts = starts.copy()
                starts.view(np.float64)[at] = rest.columns[name].to_numpy(zero_copy_only=False)
                ready[at] = rest.columns[name].is_valid().to_numpy(zero_copy_only=False)
                faults += [Fault(int(at[fault.at]), *fault[1:]) for fault in rest.faults]
            raw[name] = ready_values(starts, ready, pa.float64())
        elif cells.modes[slot] == AS_LABEL and all_ready:
            used = cells.label_sizes[slot] > 0
            labels = _gather(data, cells.label_starts[slot][used], cells.label_sizes[slot][used])
            with suppress(pa.ArrowInvalid):
                labels = labels.cast(pa.string())
            codes = (np.cumsum(used, dtype=np.int32) - 1).take(starts, mode="clip")
            codes = ready_values(codes, ready, pa.int32())
            raw[name] = pa.DictionaryArray.from_arrays(codes, labels, safe=False)
        else:
            if ready.any():
                places = np.where(ready, starts, 0)
                starts = np.where(ready, cells.label_starts[slot][places], starts)
                sizes = np.where(ready, cells.label_sizes[slot][places], sizes)
            raw[name] = _texts(data, starts, sizes, wanted[name], decode)
    return make_batch(raw, wanted, *numbered(count), faults, decimal)


def ready_values(
    values: NDArray[np.integer], ready: NDArray[np.bool_], of: pa.DataType
) -> pa.Array:
    # A copy, or a batch of three rows could keep the cells of a hundred thousand alive.
    return pa.Array.from_buffers(of, len(values), [_bitmap(ready), pa.py_buffer(values.copy())])


def _bitmap(present: NDArray[np.bool_]) -> pa.Buffer | None:
    return None if present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))


def _texts(data: Bytes, starts: Longs, sizes: Sizes, kind: Kind, decode: Decode | None) -> pa.Array:
    coded = sizes < 0
    if decode is None or not coded.any():
        return _gather(data, starts, sizes)
    texts = _gather(data, starts, np.abs(sizes))
    distinct = texts.filter(coded).dictionary_encode()
    values = spell([decode(token) for token in distinct.dictionary.to_pylist()], kind)
    return pc.replace_with_mask(texts, coded, values.take(distinct.indices))


def _gather(data: Bytes, starts: Longs, sizes: Sizes) -> pa.Array:
    offsets = pa.allocate_buffer(4 * len(sizes) + 4)
    values = pa.allocate_buffer(int(sizes.sum(dtype=np.int32)))
    _fill(data, starts, sizes, np.frombuffer(offsets, np.int32), np.frombuffer(values, np.uint8))
    return pa.Array.from_buffers(pa.binary(), len(sizes), [_bitmap(sizes > 0), offsets, values])


@compiled
def _fill(data: Bytes, starts: Longs, sizes: Sizes, offsets: Sizes, values: Bytes) -> None:
    end = offsets[0] = 0
    for row in range(len(sizes)):
        if sizes[row]:
            copy(data, starts[row], values, end, sizes[row])
            end += sizes[row]
        offsets[row + 1] = end
