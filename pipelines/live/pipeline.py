"""The streaming pipeline: read and validate, shuffle by request, fold, merge, publish."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms import userstate
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp

from ssm_transforms.beam.steps import count_rows
from ssm_transforms.beam.streaming import FoldSlices, Held
from ssm_transforms.core.state import State
from ssm_transforms.ledger.state_file import state_from_bytes

from .endless import ReadStreams
from .job import Job
from .publisher import Closed, Publisher
from .source import Step, Steps
from .status import Pulse, reporting_failure

_PARTITIONS_PER_READER = 4
_END_OF_TIME_S = 10**12  # only the watermark of a finished drain passes this


def add_live(pipeline: beam.Pipeline, job: Job, poll_s: float) -> None:
    partitions = 1 if job.readers == 1 else _PARTITIONS_PER_READER * job.readers
    steps = pipeline | "Read" >> ReadStreams(partial(Steps, job), job.readers, poll_s)
    pieces = steps | "TakePieces" >> beam.FlatMap(_pieces)
    pulses = steps | "TakePulses" >> beam.FlatMap(_pulses)
    states, conflicts = pieces | FoldSlices(job.reading.settings, job.timing, partitions)
    closed = (
        [states, conflicts]
        | "JoinConflicts" >> beam.Flatten()
        | "DateSlices" >> beam.Map(_closed)
        | "Unwindow" >> beam.WindowInto(GlobalWindows())
    )
    _ = [pulses, closed] | "JoinPulses" >> beam.Flatten() | "Publish" >> beam.ParDo(_PublishFn(job))


def _pieces(step: Step) -> Iterator[tuple[str, bytes]]:
    if step.tally:
        count_rows(state_from_bytes(step.tally))
    yield from step.pieces


def _pulses(step: Step) -> Iterator[tuple[int, Any]]:
    if step.pulse:
        yield 0, step.pulse


def _closed(content: Any, window: Any = beam.DoFn.WindowParam) -> tuple[int, Any]:
    if isinstance(content, State):
        count_rows(content)
    return 0, Closed(window.end.micros // 10**6, content)


class _PublishFn(beam.DoFn):
    """One key, so one writer. It sees states and pulses, never rows.

    Slices wait here for the watermark, because a runner may deliver windows in any order.
    """

    WAITING = userstate.BagStateSpec("waiting", beam.coders.PickleCoder())
    DUE = userstate.TimerSpec("due", beam.TimeDomain.WATERMARK)

    def __init__(self, job: Job) -> None:
        self._job = job

    def start_bundle(self) -> None:
        # Made anew from the output folder, since another worker may have had the last bundle.
        self._publisher: Publisher | None = None
        self._held: Held[Closed] | None = None

    def process(
        self,
        element: tuple[int, Any],
        timestamp: Any = beam.DoFn.TimestampParam,
        bag: Any = beam.DoFn.StateParam(WAITING),
        due: Any = beam.DoFn.TimerParam(DUE),
    ) -> Iterable[None]:
        _, news = element
        if isinstance(news, Pulse):
            with reporting_failure(self._job):
                self._open().hear(news)
            marks = [news.watermark_s, _END_OF_TIME_S if news.finished else None]
            # An element is dated by the watermark before it, so these are the ones that moved.
            times = [each for each in marks if each is not None and each > timestamp]
        else:
            bag.add(news)
            self._held, times = None, [news.end_s]
        for each in times:
            # A window's own last instant. Flink keeps a source's watermark in whole seconds, and
            # fires a timer only once it is past.
            due.set(Timestamp(each).predecessor(), dynamic_timer_tag=str(each))
        return ()

    @userstate.on_timer(DUE)
    def publish(
        self, tag: Any = beam.DoFn.DynamicTimerTagParam, bag: Any = beam.DoFn.StateParam(WAITING)
    ) -> None:
        until_s = int(tag)
        self._held = self._held or Held(bag, lambda each: each)
        with reporting_failure(self._job):
            if until_s == _END_OF_TIME_S:
                self._open().finish()
            else:
                self._open().close(until_s, self._held)
        self._held.keep(bag, lambda each: each.end_s > until_s)

    def finish_bundle(self) -> None:
        if self._publisher:
            with reporting_failure(self._job):
                self._publisher.commit()
        self.start_bundle()

    def _open(self) -> Publisher:
        self._publisher = self._publisher or Publisher(self._job)
        return self._publisher
