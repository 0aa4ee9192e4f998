"""A job's progress and results, as its launcher sees them in the output folder."""

from typing import Any

from .job import Job
from .status import RECENT_WINDOWS, Status

Report = dict[str, Any]


class Watch:
    """One thread refreshes it. Others may read, since values are replaced and never changed."""

    def __init__(self, job: Job) -> None:
        self.job, self.status = job, Status(job.launched)
        self.report: Report | None = None

    def refresh(self, everything: bool = False) -> None:
        status = Status.load(self.job.store, self.job.launched)
        if everything or status.reported != self.status.reported:
            self.report = self.job.store.read_json("report.json")
        self.status = status

    def with_recent_windows(self) -> Report | None:
        """The running total in the shape of a report with windows, so that a page can plot them."""
        total, load = self.report, self.job.store.read_json
        windows = list(filter(None, (load(f"windows/{name}.json") for name in self.status.recent)))
        if total is None or not windows:
            return total
        cut = f"The total covers every window; only the last {len(windows)} are shown one by one."
        return total | {
            "groups": [group for window in windows for group in window["groups"]],
            "overall": total["overall"] + total["groups"],
            "options": windows[0]["options"],
            "notes": total["notes"] + ([cut] if len(self.status.recent) == RECENT_WINDOWS else []),
        }
