"""Finding the header of delimited text, below any titles, and the delimiter that it uses."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from statistics import median_low

from ..batch import Wanted
from .names import fold

DELIMITERS = ",;\t|"
_SAMPLE_LINES = 60


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: list[str]
    lines: int  # up to and including the header
    size: int  # bytes in those lines
    sample: list[list[str]]  # the rows that follow
    spaced: bool  # spaces follow each delimiter


def find_header(head: bytes, wanted: Wanted) -> Header | None:
    """The header among a file's first lines, or None if they are blank."""
    text = head.removeprefix(codecs.BOM_UTF8)
    raw = text.splitlines(keepends=True)[:_SAMPLE_LINES]
    lines = [line.decode(errors="replace") for line in raw]
    delimiters = DELIMITERS
    if lines and (declared := re.fullmatch(r'"?sep=([\t -~])"?[,;\t]*\s*', lines[0], re.I)):
        delimiters, lines[0] = declared[1], "\n"
    names = _folded(tuple(wanted))
    # Thousands of files may share a first line that is plainly the header.
    usual = _usual_delimiter(lines[0], names) if lines else None
    present = usual or [each for each in delimiters if any(each in line for line in lines)]
    best, best_merit = None, (-1, -1)
    for delimiter in present or delimiters[0]:
        rows = list(_rows(lines, delimiter))
        at = 0 if usual and rows else header_row([cells for cells, _ in rows], wanted)
        if at is None:
            continue
        cells, count = rows[at]
        if spaced := _is_spaced(lines[count - 1], delimiter):
            rows = list(_rows(lines, delimiter, spaced))
            cells = next((row for row, end in rows if end == count), cells)
        merit = (_known(cells, names), len(cells))
        if merit > best_merit:
            size = len(head) - len(text) + sum(map(len, raw[:count]))
            sample = [row for row, end in rows if end > count]
            best, best_merit = Header(delimiter, cells, count, size, sample, spaced), merit
    return best


def header_row(rows: Sequence[Sequence[str]], wanted: Wanted) -> int | None:
    """Which of a table's first rows names its columns.

    The one with the most wanted names, if two or more; else the first that is as full as most.
    """
    names = _folded(tuple(wanted))
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    if not any(filled):
        return None
    usual = median_low(count for count in filled if count)
    first_full = next(at for at, count in enumerate(filled) if count >= usual)
    known = [_known(row, names) for row in islice(rows, first_full + 5)]
    return known.index(max(known)) if max(known) >= 2 else first_full


@lru_cache(maxsize=16)
def _folded(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(fold, names))


@lru_cache(maxsize=16)
def _usual_delimiter(line: str, names: frozenset[str]) -> str | None:
    return next((each for each in DELIMITERS if _known(line.split(each), names) >= 4), None)


def _is_spaced(line: str, delimiter: str) -> bool:
    _, *others = line.rstrip(f"\r\n {delimiter}").split(delimiter)
    return bool(others) and all(name.startswith(" ") for name in others)


def _known(cells: Sequence[str], names: frozenset[str]) -> int:
    return len({fold(cell) for cell in cells if len(cell) < 200} & names)


def _rows(
    lines: list[str], delimiter: str, spaced: bool = False
) -> Iterator[tuple[list[str], int]]:
    """Rows, each with the count of lines up to its end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced)
    with suppress(csv.Error):  # a field past the module's size limit ends the sample
        for cells in reader:
            yield cells, reader.line_num
