"""What every reader returns, whatever the file format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Kind(Enum):
    """How a column is typed. Missing and empty values are null in every kind."""

    TEXT = "text"  # string, kept exactly; integers become their digits
    LABEL = "label"  # as TEXT, but with few distinct values: dictionary<int32, string>
    NUMBER = "number"  # float64; true and false are 1 and 0; N/A is null; NaN stays NaN
    TIME = "time"  # timestamp[ns, UTC]


Wanted = Mapping[str, Kind]
"""Column names to read. They match whatever their case, and `a.b` reaches into nested data."""


class Fault(NamedTuple):
    """A value, or with no `column` a whole row, that could not be read. It is null in the batch."""

    at: int  # position in the batch
    column: str | None
    value: str
    reason: str


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one split. A row that could not be parsed is there, all null."""

    columns: Mapping[str, pa.Array]  # by wanted name; columns that the log lacks may be left out
    rows: NDArray[np.int64]  # each row's number within the split, from 1 (line numbers for text)
    span: int  # row numbers used up by the split so far, blank lines and headers included
    faults: list[Fault] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(column.get_total_buffer_size() for column in self.columns.values())

    def fits(self, other: object) -> bool:
        return isinstance(other, Batch) and self.columns.keys() == other.columns.keys()

    @staticmethod
    def joined(parts: Sequence["Batch"]) -> Iterator["Batch"]:
        """The rows of batches that fit each other."""
        if len(parts) == 1:
            yield parts[0]
            return
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        yield Batch(
            {name: pa.concat_arrays([p.columns[name] for p in parts]) for name in parts[0].columns},
            np.concatenate([part.rows for part in parts]),
            parts[-1].span,
            [
                fault._replace(at=start + fault.at)
                for start, part in zip(starts, parts, strict=False)
                for fault in part.faults
            ],
        )

    def slice(self, start: int, stop: int | None = None) -> "Batch":
        stop = len(self) if stop is None else stop
        faults = [f._replace(at=f.at - start) for f in self.faults if start <= f.at < stop]
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        return Batch(columns, self.rows[start:stop], self.span, faults)
