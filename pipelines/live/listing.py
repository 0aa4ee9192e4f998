"""Which files a live source holds just now, and what their names say of rotation."""

import contextlib
import glob
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.formats.files import OUTPUTS, is_hidden
from ssm_transforms.ledger.formats.json_document import is_side_file
from ssm_transforms.ledger.formats.registry import FORMATS
from ssm_transforms.ledger.formats.storage import compression, reading, suffix

from .store import PRIVATE

# Such as app.jsonl.1 and app.csv-20260921.gz.
_ROTATED = re.compile(r"(.+\.\w+)[.-]\d[\d._T-]*(\.(gz|zst|bz2))?")
# Such as app-20260921.jsonl and app.1.jsonl.
_NUMBERED = re.compile(r"(.+?)[._-]\d[\d._T-]*(\.[A-Za-z]\w*)")


class Found(NamedTuple):
    path: str
    inode: int
    size: int
    modified: float
    vendor: str | None
    is_log: bool  # by its name; else it counts only as a log that was renamed

    @property
    def archived(self) -> bool:
        """Whether its name says that it may be a copy of a log, made by rotation."""
        return bool(compression(self.path) or _ROTATED.fullmatch(Path(self.path).name))

    @property
    def numbered(self) -> bool:
        return bool(_NUMBERED.fullmatch(Path(self.path).name))

    @property
    def unrotated(self) -> str:
        """Its path without the suffixes that rotation adds."""
        path = Path(self.path)
        path = path.with_suffix("") if compression(self.path) else path
        rotated = _ROTATED.fullmatch(path.name)
        return str(path.with_name(rotated[1]) if rotated else path)

    def may_copy(self, other: "Found") -> bool:
        """Going by names alone. Numbered files may be shards, so those copy only their stem."""
        numbered = _NUMBERED.fullmatch(Path(self.path).name)
        return self.vendor == other.vendor and (
            self.archived or bool(numbered and numbered[1] + numbered[2] == Path(other.path).name)
        )


def list_files(source: str, vendor: str | None, inodes: Collection[int]) -> list[Found]:
    """The logs of a folder, file or glob, and any file beside them with one of these inodes."""
    with reading(source):
        if Path(source).is_dir():
            return list(_scan(source, vendor, inodes, _has_log_suffix, deep=True))
        if Path(source).exists() or not glob.has_magic(source):
            # The file itself is missing for a moment while it is rotated.
            paths = [Path(source)]
        else:
            paths = [Path(match) for match in glob.glob(source, recursive=True)]  # noqa: PTH207
        found: list[Found] = []
        for folder in dict.fromkeys(path.parent for path in paths):
            names = {path.name for path in paths if path.parent == folder}
            found += _scan(str(folder), vendor, inodes, names.__contains__, deep=False)
        for path in paths:
            if path.is_dir() and "**" not in source:
                found += _scan(str(path), vendor, inodes, _has_log_suffix, deep=True)
        return found


def check_source(source: str, out: str) -> None:
    path = Path(source)
    if not path.exists() and not glob.has_magic(source):
        raise BakeoffError("no such file or folder", "check the path, or create the folder", source)
    if path.exists() and not (path.is_dir() or path.is_file()):
        raise BakeoffError("is not a regular file", "append the stream to a file", source)
    if path.resolve() == Path(out).resolve():
        raise BakeoffError("is both the source and --out", "give --out its own folder", source)


def require_logs(source: str) -> None:
    listed = list_files(source, None, ())
    if not any(found.is_log and not is_side_file(found.path) for found in listed):
        remedy = f"name a log, or a folder that holds {', '.join(FORMATS)} files"
        raise BakeoffError("no log files found", remedy, source)


def _has_log_suffix(name: str) -> bool:
    return suffix(name) in FORMATS and not is_hidden(name)


def _scan(
    folder: str,
    vendor: str | None,
    inodes: Collection[int],
    fits: Callable[[str], bool],
    deep: bool,
    above: tuple[Path, ...] = (),
) -> Iterator[Found]:
    if (real := Path(folder).resolve()) in above:  # links can form a loop
        return
    with reading(folder), os.scandir(folder) as listed:
        entries = {entry.name: entry for entry in listed}
    if deep and (PRIVATE in entries or "state.avro" in entries):
        for output in OUTPUTS:
            entries.pop(output.rstrip("/"), None)
    for name, entry in sorted(entries.items()):
        if entry.is_dir():
            if deep and not is_hidden(name) and Path(entry).exists():
                yield from _scan(entry.path, vendor, inodes, fits, deep, (*above, real))
            continue
        rotated = _ROTATED.fullmatch(name)
        is_log = fits(name) or bool(rotated and fits(rotated[1]))
        if (is_log or entry.inode() in inodes) and entry.is_file():
            with contextlib.suppress(FileNotFoundError):
                stat = entry.stat()
                yield Found(entry.path, stat.st_ino, stat.st_size, stat.st_mtime, vendor, is_log)
