"""One reader: it replays its journal, and then extends it from the source."""

import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from ssm_transforms.beam.streaming_slices import NS
from ssm_transforms.core.state import State
from ssm_transforms.ledger.state_file import state_to_bytes
from ssm_transforms.threads import default_threads

from .census import new_pools
from .feed import Feed, Partition
from .intake import Admitted, Checked, check
from .job import Job
from .journal import Books, Entry, Journal, Marks
from .progress import NEVER, Progress
from .status import Pulse, Status

_THREADS = default_threads()
_PAUSE_S = 0.2  # between entries when there is no backlog: each is a file
_HEARSAY_S = 1.0
# With this many rows in open windows, partitions that are ahead wait for the slowest.
_HELD_ROWS = 2_000_000


class _Pending(NamedTuple):
    checked: Future[Checked]
    partitions: Mapping[str, Partition]  # as they stood before the chunk was read


class Reader:
    def __init__(self, job: Job, index: int, number: int = 0) -> None:
        """`number` is the last entry that the pipeline already has."""
        self._job, self._index, self._journal = job, index, Journal(job.store, index)
        self.number, self.watermark_s, self.finished = number, NEVER // NS, False
        self._feed: Feed | None = None
        self._threads = ThreadPoolExecutor(_THREADS)
        self._pending: deque[_Pending] = deque()
        self._held: deque[tuple[int, int]] = deque()  # each entry's last second, and its rows
        self._backlog = 0
        self._next_entry = self._next_hearsay = 0.0
        self._restore()

    def step(self) -> Entry | None:
        """The journal's next entry, if there is anything new."""
        entry = self._journal.read(self.number + 1) if self._feed is None else None
        if entry is not None:
            self._replay(entry.marks)
        elif self._feed is None and not self._journal.reaches(self.number):
            self._restore()  # the publisher has deleted what was left to replay
            return None
        elif self.finished or (entry := self._compose()) is None:
            return None
        elif not self._journal.append(self.number + 1, entry):
            self._restore()
            return None
        self._marks.update(entry.marks)
        self.number += 1
        self.watermark_s = max(self.watermark_s, entry.marks.watermark_s)
        if entry.last_s is not None:
            self._held.append((entry.last_s, entry.rows))
        while self._held and self._held[0][0] < self.watermark_s:
            self._held.popleft()
        return entry

    def pulse(self) -> Pulse:
        newest_ns, feed = self._progress.newest_ns, self._feed
        return Pulse(
            reader=self._index,
            number=self.number,
            at=time.time(),
            watermark_s=self.watermark_s if self.watermark_s > NEVER // NS else None,
            newest_ns=None if newest_ns == NEVER else newest_ns,
            rows_read=self._marks.rows_read,
            backlog=self._backlog,
            outage=feed.outage if feed else None,
            warnings=feed.warnings[:10] if feed else [],
            finished=self.finished,
        )

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._drop_feed()

    def _drop_feed(self) -> None:
        self._pending.clear()
        feed, self._feed = self._feed, None
        if feed:
            feed.close()

    def _restore(self) -> None:
        self._drop_feed()
        job, books = self._job, Books.load(self._job.store)
        account = books.account(self._index)
        self._progress = Progress(job.timing, job.idle_s, job.launched)
        self._marks, self.finished = account.marks, False
        self._replay(account.marks)
        if books.closed_s is not None:
            # Another reader's rows may have carried a drain further than this one's.
            self._progress.cut_s = max(self._progress.cut_s, books.closed_s)
        for number in range(account.number + 1, self.number + 1):
            if (entry := self._journal.read(number, pieces=False)) is None:
                break  # deleted meanwhile: the next append will fail, and bring us here again
            self._replay(entry.marks)
            self._marks.update(entry.marks)
        if self.number >= account.number:  # else replayed entries bring the watermark up to here
            self.watermark_s = max(self.watermark_s, self._marks.watermark_s)
        self.number = max(self.number, account.first - 1)
        if account.number > self.number:
            self._journal.require(self.number + 1)

    def _replay(self, marks: Marks) -> None:
        self._progress.replay(marks.progress)
        for name, mark in marks.partitions.items():
            if mark is not None:
                _, self._progress.highs[name], self._progress.heard[name] = mark

    def _open_feed(self) -> Feed:
        cursors = {name: mark[0] for name, mark in self._marks.partitions.items()}
        if self._job.from_kafka:
            from .kafka import KafkaFeed

            return KafkaFeed(self._job, self._index, cursors)
        from .files import FileFeed

        return FileFeed(self._job, cursors)

    def _compose(self) -> Entry | None:
        if time.monotonic() < self._next_entry:
            return None
        feed = self._feed = self._feed or self._open_feed()
        progress = self._progress
        self._read_ahead(feed)
        # Take what is ready, and wait only for the first: the others keep the threads busy.
        checked = [self._pending.popleft().checked.result()] if self._pending else []
        for _ in range(len(self._pending)):
            if self._pending[0].checked.done():
                checked.append(self._pending.popleft().checked.result())
        now = time.time()
        admitted = [each.admit(progress, now) for each in checked]
        partitions = self._survey(feed)
        if behind := any(each.behind for each in partitions.values()):
            partitions = self._read_ahead(feed) if checked else partitions
        if feed.outage:
            progress.awake = now
        self._hear_others(now)
        progress.advance(partitions, now)
        if self._job.drain and not behind:
            progress.close_until()
            self.finished = True
        if not behind:
            self._next_entry = time.monotonic() + _PAUSE_S
        news = progress.newest_ns > self._marks.progress.get("newest_ns", NEVER)
        closes = progress.newest_ns != NEVER and progress.watermark_s > self.watermark_s
        if not (checked or news or closes):
            return None
        return self._entry(checked, admitted, feed.forgotten())

    def _survey(self, feed: Feed) -> dict[str, Partition]:
        partitions = feed.survey()
        self._backlog = sum(each.backlog for each in partitions.values())
        for pending in reversed(self._pending):
            partitions |= pending.partitions
        return partitions

    def _read_ahead(self, feed: Feed) -> dict[str, Partition]:
        progress, partitions = self._progress, self._survey(feed)
        # The first chunk goes alone, since it decides whether the options fit the rows.
        first = not self._marks.rows_read and not progress.highs
        while len(self._pending) < (1 if first else _THREADS + 1):
            positions = {
                name: progress.position_ns(name, each) for name, each in partitions.items()
            }
            names = sorted(positions, key=positions.__getitem__)
            active = progress.active(partitions, time.time())
            if active and sum(rows for _, rows in self._held) > _HELD_ROWS:
                reach_ns = min(active.values()) + self._job.timing.slice_s * NS
                names = [name for name in names if positions[name] <= reach_ns]
            if (chunk := feed.read(names)) is None:
                break
            by_svc = not self._marks.names_vendors
            checked = self._threads.submit(check, chunk, self._job, by_svc, first, time.time())
            touched = (origin.partition for origin in chunk.origins.values())
            before = {name: partitions[name]._replace(behind=True) for name in touched}
            self._pending.append(_Pending(checked, before))
            partitions |= before
        return partitions

    def _hear_others(self, now: float) -> None:
        """A reader whose own partitions are idle follows the others, so as not to hold them up."""
        if self._job.readers > 1 and now >= self._next_hearsay:
            self._next_hearsay = now + _HEARSAY_S
            newest_ns = Status.load(self._job.store, self._job.launched).newest_ns
            if newest_ns is not None and newest_ns > self._progress.newest_ns:
                self._progress.hear(newest_ns, now)

    def _entry(self, checked: list[Checked], admitted: list[Admitted], gone: list[str]) -> Entry:
        progress = self._progress
        marks = Marks(progress.record(), dict.fromkeys(gone), rows_read=self._marks.rows_read)
        marks.names_vendors = self._marks.names_vendors or any(c.names_vendors for c in checked)
        marks.pools = new_pools(self._marks.pools, checked)
        for name in gone:
            progress.highs.pop(name, None)
            progress.heard.pop(name, None)
        for source in checked:
            for name, _, cursor in source.chunk.origins.values():
                high, heard = progress.highs.get(name, NEVER), progress.heard.get(name, 0.0)
                marks.partitions[name] = [cursor, high, heard]
        rows = sum(len(each.batch) for each in checked)
        marks.rows_read += rows
        pieces = [each.piece for each in admitted if each.piece]
        marks.watermark_s = progress.watermark_s
        return Entry(
            marks,
            max((piece.last_s for piece in pieces), default=None),
            rows,
            state_to_bytes(State.merge(*(each.tally for each in admitted))) if admitted else b"",
            b"".join(each.rejects for each in admitted),
            b"".join(each.late for each in admitted),
            [piece.to_bytes() for piece in pieces],
        )
