from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import open_log, parquet, read_table, untyped

MOMENT = datetime(2026, 9, 21, 14, tzinfo=UTC)
SCORES = pa.map_(pa.string(), pa.float64())


@pytest.mark.parametrize(
    ("column", "name", "kind", "expected"),
    [
        (pa.array([{"y": {"z": 7}, "big": "text"}]), "x.y.z", Kind.LABEL, "7"),
        (pa.array([[("judge", 0.5)]], SCORES), "x.judge", Kind.NUMBER, 0.5),
        (pa.array([[{"y": "a"}, {"y": "b"}]]), "x.1.y", Kind.TEXT, "b"),
        (pa.array([MOMENT], pa.timestamp("ms", "Asia/Tokyo")), "x", Kind.TIME, 1789999200e9),
        (pa.array([MOMENT], pa.timestamp("us")), "x", Kind.TEXT, "2026-09-21T14:00:00Z"),
        (pa.array([Decimal("0.1")]), "x", Kind.NUMBER, 0.1),
        (pa.array([2**64 - 1], pa.uint64()), "x", Kind.LABEL, "18446744073709551615"),
        (pa.array([7.0]), "x", Kind.TEXT, "7"),
        (pa.array([True]), "x", Kind.NUMBER, 1),
        (pa.array(["a"], pa.large_string()), "x", Kind.LABEL, "a"),
        (pa.array([b"a"]), "x", Kind.LABEL, "a"),
        (pa.array(["a"]).dictionary_encode(), "x", Kind.TEXT, "a"),
        (pa.array([""]), "x", Kind.LABEL, None),
        (pa.nulls(1), "x", Kind.TIME, None),
    ],
)
def test_column_types_in_files_and_in_tables(tmp_path, read, column, name, kind, expected):
    table = pa.table({"x": pa.concat_arrays([column] * 50)})
    pq.write_table(table, tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", {name: kind}).columns == {name: [expected] * 50}
    typed = read_table(table, {name: kind}).columns[name]
    assert (typed.cast(pa.int64()) if kind is Kind.TIME else typed).to_pylist() == [expected] * 50


def test_one_long_id_repeated_is_not_written_out_all_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(untyped, "BATCH_BYTES", 100_000)
    pq.write_table(pa.table({"req_id": ["x" * 1000] * 5000}), tmp_path / "a.parquet")
    (split,) = open_log(str(tmp_path / "a.parquet"), {"req_id": Kind.TEXT}).splits()
    assert [len(batch) for batch in split.read()] == [200] * 25


def test_a_rewritten_file_is_read_anew(tmp_path, read, monkeypatch):
    monkeypatch.setattr(parquet, "SPLIT_ROWS", 1)
    for scores in ([0.5, 0.25], [0.1, 0.2, 0.3]):
        pq.write_table(pa.table({"RSI": scores}), tmp_path / "a.parquet", row_group_size=1)
        assert read(tmp_path / "a.parquet", {"RSI": Kind.NUMBER}).columns == {"RSI": scores}


def test_rows_are_counted_when_no_wanted_column_is_there(tmp_path, read):
    pq.write_table(pa.table({"other": [1, 2]}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", {"RSI": Kind.NUMBER}).rows == [1, 2]
