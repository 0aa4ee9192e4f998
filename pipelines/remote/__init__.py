"""Running on Flink or Dataflow: early checks, and whatever the job needs on its way there."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ssm_transforms.errors import BakeoffError

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions


@contextlib.contextmanager
def remote_options(
    runner: str, beam_args: Sequence[str], streaming: bool = False, paths: Sequence[str] = ()
) -> Iterator["PipelineOptions"]:
    """Options for one `beam.Pipeline(options=...)`, to be built and run inside the block.

    `paths` are what the workers will read and write. Leaving the block cancels a Flink job that
    is still running, and removes what was started for it.
    """
    from apache_beam.options.pipeline_options import DebugOptions, SetupOptions, StandardOptions

    from .arguments import parse_options, warn_of_secrets
    from .dataflow import on_dataflow
    from .flink import on_flink
    from .package import build_wheel

    runners = {"FlinkRunner": on_flink, "DataflowRunner": on_dataflow}
    if runner not in runners:
        raise BakeoffError(f"{runner} is not a remote runner", f"use {' or '.join(runners)}")
    automatic = ["--sdk_worker_parallelism=0"] if runner == "FlinkRunner" else []
    options = parse_options([*automatic, *beam_args])
    warn_of_secrets(options)
    options.view_as(StandardOptions).streaming = streaming
    local_paths = [path for path in paths if "://" not in path]
    with tempfile.TemporaryDirectory(prefix="ssm-job-", ignore_cleanup_errors=True) as folder:
        work = Path(folder)
        setup = options.view_as(SetupOptions)
        setup.extra_packages = [*(setup.extra_packages or []), str(build_wheel(work))]
        setup.requirements_cache = setup.requirements_cache or str(work / "requirements")
        setup.save_main_session = bool(setup.save_main_session)
        # It runs `pip freeze`, which is slow, and missing from many environments.
        options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")
        with runners[runner](options, local_paths, work):
            yield options
