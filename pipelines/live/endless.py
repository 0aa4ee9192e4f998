"""Reading endless streams in Beam. A checkpoint is just the number of a stream's last step.

Beam's own `UnboundedSource` asks to finalize every bundle. Flink does that only at a checkpoint,
so each bundle got a new DoFn, and with it a new connection to Kafka.
"""

import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import apache_beam as beam
from apache_beam.io.restriction_trackers import OffsetRange, OffsetRestrictionTracker
from apache_beam.io.watermark_estimators import ManualWatermarkEstimator
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import MAX_TIMESTAMP, Duration, Timestamp

_BUNDLE_S = 1  # output, watermarks and checkpoints all wait for the end of a bundle
_LAST_NUMBER = 2**62


class Stream(Protocol):
    @property
    def number(self) -> int:
        """How far it has come. It may stay the same from one element to the next."""

    @property
    def watermark(self) -> Timestamp:
        """MAX_TIMESTAMP once it has ended."""

    def next(self) -> Any:
        """An element, or None for now."""

    def close(self) -> None: ...


Opener = Callable[[int, int], Stream]  # from a stream's index and the number to carry on after


class ReadStreams(beam.PTransform[Any, Any]):
    """The elements of `count` streams, each dated by its stream's watermark just before it."""

    def __init__(self, opener: Opener, count: int, poll_s: float) -> None:
        super().__init__()
        self.opener, self.count, self.poll_s = opener, count, poll_s

    def expand(self, begin: Any) -> Any:
        indexes = begin | "Indexes" >> beam.Create(range(self.count), reshuffle=False)
        return indexes | "Follow" >> beam.ParDo(_FollowFn(self.opener, self.poll_s))


class _Tracker(OffsetRestrictionTracker):
    def try_split(self, fraction_of_remainder: float) -> Any:
        """A stream can be put aside, but not shared."""
        return None if fraction_of_remainder else super().try_split(0)  # type: ignore[no-untyped-call]

    def is_bounded(self) -> bool:
        return False


class _Numbers(beam.RestrictionProvider):
    def initial_restriction(self, element: int) -> OffsetRange:
        return OffsetRange(1, _LAST_NUMBER)

    def create_tracker(self, restriction: OffsetRange) -> _Tracker:
        return _Tracker(restriction)

    def restriction_size(self, element: int, restriction: OffsetRange) -> int:
        return 1

    def truncate(self, element: int, restriction: OffsetRange) -> None:
        return None


# Open streams between bundles. It only saves time: any worker can open one at any number.
_parked: dict[tuple[str, int], Stream] = {}


class _FollowFn(beam.DoFn):
    def __init__(self, opener: Opener, poll_s: float) -> None:
        self._opener, self._poll_s, self._id = opener, poll_s, uuid.uuid4().hex

    @beam.DoFn.unbounded_per_element()  # type: ignore[untyped-decorator]
    def process(
        self,
        index: int,
        tracker: Any = beam.DoFn.RestrictionParam(_Numbers()),  # noqa: B008
        estimator: Any = beam.DoFn.WatermarkEstimatorParam(  # noqa: B008
            ManualWatermarkEstimator.default_provider()  # noqa: B008
        ),
    ) -> Iterator[Any]:
        claimed = tracker.current_restriction().start - 1
        stream = _parked.pop((self._id, index), None)
        if stream and stream.number != claimed:
            stream.close()
            stream = None
        stream = stream or self._opener(index, claimed)

        def advance() -> Timestamp:
            known = estimator.current_watermark()
            if known is None or known < stream.watermark:
                estimator.set_watermark(stream.watermark)
            current: Timestamp = estimator.current_watermark()
            return current

        deadline, timestamp = time.monotonic() + _BUNDLE_S, advance()
        try:
            while (element := stream.next()) is not None:
                if stream.number > claimed and not tracker.try_claim(claimed := stream.number):
                    return
                yield TimestampedValue(element, timestamp)
                if (timestamp := advance()) == MAX_TIMESTAMP:
                    tracker.try_claim(_LAST_NUMBER)
                    return
                if time.monotonic() > deadline:
                    break
            tracker.defer_remainder(Duration(self._poll_s if element is None else 0))
            _parked[self._id, index] = stream
        finally:
            if _parked.get((self._id, index)) is not stream:
                stream.close()
