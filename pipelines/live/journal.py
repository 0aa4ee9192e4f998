"""What a restart needs, in OUT/.live: each reader's journal, and the publisher's books.

A reader writes an entry, with its valid rows, before anything acts on it. Replaying the entries
then repeats every decision, whatever the clock says and whatever has become of the source. The
books say which windows are published, and entries that no open window needs are deleted.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import IO, Any

from ssm_transforms.beam.streaming_slices import NS
from ssm_transforms.errors import BakeoffError

from .progress import NEVER
from .store import PRIVATE, Store

FORMAT = 1
BOOKS = f"{PRIVATE}/books"
_START_AGAIN = "start again with a new --out; `merge` can still pool the states in windows/"


@dataclass
class Marks:
    """Where a reader stands. In an entry, `partitions` holds only those that changed."""

    progress: dict[str, Any] = field(default_factory=dict)
    partitions: dict[str, Any] = field(default_factory=dict)  # cursor, high, heard; None: dropped
    names_vendors: bool = False  # once rows have, svc never stands in for the vendor
    rows_read: int = 0
    watermark_s: int = NEVER // NS
    pools: list[str] = field(default_factory=list)  # see census.py; in an entry, the new ones

    def update(self, later: "Marks") -> None:
        self.progress, self.rows_read = later.progress, later.rows_read
        self.names_vendors, self.watermark_s = later.names_vendors, later.watermark_s
        if later.pools:
            self.pools = sorted({*self.pools, *later.pools})
        for name, mark in later.partitions.items():
            self.partitions[name] = mark
            if mark is None:
                del self.partitions[name]


@dataclass
class Entry:
    marks: Marks
    last_s: int | None = None  # of the rows in its pieces
    rows: int = 0
    tally: bytes = b""  # a State with no groups: rejected and late rows, seeds
    rejects: bytes = b""
    late: bytes = b""
    pieces: Sequence[bytes] = ()


@dataclass(frozen=True)
class Journal:
    store: Store
    reader: int

    def read(self, number: int, pieces: bool = True) -> Entry | None:
        found = _load(self.store, self._name(number), None if pieces else 3)
        if found is None:
            return None
        header, (tally, rejects, late, *rest) = found
        header["marks"] = Marks(**header["marks"])
        return Entry(**header, tally=tally, rejects=rejects, late=late, pieces=rest)

    def require(self, number: int) -> Entry:
        """An entry that is known to have been written, without its pieces."""
        if (entry := self.read(number, pieces=False)) is None:
            raise BakeoffError("is missing", _START_AGAIN, self.store.path(self._name(number)))
        return entry

    def append(self, number: int, entry: Entry) -> bool:
        """False if the journal has moved on: a cluster may run a reader twice for a while."""
        header = {name: getattr(entry, name) for name in ("last_s", "rows")}
        blobs = [entry.tally, entry.rejects, entry.late, *entry.pieces]
        parts = _parts(header | {"marks": vars(entry.marks)}, blobs)
        name = self._name(number)
        return self.reaches(number - 1) and self.store.write(name, *parts, replace=False)

    def reaches(self, number: int) -> bool:
        """Whether the entry after this one, if it is missing, is yet to be written.

        Entries are deleted oldest first, and never the newest.
        """
        if number:
            return self.store.exists(self._name(number))
        return Books.load(self.store).account(self.reader).number == 0

    def delete(self, numbers: range) -> None:
        self.store.delete([self._name(number) for number in numbers])

    def _name(self, number: int) -> str:
        return f"{PRIVATE}/journal/{self.reader}-{number:012}"


@dataclass
class Account:
    """One journal, as far as the publisher has read it."""

    number: int = 0  # the last entry read
    first: int = 1  # the first that a replay needs
    swept: int = 1  # those before this are deleted
    needs: list[list[int]] = field(default_factory=list)  # slice [1] needs the entries from [0] on
    marks: Marks = field(default_factory=Marks)

    def need(self, slice_start_s: int) -> None:
        """The last entry read is needed until this slice has closed."""
        if not self.needs or self.needs[-1][1] < slice_start_s:
            self.needs.append([self.number, slice_start_s])

    def release(self, closed_s: int | None) -> range:
        """The entries to delete once the books are saved. The last ones again, for a crash."""
        self.needs = [need for need in self.needs if closed_s is None or need[1] >= closed_s]
        first = self.needs[0][0] if self.needs else max(self.number, 1)
        spent = range(self.swept, first)
        self.swept, self.first = self.first, first
        return spent


@dataclass
class Books:
    """One file, so that what is published and what must be replayed change together."""

    closed_s: int | None = None  # slices that end by now are in `total` or `partial`
    accounts: dict[int, Account] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)  # of the files that are appended to
    recent: list[str] = field(default_factory=list)  # the latest windows' names
    total: bytes = b""  # the State of the closed windows
    partial: bytes = b""  # that of an open window's closed slices
    tally: bytes = b""

    def account(self, reader: int) -> Account:
        return self.accounts.setdefault(reader, Account())

    @staticmethod
    def load(store: Store) -> "Books":
        found = _load(store, BOOKS)
        if found is None:
            return Books()
        header, (total, partial, tally) = found
        header["accounts"] = {
            int(reader): Account(**account | {"marks": Marks(**account["marks"])})
            for reader, account in header["accounts"].items()
        }
        return Books(**header, total=total, partial=partial, tally=tally)

    def save(self, store: Store) -> None:
        header = dict(vars(self))
        blobs = [header.pop(name) for name in ("total", "partial", "tally")]
        store.write(BOOKS, *_parts(header, blobs))


def _parts(header: dict[str, Any], blobs: Sequence[bytes]) -> list[bytes]:
    framing = {"format": FORMAT, "blobs": [len(blob) for blob in blobs]}
    return [json.dumps(framing | header, default=vars).encode(), b"\n", *blobs]


def _load(store: Store, name: str, count: int | None = None) -> tuple[Any, list[bytes]] | None:
    damaged = BakeoffError("is damaged", _START_AGAIN, store.path(name))

    def parse(file: IO[bytes]) -> tuple[Any, list[bytes]]:
        try:
            header = json.loads(file.readline())
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise damaged from None
        if (version := header.pop("format")) != FORMAT:
            problem = f"has format {version}, and this release reads format {FORMAT}"
            raise BakeoffError(problem, "upgrade ssm-bakeoff", store.path(name))
        sizes = header.pop("blobs")[:count]
        blobs = [file.read(size) for size in sizes]
        if list(map(len, blobs)) != sizes:
            raise damaged
        return header, blobs

    return store.read_with(name, parse)
