"""Following files through appends, rotation and restarts."""

import gzip
import json
import os
import shutil
import time
from pathlib import Path

import polars as pl
import pytest

from ssm_pipelines.live import files
from ssm_transforms.core.manifest import DEFAULT_MANIFEST
from ssm_transforms.errors import BakeoffError
from tests.pipelines.live.rows import append, job_for, lines, row


class Tail:
    def __init__(self, source, restarts):
        self.job, self.restarts, self.cursors = job_for(source, "out"), restarts, {}
        self.feed = files.FileFeed(self.job, {})

    def new(self):
        """The requests that have appeared since the last call. None is a broken row."""
        if self.restarts:
            self.feed = files.FileFeed(self.job, json.loads(json.dumps(self.cursors)))
        found = []
        while chunk := self.feed.read(list(self.feed.survey())):
            self.cursors |= {each.partition: each.cursor for each in chunk.origins.values()}
            batch = chunk.parse()[0]
            if not len(batch):
                continue
            found += batch.columns["req_id"].to_pylist() if "req_id" in batch.columns else [None]
        return sorted(found, key=str)


@pytest.fixture(params=["running", "restarted each time"])
def follow(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "_LISTING_S", -1)
    monkeypatch.setattr(files, "_LISTING_SHARE", -1)
    Path("logs").mkdir()
    return lambda source="logs": Tail(source, request.param != "running")


def write(path, text):
    with Path(path).open("a") as file:
        file.write(text)


def test_half_a_line_waits_for_the_rest(follow):
    tail, text = follow(), lines(row(1), row(2))
    write("logs/a.jsonl", text[:10])
    assert tail.new() == []
    write("logs/a.jsonl", text[10:-10])
    assert tail.new() == ["r1"]
    write("logs/a.jsonl", text[-10:])
    assert tail.new() == ["r2"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.log"])
def test_a_file_may_grow_a_byte_at_a_time(follow, name):
    tail, found = follow(f"logs/{name}"), []
    for character in lines(row(1), row(2), row(3)):
        write(f"logs/{name}", character)
        found += tail.new()
    assert found == ["r1", "r2", "r3"]


def test_csv_waits_for_its_header_and_for_a_quote_to_close(follow):
    tail = follow()
    for text, expected in [
        ("iso_utc,vend", []),
        ("or,RSI,req_id\n", []),
        ('1,A,0.5,r1\n2,A,0.5,"r\n', ["r1"]),
        ('2"\n3,A,0.5,r', ["r\n2"]),
        ("3\n", ["r3"]),
    ]:
        write("logs/a.csv", text)
        assert tail.new() == expected


@pytest.mark.parametrize("source", ["logs", "logs/a.jsonl", "logs/*.jsonl"])
@pytest.mark.parametrize("renamed", ["a.jsonl.1", "a.jsonl.old", "a-monday.jsonl"])
def test_a_renamed_file_is_read_to_its_end_and_only_once(follow, source, renamed):
    tail = follow(source)
    append("logs/a.jsonl", row(1))
    assert tail.new() == ["r1"]
    Path("logs/a.jsonl").rename(f"logs/{renamed}")
    append(f"logs/{renamed}", row(2))
    append("logs/a.jsonl", row(3), row(4))
    assert tail.new() == ["r2", "r3", "r4"]
    assert tail.new() == []


def test_copy_and_truncate(follow):
    tail = follow()
    append("logs/a.jsonl", row(1))
    assert tail.new() == ["r1"]
    shutil.copy("logs/a.jsonl", "logs/a.jsonl.1")
    assert tail.new() == []
    append("logs/a.jsonl", row(2))
    shutil.copy("logs/a.jsonl", "logs/a.jsonl.1")
    Path("logs/a.jsonl").write_text(lines(row(3), row(4), row(5)))  # longer than it was
    assert tail.new() == ["r2", "r3", "r4", "r5"]


def test_a_rotated_file_that_is_packed_is_not_read_again(follow):
    tail = follow()
    append("logs/a.jsonl", row(1))
    assert tail.new() == ["r1"]
    append("logs/a.jsonl", row(2))
    packed = gzip.compress(Path("logs/a.jsonl").read_bytes())
    Path("logs/a.jsonl.1.gz").write_bytes(packed)
    Path("logs/a.jsonl").unlink()
    assert tail.new() == ["r2"]
    Path("logs/a.jsonl.1.gz").rename("logs/a.jsonl.2.gz")
    assert tail.new() == []


def test_two_files_that_begin_alike_are_both_read(follow):
    tail = follow()
    append("logs/a.jsonl", row(1))
    assert tail.new() == ["r1"]
    append("logs/deep/b.jsonl", row(1), row(2))
    assert tail.new() == ["r1", "r2"]


def many(start, stop):
    return lines(*map(row, range(start, stop)))


def ids(*spans):
    return sorted(f"r{n}" for span in spans for n in range(*span))


def save(name, text):
    packed = name.endswith(".gz")
    Path("logs", name).write_bytes(gzip.compress(text.encode()) if packed else text.encode())


def test_unread_rows_survive_packing_and_unpacking(follow):
    tail = follow()
    save("a.jsonl", many(0, 100))
    assert tail.new() == ids((0, 100))
    Path("logs/a.jsonl").unlink()
    save("a.jsonl.1.gz", many(0, 200))  # smaller than the part that was read
    assert tail.new() == ids((100, 200))
    Path("logs/a.jsonl.1.gz").unlink()
    save("a.jsonl.1", many(0, 201))
    assert tail.new() == ["r200"]


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("a.jsonl", "a.jsonl.1"),
        ("a.jsonl.1", "a.jsonl.1.gz"),
        ("a.jsonl", "a-20260921.jsonl"),
    ],
)
def test_a_copy_beside_its_original_is_not_read(follow, original, copy, at_once):
    tail = follow()
    save(original, many(0, 100))
    found = [] if at_once else tail.new()
    save(copy, many(0, 100))
    assert found + tail.new() == ids((0, 100))
    write(f"logs/{original}", many(100, 101))
    assert tail.new() == ["r100"]
    Path("logs", original).unlink()
    assert tail.new() == []


@pytest.mark.parametrize("first_stays", [True, False])
@pytest.mark.parametrize("other", ["a.jsonl.1", "a.jsonl.1.gz", "a-20260921.jsonl"])
def test_a_log_that_is_named_and_begins_like_a_copy_is_read(follow, other, first_stays):
    tail = follow()
    save("a.jsonl", many(0, 100) + many(200, 210))
    assert tail.new() == ids((0, 100), (200, 210))
    save(other, many(0, 100) + many(300, 310))
    if not first_stays:
        Path("logs/a.jsonl").unlink()
    assert tail.new() == ids((0, 100), (300, 310))


def test_a_truncated_csv_keeps_its_header_until_it_gets_another(follow):
    tail = follow()
    save("a.csv", "iso_utc,vendor,RSI,req_id\n1,A,0.5,r1\n")
    assert tail.new() == ["r1"]
    write("logs/a.csv", "2,A,0.5,r2\n")
    shutil.copy("logs/a.csv", "logs/a.csv.1")
    save("a.csv", "")
    assert tail.new() == ["r2"]
    write("logs/a.csv", "3,A,0.5,r3\n")
    assert tail.new() == ["r3"]
    save("a.csv.2.gz", "3,A,0.5,r3\n4,A,0.5,r4\n")
    save("a.csv", "iso_utc,req_id,vendor,RSI\n5,r5,A,0.5\n")
    assert tail.new() == ["r4", "r5"]


def test_a_quote_that_stays_open_in_a_busy_file_is_an_error(follow, monkeypatch):
    tail, now = follow(), time.time()
    tail.restarts = False
    save("a.csv", 'iso_utc,vendor,RSI,req_id\n1,A,0.5,r1\n2,"A,0.5,r2\n3,A,0.5,r3\n')
    assert tail.new() == ["r1"]
    later = now + tail.job.idle_s + 60
    monkeypatch.setattr(time, "time", lambda: later)
    write("logs/a.csv", "4,A,0.5,r4\n")
    os.utime("logs/a.csv", (later, later))
    with pytest.raises(BakeoffError, match="row 3: a quote is never closed"):
        tail.new()


def test_parquet_is_read_once_it_is_finished(follow):
    tail = follow()
    pl.DataFrame([row(2), row(1)]).write_parquet("whole")
    Path("logs/a.parquet").write_bytes(Path("whole").read_bytes()[:-9])
    assert tail.new() == []
    assert "a.parquet" in tail.feed.warnings[0]
    Path("logs/a.parquet").write_bytes(Path("whole").read_bytes())
    assert tail.new() == ["r1", "r2"]
    assert tail.new() == []


def test_outputs_and_side_files_are_not_logs(follow):
    for name in (
        "out/late/rows.jsonl",
        "out/.live/books",
        ".a.jsonl",
        "_tmp/a.jsonl",
        "a.jsonl.tmp",
    ):
        append(f"logs/{name}", row(1))
    Path("logs/manifest.json").write_text(DEFAULT_MANIFEST.text)
    assert follow().new() == []


def test_a_folder_that_has_gone_is_an_error(follow):
    feed = follow().feed
    Path("logs").rmdir()
    with pytest.raises(BakeoffError, match="logs: "):
        feed.survey()
