"""Beam's options, checked. Left to itself, Beam ignores an option that is misspelt."""

import contextlib
import difflib
import io
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

from ssm_transforms.errors import BakeoffError

from ..console import say

_SECRETS = ("s3_secret_access_key", "s3_session_token", "azure_connection_string")


def parse_options(beam_args: Sequence[str]) -> PipelineOptions:
    for before, word in pairwise(["=", *beam_args]):
        if not word.startswith("-") and ("=" in before or not before.startswith("-")):
            raise BakeoffError("only Beam's options may follow the --", "put the rest before it")
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            options = PipelineOptions(list(beam_args))
            values = all_options(options)
    except SystemExit:
        problem = complaint.getvalue().rpartition("error: ")[2].strip()
        raise BakeoffError(f"Beam option: {problem.removeprefix('argument ')}") from None
    if values["runner"]:
        raise BakeoffError("--runner is among the Beam options", "put it before the --")
    return options


def warn_of_secrets(options: PipelineOptions) -> None:
    for name in filter(all_options(options).get, _SECRETS):
        say(
            f"Warning: --{name} is stored with the job, where the runner's web pages show it. "
            "Prefer credentials in the workers' environment."
        )


def all_options(options: PipelineOptions) -> dict[str, Any]:
    """By name, with those that only the runner knows."""
    return dict(options.get_all_options(retain_unknown_options=True))


def refuse_unknown(options: PipelineOptions, runner_options: Collection[str] = ()) -> None:
    known = {*all_options(PipelineOptions([])), *runner_options}
    for name in sorted(all_options(options).keys() - known):
        close = difflib.get_close_matches(name, known, 1)
        remedy = f"did you mean --{close[0]}?" if close else None
        raise BakeoffError(f"--{name} is not an option of this runner", remedy)
