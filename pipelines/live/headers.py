"""A CSV file's header is remembered, since few writers repeat it after a truncation."""

from typing import Any

from ssm_transforms.ledger.formats.delimited import DelimitedLog
from ssm_transforms.ledger.formats.lines import read_head
from ssm_transforms.ledger.formats.storage import reading, stored_size

from .cursor import Header
from .job import Job
from .listing import Found

_KEPT = ("columns", "places", "width", "delimiter", "spaced", "decimal", "row_bytes")


def header_of(log: DelimitedLog, found: Found) -> Header:
    shape = {name: getattr(log, name) for name in _KEPT}
    return {"log": found.unrotated, "modified": found.modified, "shape": shape}


def open_headless(found: Found, header: Header, job: Job) -> DelimitedLog | None:
    """The file under that header, if it begins with rows that fit it."""
    shape: dict[str, Any] = header["shape"] | {"columns": tuple(header["shape"]["columns"])}
    with reading(found.path):
        head, encoding = read_head(found.path)
        log = DelimitedLog(
            path=found.path,
            size=stored_size(found.path),
            encoding=encoding,
            start=0,
            wanted=dict(job.reading.wanted),
            **shape,
        )
    batch = log.parse_generally(head)
    # Truncation may cut a row in two. The first of full width is a header if it has no time.
    cut = {fault.at for fault in batch.faults if fault.column is None}
    first = next((at for at in range(len(batch)) if at not in cut), None)
    times = batch.columns.get(job.reading.layout(log, found.vendor).column("iso_utc"))
    return log if first is not None and times is not None and times[first].is_valid else None
