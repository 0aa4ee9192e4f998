"""Each fault of Beam's in-process runner that LocalStreamRunner mends."""

import time

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.transforms import userstate
from apache_beam.utils.timestamp import MAX_TIMESTAMP, Timestamp

from ssm_pipelines.live.endless import ReadStreams
from ssm_pipelines.live.local_runner import LocalStreamRunner

seen = []


class Script:
    """(element, watermark after it) pairs, and then silence."""

    number = 0

    def __init__(self, steps):
        self.steps, self.watermark = iter(steps), Timestamp(0)

    def next(self):
        element, watermark = next(self.steps, (None, self.watermark))
        self.watermark = Timestamp.of(watermark)
        return element

    def close(self):
        seen.append("closed")


def note(value):
    seen.append(value)


def run(steps, transform, until=lambda: False):
    seen.clear()
    runner = LocalStreamRunner()
    pipeline = beam.Pipeline(runner, PipelineOptions(["--streaming"]))
    _ = pipeline | ReadStreams(lambda *_: Script(steps), 1, 0.001) | transform | beam.Map(note)
    deadline = time.monotonic() + 60
    with runner.started(pipeline) as running:
        while running() and not until():
            assert time.monotonic() < deadline
            time.sleep(0.005)
    return runner


def sum_by_window():
    return beam.WindowInto(beam.window.FixedWindows(10)) | beam.CombinePerKey(sum)


class Alarm(beam.DoFn):
    RING = userstate.TimerSpec("ring", beam.TimeDomain.WATERMARK)

    def process(self, element, ring=beam.DoFn.TimerParam(RING)):
        for second in element[1]:
            ring.set(Timestamp(second), dynamic_timer_tag=str(second))

    @userstate.on_timer(RING)
    def ring(self, tag=beam.DoFn.DynamicTimerTagParam):
        yield "k", int(tag)


def test_windows_fire_while_the_source_goes_on_and_are_then_forgotten():
    steps = [(("k", 1), 5), (("k", 2), 10), (("k", 4), 20)]
    runner = run(steps, sum_by_window(), until=lambda: len(seen) == 2)
    assert seen == [("k", 3), ("k", 4), "closed"]
    steps = runner.result._evaluation_context._transform_keyed_states.values()
    assert not [window for keys in steps for state in keys.values() for window in state.state]


def test_timers_fire_once_each_and_in_order():
    run([(("k", [30, 10, 20]), 40), (None, MAX_TIMESTAMP)], beam.ParDo(Alarm()))
    assert seen == [("k", 10), ("k", 20), ("k", 30), "closed"]


def test_the_output_of_a_timer_is_not_late():
    run([(("k", [3, 4, 15]), 40), (None, MAX_TIMESTAMP)], beam.ParDo(Alarm()) | sum_by_window())
    assert seen == [("k", 7), ("k", 15), "closed"]


def fail(value):
    seen.append(value)
    raise KeyError(value)


def test_a_failed_bundle_is_not_retried():
    with pytest.raises(KeyError):
        run([("once", 1)], beam.Map(fail))
    assert seen == ["once", "closed"]
