"""From a file, folder, glob or URL to the files that it stands for."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from ...errors import BakeoffError
from .json_document import is_side_file
from .registry import FORMATS
from .storage import beam_files, is_url, suffix

# A folder that holds both of these is the output of an earlier run.
_OUTPUT_MARKS = ("report.json", "state.avro")


def find_files(log: str) -> list[str]:
    """The files of a log, sorted. Folders are searched at any depth for known suffixes."""
    found = _remote(log) if is_url(log) else _local(log)
    if found != [log.removeprefix("file://")]:
        found = [path for path in found if suffix(path) != ".json" or not is_side_file(path)]
    if not found:
        remedy = f"name a log, or a folder that holds {', '.join(FORMATS)} files"
        raise BakeoffError("no log files found", remedy, log)
    return sorted(set(found))


def _local(log: str) -> list[str]:
    path = Path(log)
    if path.is_file():
        return [log]
    if path.is_dir():
        return _logs_among(_walk(path), f"{path}/" if path.parts else "")
    if path.exists():
        raise BakeoffError("is not a regular file", "save the stream to a file first", log)
    if not glob.has_magic(log):
        raise BakeoffError("no such file or folder", "check the path", log)
    matches = glob.glob(log, recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    files = [match for match in matches if Path(match).is_file()]
    if "**" not in log:
        for folder in (Path(match) for match in matches if Path(match).is_dir()):
            files += _logs_among(_walk(folder), f"{folder}/")
    return _without_markers(files)


def _walk(folder: Path) -> Iterable[str]:
    def refuse(error: OSError) -> None:
        problem = f"cannot be listed ({error.strerror})"
        raise BakeoffError(problem, "check its permissions", error.filename)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _hidden(name)]
        yield from (Path(parent, name).as_posix() for name in files)


def _remote(url: str) -> list[str]:
    if url.startswith("file://"):
        return _local(url.removeprefix("file://"))
    folder = url.rstrip("/") + "/"
    with beam_files(url) as files:

        def listed(pattern: str) -> list[str]:
            paths = (entry.path for entry in files.match([pattern])[0].metadata_list)
            return [path for path in paths if not path.endswith("/")]

        if glob.has_magic(url):
            return _without_markers(listed(url))
        return (url != folder and listed(url)) or _logs_among(listed(folder + "**"), folder)


def _hidden(name: str) -> bool:
    # Hadoop and Spark mark their side files with _, and Excel its lock files with ~$.
    return name.startswith((".", "_", "~$"))


def _without_markers(paths: list[str]) -> list[str]:
    """What a pattern matched. If that includes logs, the notes and markers beside them go."""
    visible = [path for path in paths if not _hidden(path.rpartition("/")[2])]
    return [path for path in visible if suffix(path) in FORMATS] or visible


def _logs_among(paths: Iterable[str], folder: str) -> list[str]:
    names = {path.removeprefix(folder) for path in paths}
    first, second = _OUTPUT_MARKS
    parents = (name.removesuffix(first) for name in names if name.rpartition("/")[2] == first)
    outputs = tuple(parent for parent in parents if parent + second in names)
    return [
        folder + name
        for name in names
        if suffix(name) in FORMATS
        and not name.startswith(outputs)
        and not any(map(_hidden, name.split("/")))
    ]
