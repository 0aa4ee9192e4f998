"""A standalone Flink cluster on loopback: a JobManager and two TaskManagers, each a process."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ssm_pipelines.remote.flink_jars import JAVA_OPTIONS, LOOPBACK_CONFIG, flink_jars
from ssm_pipelines.remote.flink_rest import FlinkRest
from ssm_pipelines.remote.maven import java
from ssm_pipelines.remote.processes import kill, tethered
from ssm_transforms.errors import BakeoffError

_JOB_MANAGER = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
_TASK_MANAGER = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
_SLOTS = 2
_START_S = 120


class Cluster:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self._jars = flink_jars()
        rest_port, rpc_port = _free_ports(2)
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


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]
