"""JSON Lines, from files and from bytes."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..batch import Batch, Fault, Wanted
from .base import Log
from .limits import MAX_LINE_BYTES
from .lines import HEAD_BYTES, LineLog, open_text, read_head, too_long
from .records import NOT_AN_OBJECT, leaves, read_records
from .scan import in_bulk
from .storage import stored_size
from .values import excerpt, in_order

_SAMPLE_LINES = 32
_DECODER = json.JSONDecoder(strict=False)  # a raw tab in a prompt does no harm


@dataclass(frozen=True, kw_only=True)
class JsonLinesLog(LineLog):
    wanted: Wanted

    def parse(self, data: bytes | memoryview) -> Batch:
        return _parse(data, self.wanted, self.size)


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    head, encoding = read_head(path)
    if len(head) == HEAD_BYTES and head.count(b"\n", 0, HEAD_BYTES // 2) < 2:
        with open_text(path, encoding) as stream:
            head = b"".join(stream.readline(MAX_LINE_BYTES) for _ in range(2))
        if b"\n" not in head[:MAX_LINE_BYTES] and len(head) >= MAX_LINE_BYTES:
            raise too_long(1)
    text = head.removeprefix(codecs.BOM_UTF8)
    sample = [_decode(line)[0] for line in text.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]]
    shapes = {tuple(record): record for record in sample if record}
    paths = dict.fromkeys(path for record in shapes.values() for path, _ in leaves(record))
    return JsonLinesLog(
        path=path,
        columns=tuple(map(".".join, paths)),
        fixed_columns=False,
        size=stored_size(path),
        encoding=encoding,
        start=len(head) - len(text),
        row_bytes=len(text) // (text.count(b"\n") + 1) + 1,
        wanted=dict(wanted),
    )


def read_json_lines(data: bytes, wanted: Wanted) -> Batch:
    """One row for each line that is not blank, numbered by its line."""
    return _parse(data.removeprefix(codecs.BOM_UTF8), wanted)


def parse_generally(data: bytes, wanted: Wanted) -> Batch:
    lines = data.removesuffix(b"\n").split(b"\n") if data else []
    rows: list[int] = []
    faults = []

    def records() -> Iterator[object]:
        for number, line in enumerate(lines, 1):
            if line.strip():
                record, reason = _decode(line)
                if reason:
                    faults.append(Fault(len(rows), None, excerpt(line), reason))
                rows.append(number)
                yield record

    batch = read_records(records(), wanted)
    faults = in_order(faults + batch.faults)
    return replace(batch, rows=np.array(rows, np.int64), span=len(lines), faults=faults)


def _parse(data: bytes | memoryview, wanted: Wanted, file_size: int = 0) -> Batch:
    if not in_bulk(len(data), file_size):
        return parse_generally(bytes(data), wanted)
    from .scan.json_lines import scan

    return scan(data, wanted, lambda rest: parse_generally(rest, wanted))


def _decode(line: bytes) -> tuple[dict[str, object], str | None]:
    """The object on a line, or an empty one and the reason."""
    try:
        # Bytes that are not UTF-8 only matter if they are in a wanted value.
        record = _DECODER.decode(line.decode(errors="surrogateescape").removeprefix("\ufeff"))
    except RecursionError:
        return {}, "nested too deeply"
    except ValueError:
        return {}, "not valid JSON; each line must hold one whole object"
    return (record, None) if isinstance(record, dict) else ({}, NOT_AN_OBJECT)
