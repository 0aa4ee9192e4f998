"""What a running job tells its launcher. It goes through the output folder, on any runner."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ssm_transforms.errors import BakeoffError

from .job import Job
from .store import PRIVATE, Store

STATUS = f"{PRIVATE}/status.json"
_FAILURE = f"{PRIVATE}/failure.json"
STALE_S = 60
RECENT_WINDOWS = 60


class Pulse(NamedTuple):
    """One reader's news. Event times are None until it has seen a valid row."""

    reader: int
    number: int  # of its last journal entry
    at: float
    watermark_s: int | None
    newest_ns: int | None
    rows_read: int
    backlog: int  # bytes of files, or Kafka messages
    outage: str | None
    warnings: list[str]
    finished: bool


@dataclass
class Status:
    launched: float
    pulses: dict[int, Pulse] = field(default_factory=dict)  # by reader
    closed_s: int | None = None  # every window that ends by this time is published
    recent: list[str] = field(default_factory=list)  # the latest windows' names
    reported: float = 0.0  # when report.json was last written
    rendered: float = 0.0  # and the reports for people
    changed: float = 0.0  # when the running total last did
    unlocked: bool = False  # the job can run on while no process holds the folder's lock
    finished: bool = False  # a drain has closed every window

    @staticmethod
    def load(store: Store, launched: float | None = None) -> "Status":
        """Given `launched`, the news of any other launch is ignored."""
        document = store.read_json(STATUS)
        if document is None or launched not in (None, document["launched"]):
            return Status(launched or 0.0)
        pulses = {int(reader): Pulse(**each) for reader, each in document["pulses"].items()}
        return Status(**document | {"pulses": pulses})

    def save(self, store: Store) -> None:
        pulses = {reader: pulse._asdict() for reader, pulse in self.pulses.items()}
        store.write(STATUS, json.dumps(vars(self) | {"pulses": pulses}).encode(), durable=False)

    @property
    def newest_ns(self) -> int | None:
        times = (pulse.newest_ns for pulse in self.pulses.values())
        return max((each for each in times if each is not None), default=None)

    @property
    def rows_read(self) -> int:
        return sum(pulse.rows_read for pulse in self.pulses.values())

    @property
    def backlog(self) -> int:
        return sum(pulse.backlog for pulse in self.pulses.values())

    @property
    def warnings(self) -> list[str]:
        news = ([pulse.outage, *pulse.warnings] for pulse in self.pulses.values())
        return list(dict.fromkeys(text for each in news for text in each if text))

    def trouble(self, now: float) -> str | None:
        if not self.pulses:
            return "starting"
        heard = [pulse.at for pulse in self.pulses.values() if not pulse.finished]
        if (age := now - min(heard, default=now)) > STALE_S:
            return f"a reader has not been heard from for {age:.0f} s"
        return next((pulse.outage for pulse in self.pulses.values() if pulse.outage), None)


@contextlib.contextmanager
def reporting_failure(job: Job) -> Iterator[None]:
    """Leave word of a fault that the user can mend. A cluster would retry it in silence."""
    try:
        yield
    except BakeoffError as error:
        with contextlib.suppress(BakeoffError):
            job.store.write(_FAILURE, json.dumps([job.launched, *error.args]).encode())
        raise


def reported_failure(job: Job) -> BakeoffError | None:
    launched, *details = job.store.read_json(_FAILURE) or [0]
    return BakeoffError(*details) if launched == job.launched else None
