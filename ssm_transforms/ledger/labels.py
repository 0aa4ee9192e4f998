"""Text columns with few distinct values, as small integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.elementary import Bools, Hashes, Ints
from ..core.hashing import hash_texts
from ..core.runs import renumbered


@dataclass(frozen=True)
class Coded:
    """Each row's position in `texts`. A missing value is the empty text."""

    texts: pa.Array  # may hold entries that no row uses
    codes: Ints  # of length 1 if all rows agree, so that it broadcasts

    @staticmethod
    def of(column: pa.Array | str | None) -> "Coded":
        if isinstance(column, str | None):
            return Coded(pa.array([column or ""]), _FIRST)
        if column.null_count == len(column):
            return Coded.of(None)
        texts, indices = column.dictionary, column.indices
        if indices.null_count:
            indices = indices.fill_null(len(texts))
            texts = pa.concat_arrays([texts, pa.array([""])])
        if texts.null_count:
            texts = texts.fill_null("")
        if len(texts) == 1:
            return Coded(texts, _FIRST)
        if len(texts) > len(column):  # a file's dictionary, of which a batch uses little
            used, codes = renumbered(indices.to_numpy(), len(texts))
            return Coded(texts.take(used), codes)
        return Coded(texts, indices.to_numpy().astype(np.intp))

    @cached_property
    def names(self) -> list[str]:
        names: list[str] = self.texts.to_pylist()
        return names

    def spread(self, per_text: Sequence[object]) -> NDArray[Any]:
        """For each row, what `per_text` gives for its text."""
        return np.array(per_text).take(self.codes)

    def hashes(self) -> Hashes:
        return hash_column(self.texts)[0].take(self.codes)

    def first_used(self, rows: Bools, count: int) -> list[str]:
        """The first texts, in sorted order, that some of `rows` hold."""
        used = np.zeros(len(self.texts), bool)
        used[self.codes[rows] if len(self.codes) > 1 else self.codes[: int(rows.any())]] = True
        texts = self.texts.filter(used)
        texts = texts.filter(pc.not_equal(texts, ""))
        first: list[str] = texts.take(pc.bottom_k_unstable(texts, count)).to_pylist()
        return first


_FIRST = np.zeros(1, np.intp)


def combinations(columns: Sequence[Coded]) -> tuple[list[Ints], Ints]:
    """Each column's code in each combination that occurs, and each row's combination."""
    found: list[Ints] = []
    codes: Ints = _FIRST
    count = 1
    for column in columns:
        size = len(column.texts)
        if size == 1:
            found.append(np.zeros(count, np.intp))
            continue
        used, codes = renumbered(codes * size + column.codes, count * size)
        found = [*(earlier.take(used // size) for earlier in found), used % size]
        count = len(used)
    return found, codes


def hash_column(texts: pa.Array) -> tuple[Hashes, Hashes]:
    """Two words for each text of a string array."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return hash_texts(np.frombuffer(data or b"", np.uint8), ends)
