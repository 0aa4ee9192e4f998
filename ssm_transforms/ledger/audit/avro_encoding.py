"""Ledger rows in Avro's binary form.

fastavro takes longer over a row's unions than everything else that a row needs. A ledger holds
only text and doubles, which are spelt here, by row or by batch; tests hold both to fastavro.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..formats.avro_blocks import SYNC_BYTES
from .canonical import Value
from .schema import Columns, avro_schema

# A union's value follows the number of its branch. Ours are null, then the column's type.
_NULL, _PRESENT = b"\0", b"\2"
_DOUBLE = struct.Struct("<cd")
_DOUBLES = np.dtype([("branch", "S1"), ("value", "<f8")])
_BLOCK_BYTES = 1 << 20


class AvroEncoder:
    """The header of a container file, and blocks for it. Values come in the columns' order."""

    def __init__(self, columns: Columns) -> None:
        self.schema = avro_schema(columns)
        self._branches = [_PRESENT * (field["type"] != "string") for field in self.schema["fields"]]
        fastavro.writer(empty := io.BytesIO(), self.schema, [])
        self.header = empty.getvalue()
        self.sync = self.header[-SYNC_BYTES:]

    def row_block(self, values: Iterable[Value]) -> bytes:
        pieces: list[bytes] = []
        for branch, value in zip(self._branches, values, strict=True):
            if value is None:
                pieces.append(_NULL)
            elif isinstance(value, str):
                text = value.encode()
                pieces += branch, _long(len(text)), text
            else:
                pieces.append(_DOUBLE.pack(branch, value))
        return self._block(1, b"".join(pieces))

    def batch_blocks(self, batch: pa.RecordBatch) -> Iterator[bytes]:
        pieces: list[pa.Array] = []
        for branch, column in zip(self._branches, batch.columns, strict=True):
            pieces += _texts(column, branch) if column.type == pa.string() else [_doubles(column)]
        wide = [piece.cast(pa.large_binary()) for piece in pieces]
        records = pc.binary_join_element_wise(*wide, pa.scalar(b"", pa.large_binary()))
        _, offsets, data = records.buffers()
        starts = np.frombuffer(offsets, np.int64, len(records) + 1)
        cuts = starts.searchsorted(np.arange(0, starts[-1], _BLOCK_BYTES)).tolist()
        for first, end in pairwise(sorted({*cuts, len(records)})):
            yield self._block(end - first, data[starts[first] : starts[end]])

    def _block(self, count: int, records: bytes) -> bytes:
        return b"".join((_long(count), _long(len(records)), records, self.sync))


def _texts(column: pa.Array, branch: bytes) -> list[pa.Array]:
    """What comes before each text, and the text."""
    sizes = pc.binary_length(column).dictionary_encode()
    openings = [branch + _long(size) for size in sizes.dictionary.to_pylist()]
    return [
        pa.array(openings, pa.binary()).take(sizes.indices).fill_null(_NULL),
        column.fill_null(""),
    ]


def _doubles(column: pa.Array) -> pa.Array:
    spelt = np.empty(len(column), _DOUBLES)
    spelt["branch"], spelt["value"] = _PRESENT, column.fill_null(0.0).to_numpy()
    buffers = [None, pa.py_buffer(spelt.view(np.uint8))]
    present = pa.Array.from_buffers(pa.binary(_DOUBLES.itemsize), len(column), buffers)
    return pc.if_else(column.is_valid(), present.cast(pa.binary()), _NULL)


@lru_cache(maxsize=4096)
def _long(number: int) -> bytes:
    fastavro.schemaless_writer(spelt := io.BytesIO(), "long", number)
    return spelt.getvalue()
