"""Files in the output folder, which may be local or at a URL that Beam's file systems know."""

import contextlib
import json
import os
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

from ssm_transforms.core.windows import iso_utc
from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.durable import sync_folder
from ssm_transforms.ledger.formats.storage import beam_files, is_url, open_stored

from ..outputs import create

PRIVATE = ".live"  # what a restart needs; hidden, so that no reader takes it for a log
_DRAFTS = f"{PRIVATE}/drafts"
T = TypeVar("T")


@dataclass(frozen=True)
class Store:
    root: str

    @property
    def local(self) -> bool:
        return not is_url(self.root)

    def path(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name}"

    def exists(self, name: str) -> bool:
        path = self.path(name)
        with self.explained(name):
            if self.local:
                return Path(path).exists()
            with beam_files(path) as files:
                return bool(files.exists(path))

    def read(self, name: str) -> bytes | None:
        return self.read_with(name, lambda file: file.read())

    def read_json(self, name: str) -> Any:
        """None if it is missing, or was not durable and a power cut left it empty or zeroed."""
        try:
            return json.loads(self.read(name) or b"")
        except (json.JSONDecodeError, UnicodeDecodeError):
            return None

    def read_with(self, name: str, parse: Callable[[IO[bytes]], T]) -> T | None:
        """None if there is no such file."""
        with self.explained(name), contextlib.suppress(FileNotFoundError):
            if self.local or self.exists(name):
                with open_stored(self.path(name)) as file:
                    return parse(file)
        return None

    def write(self, name: str, *parts: bytes, durable: bool = True, replace: bool = True) -> bool:
        """The file appears whole or not at all. A durable one outlives a power cut.

        False if it exists and must not be replaced.
        """
        if not replace and self.exists(name):
            return False
        with self.explained(name):
            if not self.local:
                with create(self.path(name)) as remote:  # it appears when it is closed
                    remote.write(b"".join(parts))
                return True
            path, draft = Path(self.path(name)), Path(self.path(_DRAFTS), secrets.token_hex(8))
            for folder in (path.parent, draft.parent):
                folder.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    file.writelines(parts)
                    if durable:
                        _sync(file)
                (os.replace if replace else os.link)(draft, path)
            except FileExistsError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            if durable:
                sync_folder(path.parent)
            return True

    def append(self, name: str, size: int, data: bytes) -> None:
        """Write `data` after the first `size` bytes. Repeating it after a crash is harmless.

        Objects cannot grow, so at a URL `a.jsonl` is a series of `a-<size>.jsonl`.
        """
        if not self.local:
            stem, _, suffix = name.rpartition(".")
            self.write(f"{stem}-{size:015}.{suffix}", data)
            return
        path = Path(self.path(name))
        with self.explained(name):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.truncate(min(size, file.tell()))
                file.write(data)
                _sync(file)

    def delete(self, names: list[str]) -> None:
        with self.explained(PRIVATE):
            for name in names:
                if self.local:
                    Path(self.path(name)).unlink(missing_ok=True)
                elif self.exists(name):
                    with beam_files(self.path(name)) as files:
                        files.delete([self.path(name)])

    def drop_drafts(self) -> None:
        """Delete what a killed process was writing."""
        if self.local:
            self.delete([f"{_DRAFTS}/{each.name}" for each in Path(self.path(_DRAFTS)).glob("*")])

    @contextlib.contextmanager
    def explained(self, name: str) -> Iterator[None]:
        failures = OSError if self.local else Exception  # each cloud's client has its own types
        try:
            yield
        except BakeoffError:
            raise
        except failures as error:
            raise BakeoffError(
                getattr(error, "strerror", None) or str(error),
                "free some space or mend access, then repeat the command: nothing is lost",
                file=self.path(name),
            ) from error


def window_stem(start_s: int) -> str:
    """The name of a window's files, such as 20260921T140000Z."""
    return iso_utc(start_s).replace("-", "").replace(":", "")


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
