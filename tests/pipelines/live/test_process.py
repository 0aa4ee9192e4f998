"""The command as a process: signals, kills and the server."""

import json
import re
import signal
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import live_harness as harness
from tests.pipelines.live.rows import append, counts, pooled_by_window, row

ODD = 'B"\\\n<script>'


def test_three_kills_change_nothing(cli, tmp_path):
    lines = harness.untidy_lines(16_000)
    logs, options = (
        tmp_path / "logs",
        ["--window", "5s", "--max-delay", "2s", "--idle-timeout", "1h"],
    )
    feed = harness.file_instalments(logs, lines, 4)
    harness.kill_repeatedly([logs, *options], tmp_path / "killed", feed, 3)
    for out in ("killed", "calm"):
        assert cli("live", logs, *options, "--out", out, "--drain").exit_code == 0
    assert harness.published(tmp_path / "killed") == harness.published(tmp_path / "calm")
    rows = counts("killed")
    assert rows["read"] == len(lines) and rows["late"] and rows["rejected"]


def get(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, headers=headers), timeout=60) as response:
        return response.read().decode()


def test_a_served_job_from_start_to_sigterm(cli):
    arguments, log = (
        ["logs", "--out", "out", "--max-delay", "10s", "--idle-timeout", "1h"],
        Path("log"),
    )
    append("logs/a.jsonl", row(1, 1, "A", 0.5), row(2, 1, ODD, 0.25), row(79))
    with harness.running(*arguments, "--serve", "0", log=log) as job:
        harness.wait_for(lambda: harness.rows_read(Path("out")) == 3, job)
        assert pooled_by_window("out") == {}
        append("logs/a.jsonl", row(80))
        harness.wait_for(lambda: "closed up to 2026-09-21T12:01:00Z" in log.read_text(), job)
        url = re.search(r"http://127\.0\.0\.1:\d+/", log.read_text())[0]
        harness.wait_for(lambda: json.loads(get(url + "report.json"))["groups"], job)

        assert get(url + "healthz") == "ok\n"
        metrics = {
            (sample.name, sample.labels.get("vendor") or sample.labels.get("outcome")): sample.value
            for family in text_string_to_metric_families(get(url + "metrics"))
            for sample in family.samples
            if sample.labels.get("band", "A0") == "A0"
        }
        assert metrics["ssm_rsi_pool", ODD] == pytest.approx(0.25)
        assert metrics["ssm_band_rows_total", "A"] == 1
        assert metrics["ssm_rows_total", "pooled"] == 2
        assert metrics["ssm_watermark_timestamp_seconds", None] == row(60)["iso_utc"]
        assert metrics["ssm_lag_seconds", None] > 0
        page = get(url)
        assert 'http-equiv="refresh"' in page and "&lt;script&gt;" in page
        with pytest.raises(urllib.error.HTTPError, match="421"):
            get(url, Host="elsewhere.example")

        second = cli("live", *arguments)
        assert second.exit_code == 2 and "another process is writing here" in second.stderr
        job.send_signal(signal.SIGTERM)
        assert job.wait(60) == 0
    assert "Traceback" not in log.read_text()
    assert pooled_by_window("out") == {"00:00": 2}

    append("logs/a.jsonl", row(81))
    assert cli("live", *arguments, "--drain").exit_code == 0
    assert pooled_by_window("out") == {"00:00": 2, "01:00": 3}
