"""JSON Lines files."""

import codecs
from dataclasses import dataclass

from ..batch import Batch, Wanted
from .base import Log
from .json_rows import Keys, parse_lines
from .limits import MAX_LINE_BYTES
from .lines import HEAD_BYTES, LineLog, open_text, read_head, too_long
from .storage import stored_size


@dataclass(frozen=True, kw_only=True)
class JsonLinesLog(LineLog):
    wanted: Wanted
    keys: Keys

    def parse(self, data: bytes | memoryview) -> Batch:
        return parse_lines(data, self.keys, self.wanted)


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    head, encoding = read_head(path)
    if len(head) == HEAD_BYTES and head.count(b"\n") < 4:
        with open_text(path, encoding) as stream:
            head = b"".join(stream.readline(MAX_LINE_BYTES) for _ in range(4))
        if b"\n" not in head[:MAX_LINE_BYTES] and len(head) >= MAX_LINE_BYTES:
            raise too_long(1)
    text = head.removeprefix(codecs.BOM_UTF8)
    keys = Keys.sample(text, wanted)
    return JsonLinesLog(
        path=path,
        columns=keys.seen,
        fixed_columns=False,
        size=stored_size(path),
        encoding=encoding,
        start=len(head) - len(text),
        row_bytes=len(text) // (text.count(b"\n") + 1) + 1,
        wanted=dict(wanted),
        keys=keys,
    )
