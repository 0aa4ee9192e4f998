"""The readers as a Beam source. A checkpoint is just a position in a reader's journal."""

import pickle
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.io.unbounded_source import CheckpointMark, UnboundedReader, UnboundedSource
from apache_beam.utils.timestamp import MAX_TIMESTAMP, Timestamp

from ssm_transforms.beam.streaming import TICK

from .job import Job
from .reader import Reader
from .status import Pulse, reporting_failure

_PULSE_S = 0.5


class Step(NamedTuple):
    pieces: Sequence[tuple[str, bytes]]  # each with an id
    tally: bytes
    pulse: Pulse | None


@dataclass
class _Mark(CheckpointMark):
    number: int
    watermark_s: int
    pulsed: float


@dataclass(frozen=True)
class LiveSource(UnboundedSource):
    # Beam keeps a reader between bundles only while its source pickles to the same bytes, which
    # a Job, with its cached properties and shared strings, does not.
    pickled_job: bytes
    index: int | None = None  # until it is split

    @staticmethod
    def of(job: Job) -> "LiveSource":
        return LiveSource(pickle.dumps(job))

    @property
    def job(self) -> Job:
        job: Job = pickle.loads(self.pickled_job)
        return job

    def split(self, desired_num_splits: int, options: Any = None) -> Iterator["LiveSource"]:
        """Always `job.readers` parts, since each has a journal that outlives the job."""
        for index in range(self.job.readers) if self.index is None else [self.index]:
            yield replace(self, index=index)

    def create_reader(self, options: Any, checkpoint_mark: Any) -> UnboundedReader:
        with reporting_failure(self.job):
            return _BeamReader(self.job, self.index or 0, checkpoint_mark)

    def get_checkpoint_mark_coder(self) -> beam.coders.Coder:
        return beam.coders.PickleCoder()


class _BeamReader(UnboundedReader):
    def __init__(self, job: Job, index: int, mark: _Mark | None) -> None:
        self._job, self._index, self._pulsed, self._ended = job, index, 0.0, False
        self._reader = Reader(job, index, mark.number if mark else 0)
        if mark:
            self._reader.watermark_s, self._pulsed = mark.watermark_s, mark.pulsed

    def start(self) -> bool:
        return self.advance()

    def advance(self) -> bool:
        if self._ended:
            return False
        reader, before_s = self._reader, self._reader.watermark_s
        self._timestamp = self.get_watermark()
        with reporting_failure(self._job):
            entry = reader.step()
        pulse = None
        if (
            reader.finished
            or reader.watermark_s > before_s
            or time.time() > self._pulsed + _PULSE_S
        ):
            pulse = reader.pulse()
            self._pulsed, self._ended = pulse.at, pulse.finished
        pieces = enumerate(entry.pieces if entry else ())
        named = [(f"{self._index}-{reader.number}-{at}", piece) for at, piece in pieces]
        self._step = Step(named, entry.tally if entry else b"", pulse)
        return bool(entry or pulse)

    def get_current(self) -> Step:
        return self._step

    def get_current_timestamp(self) -> Timestamp:
        return self._timestamp

    def get_watermark(self) -> Timestamp:
        # Runners differ on whether a timer fires at the watermark or only after it.
        return MAX_TIMESTAMP if self._ended else Timestamp(self._reader.watermark_s) + TICK

    def get_checkpoint_mark(self) -> CheckpointMark:
        return _Mark(self._reader.number, self._reader.watermark_s, self._pulsed)

    def close(self) -> None:
        self._reader.close()
