"""Zip files, which .eval and .xlsx both are. Inspect AI compresses its own with Zstandard."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...errors import BakeoffError
from .limits import MIB
from .storage import open_stored, stored_size

if sys.version_info >= (3, 14):
    from zipfile import ZIP_DEFLATED, ZIP_STORED, ZIP_ZSTANDARD, BadZipFile, ZipFile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError
    from backports.zstd.zipfile import ZIP_DEFLATED, ZIP_STORED, ZIP_ZSTANDARD, BadZipFile, ZipFile

__all__ = ["Limit", "ZipFile", "open_zip"]

_ENCRYPTED = 1  # a bit of a member's flags


class Limit(NamedTuple):
    """A file may unpack to the allowance plus `expansion` times its size, up to the ceiling."""

    allowance: int
    expansion: int
    ceiling: int = sys.maxsize


@contextmanager
def open_zip(path: str, kind: str, remedy: str, limit: Limit) -> Iterator[ZipFile]:
    """Members are read only up to their declared sizes, so the limit can be checked at once."""
    try:
        with open_stored(path) as stored, ZipFile(stored) as archive:
            members = archive.infolist()
            most = min(limit.allowance + limit.expansion * stored_size(path), limit.ceiling)
            if sum(member.file_size for member in members) > most:
                problem = f"unpacks to more than {most // MIB:,} MiB, the limit for its size"
                raise BakeoffError(problem, "if it really is a log, export it as JSON or CSV")
            methods = (ZIP_STORED, ZIP_DEFLATED, ZIP_ZSTANDARD)
            if any(m.flag_bits & _ENCRYPTED or m.compress_type not in methods for m in members):
                raise BadZipFile("it is encrypted, or compressed in an unusual way")
            yield archive
    except (BadZipFile, NotImplementedError, UnicodeDecodeError, ZstdError, zlib.error) as error:
        raise BakeoffError(f"cannot be read as {kind} ({error})", remedy) from None
