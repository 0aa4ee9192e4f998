"""A job's claim on its output folder."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ssm_transforms.core.windows import window_name
from ssm_transforms.errors import BakeoffError

from .job import Job
from .journal import Books, Journal
from .kafka_settings import Topic
from .listing import require_logs
from .status import STALE_S, Status
from .store import PRIVATE, Store

_OPTIONS = f"{PRIVATE}/options.json"


@contextlib.contextmanager
def claimed(job: Job, readers: int | None) -> Iterator[Job]:
    """Keeps other processes out of the folder, and holds the job to the options it began with."""
    store = job.store
    with _locked(store):
        _refuse_if_running_elsewhere(store)
        earlier = json.loads(store.read(_OPTIONS) or b"{}")
        count = earlier.get("--readers", 0)
        # Until a row has been read, wrong options can be mended.
        begun = any(Journal(store, at).read(1, pieces=False) for at in range(count))
        begun = begun or any(each.number for each in Books.load(store).accounts.values())
        # A job under way may be drained just to close its windows.
        if job.drain and not begun and not job.from_kafka:
            for _, source in job.sources:
                require_logs(source)
        job = replace(
            job, readers=readers or (count if begun else job.readers if job.from_kafka else 1)
        )
        options = json.loads(json.dumps(_options(job)))
        if not begun:
            store.write(_OPTIONS, json.dumps(options).encode())
        elif changed := [name for name in options if options[name] != earlier.get(name)]:
            was = ", ".join(f"{name} was {json.dumps(earlier.get(name))}" for name in changed)
            problem = f"holds a job that began with different options ({was})"
            raise BakeoffError(problem, "repeat those, or give a new --out", store.root)
        store.drop_drafts()
        yield job


def _options(job: Job) -> dict[str, Any]:
    """All that shapes the published files. A topic's brokers may move."""
    reading, rules = job.reading, job.rules
    return {
        "SOURCE": sorted(
            (
                [label, Topic.parse(each).name if job.from_kafka else str(Path(each).resolve())]
                for label, each in job.sources
            ),
            key=str,
        ),
        "--window": window_name(job.timing.window_s),
        "--max-delay": f"{job.timing.delay_s}s",
        "--by": reading.settings.by,
        "--overlay": reading.settings.overlays,
        "--ungated": reading.settings.ungated,
        "--no-scores": not reading.settings.scored,
        "--map": reading.mapping,
        "--scale": reading.scale,
        "--scorer": reading.scorer,
        "--manifest": {name: each.hash for name, each in reading.manifests.by_hash.items()},
        "--max-rejected": rules.max_rejected,
        "--candidate and its gate": rules.no_worse and vars(rules.no_worse),
        "--readers": job.readers,
    }


@contextlib.contextmanager
def _locked(store: Store) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if store.local:
            with store.explained(PRIVATE):
                Path(store.path(PRIVATE)).mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(store.path(f"{PRIVATE}/lock"), blocking=False))
                except Timeout:
                    remedy = "stop it, or give another --out"
                    raise BakeoffError(
                        "another process is writing here", remedy, store.root
                    ) from None
        yield


def _refuse_if_running_elsewhere(store: Store) -> None:
    """No lock reaches a URL, or a cluster's job whose launcher has died. Their pulses do."""
    status = Status.load(store)
    age_s = time.time() - max((pulse.at for pulse in status.pulses.values()), default=0)
    if status.unlocked and not status.finished and age_s < STALE_S:
        problem = f"another job was writing here {age_s:.0f} s ago"
        remedy = (
            f"cancel it and wait until it has been silent for {STALE_S} s, or give another --out"
        )
        raise BakeoffError(problem, remedy, store.root)
