"""Bytes from a local path or a URL, unpacked if need be. Only URLs import Beam."""

import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa
from isal import igzip, isal_zlib

from ...errors import BakeoffError
from .limits import EXPANSION_ALLOWANCE_BYTES, MAX_EXPANSION, MIB

COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".bz2": "bz2"}
DAMAGED = "the file is cut short or damaged: copy it again, or wait until its writer has finished"
_BAD_DEFLATE: Any = isal_zlib.error


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", path) is not None


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def compression(path: str) -> str | None:
    return COMPRESSIONS.get(_last_suffix(path))


def suffix(path: str) -> str:
    """The suffix that names the format: `.csv` for `Day1.CSV.gz`."""
    return _last_suffix(path.rpartition(".")[0] if compression(path) else path)


def _last_suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


@contextmanager
def beam_files(url: str) -> Iterator[Any]:
    """Beam's FileSystems, with its complaints about `url` put plainly."""
    from apache_beam.io.filesystems import FileSystems

    try:
        FileSystems.get_filesystem(url)
    except ValueError:
        remedy = "install ssm-bakeoff[gcp] for gs:// or ssm-bakeoff[aws] for s3://, or download it"
        raise BakeoffError("Beam has no file system for this URL", remedy, url) from None
    try:
        yield FileSystems
    except Exception as error:  # each cloud's client raises its own types
        raise BakeoffError(
            f"cannot be read ({error})", "check the URL and your access to it", url
        ) from error


def stored_size(path: str) -> int:
    if not is_url(path):
        return Path(path).stat().st_size
    with beam_files(path) as files:
        return int(files.get_filesystem(path).size(path))


def open_stored(path: str) -> BinaryIO:
    """The bytes as they are stored. The stream can seek."""
    if not is_url(path):
        return Path(path).open("rb")
    with beam_files(path) as files:
        return cast(BinaryIO, files.open(path, compression_type="uncompressed"))


def open_bytes(path: str) -> BinaryIO:
    """The content. The stream can seek unless the file is compressed."""
    codec = compression(path)
    return io.BufferedReader(_Unpacked(path, codec)) if codec else open_stored(path)


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Names the file in whatever goes wrong while it is read."""
    try:
        yield
    except BakeoffError as error:
        file = error.file or path
        raise BakeoffError(error.problem, error.remedy, file, error.row, error.column) from None
    except (OSError, EOFError, UnicodeError, pa.ArrowException, _BAD_DEFLATE) as error:
        if isinstance(error, OSError) and error.errno:
            remedy = "check the path and its permissions"
            raise BakeoffError(f"cannot be read ({error.strerror})", remedy, path) from error
        detail = str(error).strip().partition("\n")[0]
        raise BakeoffError(f"cannot be read ({detail})", DAMAGED, path) from error


def check_expansion(unpacked: int, stored: int) -> None:
    if unpacked > EXPANSION_ALLOWANCE_BYTES + MAX_EXPANSION * stored:
        problem = f"unpacks to more than {MAX_EXPANSION} times its size"
        raise BakeoffError(problem, "if it really is a log, save it without compression")


class _Unpacked(io.RawIOBase):
    """A compressed file's content, up to the limit on expansion."""

    def __init__(self, path: str, codec: str) -> None:
        self._stored = open_stored(path)
        self._stream: Any = (
            cast(Any, igzip).open(self._stored)  # over twice as fast as zlib
            if codec == "gzip"
            else pa.CompressedInputStream(self._stored, codec)
        )
        self._unpacked = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(memoryview(buffer)[:MIB])
        self._unpacked += count
        check_expansion(self._unpacked, self._stored.tell())
        return count

    def close(self) -> None:
        if hasattr(self, "_stream"):
            self._stream.close()
            self._stored.close()
        super().close()
