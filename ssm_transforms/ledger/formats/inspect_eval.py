"""Inspect AI's .eval files: a zip of a header, a JSON file for each sample, and their summaries.

Inspect's own library would read them too, but it brings dozens of packages with it.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, cast

from ...errors import BakeoffError
from ..batch import Wanted
from .archives import Limit, ZipFile, open_zip
from .base import Log
from .inspect_log import inspect_log, is_header
from .json_stream import Item, dig, json_stream
from .limits import EXPANSION_ALLOWANCE_BYTES, MAX_EXPANSION
from .storage import DAMAGED

_KIND = "an Inspect AI log"
_HEADERS = ("header.json", "_journal/start.json")  # a run that did not end has only the second
_SUMMARIES = "summaries.json"
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(/sample)?\.json", re.DOTALL)
_LIMIT = Limit(EXPANSION_ALLOWANCE_BYTES, MAX_EXPANSION)
_open_zip = partial(open_zip, kind=_KIND, remedy=DAMAGED, limit=_LIMIT)


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    with _open_zip(path) as archive:
        names = set(archive.namelist())
        header = next((_member(archive, name).value for name in _HEADERS if name in names), None)
    if not header or not is_header(header):
        raise BakeoffError(f"is a zip file, but not {_KIND}", "name the log that Inspect wrote")
    # Summaries spare us the transcripts. Older ones lack times, and none marks invalid samples.
    first = next(_summaries(path), None) if _SUMMARIES in names else None
    brief = first and dig(first.value, "started_at") and not header.get("invalidated")
    source = partial(_summaries if brief else _samples, path)
    return inspect_log(path, wanted, scorer, source, header)


def _summaries(path: str) -> Iterator[Item]:
    with _open_zip(path) as archive, json_stream(_open(archive, _SUMMARIES)) as stream:
        yield from stream.items()
        stream.end()


def _samples(path: str) -> Iterator[Item]:
    with _open_zip(path) as archive:
        # A sample that ran again is stored again under its name, and the last copy counts.
        for name in filter(_SAMPLE.fullmatch, dict.fromkeys(archive.namelist())):
            yield _member(archive, name)


def _member(archive: ZipFile, name: str) -> Item:
    try:
        with json_stream(_open(archive, name)) as stream:
            item = stream.item()
            stream.end()
    except BakeoffError as error:
        raise BakeoffError(f"in {name!r}, {error.problem}", error.remedy) from None
    return item


def _open(archive: ZipFile, name: str) -> BinaryIO:
    return cast(BinaryIO, archive.open(name))
