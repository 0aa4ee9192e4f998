"""Whole runs with --drain, in this process."""

import errno
import gzip
import json
import math
import os
import random
import time
from pathlib import Path

import polars as pl
import pytest

from ssm_transforms.core.limits import LIMITS
from tests.pipelines.live.rows import (
    append,
    counts,
    json_lines,
    lines,
    load,
    pooled_by_window,
    row,
    window_groups,
)


@pytest.fixture
def live(cli):
    def drain(*options, source="logs", status=0):
        result = cli("live", source, "--out", "out", "--max-delay", "10s", "--drain", *options)
        assert result.exit_code == status, result.output
        return result

    return drain


def traffic(seconds, step):
    """Answers up to 9 s apart, with copies, retries, failures and conflicts among them."""
    rng, rows = random.Random(5), []
    for request, start in enumerate(range(0, seconds, step)):
        svc = rng.choice(["chat", "rag"])
        for vendor in "ABC":
            second = start + rng.randrange(6)
            score = round(rng.uniform(-0.9, 0.9), 3)
            rows.append(row(second, request, vendor, score, svc=svc, lat_ms=rng.randrange(900)))
            luck = rng.random()
            if luck < 0.1:
                rows.append(rows[-1] | {"iso_utc": rows[-1]["iso_utc"] + rng.randrange(4)})
            elif luck < 0.2:
                rows.append(row(second + 4, request, vendor, error="timeout", svc=svc))
            elif luck < 0.22:
                rows.append(rows[-1] | {"RSI": 0.95, "iso_utc": rows[-1]["iso_utc"] + 3})
            elif luck < 0.23:
                rows.append(rows[-1] | {"RSI": 0.95})
    return sorted(rows, key=lambda each: each["iso_utc"] + rng.uniform(0, 9))


@pytest.mark.parametrize(("window", "seconds", "step"), [("5s", 40, 1), ("1h", 7300, 13)])
def test_live_equals_batch(live, cli, window, seconds, step):
    rows = traffic(seconds, step)
    append("logs/a.jsonl", *rows[::3])
    pl.DataFrame(rows[1::3], infer_schema_length=None).write_csv("logs/b.csv")
    pl.DataFrame(rows[2::3][::-1], infer_schema_length=None).write_parquet("logs/c.parquet")
    options = ["--by", "svc", "--max-rejected", "1"]
    live("--window", window, *options)

    windows = json.loads(
        cli("run", "logs", "--window", window, "--sequential", "--json", *options).stdout
    )
    in_order = sorted(windows["groups"], key=lambda group: group["window"]["start"])
    assert window_groups("out") == in_order
    assert windows["rows"]["duplicates"] and windows["rows"]["superseded"]
    cli("run", "logs", "--sequential", "--out", "batch", *options)
    for name in ("report.json", "state.avro"):
        assert Path("out", name).read_bytes() == Path("batch", name).read_bytes()
    merged = json.loads(cli("merge", "out/windows", "--sequential", "--json", *options[2:]).stdout)
    assert merged["groups"] == load("out/report.json")["groups"]


def test_every_row_of_a_timeline_is_accounted_for(live, cli):
    append(
        "logs/a.jsonl",
        row(58, "edge", "A", 0.6),
        row(62, "edge", "B", 0.2),  # joins its request, in the first window
        row(63, "edge", "A", 0.6),  # a copy, across the edge
        row(70),
        row(60),  # out of order by just the delay
        row(59, score=-0.25),  # and by more: late
        row(75, "edge", "A", 0.1),  # too long after to be a retry
        row(0) | {"iso_utc": time.time() + 86_400},  # must not make what follows late
        "{broken",
        row(71, "twice", score=0.1),
        row(71, "twice", score=0.2),
    )
    result = live()
    assert counts("out") == {"read": 11, "pooled": 5, "duplicates": 1, "rejected": 4, "late": 1}
    assert pooled_by_window("out") == {"00:00": 2, "01:00": 3}
    [pair] = window_groups("out")[0]["pairs"]
    assert (pair["n"], pair["delta_u"]) == (1, pytest.approx(math.atanh(0.6) - math.atanh(0.2)))
    rejects = json_lines("out/rejects.jsonl")
    assert [(Path(each["file"]).name, each["row"]) for each in rejects] == [
        ("a.jsonl", number) for number in (8, 9, 10, 11)
    ]
    assert "future" in rejects[0]["reason"]
    assert json_lines("out/late/rows.jsonl") == [
        {"iso_utc": "2026-09-21T12:00:59Z", "vendor": "A", "req_id": "r59", "RSI": -0.25}
    ]
    assert "4 rejected. 1 late." in result.stderr


def test_late_rows_can_be_run_with_or_without_the_mapping(live, cli):
    rows = [{"t": row(s)["iso_utc"], "info": {"model": "m"}, "grade": 7} for s in (30, 0)]
    append("logs/a.jsonl", *rows)
    mapping = ["--map", "iso_utc=t", "--map", "vendor=info.model", "--map", "RSI=grade"]
    live(*mapping, "--scale", "0:10")
    for options in (mapping, []):
        report = json.loads(cli("run", "out/late", "--json", "--scale", "0:10", *options).stdout)
        [vendor] = report["groups"][0]["vendors"]
        assert (vendor["vendor"], vendor["n"], vendor["score_mean"]) == ("m", 1, 7)


def test_a_backlog_of_files_makes_no_row_late(live):
    for number, start in enumerate((1200, 0, 600)):  # the latest is first by name
        append(f"logs/{number}.jsonl", *(row(start + s, pad="x" * 400) for s in range(600)))
    pl.DataFrame([row(s, f"p{s}") for s in (1700, 5, 900)]).write_avro("logs/z.avro", name="Row")
    live("--window", "10m")
    assert pooled_by_window("out") == {"00:00": 601, "10:00": 601, "20:00": 601}


def test_a_window_closes_once_and_a_second_drain_carries_on(live):
    append("logs/a.jsonl", row(55, "edge"))
    with Path("logs/a.jsonl").open("a") as file:
        file.write(lines(row(58))[:20])
    live()
    assert counts("out") == {"read": 2, "pooled": 1, "rejected": 1}
    first = Path("out/windows/20260921T120000Z.json").read_bytes()
    with Path("logs/a.jsonl").open("a") as file:
        file.write(lines(row(58))[20:] + lines(row(61, "edge", "B")).rstrip())
    live()
    assert Path("out/windows/20260921T120000Z.json").read_bytes() == first
    assert pooled_by_window("out") == {"00:00": 1, "01:00": 1}
    assert counts("out") == {"read": 4, "pooled": 2, "rejected": 1, "late": 1}


@pytest.mark.parametrize("last", [lines(row(2)).rstrip(), lines(row(2))[:20]])
def test_a_last_line_with_no_break_counts_once_even_when_packed(live, last):
    append("logs/a.jsonl")
    Path("logs/a.jsonl").write_text(lines(row(1)) + last)
    for _ in range(2):
        live()
        assert counts("out")["read"] == 2
    Path("logs/a.jsonl.1.gz").write_bytes(gzip.compress(Path("logs/a.jsonl").read_bytes()))
    Path("logs/a.jsonl").unlink()
    live()
    assert counts("out")["read"] == 2


def test_a_stray_quote_is_named_and_can_be_mended(live):
    rows = [f"{row(n)['iso_utc']},A,0.5" for n in range(4)]
    append("logs/a.csv", "iso_utc,vendor,RSI", rows[0], rows[1].replace("A", '"A'), *rows[2:])
    assert "a.csv, row 3: a quote is never closed" in live(status=2).stderr
    Path("logs/a.csv").write_text(lines("iso_utc,vendor,RSI", *rows))
    live()
    assert counts("out") == {"read": 4, "pooled": 4}


@pytest.mark.parametrize("score", [0.5, "bad"])
def test_a_job_carries_on_once_the_file_with_too_many_vendors_is_gone(live, monkeypatch, score):
    monkeypatch.setitem(LIMITS, "vendors", (5, "check the vendors"))
    append("logs/a.jsonl", *(row(0, vendor=name) for name in "ABC"))
    live()
    append("logs/b.jsonl", *(row(70, vendor=name, score=score) for name in "DEF"))
    message = live(status=2).stderr
    Path("logs/b.jsonl").unlink()
    append("logs/a.jsonl", row(80))
    live()
    assert counts("out") == {"read": 4, "pooled": 4}
    assert "b.jsonl: the logs hold more than 5 vendors" in message


def test_options_can_be_mended_until_a_row_is_read_and_never_after(live):
    append("logs/a.jsonl", {"iso_utc": row(0)["iso_utc"], "model": "A", "RSI": 0.5})
    assert "--map vendor=model" in live(status=2).stderr
    live("--map", "vendor=model")
    refusal = live("--map", "vendor=model", "--window", "5m", status=2).stderr
    assert 'different options (--window was "1m")' in refusal
    assert counts("out") == {"read": 1, "pooled": 1}


def test_an_unknown_manifest_stops_a_new_job_and_is_rejected_later(live):
    append("logs/a.jsonl", row(0, manifest="f" * 64))
    assert "a.jsonl, row 1, column manifest" in live(status=2).stderr
    append("logs/a.jsonl", row(1))
    live()
    assert counts("out") == {"read": 2, "pooled": 1, "rejected": 1}


@pytest.mark.parametrize("syncs", [2, 5, 8, 12])
def test_a_full_disk_ends_the_job_and_a_restart_loses_nothing(live, monkeypatch, syncs):
    append("logs/a.jsonl", row(0), "{broken", row(70), row(5), row(130))
    left, sync = iter(range(syncs)), os.fsync

    def filling(handle):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(handle)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        message = live(status=2).stderr
    assert "No space left on device; free some space" in message and "while running" not in message
    live()
    assert counts("out") == {"read": 5, "pooled": 3, "rejected": 1, "late": 1}
    assert len(json_lines("out/rejects.jsonl")) == len(json_lines("out/late/rows.jsonl")) == 1


def test_an_unreadable_file_ends_the_job_and_a_restart_loses_nothing(live):
    append("logs/a.jsonl", row(0))
    pl.DataFrame([row(1)]).write_parquet("whole")
    Path("logs/b.parquet").write_bytes(Path("whole").read_bytes()[:-9])
    assert "b.parquet: cannot be read" in live(status=2).stderr
    Path("whole").replace("logs/b.parquet")
    live()
    assert counts("out") == {"read": 2, "pooled": 2}


def test_labelled_files_and_a_required_winner(cli):
    for name, score in (("good", 0.8), ("poor", -0.5)):
        append(f"{name}.jsonl", *(row(i / 10, i, "?", score + i % 7 / 100) for i in range(200)))
    command = ["live", "A=good.jsonl", "B=poor.jsonl", "--out", "out", "--drain", "--json"]
    won = cli(*command, "--require-winner", "A")
    assert (won.exit_code, won.stdout) == (0, Path("out/report.json").read_text())
    assert cli(*command, "--require-winner", "B").exit_code == 1


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("missing", [], "no such file or folder"),
        ("notes", [], "no log files found"),
        ("logs/*.csv", [], "no log files found"),
        ("out", [], "both the source and --out"),
        ("logs", ["--window", "all"], "needs windows that end"),
        ("logs", ["--readers", "2"], "for a Kafka source"),
        ("logs", ["--serve", "http"], "cannot serve at http"),
        ("kafka://127.0.0.1:9", [], "kafka://HOST:PORT/TOPIC"),
        ("kafka://me:hunter2@127.0.0.1:9/t", [], "takes no credentials"),
    ],
)
def test_bad_usage_is_explained(live, source, options, words):
    for name in ("logs/a.jsonl", "notes/a.log"):
        append(name, row(0))
    Path("out").mkdir()
    message = live(*options, source=source, status=2).stderr
    assert words in message and "hunter2" not in message
