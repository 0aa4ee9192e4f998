"""The journal: what one reader decided, any later one repeats."""

import time

import pytest

from ssm_pipelines.live import reader as readers
from ssm_pipelines.live.journal import Books
from ssm_pipelines.live.publisher import Publisher
from ssm_pipelines.live.reader import Reader
from ssm_transforms.errors import BakeoffError
from tests.pipelines.live.rows import NOON, append, job_for, row


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "_PAUSE_S", 0)
    monkeypatch.setattr("ssm_pipelines.live.files._LISTING_S", -1)
    monkeypatch.setattr("ssm_pipelines.live.files._LISTING_SHARE", -1)
    monkeypatch.chdir(tmp_path)
    append("a.jsonl")
    return job_for("a.jsonl", "out", idle_s=30)


def entries(reader):
    return [(each.rejects, each.late, list(each.pieces)) for each in iter(reader.step, None)]


def test_a_replay_repeats_what_the_clock_decided(job, monkeypatch):
    def set_clock(second):
        monkeypatch.setattr(time, "time", lambda: NOON + second)

    job = job_for("a.jsonl", "out", idle_s=30, launched=NOON)
    first = Reader(job, 0)
    append("a.jsonl", row(5), row(500))
    set_clock(6)
    seen = entries(first)
    set_clock(81)  # 75 s after the row of second 5, which is 20 s past its window
    seen += entries(first)
    assert first.watermark_s == NOON + 60  # closed by idleness alone
    append("a.jsonl", row(6))
    seen += entries(first)
    assert b"future" in seen[0][0] and b"r6" in seen[-1][1]

    set_clock(9000)  # by now the row of second 500 is in the past
    second = Reader(job_for("a.jsonl", "out", idle_s=30), 0)
    assert entries(second) == seen
    assert second.watermark_s == NOON + 60


def test_of_two_copies_of_a_reader_one_writes_and_the_other_follows(job):
    stale, current = Reader(job, 0), Reader(job, 0)
    assert entries(stale) == []
    append("a.jsonl", row(1))
    written = entries(current)
    append("a.jsonl", row(2))
    assert entries(stale) == []  # it lost the race for the first entry
    assert entries(stale)[:1] == written
    assert stale.pulse().rows_read == 2


def test_entries_are_kept_just_while_an_open_window_needs_them(job, tmp_path):
    reader = Reader(job, 0)
    for second in (5, 55, 65, 125):
        append("a.jsonl", row(second))
        assert len(entries(reader)) == 1
    publisher = Publisher(job)
    publisher.hear(reader.pulse())
    publisher.close(NOON + 60, [])
    publisher.commit()
    # The row of second 55 may still claim answers from the next window.
    assert sorted(path.name[-1] for path in tmp_path.glob("out/.live/journal/*")) == ["2", "3", "4"]
    assert len(entries(Reader(job, 0))) == 3
    assert len(entries(Reader(job, 0, number=3))) == 1


def test_with_many_rows_held_only_the_slowest_file_is_read(job, monkeypatch):
    monkeypatch.setattr(readers, "_HELD_ROWS", 1)
    append("logs/slow.jsonl", row(0))
    append("logs/fast.jsonl", row(900))
    reader = Reader(job_for("logs", "out"), 0)
    entries(reader)
    append("logs/fast.jsonl", row(901))
    assert entries(reader) == []
    append("logs/slow.jsonl", row(890), row(891))
    entries(reader)
    assert reader.pulse().rows_read == 5


@pytest.mark.parametrize(("content", "words"), [(b'{"format": 2}\n', "upgrade"), (b"{", "damaged")])
def test_books_that_cannot_be_read_are_refused(job, content, words):
    job.store.write(".live/books", content)
    with pytest.raises(BakeoffError, match=words):
        Books.load(job.store)
