import csv
import json
import math
import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ssm_transforms.beam import shuffle, steps
from ssm_transforms.core.arrange import spread_by_group
from ssm_transforms.core.manifest import DEFAULT_MANIFEST
from ssm_transforms.ledger.fields import MINIMUM
from tests.ledgers import FORMATS, read_report, scored, traffic, write

OUTPUTS = {"report.json", "report.html", "report.md", "vendors.csv", "state.avro", "run.json"}
CLEAR = scored(A=[0.6 + at / 100 for at in range(20)], B=[0.1] * 20)


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_wildbench_reproduces_the_expected_and_published_figures(cli, real_data):
    folder = real_data / "wildbench"
    maps = ["--map=vendor=model", "--map=req_id=session_id", "--map=RSI=score"]
    assert cli("run", folder / "scores.csv", *maps, "--scale=1:10", "--out=out").exit_code == 0
    (group,) = read_report("out")["groups"]
    published = {row["model"]: float(row["score"]) for row in table(folder / "published.csv")}
    for vendor, row in zip(group["vendors"], table(folder / "expected.csv"), strict=True):
        assert (vendor["vendor"], vendor["n"]) == (row["model"], int(row["n"]))
        assert vendor["RSI_pool"] == pytest.approx(float(row["pool"]), abs=1e-6)
        assert vendor["bands"] == {band: int(row[band]) for band in vendor["bands"]}
        assert vendor["score_mean"] == pytest.approx(published[row["model"]], rel=1e-14)
    for pair, row in zip(group["pairs"], table(folder / "expected_pairs.csv"), strict=True):
        assert (pair["a"], pair["b"], pair["n"]) == (
            row["model_a"],
            row["model_b"],
            int(row["n_shared"]),
        )
        expected = float(row["mean_diff_u"]), float(row["se_u"])
        assert (pair["delta_u"], pair["se"]) == pytest.approx(expected, abs=1e-9)
        assert pair["p"] == pytest.approx(float(row["p_value"]), rel=1e-6, abs=0)
    assert group["winner"] == "Qwen1.5-72B-Chat-greedy"


def test_llmperf_has_no_scores_and_reproduces_its_summary(cli, real_data):
    log, timings = real_data / "llmperf/requests.csv", ["ttft_s", "end_to_end_latency_s"]
    assert "--no-scores" in cli("run", log).stderr
    options = ["--no-scores", "--by=model_size", "--map=error=error_code", "--json"]
    report = json.loads(cli("run", log, *options, *(f"--overlay={t}" for t in timings)).stdout)
    found = {
        (v["vendor"], g["by"]["model_size"]): v for g in report["groups"] for v in g["vendors"]
    }
    for row in table(real_data / "llmperf/published_summary.csv"):
        vendor = found.pop((row["vendor"], row["model_size"]))
        assert (vendor["n"], vendor["errors"]) == (int(row["completed"]), int(row["errors"]))
        assert vendor["rank"] is None
        for name in timings:
            for what in ("mean", "median"):
                expected = float(row[f"{name}_{what}"])
                assert vendor["overlays"][name][what] == pytest.approx(expected, abs=1e-12)
    assert not found


def test_the_minimum_columns_need_no_options(cli):
    def row(svc, rsi):
        ids = ["2026-09-21T14:00:00Z", svc, "r1", "1"]
        scores = [rsi, 1, 0.8, round(0.8 * rsi, 6), "A0", round(math.atanh(rsi), 6), 1]
        return dict(zip(MINIMUM, [*ids, *scores, DEFAULT_MANIFEST.hash, 42, "x"], strict=True))

    result = cli("run", write("log.csv", [row("decode", 0.6), row("rag", 0.2)]), "--out", "out")
    report = read_report("out")
    assert result.exit_code == 0
    assert "values of svc are compared" in result.output
    assert [vendor["vendor"] for vendor in report["groups"][0]["vendors"]] == ["decode", "rag"]
    assert (report["groups"][0]["pairs"][0]["n"], report["quality"]["stored_mismatches"]) == (1, 0)
    assert {path.name for path in Path("out").iterdir()} == {*OUTPUTS, "rejects.jsonl"}


@pytest.mark.parametrize("seed", range(5))
def test_any_order_files_formats_and_threads_give_the_same_bytes(cli, seed):
    ledger, rng = traffic(300), random.Random(seed)
    options = ["--by=svc", "--window=1d", "--json"]
    expected = cli("run", write("whole.csv", ledger), *options, "--threads=1").stdout_bytes
    rng.shuffle(ledger)
    formats = [[*FORMATS, "csv.gz", "jsonl.gz"], *([each] for each in FORMATS)][seed]
    for at in range(6):
        write(f"logs/{at}.{formats[at % len(formats)]}", ledger[at::6])
    assert json.loads(expected)["rows"]["read"] == len(ledger)
    assert cli("run", "logs", *options, f"--threads={seed + 1}").stdout_bytes == expected


def test_numpys_vector_instructions_change_nothing(cli):
    from numpy._core._multiarray_umath import __cpu_dispatch__

    log = write("log.parquet", traffic(1000))
    plain = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__)}
    command = [sys.executable, "-m", "ssm_pipelines", "run", log, "--json"]
    result = subprocess.run(command, env=plain, capture_output=True, check=True)
    assert (result.stdout, result.stderr) == (cli("run", log, "--json").stdout_bytes, b"")


def test_labels_name_vendors_and_a_file_is_read_once(cli):
    log = write("day=1/log.csv", [{"vendor": "ignored", "RSI": 0.5}])
    report = json.loads(cli("run", f"org/a={log}", f"b={log}", "b=day=1", log, "--json").stdout)
    vendors = {vendor["vendor"]: vendor["n"] for vendor in report["groups"][0]["vendors"]}
    assert vendors == {"org/a": 1, "b": 1, "ignored": 1}


def test_a_mapped_column_no_longer_serves_as_itself(cli):
    log = write("log.jsonl", [{"call": {"model": "A"}, "w": 0.5}])
    result = cli("run", log, "--map=vendor=call.model", "--map=RSI=w", "--json")
    (vendor,) = json.loads(result.stdout)["groups"][0]["vendors"]
    assert (vendor["vendor"], vendor["score_mean"], vendor["W"]) == ("A", 0.5, 1)


@pytest.mark.parametrize(
    "options, status",
    [
        ("--require-winner a", 0),
        ("--require-winner B", 1),
        ("--require-winner A --sequential", 1),
        ("--candidate A --incumbent B --margin 0", 0),
        ("--candidate B --incumbent A --margin 0.1", 1),
        ("--candidate A --incumbent B --margin 0 --max-error-rate 5", 2),
        ("--candidate B --margin 0.1", 2),
    ],
)
def test_checks_set_the_exit_status(cli, options, status):
    assert cli("run", write("log.csv", CLEAR), *options.split()).exit_code == status


def test_a_declared_hash_matches_rows_to_a_manifest(cli):
    Path("m.json").write_text('{"gate": {"mode": "u_scale"}}')
    log = write("log.csv", [{"vendor": "A", "RSI": 0.7, "g": 0.81, "manifest": "abc123"}])
    (group,) = json.loads(cli("run", log, "--manifest=abc123=m.json", "--json").stdout)["groups"]
    assert group["vendors"][0]["RSI_pool_env"] == pytest.approx(0.605960726)


def test_credentials_reach_no_output(cli):
    result = cli(
        "run", write("log.csv", CLEAR), "--out=out", "--", "--s3_secret_access_key=hunter2"
    )
    assert result.exit_code == 0
    assert not any(b"hunter2" in path.read_bytes() for path in Path("out").iterdir())


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ssm_pipelines", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "check-shards" in result.stdout
    assert "click" in imported
    assert not imported & {"apache_beam", "numpy", "pyarrow", "scipy"}


def test_logs_beside_outputs_and_behind_links_are_read(cli):
    cli("run", write("logs/day1/log.csv", CLEAR[:20]), "--out=logs/day1")
    Path("logs/day2").symlink_to(write("elsewhere/log.csv", CLEAR[20:]).parent.resolve())
    Path("logs/day1/loop").symlink_to(Path("logs").resolve())
    assert json.loads(cli("run", "logs", "--json").stdout)["rows"]["read"] == len(CLEAR)


@pytest.mark.parametrize(
    "u_dec, status", [(None, 0), (math.atanh(-0.45), 0), (math.atanh(0.25), 2)]
)
def test_a_scale_is_refused_only_for_scores_that_are_rsi_already(cli, u_dec, status):
    log = write("log.csv", [{"vendor": "A", "RSI": 0.25, "U_dec": u_dec, "stamp": None}])
    result = cli("run", log, "--scale=0:1", "--json")
    assert result.exit_code == status
    assert '"score_mean": 0.25' in result.stdout or "drop --scale" in result.stderr


def test_json_rows_of_failed_calls_need_no_score(cli):
    result = cli("run", write("log.jsonl", [{"vendor": "A", "error": "down"}]), "--json")
    assert json.loads(result.stdout)["rows"]["errors"] == 1


@pytest.mark.parametrize("check", ["--require-winner=", "--candidate=A --incumbent=B --margin=1"])
def test_no_check_passes_on_nothing(cli, check):
    log = write("log.csv", scored(A=[87]))
    assert cli("run", log, "--max-rejected=1", *check.split()).exit_code == 1


def test_gathering_many_groups_changes_nothing(cli, monkeypatch):
    ledger = traffic(300) + [row | {"req_id": None} for row in traffic(30, seed=1)]
    command = ("run", write("log.csv", ledger), "--by=svc", "--window=6h", "--json")
    expected, gathered = cli(*command).stdout, []
    monkeypatch.setattr(shuffle, "_FOLD_ROWS", 200)
    monkeypatch.setattr(steps, "_GATHERED_ROWS", 20)
    monkeypatch.setattr(
        steps, "spread_by_group", lambda *a: gathered.append(1) or spread_by_group(*a)
    )
    assert cli(*command).stdout == expected
    assert len(gathered) > 1


def test_small_files_whose_categories_together_outgrow_their_codes(cli):
    for part in range(3):
        ids = pa.array([f"{part}-{at}" for at in range(100)])
        coded = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), ids)
        table = pa.table({"vendor": ["A"] * 100, "req_id": coded, "RSI": [0.5] * 100})
        pq.write_table(table, f"{part}.parquet")
    assert cli("run", "*.parquet", "--out=out").exit_code == 0
    assert read_report("out")["rows"]["pooled"] == 300
