"""Output files, which appear whole or not at all."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ssm_transforms.errors import BakeoffError


class Draft:
    """A hidden folder whose files are about to be published."""

    def __init__(self, folder: str) -> None:
        self.folder = folder.rstrip("/")
        self.hidden = f"{self.folder}/.draft-{uuid.uuid4().hex}"
        self.names: list[str] = []

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        self.names.append(name)
        with writing(self.folder), create(f"{self.hidden}/{name}") as file:
            yield file

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            with self.open(name) as file:
                file.write(content)


@contextmanager
def publishing(folder: str) -> Iterator[Draft]:
    """Moves the draft's files into `folder` if the block succeeds, and leaves nothing if not."""
    draft = Draft(folder if "://" in folder else str(Path(folder).absolute()))
    local = "://" not in folder
    if not local:
        from ssm_transforms.ledger.formats.storage import beam_files

        with beam_files(folder):  # refuses a URL that no file system serves
            pass
    created = local and not Path(folder).exists()
    try:
        if local:
            with writing(folder):
                Path(draft.hidden).mkdir(parents=True)
        yield draft
        with writing(folder):
            moves = [(f"{draft.hidden}/{name}", f"{draft.folder}/{name}") for name in draft.names]
            if not local:
                _file_systems().rename(*map(list, zip(*moves, strict=True)))
            else:
                if taken := [target for _, target in moves if Path(target).is_dir()]:
                    raise BakeoffError("is a folder", "remove it, or give another --out", taken[0])
                for source, target in moves:
                    Path(source).replace(target)
    finally:
        remove_folder(draft.hidden)
        if created:
            with suppress(OSError):
                Path(folder).rmdir()  # only if it is still empty


@contextmanager
def published(path: str) -> Iterator[IO[bytes]]:
    """As `publishing`, for one file."""
    folder, name = os.path.split(path)
    with publishing(folder or ".") as draft, draft.open(name) as file:
        yield file


def temporary_folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="ssm-bakeoff-", ignore_cleanup_errors=True)


@contextmanager
def writing(place: str) -> Iterator[None]:
    failures = Exception if "://" in place else OSError  # each cloud's client has its own types
    try:
        yield
    except BakeoffError:
        raise
    except failures as error:
        problem = f"cannot be written ({getattr(error, 'strerror', None) or error})"
        remedy = "check --out, its permissions and its free space"
        raise BakeoffError(problem, remedy, place) from error


def create(path: str) -> IO[bytes]:
    if "://" not in path:
        return Path(path).open("wb")
    file: IO[bytes] = _file_systems().create(path, compression_type="uncompressed")
    return file


def files_in(folder: str) -> list[str]:
    if "://" not in folder:
        return sorted(map(str, Path(folder).iterdir()))
    return sorted(each.path for each in _file_systems().match([f"{folder}/*"])[0].metadata_list)


def remove_folder(folder: str) -> None:
    if "://" not in folder:
        shutil.rmtree(folder, ignore_errors=True)
        return
    with suppress(Exception):  # what stopped the job may stop this too
        if paths := files_in(folder):
            _file_systems().delete(paths)


def report_files(report: Mapping[str, Any], command: str | None = None) -> dict[str, bytes]:
    """report.json and its renderings. `command` is shown as the way to reproduce them."""
    from ssm_transforms.report.build import report_bytes
    from ssm_transforms.report.html import html_bytes
    from ssm_transforms.report.markdown import render_markdown
    from ssm_transforms.report.spreadsheet import render_csv

    return {
        "report.html": html_bytes(report, command),
        "report.md": render_markdown(report).encode(),
        "vendors.csv": render_csv(report).encode(),
        "report.json": report_bytes(report),
    }


def _file_systems() -> Any:
    from apache_beam.io.filesystems import FileSystems

    return FileSystems
