"""A reader as a stream of pipeline elements."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from apache_beam.utils.timestamp import MAX_TIMESTAMP, Timestamp

from .job import Job
from .reader import Reader
from .status import Pulse, reporting_failure

_PULSE_S = 0.5


class Step(NamedTuple):
    pieces: Sequence[tuple[str, bytes]]  # each with an id
    tally: bytes
    pulse: Pulse | None


class Steps:
    def __init__(self, job: Job, index: int, number: int) -> None:
        self._job, self._index, self._pulsed = job, index, 0.0
        with reporting_failure(job):
            self._reader = Reader(job, index, number)
        self.number = number

    @property
    def watermark(self) -> Timestamp:
        if self._reader.finished:
            return MAX_TIMESTAMP
        return Timestamp(self._reader.watermark_s)

    def next(self) -> Step | None:
        reader, before_s = self._reader, self._reader.watermark_s
        if reader.finished:
            return None
        with reporting_failure(self._job):
            entry = reader.step()
        pulse, moved = None, reader.watermark_s > before_s
        if moved or reader.finished or time.time() > self._pulsed + _PULSE_S:
            pulse = reader.pulse()
            self._pulsed = pulse.at
        if entry is None:
            return pulse and Step([], b"", pulse)
        self.number = reader.number
        ids = (f"{self._index}-{self.number}-{at}" for at in range(len(entry.pieces)))
        return Step(list(zip(ids, entry.pieces, strict=True)), entry.tally, pulse)

    def close(self) -> None:
        self._reader.close()
