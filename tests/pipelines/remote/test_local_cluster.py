"""What the demo and a job without a cluster listen on, and what they leave behind."""

import contextlib
import ipaddress
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.flink
CHECKOUT = Path(__file__).parents[3]


def watch(arguments, tmp_path):
    """Runs Python to its end. Returns its output, and the ports of each Java main class."""
    temporary, output = tmp_path / "tmp", tmp_path / "output"
    temporary.mkdir()
    seen, ports = set(), {}
    with output.open("w") as file:
        environment = os.environ | {"TMPDIR": str(temporary)}
        root = psutil.Popen(
            [sys.executable, *arguments], cwd=CHECKOUT, env=environment, stdout=file
        )
        while root.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in [root, *root.children(recursive=True)]:
                    seen.add(process)
                    for socket in process.net_connections():
                        if socket.status == psutil.CONN_LISTEN:
                            ports.setdefault(process.pid, set()).add(socket.laddr)
            time.sleep(0.3)

    assert root.returncode == 0
    for address in set().union(*ports.values()):
        assert ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback, address
    assert_gone(seen)
    assert list(temporary.iterdir()) == []
    return output.read_text(), sorted(map(len, ports.values()))


def assert_gone(processes):
    deadline = time.monotonic() + 10
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, process.cmdline()
                time.sleep(0.05)


def test_the_demo_matches_on_loopback_and_leaves_nothing(tmp_path):
    output, ports = watch(["-m", "localcluster.flink"], tmp_path)

    assert "byte-identical" in output
    # The JobManager and two TaskManagers. Six of a TaskManager's are Beam's, while the job runs.
    assert len(ports) == 3
    assert min(ports[1:]) > 6


def test_without_a_cluster_flink_runs_in_the_client(small_log, tmp_path):
    run = ["-m", "ssm_pipelines", "run", small_log, "--json", "--runner", "FlinkRunner"]
    output, ports = watch([*run, "--", "--parallelism=1"], tmp_path)

    assert json.loads(output)["rows"]["pooled"] == 2
    assert len(ports) == 1


def test_a_killed_demo_takes_its_cluster_with_it(tmp_path):
    command = [sys.executable, "-m", "localcluster.flink", "--serve"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with psutil.Popen(command, cwd=CHECKOUT, env=environment, stderr=subprocess.PIPE) as demo:
        assert any(b"Flink is up" in line for line in demo.stderr)
        children = demo.children(recursive=True)
        assert [child.name() for child in children].count("java") == 3
        demo.kill()
    assert_gone(children)
