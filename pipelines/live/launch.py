"""Start the pipeline, follow it until it ends or is stopped, and write the last report."""

import contextlib
import time

from ssm_transforms.errors import BakeoffError

from .. import console
from ..results import RunRecord
from ..runners import DIRECT
from .display import displaying
from .job import Job
from .journal import Books
from .publisher import write_total
from .runners import Start
from .status import Status
from .stopping import Stop
from .watch import Watch


def launch(job: Job, start: Start, serve: str | None, stop: Stop) -> console.Report | None:
    """The final running total."""
    store, watch = job.store, Watch(job)
    record = RunRecord(console.command_line())
    record.facts |= {"runner": job.runner, "readers": job.readers}
    inputs = [source for _, source in job.sources]
    with contextlib.ExitStack() as stack:
        if serve is not None:
            from .server import serving

            console.say(f"Serving {stack.enter_context(serving(serve, watch))}")
        store.write("run.json", record.to_bytes(inputs))
        unlocked = job.runner != DIRECT or not store.local
        Status(job.launched, unlocked=unlocked, changed=time.time()).save(store)
        stack.callback(_sign_off, job)
        show = stack.enter_context(displaying(watch))
        pause_s = 1 if unlocked else 0.1
        with start(job) as running:
            while running() and not stop.requested and not watch.status.finished:
                time.sleep(pause_s)
                watch.refresh()
                show()
        write_total(job, Books.load(store))
        record.lap("pooling")
        store.write("run.json", record.to_bytes(inputs))
        watch.refresh(everything=True)
        show()
    if not watch.status.finished:
        console.say("Stopped. The same command carries on with the windows that are still open.")
    return watch.report


def _sign_off(job: Job) -> None:
    with contextlib.suppress(BakeoffError):  # what stopped the job may stop this too
        status = Status.load(job.store, job.launched)
        status.unlocked = False
        status.save(job.store)
