"""`live` on a real cluster, from a real broker, through the loss of a TaskManager."""

import json
import signal
import sys
import time

import numpy as np
import pytest

from benchmarks.make_ledger import block
from ssm_pipelines.remote.processes import tethered

pytestmark = pytest.mark.flink
PARTITIONS = 4


def messages(rows):
    return rows.write_ndjson().encode().splitlines()


def test_a_killed_task_manager_changes_no_window(cli, cluster, on_flink, tmp_path):
    from localcluster.kafka import Broker

    # 400 s of traffic, with redelivered rows. A last request, much later, closes every window.
    rng = np.random.default_rng(1)
    rows = block(rng, 0, 20_000, 4).sort("iso_utc", maintain_order=True)
    closing = block(rng, 100_000, 10, 4)
    rows.write_parquet("all.parquet")
    batch = cli("run", "all.parquet", "--window", "20s", "--sequential", "--json")
    expected = json.loads(batch.stdout)["groups"]
    assert len(expected) == 20
    first, second, third = rows[:30_000], rows[30_000:55_000], rows[55_000:]
    out, log = tmp_path / "out", tmp_path / "live.log"

    def until(condition):
        deadline = time.monotonic() + 240
        while not (value := condition()):
            assert live.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        return value

    def windows():
        return sorted(out.glob("windows/*.json"))

    def checkpoints():
        return cluster.rest.ask(f"jobs/{cluster.newest_job()['jid']}/checkpoints")["counts"]

    with Broker(tmp_path / "kafka") as broker:
        broker.create_topic("decisions", PARTITIONS)
        broker.produce("decisions", messages(first))
        command = [sys.executable, "-m", "ssm_pipelines", "live", "--out", out, "--readers", "2"]
        command += [f"kafka://{broker.address}/decisions", "--window", "20s", "--max-delay", "5s"]
        command += ["--idle-timeout", "1h", *on_flink, "--parallelism=2"]
        with tethered([*command, "--checkpointing_interval=4000"], log) as live:
            until(lambda: len(windows()) >= 6)
            completed = checkpoints()["completed"]
            until(lambda: checkpoints()["completed"] > completed)

            # Kill it when windows have been published that the last checkpoint knows nothing of.
            running = cluster.newest_job()
            last_step = f"jobs/{running['jid']}/vertices/{running['vertices'][-1]['id']}"
            victim = cluster.rest.ask(last_step)["subtasks"][0]["taskmanager-id"]
            before = len(windows())
            broker.produce("decisions", messages(second))
            until(lambda: len(windows()) > before)
            cluster.kill_task_manager(victim)
            try:
                broker.produce("decisions", messages(third) + messages(closing))
                until(lambda: len(windows()) >= len(expected))
                assert checkpoints()["restored"] >= 1
                live.send_signal(signal.SIGTERM)
                assert live.wait(60) == 0, log.read_text()
            finally:
                cluster.add_task_manager()
                cluster.wait_until_ready()

    assert cluster.newest_job()["state"] == "CANCELED"
    reports = [json.loads(path.read_bytes()) for path in windows()]
    assert [group for report in reports for group in report["groups"]] == expected
    assert (
        json.loads((out / "report.json").read_bytes())["rows"] == json.loads(batch.stdout)["rows"]
    )
