"""Rows as Arrow decoded them from a file, before their columns are typed.

Typing has a fixed cost, as high as that of some thousand rows. So small files are joined first.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import BakeoffError
from ..batch import Batch, Kind, Wanted
from .limits import BATCH_BYTES, BATCH_ROWS
from .records import Path
from .storage import reading
from .tables import read_paths


@dataclass(frozen=True)
class Untyped:
    path: str
    table: pa.RecordBatch
    paths: dict[str, Path]
    wanted: Wanted
    rows: NDArray[np.int64]  # with `span`, as in a Batch
    span: int

    @property
    def size(self) -> int:
        return int(self.table.get_total_buffer_size())

    def fits(self, other: object) -> bool:
        return isinstance(other, Untyped) and self.table.schema == other.table.schema

    @staticmethod
    def joined(parts: Sequence["Untyped"]) -> Iterator[Batch]:
        """The typed rows of parts that fit each other."""
        whole = parts[-1]
        if len(parts) > 1:
            try:
                table = pa.concat_batches([part.table for part in parts])
            except pa.ArrowInvalid:  # together, the dictionaries outgrow their narrow codes
                yield from (batch for part in parts for batch in part._typed())
                return
            whole = replace(whole, table=table, rows=np.concatenate([p.rows for p in parts]))
        try:
            yield from whole._typed()
        except BakeoffError:
            for part in parts:  # so that the error names the file that is at fault
                deque(part._typed(), maxlen=0)
            raise

    def _typed(self) -> Iterator[Batch]:
        with reading(self.path):
            step = rows_that_fit(self._decoded_bytes())
            for first in range(0, len(self.rows), step):
                batch = read_paths(self.table.slice(first, step), self.paths, self.wanted)
                yield replace(batch, rows=self.rows[first : first + step], span=self.span)

    def _decoded_bytes(self) -> int:
        """What a row may grow by when the dictionaries of its ids are written out."""
        paths = (path for name, path in self.paths.items() if self.wanted[name] is Kind.TEXT)
        ids = (self.table[path[0]] for path in paths)
        words = (each.dictionary for each in ids if pa.types.is_dictionary(each.type))
        texts = (each for each in words if each.type in (pa.string(), pa.binary()))
        return sum(pc.max(pc.binary_length(each)).as_py() or 0 for each in texts)


def rows_that_fit(row_bytes: float) -> int:
    return max(min(BATCH_ROWS, int(2 * BATCH_BYTES / max(row_bytes, 1))), 1)
