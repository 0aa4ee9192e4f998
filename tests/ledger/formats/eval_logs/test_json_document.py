import gzip
import json
import tracemalloc

import pytest

from ssm_transforms.core.manifest import DEFAULTS
from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.fields import FIELDS
from ssm_transforms.ledger.formats import open_log
from ssm_transforms.ledger.formats.json_document import is_side_file
from tests.ledger.formats.eval_logs.reading import faults, rows

RECORDS = [{"vendor": "é", "RSI": 0.5, "eps_a": 1e-6}, {"Vendor": "b", "rsi": "-0.25"}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
PRINTED = "\n".join(json.dumps(record, indent=2) for record in RECORDS)
SHAPES = {
    "array.json": json.dumps(RECORDS).encode(),
    "array.jsonl": json.dumps(RECORDS, indent=1).encode(),
    "array.json.gz": gzip.compress(json.dumps(RECORDS).encode()),
    "windows.JSON": json.dumps(RECORDS, indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell.json": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "appended.json": "".join(json.dumps([record]) for record in RECORDS).encode(),
    "lines.json": LINES.encode(),
    "printed.json": PRINTED.encode(),
    "printed.jsonl": PRINTED.encode(),
    "page.json": json.dumps({"links": [{"to": 2}], "data": RECORDS, "page": 1}).encode(),
    "results.json": json.dumps({"results": RECORDS}).encode(),
    "with_knobs.json": json.dumps({"eps_a": 1e-6, "rows": RECORDS}).encode(),
}


def written(folder, document):
    (folder / "log.json").write_text(json.dumps(document))
    return folder / "log.json"


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_rows(tmp_path, name):
    (tmp_path / name).write_bytes(SHAPES[name])
    assert rows(tmp_path / name, "row", "vendor", "RSI") == [(1, "é", 0.5), (2, "b", -0.25)]
    assert open_log(str(tmp_path / name), FIELDS).scale is None
    assert not is_side_file(str(tmp_path / name))


def test_a_file_may_hold_one_call(tmp_path):
    assert rows(written(tmp_path, RECORDS[0]), "vendor", "RSI") == [("é", 0.5)]


def test_an_empty_array_has_no_rows(tmp_path):
    assert rows(written(tmp_path, []), "RSI") == []


def test_elements_that_are_not_objects_are_counted(tmp_path):
    path = written(tmp_path, [RECORDS[0], 7, None, {"RSI": "high"}])
    assert faults(path) == [(2, None, "7"), (3, None, "None"), (4, "RSI", "high")]


def test_a_long_array_is_read_in_bounded_memory(tmp_path):
    path = written(tmp_path, [{"RSI": at, "text": "x" * 10_000} for at in range(3000)])
    rows(path, "RSI")  # imports would count otherwise
    tracemalloc.start()
    read = rows(path, "row", "RSI")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert read == [(at + 1, at) for at in range(3000)]
    assert peak < path.stat().st_size / 3


@pytest.mark.parametrize(
    ("document", "kind"),
    [
        (DEFAULTS, "a manifest"),
        ({}, "a manifest"),
        ({"gate": {"mode": "mul"}, "svc": "chat", "seed": 1, "sets": [{"m": 1}]}, "a manifest"),
        ({"format": 1, "rows": {"read": 1}, "groups": [{"manifest": "ab"}]}, "the output"),
        ({"date": "2026-09-21", "count": 1, "rollup_sha256": "ab"}, "an anchor"),
    ],
)
def test_our_own_files_are_not_logs(tmp_path, document, kind):
    path = written(tmp_path, document)
    assert is_side_file(str(path))
    with pytest.raises(BakeoffError, match=f"is {kind}.*not a log"):
        rows(path, "RSI")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"name": "app", "private": true}', "one object, with the keys 'name', 'private'"),
        (b'{"vendor": {"0": "a"}, "RSI": {"0": 0.5}}', "one object, with the keys 'vendor'"),
        (b'{"a": [{"RSI": 1}], "b": [{"RSI": 0}]}', r"several lists of rows \('a', 'b'\)"),
        (json.dumps(dict.fromkeys(range(5000), 1)).encode(), "one large object"),
        (b'[["a", 0.5]]', "no objects"),
        (json.dumps(RECORDS).encode()[:-1], "ends early"),
        ('[{"vendor": "é"}]'.encode("cp1252"), "save it as UTF-8"),
        (b"<html>", "line 1"),
    ],
    ids=range(8),
)
def test_anything_else_is_refused_and_never_skipped(tmp_path, data, message):
    (tmp_path / "odd.json").write_bytes(data)
    assert not is_side_file(str(tmp_path / "odd.json"))
    with pytest.raises(BakeoffError, match=rf"odd\.json: .*{message}"):
        rows(tmp_path / "odd.json", "RSI")
