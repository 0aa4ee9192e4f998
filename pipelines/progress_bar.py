"""The progress bar of a batch run, which follows the steps that run in this process."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_S = 0.3  # from the first rows, as importing Beam takes longer than a small job does
_TITLES = {"read": "Reading", "pooled": "Pooling"}


@contextmanager
def progress_bar(estimated_rows: int) -> Iterator[None]:
    """Shown only if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    log, follower = logging.getLogger("ssm_transforms.progress"), _Follower(estimated_rows)
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.addHandler(follower)
    try:
        yield
    finally:
        log.removeHandler(follower)
        follower.close()


class _Follower(logging.Handler):
    """Takes records of (step, rows). Logging's lock lets one thread in at a time."""

    def __init__(self, estimated_rows: int) -> None:
        super().__init__()
        self._estimate, self._done = estimated_rows, dict.fromkeys(_TITLES, 0)
        self._first_s: float | None = None
        self._bar: Progress | None = None

    def emit(self, record: Any) -> None:
        step, rows = record.args
        self._done[step] += rows
        self._first_s = self._first_s or time.monotonic()
        if time.monotonic() < self._first_s + _QUIET_S:
            return
        bar = self._bar = self._bar or _new_bar()
        # The estimate can be far out, as for gzip. Once pooling starts, every row has been read.
        read = self._done["read"]
        total = read if self._done["pooled"] else max(self._estimate, read / 0.95)
        for task, done in zip(bar.task_ids, self._done.values(), strict=True):
            bar.update(task, completed=done, total=total)
        bar.start()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
        super().close()


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    # No time remaining: that of one step would pass for the job's.
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.completed:,} rows"
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    for title in _TITLES.values():
        bar.add_task(title)
    return bar
