"""The streaming form of the shuffle by request and the fold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Generic, TypeVar

import apache_beam as beam
from apache_beam.transforms import userstate
from apache_beam.transforms.window import FixedWindows
from apache_beam.utils.timestamp import Duration, Timestamp

from ..core.fold import fold
from ..core.settings import Settings
from ..core.state import State
from ..ledger.rejects import conflict_rejects
from .combiners import MergeStatesFn
from .streaming_slices import Piece, Timing, reject_lines, rows_of_slice

_TICK = Duration(micros=1000)  # the finest step of time that every runner keeps
T = TypeVar("T")


class FoldSlices(beam.PTransform[Any, Any]):
    """(id, Piece as bytes) -> a State for each slice with rows, and the lines of its conflicts.

    The input is in the global window, and both outputs are in fixed windows of one slice. A slice
    is folded when the watermark passes its end, so the watermark must trail the rows by the delay.
    A piece that arrives twice under one id counts once.
    """

    def __init__(self, settings: Settings, timing: Timing, partitions: int) -> None:
        super().__init__()
        self._settings, self._timing, self._partitions = settings, timing, partitions

    def expand(self, pieces: Any) -> Any:
        folded = (
            pieces
            | "ByRequest" >> beam.FlatMap(_by_request, self._partitions)
            | "HoldAndFold"
            >> beam.ParDo(_HoldAndFoldFn(self._settings, self._timing)).with_outputs(
                "conflicts", main="states"
            )
        )
        slices = FixedWindows(self._timing.slice_s)
        states = (
            folded.states
            | "WindowStates" >> beam.WindowInto(slices)
            | "OneKeyPerWindow" >> beam.Map(_keyed)
            | "MergeStates" >> beam.CombinePerKey(MergeStatesFn(self._settings))
            | "DropKeys" >> beam.Values()
        )
        return states, folded.conflicts | "WindowConflicts" >> beam.WindowInto(slices)


def _by_request(named: tuple[str, bytes], count: int) -> Iterator[tuple[int, tuple[str, bytes]]]:
    name, data = named
    if count == 1:
        yield 0, (name, data)
        return
    for key, piece in Piece.from_bytes(data).by_request(count):
        yield key, (name, piece.to_bytes())


def _keyed(state: State) -> tuple[int, State]:
    return 0, state


class Held(Generic[T]):
    """A bag's content, read once for all the timers of a bundle: a backlog fires thousands."""

    def __init__(self, bag: Any, decode: Callable[[Any], T]) -> None:
        self._stored = [(each, decode(each)) for each in bag.read()]

    def __iter__(self) -> Iterator[T]:
        return (value for _, value in self._stored)

    def keep(self, bag: Any, needed: Callable[[T], bool]) -> None:
        """A bag can only be written anew, so that waits until half of it can go."""
        kept = [each for each in self._stored if needed(each[1])]
        if 2 * len(kept) <= len(self._stored):
            self._stored = kept
            bag.clear()
            for stored, _ in kept:
                bag.add(stored)


class _HoldAndFoldFn(beam.DoFn):
    """Holds a partition's rows until their slice closes, and a little longer, for the next."""

    PIECES = userstate.BagStateSpec(
        "pieces", beam.coders.TupleCoder([beam.coders.StrUtf8Coder(), beam.coders.BytesCoder()])
    )
    CLOSE = userstate.TimerSpec("close", beam.TimeDomain.WATERMARK)

    def __init__(self, settings: Settings, timing: Timing) -> None:
        self._settings, self._timing = settings, timing
        self._held: dict[int, Held[tuple[str, Piece]]] = {}

    def process(
        self,
        element: tuple[int, tuple[str, bytes]],
        bag: Any = beam.DoFn.StateParam(PIECES),
        close: Any = beam.DoFn.TimerParam(CLOSE),
    ) -> Iterable[State]:
        key, (name, data) = element
        bag.add((name, data))
        self._held.pop(key, None)
        for start_s in Piece.from_bytes(data).slice_starts(self._timing):
            # A timer's output has the timer's timestamp, which must lie within the slice.
            last_tick = Timestamp(start_s + self._timing.slice_s) - _TICK
            close.set(last_tick, dynamic_timer_tag=str(start_s))
        return ()

    @userstate.on_timer(CLOSE)
    def close(
        self,
        key: Any = beam.DoFn.KeyParam,
        tag: Any = beam.DoFn.DynamicTimerTagParam,
        bag: Any = beam.DoFn.StateParam(PIECES),
    ) -> Iterator[Any]:
        timing, start_s = self._timing, int(tag)
        if key not in self._held:
            self._held[key] = Held(bag, lambda each: (each[0], Piece.from_bytes(each[1])))
        pieces = list(dict(iter(self._held[key])).values())
        oldest_s = start_s + timing.slice_s - timing.delay_s
        self._held[key].keep(bag, lambda each: each[1].last_s >= oldest_s)
        if (decisions := rows_of_slice(pieces, start_s, timing)) is None:
            return
        # The slice has already decided the window.
        state, conflicts = fold(decisions, replace(self._settings, window_s=None))
        window = timing.window_end(start_s) - timing.window_s
        groups = state.regrouped(lambda each: each._replace(window=window))
        yield replace(state, settings=self._settings, groups=groups)
        if len(conflicts):
            labels = {tag: label for piece in pieces for tag, label in piece.labels.items()}
            lines = reject_lines(conflict_rejects(conflicts), labels)
            yield beam.pvalue.TaggedOutput("conflicts", lines)

    def finish_bundle(self) -> None:
        self._held.clear()
