"""From a file, folder, glob or URL to the files that it stands for."""

import glob
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ...errors import BakeoffError
from .json_document import is_side_file
from .registry import FORMATS
from .storage import beam_files, is_url, suffix

_STATE = "state.avro"
# A folder with a state is the output of an earlier run, and these are the run's own files.
_WINDOWS_AND_LATE = ("windows/", "late/")
OUTPUTS = (_STATE, "report.json", "run.json", "vendors.csv", "rejects.jsonl", *_WINDOWS_AND_LATE)


def find_files(log: str) -> list[str]:
    """The files of a log, sorted. Folders are searched at any depth for known suffixes."""
    found = _find(log, lambda path: suffix(path) in FORMATS, OUTPUTS)
    if found != [log.removeprefix("file://")]:
        found = [path for path in found if suffix(path) != ".json" or not is_side_file(path)]
    if not found:
        remedy = f"name a log, or a folder that holds {', '.join(FORMATS)} files"
        raise BakeoffError("no log files found", remedy, log)
    return found


def find_states(spec: str) -> list[str]:
    """As `find_files`. The output of `live` stands for its total, which holds its windows."""
    if not (found := _find(spec, lambda path: suffix(path) == ".avro", _WINDOWS_AND_LATE)):
        raise BakeoffError("no state found", "name a state.avro, or the --out of a run", spec)
    return found


def _find(spec: str, wanted: Callable[[str], bool], outputs: tuple[str, ...]) -> list[str]:
    spec = spec.removeprefix("file://")
    files, folders = _remote(spec) if is_url(spec) else _local(spec)
    if files != [spec]:
        # What a pattern matched. If that includes logs, the notes and markers beside them go.
        files = [path for path in files if not is_hidden(path.rpartition("/")[2])]
        files = list(filter(wanted, files)) or ([] if folders else files)
    for folder, paths in folders.items():
        names = {path.removeprefix(folder) for path in paths}
        runs = (name.removesuffix(_STATE) for name in names if name.rpartition("/")[2] == _STATE)
        own = {run + output for run in runs for output in outputs}
        own_folders = tuple(name for name in own if name.endswith("/"))
        files += [
            folder + name
            for name in names - own
            if wanted(name) and not name.startswith(own_folders)
            if not any(map(is_hidden, name.split("/")))
        ]
    return sorted(set(files))


def _local(spec: str) -> tuple[list[str], dict[str, list[str]]]:
    """The files that are named, and all the files of each folder that is."""
    if Path(spec).exists():
        if not Path(spec).is_file() and not Path(spec).is_dir():
            raise BakeoffError("is not a regular file", "save the stream to a file first", spec)
        matches = [spec]
    elif glob.has_magic(spec):
        matches = glob.glob(spec, recursive=True)  # noqa: PTH207 (Path.glob is only relative)
    else:
        raise BakeoffError("no such file or folder", "check the path", spec)
    folders = [] if "**" in spec else [path for path in map(Path, matches) if path.is_dir()]
    files = [match for match in matches if Path(match).is_file()]
    return files, {f"{path}/" if path.parts else "": list(_walk(path)) for path in folders}


def _walk(folder: Path) -> Iterable[str]:
    def refuse(error: OSError) -> None:
        problem = f"cannot be listed ({error.strerror})"
        raise BakeoffError(problem, "check its permissions", error.filename)

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        again = (real := Path(parent).resolve()) in seen  # links can form a loop
        seen.add(real)
        folders[:] = [] if again else sorted(name for name in folders if not is_hidden(name))
        yield from () if again else (Path(parent, name).as_posix() for name in files)


def _remote(url: str) -> tuple[list[str], dict[str, list[str]]]:
    folder = url.rstrip("/") + "/"
    with beam_files(url) as files:

        def listed(pattern: str) -> list[str]:
            paths = (entry.path for entry in files.match([pattern])[0].metadata_list)
            return [path for path in paths if not path.endswith("/")]

        named = listed(url) if url != folder else []
        return named, {} if named or glob.has_magic(url) else {folder: listed(folder + "**")}


def is_hidden(name: str) -> bool:
    # Hadoop and Spark mark their side files with _, and Excel its lock files with ~$.
    return name.startswith((".", "_", "~$"))
