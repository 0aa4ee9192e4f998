"""The one writer of the output folder.

Whatever it writes before the books are saved, a replay writes again in the same place.
"""

import time
from collections.abc import Iterable
from typing import NamedTuple

from ssm_transforms.core.state import State
from ssm_transforms.ledger.state_file import state_from_bytes, state_to_bytes
from ssm_transforms.report.build import build_report, report_bytes

from ..outputs import report_files
from .job import Job
from .journal import Books, Journal
from .status import RECENT_WINDOWS, Pulse, Status
from .store import window_stem

REJECTS, LATE = "rejects.jsonl", "late/rows.jsonl"
_REPORT_EVERY_S, _REPORT_IN_BACKLOG_S = 0.25, 2
_LONG_BACKLOG = 1_000_000  # bytes or messages
_RENDER_EVERY_S = 10  # report.html is megabytes long


class Closed(NamedTuple):
    end_s: int  # of the slice
    content: State | bytes  # its state, or lines of rejects


class Publisher:
    def __init__(self, job: Job) -> None:
        self._job, self._store = job, job.store
        self._books, self._status = Books.load(job.store), Status.load(job.store, job.launched)
        self._windows: list[State] = []  # closed, and not yet in the books' total
        self._unsaved = False

    def _has_closed(self, end_s: int) -> bool:
        return self._books.closed_s is not None and end_s <= self._books.closed_s

    def hear(self, pulse: Pulse) -> None:
        """Take in the rejected and late rows of a reader's new entries."""
        books, pulses, timing = self._books, self._status.pulses, self._job.timing
        if pulse.at >= pulses.get(pulse.reader, pulse).at:
            pulses[pulse.reader] = pulse
        account, journal = books.account(pulse.reader), Journal(self._store, pulse.reader)
        for name in {REJECTS, LATE} - books.sizes.keys() if self._store.local else ():
            self._store.append(name, 0, b"")  # so that they exist, and hold nothing older
            books.sizes[name] = 0
        tallies = []
        while account.number < pulse.number:
            account.number += 1
            entry = journal.require(account.number)
            account.marks.update(entry.marks)
            if entry.last_s is not None:
                account.need(timing.slice_start(entry.last_s + timing.delay_s))
            self._append(REJECTS, entry.rejects)
            self._append(LATE, entry.late)
            tallies.append(entry.tally)
            self._unsaved = True
        if tallies := [each for each in tallies if each]:
            tally = state_to_bytes(State.merge(*_states(books.tally, *tallies)))
            if tally != books.tally:
                books.tally, self._status.changed = tally, time.time()

    def close(self, until_s: int, slices: Iterable[Closed]) -> None:
        """Publish what ends by this time. A replay offers slices again, and those are skipped."""
        if self._has_closed(until_s):
            return
        due = [
            each for each in slices if each.end_s <= until_s and not self._has_closed(each.end_s)
        ]
        states = _states(self._books.partial)
        for _, content in sorted(due, key=lambda each: each.end_s):
            if isinstance(content, bytes):
                self._append(REJECTS, content)
                continue
            if states and _start_s(states[0]) != _start_s(content):
                self._write_window(State.merge(*states))
                states = []
            states.append(content)
        if states and _start_s(states[0]) + self._job.timing.window_s <= until_s:
            self._write_window(State.merge(*states))
            states = []
        self._books.partial = state_to_bytes(State.merge(*states)) if states else b""
        self._books.closed_s, self._unsaved = until_s, True

    def finish(self) -> None:
        self._status.finished = True

    def commit(self) -> None:
        books, status, now = self._books, self._status, time.time()
        if self._windows:
            total = State.merge(*_states(books.total), *self._windows)
            books.total, status.changed = state_to_bytes(total), now
        if self._unsaved:
            spent = {
                reader: each.release(books.closed_s) for reader, each in books.accounts.items()
            }
            books.save(self._store)
            for reader, numbers in spent.items():
                Journal(self._store, reader).delete(numbers)
        render = status.rendered < status.changed and now >= status.rendered + _RENDER_EVERY_S
        pause_s = _REPORT_IN_BACKLOG_S if status.backlog > _LONG_BACKLOG else _REPORT_EVERY_S
        if render or (status.reported < status.changed and now >= status.reported + pause_s):
            write_total(self._job, books, render)
            status.reported = now
            status.rendered = now if render else status.rendered
        status.closed_s, status.recent = books.closed_s, books.recent
        status.save(self._store)

    def _write_window(self, state: State) -> None:
        name = window_stem(_start_s(state))
        self._store.write(f"windows/{name}.avro", state_to_bytes(state))
        self._store.write(
            f"windows/{name}.json", report_bytes(build_report(state, self._job.rules))
        )
        self._books.recent = [*self._books.recent, name][-RECENT_WINDOWS:]
        self._windows.append(state.roll_up(None))
        if len(self._windows) > 16:
            self._windows = [State.merge(*self._windows)]

    def _append(self, name: str, lines: bytes) -> None:
        if lines:
            size = self._books.sizes.get(name, 0)
            self._store.append(name, size, lines)
            self._books.sizes[name] = size + len(lines)


def write_total(job: Job, books: Books, render: bool = True) -> None:
    """The running total. It is a function of the books, so these files need not be synced."""
    parts = [State(job.reading.settings), *_states(books.total, books.tally)]
    total = State.merge(*(each.roll_up(None) for each in parts))
    report = build_report(total, job.rules)
    files = report_files(report) if render else {"report.json": report_bytes(report)}
    for name, content in ({"state.avro": state_to_bytes(total)} | files).items():
        job.store.write(name, content, durable=False)


def _states(*stored: bytes) -> list[State]:
    return [state_from_bytes(each) for each in stored if each]


def _start_s(state: State) -> int:
    return next(iter(state.groups)).window or 0
