"""From a chunk to what the journal keeps of it: rows on time, late rows and rejects."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ssm_transforms.beam.streaming_slices import NS, Piece, reject_lines
from ssm_transforms.core.state import State
from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Batch
from ssm_transforms.ledger.fields import FIELDS
from ssm_transforms.ledger.formats.names import fold
from ssm_transforms.ledger.inputs import ROW_BITS
from ssm_transforms.ledger.layout import Layout
from ssm_transforms.ledger.validate import Validated, validate

from .feed import Chunk
from .job import Job
from .progress import Progress

_MIN_SKEW_S = 5  # clocks may differ by this much even when rows are never out of order
_ENOUGH_ROWS = 5  # to conclude that a column is missing, and not just some values


class Admitted(NamedTuple):
    piece: Piece | None
    tally: State
    rejects: bytes
    late: bytes


@dataclass(frozen=True)
class Checked:
    chunk: Chunk
    batch: Batch
    layout: Layout
    valid: Validated

    @property
    def names_vendors(self) -> bool:
        return bool(len(self.valid.decisions) and not (self.chunk.vendor or self.layout.by_svc))

    def admit(self, progress: Progress, now: float) -> Admitted:
        decisions, origins = self.valid.decisions, self.chunk.origins
        late = np.zeros(len(decisions), bool)
        tags = decisions.columns.place >> ROW_BITS
        for tag, origin in origins.items():
            own: Any = np.flatnonzero(tags == tag) if len(origins) > 1 else slice(None)
            times = decisions.columns.time_ns[own]
            late[own] = progress.admit(origin.partition, times, self.chunk.ordered, now)
        tally, lines = self.valid.state, b""
        if late.any():
            codes = decisions.columns.label[late].tolist()
            outcomes = Counter((decisions.labels[code].vendor, "late") for code in codes)
            tally = tally.merge(State(tally.settings, outcomes=outcomes))
            lines = self._as_ledger(self.valid.at[late])
            decisions = decisions.take(~late)
        labels = {tag: origin.label for tag, origin in origins.items()}
        piece = Piece.of(decisions, progress.cut_s, labels) if len(decisions) else None
        return Admitted(piece, tally, reject_lines(self.valid.rejects, labels), lines)

    def _as_ledger(self, at: Any) -> bytes:
        """Under the ledger's names and the log's own, so that `run` needs no --map but bears it."""
        fields = set(map(fold, FIELDS))
        columns = {
            name: each for name, each in self.batch.columns.items() if fold(name) not in fields
        }
        columns |= self.layout.fields(self.batch)
        values = {name: _plain(column.take(at)) for name, column in columns.items()}
        label = {} if self.layout.vendor is None else {"vendor": self.layout.vendor}
        rows = (zip(values, row, strict=True) for row in zip(*values.values(), strict=True))
        records = ({name: each for name, each in row if each is not None} | label for row in rows)
        return "".join(json.dumps(record) + "\n" for record in records).encode()


def check(chunk: Chunk, job: Job, may_use_svc: bool, first: bool, now: float) -> Checked:
    """Parse and validate. Where `run` would stop at a row, a job that is under way rejects it."""
    batch, log = chunk.parse()
    filled = (name for name, column in batch.columns.items() if column.null_count < len(batch))
    columns = (*log.columns, *(name for name in filled if not log.has(name)))
    log = replace(log, path=next(iter(chunk.origins.values())).label, columns=columns)
    layout = job.reading.layout(log, chunk.vendor, may_use_svc)
    not_after_ns = int((now + max(job.timing.delay_s, _MIN_SKEW_S)) * NS)
    valid = validate(batch, layout, not_after_ns, strict=False)
    if first and not len(valid.decisions):
        # Wrong options, most likely. Nothing is recorded yet, so they can still be mended.
        if len(batch) - len(batch.faults) >= _ENOUGH_ROWS or (job.drain and not job.from_kafka):
            job.reading.layouts([(log, chunk.vendor)])
        try:
            validate(batch, layout, not_after_ns)
        except BakeoffError as error:
            tag, row = divmod(error.row or 0, 1 << ROW_BITS)
            path = chunk.origins[tag].label if tag in chunk.origins else log.path
            raise BakeoffError(error.problem, error.remedy, path, row, error.column) from None
    return Checked(chunk, batch, layout, valid)


def _plain(column: pa.Array) -> Iterable[Any]:
    if pa.types.is_timestamp(column.type):
        times = column.view(pa.int64()).fill_null(0).to_numpy().astype("datetime64[ns]")
        return [f"{text.rstrip('0').rstrip('.')}Z" for text in np.datetime_as_string(times)]
    values: list[Any] = column.to_pylist()
    return values
