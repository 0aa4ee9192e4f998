"""A Beam pipeline on the runner that the user named."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ssm_transforms.errors import BakeoffError

from .remote.failures import worker_error

if TYPE_CHECKING:
    import apache_beam as beam

DIRECT = "DirectRunner"
RUNNERS = (DIRECT, "FlinkRunner", "DataflowRunner")


def configure_file_systems(beam_args: Sequence[str], runner: str = DIRECT) -> None:
    """Lets options such as --s3_endpoint_url reach what is read before any pipeline exists."""
    if beam_args:
        from apache_beam.io.filesystems import FileSystems

        from .remote.arguments import parse_options, refuse_unknown

        options = parse_options(beam_args)
        if runner == DIRECT:
            refuse_unknown(options)
        FileSystems.set_options(options)


@contextmanager
def open_pipeline(
    runner: str, beam_args: Sequence[str], paths: Sequence[str] = ()
) -> Iterator["beam.Pipeline"]:
    """A pipeline that runs to its end when the block is left."""
    import apache_beam as beam
    from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions

    with ExitStack() as stack:
        if runner == DIRECT:
            # By name: Beam's own DirectRunner first tries to download the Prism binary.
            from apache_beam.runners.portability.fn_api_runner import FnApiRunner

            options = PipelineOptions(list(beam_args))
            direct = options.view_as(DirectOptions)
            if direct.direct_running_mode != "in_memory" or direct.direct_num_workers != 1:
                problem = (
                    "the DirectRunner's worker modes open ports to the network, and are slower"
                )
                raise BakeoffError(problem, "use --threads instead")
            pipeline = beam.Pipeline(FnApiRunner(), options)
        else:
            from .remote import remote_options

            options = stack.enter_context(remote_options(runner, beam_args, paths=paths))
            pipeline = beam.Pipeline(options=options)
        yield pipeline
        with plain_failures():
            pipeline.run().wait_until_finish()


@contextmanager
def plain_failures() -> Iterator[None]:
    """Recovers a BakeoffError or a Ctrl-C from what Beam makes of it, and keeps it unlogged."""
    log = logging.getLogger("apache_beam.runners.common")
    log.addFilter(_not_ours)
    try:
        yield
    except Exception as failure:
        if cause := _own_cause(failure):
            raise cause from None
        if cause := worker_error(str(failure)):
            raise cause from None
        raise
    finally:
        log.removeFilter(_not_ours)


def _own_cause(error: BaseException | None) -> BaseException | None:
    while error:
        own = isinstance(error, BakeoffError | KeyboardInterrupt)
        if own and " [while running " not in str(error):
            break
        error = error.__cause__ or error.__context__
    return error


def _not_ours(record: logging.LogRecord) -> bool:
    return not (record.exc_info and _own_cause(record.exc_info[1]))
