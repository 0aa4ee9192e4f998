"""A folder, file or glob that services append to. Each file is a partition."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from ssm_transforms.ledger.formats.json_document import is_side_file
from ssm_transforms.ledger.formats.storage import compression, reading

from .copies import carried_over, is_start_of
from .cursor import Cursor, read_head
from .feed import Chunk, Partition
from .followers import Follower
from .job import Job
from .listing import Found, list_files

_LISTING_S = 0.1
_LISTING_SHARE = 0.2  # in a huge folder, listing must leave time for reading
_REMEMBER_S = 3600  # a file that has gone may come back, copied or packed


class FileFeed:
    outage: str | None = None

    def __init__(self, job: Job, cursors: Mapping[str, Any]) -> None:
        self._job = job
        self._followers: dict[str, Follower] = {}
        self._gone = {name: (Cursor(*cursor), time.time()) for name, cursor in cursors.items()}
        self._copies: dict[Found, Follower] = {}  # left unread while their original is followed
        self._next_listing = 0.0
        self._folders = {source for _, source in job.sources if Path(source).is_dir()}

    @property
    def warnings(self) -> list[str]:
        return [each.warning for each in self._followers.values() if each.warning]

    def survey(self) -> dict[str, Partition]:
        if (start := time.monotonic()) >= self._next_listing:
            self._list()
            self._next_listing = start + max(
                _LISTING_S, (time.monotonic() - start) / _LISTING_SHARE
            )
        return {name: follower.partition() for name, follower in self._followers.items()}

    def read(self, partitions: Sequence[str]) -> Chunk | None:
        for follower in filter(None, map(self._followers.get, partitions)):
            if not follower.partition().behind:
                continue
            with _opened(follower.found) as file:
                if file and _unchanged(follower, file) and (chunk := follower.read(file)):
                    return chunk
        return None

    def forgotten(self) -> list[str]:
        # A truncated file that is still empty will need its old header.
        unread = {each.found.path for each in self._followers.values() if not each.cursor.offset}
        names = [
            name
            for name, (cursor, at) in self._gone.items()
            if at < time.time() - _REMEMBER_S
            and not (cursor.header and cursor.header["log"] in unread)
        ]
        for name in names:
            del self._gone[name]
        return names

    def close(self) -> None:
        self._followers.clear()

    def _list(self) -> None:
        for folder in self._folders:
            with reading(folder):
                Path(folder).stat()  # a file may be missing while it is rotated, but not a folder
        inodes = {each.cursor.inode for each in self._followers.values()}
        inodes |= {cursor.inode for cursor, _ in self._gone.values()}
        listed = [each for v, source in self._job.sources for each in list_files(source, v, inodes)]
        unclaimed = {found.inode: found for found in sorted(listed, key=lambda each: each.is_log)}
        for name, follower in list(self._followers.items()):
            found = unclaimed.get(follower.cursor.inode)
            if found and (found == follower.found or _is_same_file(follower.cursor, found)):
                follower.found = unclaimed.pop(found.inode)
            elif (cursor := self._followers.pop(name).cursor).offset:
                self._gone[name] = cursor, time.time()
        # After a restart every file is among the gone, and most are where they were.
        for name, (cursor, _) in list(self._gone.items()):
            if (found := unclaimed.get(cursor.inode)) and _is_same_file(cursor, found):
                self._follow(name, unclaimed.pop(found.inode), cursor)
        self._adopt([f for f in unclaimed.values() if f.is_log and not is_side_file(f.path)])

    def _adopt(self, files: list[Found]) -> None:
        """Each is a new log, or the copy of one that is followed or has gone."""
        head = cache(_head)
        known, self._copies = self._copies, {}
        # Originals come before their copies, and long copies before short ones.
        files.sort(key=lambda f: (bool(compression(f.path)), f.archived, f.numbered, -f.size))
        heirs = sorted(files, key=lambda found: not found.archived)
        taken = {found for found in heirs if self._take_over(found, head, short=False)}
        for found in (each for each in files if each not in taken):
            original = known.get(found)
            if original is None or self._followers.get(original.name) is not original:
                original = self._original(found, head)
            if original:
                self._copies[found] = original
            elif not self._take_over(found, head, short=found.archived or found.numbered):
                self._begin(found)

    def _original(self, found: Found, head: Callable[[Found], bytes]) -> Follower | None:
        if not (found.archived or found.numbered) or not head(found):
            return None
        alike = (f for f in self._followers.values() if head(f.found).startswith(head(found)))
        copied = (f for f in alike if found.may_copy(f.found) and is_start_of(found, f.found))
        return next(copied, None)

    def _take_over(self, found: Found, head: Callable[[Found], bytes], short: bool) -> bool:
        for name, (cursor, _) in self._gone.items():
            if cursor.same_head(head(found)):
                with _opened(found) as file:
                    if file and (carried := carried_over(cursor, found, file, short)):
                        self._follow(name, found, carried)
                        return True
        return False

    def _begin(self, found: Found) -> None:
        name = f"{Path(found.path).name}@{found.inode}"
        while name in self._gone or name in self._followers:
            name += "+"
        cursors = [cursor for cursor, _ in self._gone.values()]
        cursors += [each.cursor for each in self._followers.values()]
        log = found.unrotated
        headers = (each.header for each in cursors if each.header and each.header["log"] == log)
        header = max(headers, key=lambda each: each["modified"], default=None)
        self._follow(name, found, Cursor(found.inode, header=header))

    def _follow(self, name: str, found: Found, cursor: Cursor) -> None:
        self._gone.pop(name, None)
        self._followers[name] = Follower(name, found, cursor._replace(inode=found.inode), self._job)


def _head(found: Found) -> bytes:
    with _opened(found) as file:
        return read_head(file) if file else b""


def _is_same_file(cursor: Cursor, found: Found) -> bool:
    with _opened(found) as file:
        return file is not None and cursor.continues_in(file)


def _unchanged(follower: Follower, file: BinaryIO) -> bool:
    """False if the file was rotated after it was listed."""
    if follower.cursor.offset and not follower.found.archived:
        return follower.cursor.continues_in(file)
    stat, found = os.fstat(file.fileno()), follower.found
    # Half a packed file could not be told for a copy, so it must be listed again.
    return stat.st_ino == found.inode and (
        stat.st_size == found.size or not compression(found.path)
    )


@contextlib.contextmanager
def _opened(found: Found) -> Iterator[BinaryIO | None]:
    with reading(found.path), contextlib.ExitStack() as stack:
        file = None
        with contextlib.suppress(FileNotFoundError):
            file = stack.enter_context(Path(found.path).open("rb"))
        yield file
