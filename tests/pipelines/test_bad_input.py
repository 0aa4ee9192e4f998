import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.ledgers import read_rejects, read_report, scored, traffic, write


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_each_bad_row_is_rejected_alone(cli):
    bad = {
        "A,x1,nan,1,1,,": "RSI",
        "A,x2,inf,1,1,,": "RSI",
        "A,x3,87,1,1,,": "RSI",
        "A,x4,0.5,-1,1,,": "w",
        "A,x5,good,1,1,,": "RSI",
        "A,x6,,1,1,,": "RSI",
        "A,x7,N/A,1,1,,": "RSI",
        "A,x8,0.5,1,1,,,extra": None,
        "A,x9,0.5,1,1.5,,": "g",
        " ,y1,0.5,1,1,,": "vendor",
        "A,y2,0.5,1,1,inf,": "lat_ms",
        "A,y3,0.5,1,1,,u_scale": "gate_mode",
    }
    lines = [each for at, line in enumerate(bad) for each in (f"A,{at},0.5,1,1,,mul", line)]
    Path("log.csv").write_text("\n".join(["vendor,req_id,RSI,w,g,lat_ms,gate_mode", *lines, ""]))
    result = cli("run", "log.csv", "--out=out")
    places = [(each["file"], each["row"], each["column"]) for each in read_rejects("out")]
    assert places == [("log.csv", 3 + 2 * at, column) for at, column in enumerate(bad.values())]
    report = read_report("out")
    assert (report["rows"]["pooled"], report["rows"]["rejected"]) == (len(bad), len(bad))
    assert report["groups"][0]["vendors"][0]["score_mean"] == 0.5
    assert result.exit_code == 2
    assert "log.csv, row 7, column RSI: '87'" in result.stderr
    assert "--scale LOW:HIGH" in result.stderr
    assert cli("run", "log.csv", "--max-rejected=1").exit_code == 0


def test_rows_are_numbered_across_the_splits_of_a_large_file(cli):
    rsi, manifest = np.zeros(600_000), np.full(600_000, "", object)
    rsi[[4, 599_990]] = 87
    columns = {"vendor": pa.repeat("A", len(rsi)), "RSI": rsi}
    pq.write_table(pa.table(columns), "log.parquet", row_group_size=200_000)
    cli("run", "log.parquet", "--out=out")
    assert [reject["row"] for reject in read_rejects("out")] == [5, 599_991]
    manifest[500_000] = "f00"
    pq.write_table(
        pa.table(columns | {"manifest": manifest}), "log.parquet", row_group_size=200_000
    )
    assert "log.parquet, row 500001, column manifest" in cli("run", "log.parquet").stderr


def test_a_conflict_names_both_rows_and_suggests_item_id(cli):
    logs = [write(f"{rsi}.jsonl", scored(A=[0.3, rsi])) for rsi in (0.1, 0.2)]
    result = cli("run", *logs, "--out=out")
    assert [(each["file"], each["row"]) for each in read_rejects("out")] == [
        (str(n), 2) for n in logs
    ]
    assert result.exit_code == 2
    assert "--map item_id=" in result.stderr.splitlines()[-1]


def test_a_failed_call_needs_no_score_and_never_becomes_zero(cli):
    errors = ["", "null", "None", "FALSE", "0", "NA", "No", "429"]
    ledger = [{"vendor": "A", "RSI": "oops" if e == "429" else 0.5, "error": e} for e in errors]
    cli("run", write("log.csv", ledger), "--out=out")
    (vendor,) = read_report("out")["groups"][0]["vendors"]
    assert (vendor["n"], vendor["errors"], vendor["score_mean"]) == (7, 1, 0.5)


@pytest.mark.parametrize(
    "content, options, remedy",
    [
        ("model,RSI\nA,0.5\n", "", "--map vendor=model"),
        ("vendor,judge_score\nA,5\n", "", "--map RSI=judge_score"),
        ("vendor,RSI,session\nA,0.5,1\n", "--map req_id=sesion", "--map req_id=session"),
        ("vendor,RSI,created\nA,0.5,1\n", "--window 1h", "--map iso_utc=created"),
        ("vendor,RSI,region\nA,0.5,eu\n", "--by regoin", "'region'"),
        ("vendor,RSI\nA,0.5\n", "--overlay ttft", "name one of its columns"),
        ("vendor,RSI\nA,0.5\n", "--map score=RSI", "not a ledger field"),
        ("vendor,RSI\nA,0.5\n", "--scale 10:1", "LOW must be below"),
        ("vendor,RSI\nA,0.5\n", "--window 1y", "such as 1h"),
        ("vendor,RSI\nA,0.5\n", "--by vendor", "cannot also be a --by"),
        ("vendor,RSI\nA,0.5\n", "-- --direct_running_mode=multi_processing", "--threads"),
        ("vendor,RSI\nA,0.5\n", "-- more.csv", "put the rest before it"),
        ("vendor,RSI\nA,0.5\n", "-- --require-winner=A", "not an option of this runner"),
        ("vendor,RSI\nA,0.5\n", "--out=nowhere://x", "no file system"),
        ("vendor,RSI,manifest\nA,0.5,f00\n", "", "--manifest FILE"),
        ("vendor,RSI\n", "", "at least one decision"),
        ("", "", "at least one decision"),
    ],
)
def test_the_run_stops_with_a_remedy_and_leaves_nothing(cli, temporary, content, options, remedy):
    Path("log.csv").write_text(content)
    result = cli("run", "log.csv", "--out=out", *options.split())
    assert result.exit_code == 2
    assert remedy in result.stderr
    assert "while running" not in result.stderr
    assert not Path("out").exists()
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("name", ["log.avro", "log.parquet", "log.csv.gz"])
def test_a_truncated_file_stops_the_run_and_spares_earlier_outputs(cli, name):
    log = write(name, traffic(300))
    cli("run", log, "--out=out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    log.write_bytes(log.read_bytes()[:-100])
    result = cli("run", log, "--out=out")
    assert result.exit_code == 2
    assert name in result.stderr
    assert "copy it again" in result.stderr
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_ctrl_c_removes_temporary_files(tmp_path, temporary):
    table = pa.table({"vendor": pa.repeat("A", 250_000), "RSI": np.zeros(250_000)})
    with pq.ParquetWriter(tmp_path / "log.parquet", table.schema) as writer:
        for _ in range(40):
            writer.write_table(table)
    command = [sys.executable, "-m", "ssm_pipelines", "run", "log.parquet", "--out=out"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE) as job:
        while job.poll() is None and not list(temporary.glob("*/spill-*")):
            time.sleep(0.005)
        job.send_signal(signal.SIGINT)
        assert (job.stderr.read(), job.wait()) == (b"Interrupted.\n", 130)
    assert not list(temporary.iterdir())
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "option, advice", [("--by=n", "such as svc"), ("--map=bucket=n", "bucket=")]
)
def test_an_id_as_a_slice_or_bucket_gets_advice(cli, option, advice):
    rows = np.arange(60_000)
    pq.write_table(pa.table({"vendor": rows % 2, "RSI": 0 * rows, "n": rows}), "log.parquet")
    result = cli("run", "log.parquet", option)
    assert result.exit_code == 2
    assert advice in result.stderr


@pytest.mark.parametrize("column", ["vendor", "req_id", "RSI", "iso_utc"])
def test_broken_text_in_one_of_many_parquet_files_costs_only_its_row(cli, column):
    for name in "abc":
        row = {"vendor": "Ä", "req_id": name, "RSI": "0.5", "iso_utc": "2026-01-01"}
        table = {key: [text.encode()] for key, text in row.items()}
        table[column] += [b"\xff"] * (name == "b")
        size = len(table[column])
        table = {
            key: pa.array((texts * 2)[:size]).view(pa.string()) for key, texts in table.items()
        }
        pq.write_table(pa.table(table), f"{name}.parquet")
    cli("run", "*.parquet", "--out=out")
    places = [(each["file"], each["row"], each["column"]) for each in read_rejects("out")]
    assert places == [("b.parquet", 2, column)]
    assert read_report("out")["rows"]["pooled"] == 3


def test_nanoseconds_in_odd_places_need_no_pandas(tmp_path):
    """The command hides pandas, without which Arrow cannot turn them into Python values."""
    instant, ticks = pa.timestamp("ns"), 1_790_000_000_123_456_789
    text = "2026-09-21 14:13:20.123456789"
    error = pa.struct({"at": pa.list_(instant), "took": pa.duration("ns"), "t": pa.time64("ns")})
    table = {
        "vendor": ["A", "A"],
        "RSI": [None, 0.5],
        "error": pa.array([{"at": [ticks], "took": 5, "t": 1}, None], error),
        "tags": pa.array([[("k", ticks)], None], pa.map_(pa.string(), instant)),
        "m": pa.array([None, ticks], instant),
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    for args in (["run", "--out=out"], ["stamp", "--out=a.jsonl", "--rejects=left.jsonl"]):
        command = [sys.executable, "-m", "ssm_pipelines", *args, "a.parquet"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert "Traceback" not in result.stderr
    assert [each["value"] for each in read_rejects(tmp_path / "out")] == [text]
    assert read_report(tmp_path / "out")["rows"]["errors"] == 1
    stamped = json.loads((tmp_path / "a.jsonl").read_text())
    assert json.loads(stamped["error"])["at"] == [text]
    assert text in stamped["tags"]
