"""Endless pipelines on Beam's in-process runner.

All our use of that runner's private API is in this file, which holds for Beam 2.76 to 2.79.
Each class mends one fault of `BundleBasedDirectRunner`, and has a test that shows the fault.
"""

# mypy: allow-untyped-calls

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pipeline import PTransformOverride
from apache_beam.runners.direct import direct_runner, executor
from apache_beam.runners.direct import transform_evaluator as evaluators
from apache_beam.runners.direct.util import TransformResult
from apache_beam.transforms import userstate
from apache_beam.transforms.trigger import MergeableStateAdapter
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import MAX_TIMESTAMP, MIN_TIMESTAMP, TIME_GRANULARITY

from .endless import ReadStreams, Stream


class _Poll(beam.PTransform[Any, Any]):
    """Stands in for the endless read, whose watermark the stock runner would ignore."""

    def __init__(self, read: ReadStreams) -> None:
        super().__init__()
        self.read = read
        self.streams: list[Stream] = []
        self.watermark = MIN_TIMESTAMP

    def get_windowing(self, inputs: Any) -> beam.Windowing:
        return beam.Windowing(GlobalWindows())

    def expand(self, begin: Any) -> Any:
        return beam.PCollection(begin.pipeline, is_bounded=False)

    def close(self) -> None:
        while self.streams:
            self.streams.pop().close()


class _UsePoll(PTransformOverride):
    def __init__(self) -> None:
        self.polls: list[_Poll] = []

    def matches(self, applied: Any) -> bool:
        return isinstance(applied.transform, ReadStreams)

    def get_replacement_transform_for_applied_ptransform(self, applied: Any) -> _Poll:
        self.polls.append(_Poll(applied.transform))
        return self.polls[-1]


class _PollEvaluator(evaluators._TransformEvaluator):
    """Take one element from each stream, hold the watermark at theirs, and ask to run again."""

    def process_element(self, element: Any) -> None:
        pass

    def finish_bundle(self) -> TransformResult:
        poll: Any = self._applied_ptransform.transform
        context = self._evaluation_context
        while len(poll.streams) < poll.read.count:
            poll.streams.append(poll.read.opener(len(poll.streams), 0))
        out = context.create_bundle(next(iter(self._outputs)))
        for stream in poll.streams:
            timestamp = stream.watermark
            if (element := stream.next()) is not None:
                out.output(GlobalWindows.windowed_value(element, timestamp))
        ready, watermark = out.has_elements(), min(stream.watermark for stream in poll.streams)
        if not ready:
            if watermark >= MAX_TIMESTAMP:
                return TransformResult(self, [], [], None, {None: MAX_TIMESTAMP})
            if watermark == poll.watermark:  # else timers may be due, and one thread runs all
                time.sleep(poll.read.poll_s)
        poll.watermark = watermark
        again = context.create_bundle(beam.pvalue.PBegin(poll.pipeline))
        # An empty bundle would stay pending for ever.
        again.add(GlobalWindows.windowed_value(b"", MAX_TIMESTAMP))
        return TransformResult(self, [out] if ready else [], [again], None, {None: watermark})


class _OrderTimers(evaluators._TransformEvaluator):
    """Timers come in the order in which they were set, and the monitor can queue one twice."""

    def start_bundle(self) -> None:
        super().start_bundle()
        self._fired: list[Any] = []

    def process_timer_wrapper(self, timer: Any) -> None:
        self._fired.append(timer)

    def finish_bundle(self) -> Any:
        for timer in sorted(self._fired, key=lambda timer: timer.timestamp):
            state = self._step_context.get_keyed_state(timer.encoded_key)
            name = timer.name, timer.time_domain, timer.dynamic_timer_tag
            if state.timers.get(timer.window, {}).get(name) == timer.timestamp:
                super().process_timer_wrapper(timer)
        return super().finish_bundle()


class _FreeWindows(_OrderTimers, evaluators._StreamingGroupAlsoByWindowEvaluator):
    """Forget a window once it has fired. Right for the default trigger with no lateness."""

    def process_timer(self, timer: Any) -> None:
        super().process_timer(timer)
        state = self._step_context.get_keyed_state(timer.encoded_key)
        windows = MergeableStateAdapter(state)
        del windows.window_ids[windows.get_window(timer.window)]
        state.state.pop(timer.window, None)


class _HoldForTimers(_OrderTimers, evaluators._ParDoEvaluator):
    """Hold the watermark before a key's first timer, so that the timer's output is not late."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # The stock evaluator pickles and unpickles the DoFn for every bundle.
        super().__init__(*args, **kwargs, perform_dofn_pickle_test=False)  # type: ignore[misc]

    def finish_bundle(self) -> TransformResult:
        result: TransformResult = super().finish_bundle()
        outputs = result.uncommitted_output_bundles
        result.uncommitted_output_bundles = [bundle for bundle in outputs if bundle.has_elements()]
        for key, state in result.partial_keyed_state.items():
            due = [
                timestamp
                for timers in state.timers.values()
                for (_, domain, _), timestamp in timers.items()
                if domain == beam.TimeDomain.WATERMARK
            ]
            result.keyed_watermark_holds[key] = min(due) - TIME_GRANULARITY if due else None
        return result


_EVALUATORS = {
    _Poll: _PollEvaluator,
    direct_runner._StreamingGroupAlsoByWindow: _FreeWindows,
    beam.ParDo: _HoldForTimers,
}


class LocalStreamRunner(direct_runner.BundleBasedDirectRunner):
    """Runs a streaming pipeline in this process. It keeps no checkpoints and opens no ports."""

    @staticmethod
    def is_fnapi_compatible() -> bool:
        return True  # skips Pipeline.run's round trip through protos, which erases the read's class

    def run_pipeline(self, pipeline: beam.Pipeline, options: Any) -> Any:
        # A retry would repeat side effects, and skip the records that the reader had consumed.
        executor.TransformExecutor._MAX_RETRY_PER_BUNDLE = 1
        # The exception reaches the caller, who decides whether it merits a traceback.
        logging.getLogger(executor.__name__).setLevel(logging.CRITICAL)
        self._reads = _UsePoll()
        pipeline.replace_all([self._reads])
        overrides = evaluators.TransformEvaluatorRegistry._test_evaluators_overrides
        overrides.update(_EVALUATORS)
        try:
            return super().run_pipeline(pipeline, options)
        finally:
            for kind in _EVALUATORS:
                del overrides[kind]

    @contextlib.contextmanager
    def started(self, pipeline: beam.Pipeline) -> Iterator[Callable[[], bool]]:
        """Gives a function that says whether the pipeline still runs, or raises what ended it.

        The stock result can only block until the end.
        """
        # Each bundle would inspect all its DoFn's methods, several times: a fifth of the work.
        inspect_specs = userstate.get_dofn_specs
        userstate.get_dofn_specs = functools.lru_cache(64)(inspect_specs)
        result: Any = pipeline.run()
        self.result = result
        updates, ended = result._executor._executor.visible_updates, False

        def running() -> bool:
            nonlocal ended
            if update := updates.poll():
                ended = True
                if failure := update.exception:  # a stall comes as a tuple
                    raise failure[0] if isinstance(failure, tuple) else failure
            return not ended

        try:
            yield running
        finally:
            result.cancel()  # waits for the bundle in hand
            userstate.get_dofn_specs = inspect_specs
            for poll in self._reads.polls:
                poll.close()
