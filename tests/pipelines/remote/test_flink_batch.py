"""Batch jobs on a real cluster. The DirectRunner, which has its own tests, is the reference."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

pytestmark = pytest.mark.flink
CHECKOUT = Path(__file__).parents[3]


@pytest.mark.parametrize("parallelism", [1, 2, 4])
def test_generated_rows_give_the_same_bytes(cli, cluster, on_flink, ledger, direct, parallelism):
    result = cli(
        "run", ledger, "--by", "svc", "--out", "out", *on_flink, f"--parallelism={parallelism}"
    )

    assert result.exit_code == 0, result.output
    for name in ("report.json", "state.avro", "rejects.jsonl"):
        assert Path("out", name).read_bytes() == (direct / name).read_bytes(), name
    rows = json.loads(Path("out/report.json").read_bytes())["rows"]
    assert (rows["read"], rows["rejected"]) == (100_000, 3)
    assert rows["duplicates"] > 0

    job = cluster.newest_job()
    (fold,) = (each for each in job["vertices"] if "ShuffleByRequest" in each["name"])
    tasks = cluster.rest.ask(f"jobs/{job['jid']}/vertices/{fold['id']}")["subtasks"]
    assert len(tasks) == parallelism
    assert len({task["taskmanager-id"] for task in tasks}) == min(parallelism, 2)
    assert all(task["metrics"]["read-records"] for task in tasks), "a task got no rows"
    # Each bundle sends on one state. Were a task one bundle, all its output would be on the heap.
    assert job["vertices"][-1]["metrics"]["read-records"] >= 16


@pytest.mark.parametrize("parallelism", [1, 2, 4])
def test_wildbench_gives_the_same_bytes(cli, real_data, on_flink, parallelism):
    run = ["run", real_data / "wildbench" / "scores.csv", "--scale", "0.5:10.5", "--json"]
    run += ["--map", "vendor=model", "--map", "req_id=session_id", "--map", "RSI=score"]

    flink = cli(*run, *on_flink, f"--parallelism={parallelism}")

    assert flink.exit_code == 0, flink.output
    assert flink.stdout_bytes == cli(*run).stdout_bytes
    assert json.loads(flink.stdout)["rows"]["pooled"] == 7_159


def test_bad_input_found_by_a_worker_reads_as_it_does_locally(cli, on_flink):
    rows = {"vendor": ["A", "B"], "RSI": [0.5, 0.25], "manifest": [None, "ab" * 32]}
    pl.DataFrame(rows).write_parquet("log.parquet")

    flink = cli("run", "log.parquet", "--out", "out", *on_flink, "--parallelism=1")

    assert flink.exit_code == 2
    assert flink.stderr == cli("run", "log.parquet").stderr
    assert "row 2" in flink.stderr
    assert not Path("out").exists()


def test_more_parallelism_than_slots_is_refused_at_once(cli, on_flink, small_log):
    result = cli("run", small_log, *on_flink, "--parallelism=5")
    assert result.exit_code == 2
    assert "needs 5 of the cluster's task slots" in result.stderr


def test_a_misspelt_option_of_the_java_runner_is_refused(cli, on_flink, small_log):
    result = cli("run", small_log, *on_flink, "--checkpoint_interval=5")
    assert result.exit_code == 2
    assert "did you mean --checkpointing_interval?" in result.stderr


OWN_PIPELINE = """
import json, sys
from pathlib import Path
import apache_beam as beam
from apache_beam.metrics import MetricsFilter
from ssm_pipelines.remote import remote_options
from ssm_transforms.beam import BakeOff

def tell_origin(report):
    from ssm_transforms import only_installed
    Path("origin").write_text(only_installed.__file__)

row = {"vendor": "A", "req_id": "r", "RSI": 0.5}
with remote_options("FlinkRunner", sys.argv[1:]) as options:
    pipeline = beam.Pipeline(options=options)
    results = pipeline | beam.Create([row, row, row, {**row, "req_id": "s", "RSI": 9}]) | BakeOff()
    results.report | beam.Map(tell_origin)
    job = pipeline.run()
    job.wait_until_finish()
    counters = job.metrics().query(MetricsFilter().with_namespace("ssm_bakeoff"))["counters"]
print(json.dumps([(counter.key.metric.name, counter.attempted) for counter in counters]))
"""


def test_an_installed_copy_ships_itself_and_counts_rows(cluster, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build"))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", site, source], check=True)
    shutil.rmtree(source)
    # The TaskManagers know neither this module nor the folder that it is in.
    (site / "ssm_transforms" / "only_installed.py").touch()

    done = subprocess.run(
        [sys.executable, "-c", OWN_PIPELINE, *cluster.beam_args, "--parallelism=1"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        stdout=subprocess.PIPE,
        check=True,
    )

    assert not Path((tmp_path / "origin").read_text()).is_relative_to(site)
    totals = {}
    for name, count in json.loads(done.stdout):
        totals[name] = totals.get(name, 0) + count
    expected = {"rows_read": 4, "rows_pooled": 1, "rows_duplicates": 2, "rows_rejected": 1}
    assert {name: count for name, count in totals.items() if count} == expected
