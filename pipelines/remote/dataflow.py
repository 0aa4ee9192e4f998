"""Check the options for Google Cloud Dataflow before anything reaches for the network."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PipelineOptions,
    StandardOptions,
    TestOptions,
)
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.runners.dataflow.dataflow_runner import DataflowRunner, DataflowRuntimeException

from ssm_transforms.errors import BakeoffError

from ..console import say
from .arguments import refuse_unknown

# Without these Beam would ask gcloud for a region, and create a bucket unasked.
_REQUIRED = {
    "project": "my-project",
    "region": "us-central1",
    "temp_location": "gs://my-bucket/tmp",
}


@contextlib.contextmanager
def on_dataflow(options: PipelineOptions, local_paths: Sequence[str], work: Path) -> Iterator[None]:
    refuse_unknown(options)
    cloud, dry_run = options.view_as(GoogleCloudOptions), options.view_as(TestOptions).dry_run
    if missing := [name for name in _REQUIRED if not getattr(cloud, name)]:
        raise BakeoffError(
            "Dataflow needs " + ", ".join(f"--{name}" for name in missing),
            "add, for example, -- " + " ".join(f"--{name}={_REQUIRED[name]}" for name in missing),
        )
    for name in ("temp_location", "staging_location"):
        if (location := getattr(cloud, name)) and not re.match("gs://[^/]+/.", location):
            raise BakeoffError(f"--{name} must be a folder in a bucket", "write gs://BUCKET/FOLDER")
    if problems := PipelineOptionsValidator(options, DataflowRunner()).validate_cloud_options(
        cloud
    ):
        raise BakeoffError(" ".join(problems))
    if local_paths and not dry_run:
        problem = "Dataflow's workers cannot reach this machine's files"
        raise BakeoffError(problem, "use a gs:// URL", local_paths[0])
    failures = _failure_types()

    options.view_as(StandardOptions).runner = "DataflowRunner"
    if dry_run:
        cloud.no_auth = True  # or Google's libraries look for credentials at the metadata address
    try:
        yield
    except failures as error:
        last_line = str(error).strip().rpartition("\n")[2]
        raise BakeoffError(f"Dataflow: {last_line}") from error
    if dry_run:
        say("The job translates for Dataflow. Nothing was submitted (--dry_run).")
        raise click.exceptions.Exit(0)


def _failure_types() -> tuple[type[Exception], ...]:
    try:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError
    except ImportError:
        problem = "Dataflow needs Google's client libraries"
        raise BakeoffError(problem, "install ssm-bakeoff with its gcp extra") from None
    return DataflowRuntimeException, GoogleAPIError, GoogleAuthError
