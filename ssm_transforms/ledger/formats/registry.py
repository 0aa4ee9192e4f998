"""Which module reads which kind of file."""

import re
from importlib import import_module

from ..batch import Wanted
from .base import EmptyLog, Log
from .storage import open_bytes, reading, stored_size, suffix

# Suffix -> a module of this package, imported on first use, that defines
# open_log(path, wanted, scorer) -> Log.
FORMATS = {
    ".parquet": "parquet",
    ".avro": "avro",
    ".csv": "delimited",
    ".tsv": "delimited",
    ".json": "json_document",
    ".jsonl": "json_document",
    ".ndjson": "json_document",
    ".eval": "inspect_eval",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{")


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    """Reads a file's header or footer. `scorer` chooses among the scores of an eval log."""
    with reading(path):
        if stored_size(path) == 0:
            return EmptyLog(path=path)
        module = import_module(f".{FORMATS.get(suffix(path)) or _recognise(path)}", __package__)
        log: Log = module.open_log(path, wanted, scorer)
        return log


def _recognise(path: str) -> str:
    """The module for a file whose name says nothing, such as `part-00000` or `gateway.log`."""
    with open_bytes(path) as stream:
        head = stream.read(256)
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"Obj\x01"):
        return "avro"
    return "json_document" if _JSON.match(head) else "delimited"
