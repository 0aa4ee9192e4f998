"""Submit a pipeline to Flink through Beam's Java runner, without Beam's job server.

The job server listens on every interface, and leaves the package in a folder that each
TaskManager must be able to read. Here the pipeline and the package travel inside one small jar,
in the layout of Beam's own portable jars, and nothing listens.
"""

import contextlib
import json
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2, beam_runner_api_pb2
from apache_beam.runners.portability.portable_runner import (
    JobServiceHandle,
    PortableMetrics,
    PortableRunner,
)
from apache_beam.runners.runner import PipelineResult, PipelineState
from google.protobuf import json_format

from ssm_transforms.errors import BakeoffError

from .arguments import all_options
from .failures import root_cause, worker_error
from .flink_jars import JAVA_OPTIONS, MAIN_CLASS, loopback_classes
from .flink_rest import FlinkRest
from .maven import java
from .processes import kill, tethered

_CANCEL_S = 30


class _Launch(NamedTuple):
    rest: FlinkRest | None  # None when Flink runs inside the Java client
    jars: Sequence[Path]
    work: Path
    defaults: Mapping[str, str]  # for the Java runner's options
    stack: contextlib.ExitStack


# Beam makes its runner from a class name, with no arguments.
_LAUNCH: ContextVar[_Launch] = ContextVar("launch")


@contextlib.contextmanager
def launching(
    rest: FlinkRest | None, jars: Sequence[Path], work: Path, defaults: Mapping[str, str]
) -> Iterator[None]:
    """The block in which a FlinkJarRunner can be made. Leaving it cancels the runner's job."""
    with contextlib.ExitStack() as stack:
        stack.callback(_LAUNCH.reset, _LAUNCH.set(_Launch(rest, jars, work, defaults, stack)))
        yield


class FlinkJarRunner(PortableRunner):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._rest, self._jars, self._work, self._defaults, self._stack = _LAUNCH.get()

    def default_environment(self, options: PipelineOptions) -> Any:
        # Beam makes a temporary folder here and never removes it.
        usual, tempfile.tempdir = tempfile.tempdir, str(self._work)
        try:
            return super().default_environment(options)
        finally:
            tempfile.tempdir = usual

    def run_portable_pipeline(self, pipeline: Any, options: PipelineOptions) -> PipelineResult:
        for stop in PortableRunner.start_and_replace_loopback_environments(pipeline, options):
            self._stack.callback(stop)
        given = {name: value for name, value in all_options(options).items() if value is not None}
        # Flink runs a portable batch job as a stream that ends. Told so, Java limits bundles;
        # otherwise a task's whole input is one bundle, whose whole output waits on the heap.
        settings = {**self._defaults, **given, "runner": None, "streaming": True}
        jar, log = self._work / "job.jar", self._work / "client.log"
        self._write_jar(jar, self._optimize_pipeline(pipeline, options), settings)
        command = [
            java(),
            *JAVA_OPTIONS,
            f"-Djava.io.tmpdir={self._work}",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=off",
            *("-cp", ":".join(map(str, [jar, *self._jars])), MAIN_CLASS),
        ]
        client = self._stack.enter_context(tethered(command, log))
        job = FlinkJob(given["job_name"], self._rest, client, log)
        self._stack.callback(job.cancel)
        return job

    def _write_jar(self, jar: Path, pipeline: Any, settings: dict[str, Any]) -> None:
        folder = "BEAM-PIPELINE/job"
        with zipfile.ZipFile(jar, "w") as archive:
            for name, code in loopback_classes(self._jars).items():
                archive.writestr(name, code)
            for environment in pipeline.components.environments.values():
                for artifact in environment.dependencies:
                    file = beam_runner_api_pb2.ArtifactFilePayload.FromString(artifact.type_payload)
                    name = f"{folder}/artifacts/{len(archive.filelist)}"
                    archive.write(file.path, name)
                    file.path = f"classpath://{name}"
                    artifact.type_payload = file.SerializeToString()
            encoded = JobServiceHandle.encode_pipeline_options(settings)
            archive.writestr(f"{folder}/pipeline.json", json_format.MessageToJson(pipeline))
            archive.writestr(f"{folder}/pipeline-options.json", json_format.MessageToJson(encoded))
            archive.writestr(
                "BEAM-PIPELINE/pipeline-manifest.json", json.dumps({"defaultJobName": "job"})
            )


class FlinkJob(PipelineResult):
    """A job, followed through the Java client that submitted it and that ends when it does."""

    def __init__(
        self, name: str, rest: FlinkRest | None, client: subprocess.Popen[bytes], log: Path
    ) -> None:
        super().__init__(PipelineState.RUNNING)  # type: ignore[no-untyped-call]
        self.name, self._rest, self._client, self._log = name, rest, client, log

    @property
    def state(self) -> str:
        if self._state == PipelineState.RUNNING and self._client.poll() is not None:
            self._state = PipelineState.FAILED if self._client.returncode else PipelineState.DONE
        return str(self._state)

    def wait_until_finish(self, duration: float | None = None) -> str:
        """`duration` is in milliseconds, as everywhere in Beam."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._client.wait(duration / 1000 if duration else None)
        if self.state == PipelineState.FAILED:
            if self._rest:
                self._rest.version()  # says so if the cluster itself has gone
            traces = self._log.read_text(errors="replace")
            cause = root_cause(traces) or "its Java client was killed"
            raise worker_error(traces) or BakeoffError(f"the Flink job failed: {cause}")
        return self.state

    def cancel(self) -> None:
        if self.state == PipelineState.RUNNING:
            self._state = PipelineState.CANCELLED
        kill(self._client)
        # A client that has failed may have left its job running, too.
        if not self._rest or self._state == PipelineState.DONE:
            return
        deadline = time.monotonic() + _CANCEL_S
        with contextlib.suppress(BakeoffError):  # The job has just ended, or the cluster is gone.
            while (job := self._rest.job(self.name)) and time.monotonic() < deadline:
                if job["state"] in ("CANCELED", "FAILED", "FINISHED"):
                    return
                self._rest.ask(f"jobs/{job['jid']}?mode=cancel", "PATCH")
                time.sleep(0.25)

    def metrics(self) -> Any:
        response = beam_job_api_pb2.GetJobMetricsResponse()
        if self._rest and (job := self._rest.job(self.name)):
            for each in self._rest.ask(f"jobs/{job['jid']}/accumulators")["user-task-accumulators"]:
                if each["name"] == "__metricscontainers":
                    json_format.Parse(each["value"], response)
        return PortableMetrics(response)
