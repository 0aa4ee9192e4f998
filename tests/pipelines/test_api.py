import json
import pickle
from itertools import pairwise
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ssm_pipelines import assert_shards_agree, bakeoff, frames
from ssm_transforms import BakeoffError
from ssm_transforms.core import pooling
from ssm_transforms.core.exact import exact_sum
from ssm_transforms.ledger.batch import Kind
from tests.ledgers import scored, traffic, write

LEDGER = traffic(200)


@pytest.mark.parametrize(
    "frame",
    [
        pa.Table.from_pylist,
        lambda rows: pl.from_dicts(rows, infer_schema_length=None),
        lambda rows: pd.DataFrame(rows).set_index("req_id").astype({"vendor": "category"}),
        lambda rows: [write("log.avro", rows)],
    ],
)
def test_frames_and_paths_give_the_commands_report(cli, frame):
    expected = cli("run", write("log.csv", LEDGER), "--by=svc", "--window=1d", "--json").stdout
    assert bakeoff(frame(LEDGER), by="svc", window="1d").to_json() == expected


def test_the_report_object(tmp_path):
    frame = pd.DataFrame(scored(A=[9, 8] * 100 + ["good"], B=[3] * 200))
    report = bakeoff(frame, scale=(1, 10), out=tmp_path)
    assert report.winner == "A"
    assert "A wins" in report._repr_html_()
    assert [(r["row"], r["value"]) for r in report.rejects.to_pylist()] == [(201, "good")]
    assert dict(report) == json.loads((tmp_path / "report.json").read_bytes())


def test_a_frame_that_lacks_a_column_gets_the_likely_map():
    with pytest.raises(BakeoffError, match="vendor=model"):
        bakeoff(pl.DataFrame({"model": ["A"], "RSI": [0.5]}))


def test_shards_agree_on_a_log_with_bad_rows(cli):
    log = write("log.csv", [*LEDGER, {"vendor": "A", "RSI": "good"}])
    result = cli("check-shards", log, "--window=1d")
    assert result.exit_code == 0
    assert len({line.split()[0] for line in result.stdout.splitlines()[:4]}) == 1
    assert_shards_agree(log, by="svc", passes=1)


def test_the_check_catches_sums_that_depend_on_order(cli, monkeypatch):
    def float_sums(values, bounds):
        return [exact_sum(float(values[a:b].sum())) for a, b in pairwise(bounds)]

    monkeypatch.setattr(pooling, "exact_sums", float_sums)
    result = cli("check-shards", write("log.csv", LEDGER))
    assert result.exit_code == 1
    assert "differs from the single pass at report.groups[0].vendors" in result.stderr
    with pytest.raises(AssertionError, match="differs"):
        assert_shards_agree(Path("log.csv"))


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_durations_are_milliseconds_and_compact_dates_are_dates(unit):
    latency = pd.to_timedelta([2], "s").as_unit(unit)
    frame = pd.DataFrame({"vendor": "A", "RSI": 0.5, "lat_ms": latency, "iso_utc": 202609211400})
    (group,) = bakeoff(frame, window="1m")["groups"]
    assert group["vendors"][0]["overlays"]["lat_ms"]["mean"] == 2000
    assert group["window"]["start"] == "2026-09-21T14:00:00Z"


@pytest.mark.parametrize("column", [pd.Series([0.5]), pl.Series([0.5]), pa.chunked_array([[0.5]])])
def test_a_single_column_is_refused_plainly(column):
    with pytest.raises(BakeoffError, match="pandas, Polars or Arrow table"):
        bakeoff(column)


@pytest.mark.parametrize("in_process", [True, False])
def test_a_frame_in_uneven_chunks_reaches_workers_whole(monkeypatch, in_process):
    monkeypatch.setattr(frames, "BATCH_ROWS", 4)
    table = pa.table({"RSI": pa.chunked_array([[0, 1, 2], [], [3, 4, 5, 6, 7, 8], [9]])})
    with frames.frame_log(table, {"RSI": Kind.NUMBER}, in_process) as log:
        splits = pickle.loads(pickle.dumps(log.splits()))
        batches = [batch for split in splits for batch in split.read()]
    assert [x for batch in batches for x in batch.columns["RSI"].to_pylist()] == list(range(10))
    assert [row for batch in batches for row in batch.rows] == list(range(1, 11))
    assert not frames._in_process
