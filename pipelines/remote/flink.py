"""Check a Flink cluster and the options for it, and fill in what the user left out."""

import contextlib
import json
import math
import os
import re
import shlex
import sys
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    GoogleCloudOptions,
    PipelineOptions,
    PortableOptions,
    StandardOptions,
)

from ssm_transforms.errors import BakeoffError

from ..console import say
from .arguments import all_options, refuse_unknown
from .flink_jars import FLINK, LOOPBACK_CONFIG, holds_runner, option_names, runner_jars
from .flink_rest import FlinkRest
from .flink_runner import FlinkJarRunner, launching
from .maven import java

_LOOPBACK = re.compile(r"(^|@)(localhost|127\.[\d.]+|\[[0:]+1\]):")

_BATCH_OPTIONS = {
    # An element is a whole split, and the runner keeps a bundle's output on the heap.
    "max_bundle_size": "2",
    "default_sdk_harness_log_level": "WARN",  # INFO logs every option, secrets included.
}
_STREAMING_OPTIONS = {
    "checkpointing_interval": "10000",
    # Otherwise the output of a bundle that a checkpoint ends waits for more input, maybe for ever.
    "finish_bundle_before_checkpointing": "true",
    "max_bundle_time_mills": "200",  # The source is polled once a bundle.
    "default_sdk_harness_log_level": "WARN",
}
_BATCH_CONFIG = {"state.backend.type": "rocksdb"}  # The shuffle is state: keep it off the heap.
_STREAMING_CONFIG = {
    # Outlast the loss of a machine, but give up on a fault that comes straight back.
    "restart-strategy.type": "exponential-delay",
    "restart-strategy.exponential-delay.attempts-before-reset-backoff": 8,
    "restart-strategy.exponential-delay.reset-backoff-threshold": "10min",
}


@contextlib.contextmanager
def on_flink(options: PipelineOptions, local_paths: Sequence[str], work: Path) -> Iterator[None]:
    """Without --flink_master, Flink runs inside the Java client, as it does in Beam."""
    given, flink = all_options(options), options.view_as(FlinkRunnerOptions)
    java()
    for name in filter(given.get, ("job_endpoint", "flink_submit_uber_jar")):
        problem = f"--{name} does not apply, since no job server is used"
        raise BakeoffError(problem, "pass --flink_master alone")
    if given["dry_run"]:
        raise BakeoffError("--dry_run is for Dataflow: Flink would run the job", "leave it out")
    rest = None if flink.flink_master in ("[auto]", "[local]") else FlinkRest(flink.flink_master)
    version = rest.version() if rest else FLINK.rpartition(".")[0]
    if version not in FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS:
        supported = ", ".join(FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS)
        raise BakeoffError(f"the cluster runs Flink {version}", f"Beam supports {supported}")
    cluster = rest.config() if rest else {}
    managers = rest.task_managers() if rest else []
    here = not rest or _on_this_machine(rest, managers)

    flink.flink_master = rest.address if rest else "[local]"
    flink.parallelism = _parallelism(given, managers if rest else None, cluster)
    jars = _jars(flink.flink_job_server_jar, version, embedded=not rest)
    refuse_unknown(options, option_names(jars))

    portable = options.view_as(PortableOptions)
    if portable.sdk_worker_parallelism == 0:
        # Slots that share a Python process would share its interpreter lock.
        portable.sdk_worker_parallelism = math.ceil(flink.parallelism / max(len(managers), 1))
    if (image := given["sdk_container_image"]) and portable.environment_type in (None, "DOCKER"):
        # Beam itself heeds that option only on Dataflow.
        portable.environment_type = "DOCKER"
        portable.environment_config = portable.environment_config or image
    if here and not portable.environment_type:
        portable.environment_type = "PROCESS"
        portable.environment_config = json.dumps({"command": str(_worker_launcher(work))})
    elif not here and local_paths:
        say(f"Warning: {local_paths[0]} is not a URL, so every worker must have it at that path.")

    options.view_as(StandardOptions).runner = f"{FlinkJarRunner.__module__}.FlinkJarRunner"
    name = f"{given['job_name'] or 'ssm-bakeoff'}-{uuid.uuid4().hex[:8]}"
    options.view_as(GoogleCloudOptions).job_name = name
    config = _config(given, cluster, here, work) | ({} if rest else LOOPBACK_CONFIG)
    (work / "config.yaml").write_text(json.dumps(config))
    defaults = _STREAMING_OPTIONS if given["streaming"] else _BATCH_OPTIONS
    with launching(rest, jars, work, defaults | {"flink_conf_dir": str(work)}):
        yield


def _on_this_machine(rest: FlinkRest, managers: list[dict[str, Any]]) -> bool:
    """A cluster of one machine keeps its TaskManagers on loopback, wherever that machine is."""
    addresses = [rest.address, *(manager["path"] for manager in managers)]
    return bool(managers) and all(map(_LOOPBACK.search, addresses))


def _parallelism(
    given: dict[str, Any], managers: list[dict[str, Any]] | None, cluster: dict[str, str]
) -> int:
    """By default a batch job takes every free slot, and a live one takes one."""
    wanted: int = given["parallelism"]
    if wanted < 1 and wanted != -1:
        raise BakeoffError("--parallelism must be at least 1")
    free = sum(m["freeSlots"] for m in managers) if managers is not None else os.cpu_count() or 1
    if wanted == -1:
        wanted = 1 if given["streaming"] else max(free, 1)
    grows = cluster.get("execution.target") in ("kubernetes-session", "yarn-session")
    if wanted > free and managers is not None and not grows:
        # Flink itself would wait five minutes before saying so.
        problem = f"the job needs {wanted} of the cluster's task slots, and {free} are free"
        raise BakeoffError(problem, "start more TaskManagers, or lower --parallelism")
    return wanted


def _jars(own: str | None, version: str, embedded: bool) -> list[Path]:
    if not own:
        return runner_jars(version, embedded)
    remedy = "check --flink_job_server_jar, or leave it out"
    if not Path(own).is_file():
        raise BakeoffError("is not a file", remedy, own)
    if not holds_runner(Path(own)):
        raise BakeoffError("is not a jar of Beam's Flink runner", remedy, own)
    return [Path(own).resolve()]


def _config(
    given: dict[str, Any], cluster: dict[str, str], here: bool, work: Path
) -> dict[str, Any]:
    """Flink's settings for this job. Those that the cluster has made are left alone."""
    config: dict[str, Any] = {"rest.retry.max-attempts": 10}  # a lost cluster: 30 s, not 60
    if not given["streaming"]:
        return config | ({} if "state.backend.type" in cluster else _BATCH_CONFIG)
    if "restart-strategy.type" not in cluster:
        config |= _STREAMING_CONFIG
    has_folder = cluster.keys() & {"execution.checkpointing.dir", "state.checkpoints.dir"}
    # With no folder, checkpoints go to the JobManager's memory and fail above 5 MB.
    if not has_folder:
        folder = given.get("state_backend_storage_path") or (here and work.as_uri())
        if not folder:
            problem = "the cluster has no folder for checkpoints (execution.checkpointing.dir)"
            raise BakeoffError(problem, "set one, or pass -- --state_backend_storage_path=URL")
        config["execution.checkpointing.dir"] = folder
    return config


def _worker_launcher(work: Path) -> Path:
    """A command that starts a worker with this Python, in this working directory."""
    python = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), f"--scratch={work}"]
    launcher = work / "start-worker"
    launcher.write_text(
        f'#!/bin/sh\ncd {shlex.quote(str(Path.cwd()))}\nexec {shlex.join(python)} "$@"\n'
    )
    launcher.chmod(0o700)
    return launcher
