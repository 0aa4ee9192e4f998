"""A standalone Flink cluster on loopback: a JobManager and two TaskManagers, each a process.

`python -m localcluster.flink` runs a bake-off there and compares it with the DirectRunner's.
"""

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from ssm_pipelines.remote.flink_jars import JAVA_OPTIONS, LOOPBACK_CONFIG, flink_jars
from ssm_pipelines.remote.flink_rest import FlinkRest
from ssm_pipelines.remote.maven import java
from ssm_pipelines.remote.processes import kill, tethered
from ssm_transforms.errors import BakeoffError
from ssm_transforms.report.text import printable

from .ports import free_ports

_JOB_MANAGER = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
_TASK_MANAGER = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
_EXAMPLE = Path(__file__).parents[1] / "examples" / "shadow_traffic.csv"
_SLOTS = 2
_START_S = 120


class Cluster:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self._jars = flink_jars()
        rest_port, rpc_port = free_ports(2)
        self.rest = FlinkRest(f"127.0.0.1:{rest_port}")
        self.beam_args = [f"--flink_master={self.rest.address}"]
        (folder / "config.yaml").write_text(json.dumps(_config(folder, rest_port, rpc_port)))
        self.job_manager = self._start("jobmanager", _JOB_MANAGER)
        self.task_managers: dict[str, subprocess.Popen[bytes]] = {}
        self._started = 0

    def add_task_manager(self) -> None:
        self._started += 1
        name = f"taskmanager-{self._started}"
        self.task_managers[name] = self._start(
            name, _TASK_MANAGER, f"-Dtaskmanager.resource-id={name}"
        )

    def kill_task_manager(self, name: str) -> None:
        """SIGKILL it and its Python workers."""
        kill(self.task_managers.pop(name))

    def newest_job(self) -> Any:
        job = max(self.rest.ask("jobs/overview")["jobs"], key=lambda job: job["start-time"])
        return self.rest.ask(f"jobs/{job['jid']}")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_S
        processes = [self.job_manager, *self.task_managers.values()]
        while time.monotonic() < deadline and all(p.poll() is None for p in processes):
            with contextlib.suppress(BakeoffError):
                if {each["id"] for each in self.rest.task_managers()} >= set(self.task_managers):
                    return
            time.sleep(0.25)
        logs = (f"{log.name}:\n{log.read_text()[-2000:]}" for log in self.folder.glob("*.log"))
        raise BakeoffError("Flink did not start\n" + "\n".join(logs))

    def _start(self, name: str, main_class: str, *arguments: str) -> subprocess.Popen[bytes]:
        command = [
            java(),
            *JAVA_OPTIONS,
            "-Xmx1g",
            f"-Djava.io.tmpdir={self.folder}",
            *("-cp", f"{self._jars}/*", main_class),
            *("--configDir", str(self.folder), *arguments),
        ]
        log = self.folder / f"{name}.log"
        process: subprocess.Popen[bytes] = self._stack.enter_context(tethered(command, log))
        return process


@contextlib.contextmanager
def flink_cluster() -> Iterator[Cluster]:
    """Start the cluster, and at the end remove its processes and files."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ssm-flink-cluster-"))
        cluster = Cluster(Path(folder), stack)
        cluster.add_task_manager()
        cluster.add_task_manager()
        cluster.wait_until_ready()
        yield cluster


def _config(folder: Path, rest_port: int, rpc_port: int) -> dict[str, object]:
    return {
        **LOOPBACK_CONFIG,
        "rest.port": rest_port,
        "jobmanager.rpc.port": rpc_port,
        "execution.checkpointing.dir": (folder / "checkpoints").as_uri(),
        "cluster.registration.error-delay": "500ms",
        "heartbeat.interval": "1s",
        "taskmanager.load-balance.mode": "SLOTS",
        "taskmanager.numberOfTaskSlots": _SLOTS,
        # Flink's shell scripts would work these out.
        "taskmanager.cpu.cores": _SLOTS,
        "taskmanager.memory.task.heap.size": "896m",
        "taskmanager.memory.task.off-heap.size": "256m",
        "taskmanager.memory.framework.heap.size": "128m",
        "taskmanager.memory.framework.off-heap.size": "128m",
        "taskmanager.memory.managed.size": "256m",
        "taskmanager.memory.network.min": "128m",
        "taskmanager.memory.network.max": "128m",
        "taskmanager.memory.jvm-metaspace.size": "256m",
        "taskmanager.memory.jvm-overhead.min": "192m",
        "taskmanager.memory.jvm-overhead.max": "192m",
    }


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[LOG... RUN_OPTION...]", nargs=-1, type=click.UNPROCESSED)
@click.option("--serve", is_flag=True, help="Run nothing, and keep the cluster up until Ctrl-C.")
def main(arguments: Sequence[str], serve: bool) -> None:
    """Run a bake-off on a local Flink cluster, and compare it with the DirectRunner's."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with flink_cluster() as cluster:
            click.echo(f"Flink is up: --runner FlinkRunner -- {cluster.beam_args[0]}", err=True)
            if serve:
                cluster.job_manager.wait()
            else:
                _compare(arguments or [str(_EXAMPLE)], cluster)
    except BakeoffError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)


def _compare(arguments: Sequence[str], cluster: Cluster) -> None:
    def report(name: str, *options: str) -> bytes:
        out = cluster.folder / name
        run = [sys.executable, "-m", "ssm_pipelines", "run", *arguments, "--out", str(out)]
        if status := subprocess.run(
            [*run, "--json", *options], stdout=subprocess.DEVNULL
        ).returncode:
            sys.exit(status)
        return (out / "report.json").read_bytes()

    direct = report("direct")
    flink = report("flink", "--runner", "FlinkRunner", "--", *cluster.beam_args, "--parallelism=2")
    if flink != direct:
        sys.exit("report.json from Flink differs from the DirectRunner's.")
    for group in json.loads(flink)["groups"]:
        click.echo(printable(group["verdict"]))
    click.echo(
        f"report.json from Flink is byte-identical to the DirectRunner's ({len(flink):,} bytes)."
    )


if __name__ == "__main__":
    main()
