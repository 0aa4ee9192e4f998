"""Progress on standard error: a table that updates in place, or plain lines for a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from ssm_transforms.core.windows import iso_utc
from ssm_transforms.report import outline
from ssm_transforms.report.terminal import render_terminal
from ssm_transforms.report.text import count, printable

from ..console import say
from .watch import Watch

_REDRAW_S = 0.5


@contextlib.contextmanager
def displaying(watch: Watch) -> Iterator[Callable[[], None]]:
    """Gives a function to call whenever the watch has been refreshed."""
    if not sys.stderr.isatty():
        yield _Lines(watch).show
        return
    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as screen:
        drawn = 0.0

        def show() -> None:
            nonlocal drawn
            if time.monotonic() >= drawn + _REDRAW_S:
                drawn = time.monotonic()
                screen.update(_screen(watch), refresh=True)

        yield show


def _screen(watch: Watch) -> Group:
    warnings = [Text(printable(text), "yellow") for text in watch.status.warnings]
    table = [render_terminal(watch.report)] if watch.report and watch.report["groups"] else []
    return Group(Text(_progress(watch), "cyan"), *warnings, *table)


def _progress(watch: Watch) -> str:
    status, timing = watch.status, watch.job.timing
    read = f"{count(status.rows_read, 'row')} read"
    if status.closed_s is None or not status.recent:
        wait_s = 2 * timing.delay_s
        return f"{read}; a window closes when rows dated {wait_s} s past its end arrive."
    end_s = timing.window_end(status.closed_s) - timing.window_s
    return f"{read}; windows closed up to {iso_utc(end_s)}."


class _Lines:
    """A line when the running total has changed, and one for each new warning."""

    def __init__(self, watch: Watch) -> None:
        self._watch, self._warned = watch, set[str]()
        self._said: object = None
        self._next = 0.0

    def show(self) -> None:
        watch, report = self._watch, self._watch.report
        for warning in sorted(set(watch.status.warnings) - self._warned):
            say(f"Warning: {warning}")
        self._warned = set(watch.status.warnings)
        due = time.monotonic() >= self._next or watch.status.finished
        if report and watch.status.pulses and report["rows"] != self._said and due:
            self._said, self._next = report["rows"], time.monotonic() + 1
            rows = report["rows"]
            lost = [f"{rows[fate]:,} {fate}." for fate in ("rejected", "late") if rows[fate]]
            verdict = [outline.headline(report)] if report["groups"] else []
            say(" ".join([_progress(watch), *lost, *verdict]))
