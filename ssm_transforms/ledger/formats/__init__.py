"""Readers: from files, tables and records to typed batches of the wanted columns."""

from .base import Log, Split
from .files import find_files
from .json_lines import read_json_lines
from .records import read_records
from .registry import open_log
from .tables import read_table

__all__ = [
    "Log",
    "Split",
    "find_files",
    "open_log",
    "read_json_lines",
    "read_records",
    "read_table",
]
