"""Start the streaming pipeline in this process, or on a cluster."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, TestOptions
from apache_beam.runners.runner import PipelineState

from ..runners import DIRECT, plain_failures
from .job import Job
from .local_runner import LocalStreamRunner
from .pipeline import add_live
from .status import reported_failure

_LOCAL_POLL_S, _CLUSTER_POLL_S = 0.05, 0.2
Running = Callable[[], bool]  # raises what the job failed with
Start = Callable[[Job], contextlib.AbstractContextManager[Running]]  # leaving it stops the job


@contextlib.contextmanager
def open_runner(job: Job, beam_args: Sequence[str]) -> Iterator[Start]:
    """Checks the runner and its options, before anything touches the source or the output."""
    if job.runner == DIRECT:
        yield partial(_locally, PipelineOptions([*beam_args, "--streaming"]))
        return
    from ..remote import remote_options

    paths = [job.store.root, *(source for _, source in job.sources)]
    paths += [job.kafka_config] if job.kafka_config else []
    with remote_options(job.runner, beam_args, True, paths) as options:
        if job.runner == "DataflowRunner" and options.view_as(TestOptions).dry_run:
            with _on_cluster(options, job):
                return  # leaving the options' block ends the command
        yield partial(_on_cluster, options)


@contextlib.contextmanager
def _locally(options: PipelineOptions, job: Job) -> Iterator[Running]:
    runner = LocalStreamRunner()
    pipeline = beam.Pipeline(runner, options)
    add_live(pipeline, job, _LOCAL_POLL_S)
    with plain_failures(), runner.started(pipeline) as running:
        yield running


@contextlib.contextmanager
def _on_cluster(options: PipelineOptions, job: Job) -> Iterator[Running]:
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
