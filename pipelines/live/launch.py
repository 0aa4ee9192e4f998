"""Start the pipeline, follow it until it ends or is stopped, and write the last report."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineState

from ssm_transforms.errors import BakeoffError

from .. import console
from ..results import RunRecord
from ..runners import DIRECT, plain_failures
from .display import displaying
from .job import Job
from .journal import Books
from .local_runner import LocalStreamRunner
from .pipeline import add_live
from .publisher import write_total
from .status import Status, reported_failure
from .stopping import Stop
from .watch import Watch

_LOCAL_POLL_S, _CLUSTER_POLL_S = 0.05, 0.2
Running = Callable[[], bool]  # raises what the job failed with


def launch(
    job: Job, runner: str, beam_args: Sequence[str], serve: str | None, stop: Stop
) -> console.Report | None:
    """The final running total."""
    store, watch = job.store, Watch(job)
    record = RunRecord(console.command_line())
    record.facts |= {"runner": runner, "readers": job.readers}
    inputs = [source for _, source in job.sources]
    with contextlib.ExitStack() as stack:
        if serve is not None:
            from .server import serving

            console.say(f"Serving {stack.enter_context(serving(serve, watch))}")
        store.write("run.json", _run_json(record, inputs))
        unlocked = runner != DIRECT or not store.local
        Status(job.launched, unlocked=unlocked, changed=time.time()).save(store)
        stack.callback(_sign_off, job)
        show = stack.enter_context(displaying(watch))
        pause_s = _LOCAL_POLL_S if runner == DIRECT and store.local else 1
        started = (
            _locally(job, beam_args) if runner == DIRECT else _on_cluster(job, runner, beam_args)
        )
        with started as running:
            while running() and not stop.requested and not watch.status.finished:
                time.sleep(pause_s)
                watch.refresh()
                show()
        write_total(job, Books.load(store))
        record.lap("pooling")
        store.write("run.json", _run_json(record, inputs))
        watch.refresh(everything=True)
        show()
    if not watch.status.finished:
        console.say("Stopped. The same command carries on with the windows that are still open.")
    return watch.report


def _run_json(record: RunRecord, inputs: list[str]) -> bytes:
    import json

    return json.dumps({"inputs": inputs, **record.facts, "seconds": record.seconds}).encode()


def _sign_off(job: Job) -> None:
    with contextlib.suppress(BakeoffError):  # what stopped the job may stop this too
        status = Status.load(job.store, job.launched)
        status.unlocked = False
        status.save(job.store)


@contextlib.contextmanager
def _locally(job: Job, beam_args: Sequence[str]) -> Iterator[Running]:
    runner = LocalStreamRunner()
    pipeline = beam.Pipeline(runner, PipelineOptions([*beam_args, "--streaming"]))
    add_live(pipeline, job, _LOCAL_POLL_S)
    with plain_failures(), runner.started(pipeline) as running:
        yield running


@contextlib.contextmanager
def _on_cluster(job: Job, runner: str, beam_args: Sequence[str]) -> Iterator[Running]:
    from ..remote import remote_options

    with remote_options(runner, beam_args, True) as options:
        pipeline = beam.Pipeline(options=options)
        add_live(pipeline, job, _CLUSTER_POLL_S)
        result = pipeline.run()

        def running() -> bool:
            if failure := reported_failure(job):
                raise failure
            if not PipelineState.is_terminal(result.state):
                return True
            with plain_failures():
                result.wait_until_finish()
            return False

        try:
            yield running
        finally:
            if not PipelineState.is_terminal(result.state):
                result.cancel()
