import io
import logging
import re

import pytest

from ssm_pipelines.progress_bar import progress_bar


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(monkeypatch, estimate, *steps):
    """What a terminal gets, given (seconds since the start, step, rows)."""
    now = [100]
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    with progress_bar(estimate):
        for seconds, step, rows in steps:
            now[0] = 100 + seconds
            logging.getLogger("ssm_transforms.progress").debug("%s %d", step, rows)
    return terminal.getvalue()


def test_a_small_job_shows_none_however_slowly_it_starts(monkeypatch):
    assert shown(monkeypatch, 10, (5, "read", 10), (5.1, "pooled", 10)) == ""


@pytest.mark.parametrize("estimate", [100, 1000, 8000])
def test_a_wrong_estimate_gives_way_to_the_rows_read(monkeypatch, estimate):
    text = shown(monkeypatch, estimate, (1, "read", 400), (2, "read", 600), (3, "pooled", 500))
    assert re.findall(r"(\d+)%", text)[-2:] == ["100", "50"]
    assert text.rfind("\x1b[?25h") > text.rfind("\x1b[?25l")  # the cursor is back
