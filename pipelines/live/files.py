"""A folder, file or glob that services append to. Each file is a partition."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ssm_transforms.ledger.formats.json_document import is_side_file
from ssm_transforms.ledger.formats.storage import reading

from .feed import Chunk, Partition
from .followers import Follower
from .job import Job
from .listing import Cursor, Found, list_files, read_head

_LISTING_S = 0.1
_LISTING_SHARE = 0.2  # in a huge folder, listing must leave time for reading
_REMEMBER_S = 3600  # a file that has gone may come back, copied or packed


class FileFeed:
    outage: str | None = None

    def __init__(self, job: Job, cursors: Mapping[str, Any]) -> None:
        self._job = job
        self._followers: dict[str, Follower] = {}
        self._gone = {name: (Cursor(*cursor), time.time()) for name, cursor in cursors.items()}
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
        names = [name for name, (_, at) in self._gone.items() if at < time.time() - _REMEMBER_S]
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
        for found in sorted(unclaimed.values(), key=lambda each: not each.archived):
            if found.is_log and not is_side_file(found.path):
                with _opened(found) as file:
                    if file:
                        self._adopt(found, file)

    def _adopt(self, found: Found, file: BinaryIO) -> None:
        """A new file, or the copy of a known one."""
        head = read_head(file)
        for name, (cursor, _) in self._gone.items():
            # A copy that is made before truncation may lack the last rows that were read.
            if cursor.same_head(head) and (found.archived or cursor.continues_in(file)):
                return self._follow(name, found, cursor)
        followed = self._followers.values()
        if found.archived and any(each.cursor.same_head(head) for each in followed):
            return None  # it takes over when the original is truncated or deleted
        name = f"{Path(found.path).name}@{found.inode}"
        while name in self._gone or name in self._followers:
            name += "+"
        return self._follow(name, found, Cursor(found.inode))

    def _follow(self, name: str, found: Found, cursor: Cursor) -> None:
        self._gone.pop(name, None)
        self._followers[name] = Follower(name, found, cursor._replace(inode=found.inode), self._job)


def _is_same_file(cursor: Cursor, found: Found) -> bool:
    with _opened(found) as file:
        return file is not None and cursor.continues_in(file)


def _unchanged(follower: Follower, file: BinaryIO) -> bool:
    """False if the file was rotated after it was listed."""
    if follower.cursor.offset and not follower.found.archived:
        return follower.cursor.continues_in(file)
    return os.fstat(file.fileno()).st_ino == follower.found.inode


@contextlib.contextmanager
def _opened(found: Found) -> Iterator[BinaryIO | None]:
    with reading(found.path), contextlib.ExitStack() as stack:
        file = None
        with contextlib.suppress(FileNotFoundError):
            file = stack.enter_context(Path(found.path).open("rb"))
        yield file
