"""Excel workbooks.

openpyxl streams a sheet. Calamine is faster, but it holds the whole sheet and a copy of the text
for every cell, so that a workbook of under 1 MB can take gigabytes.
"""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import openpyxl

from ...errors import BakeoffError
from ..batch import Batch, Kind, Wanted
from .archives import Limit, open_zip
from .base import EmptyLog, Log, Split
from .header import header_row
from .limits import MIB
from .names import fold, match
from .numbers import decimal_mark
from .storage import open_stored, reading, stored_size
from .values import excerpt, make_batch

# Tighter than for other formats: XML is slow to parse, and workbooks shrink only 5 to 20 times.
LIMIT = Limit(allowance=8 * MIB, expansion=100, ceiling=1024 * MIB)
MAX_SHEET_ROWS = 1 << 20  # Excel's own limit
SHEET = "sheet"  # the column that holds the sheet's name

_KIND = "an Excel workbook"
_REMEDY = "save it again as .xlsx without a password, or as CSV"
_SAMPLE_ROWS = 60
_BATCH_ROWS = 1 << 13
_STORED_ROW_BYTES = 50

Row = tuple[int, Sequence[object]]  # its number on the sheet, and its cells


@dataclass(frozen=True)
class Sheet:
    title: str
    header: int  # the row's number
    names: list[str]
    places: dict[str, int]  # wanted name -> position in a row
    decimal: str  # of numbers that were typed as text
    # What the first rows show. A summary has no ids, or one row for each vendor or group.
    is_empty: bool
    has_ids: bool
    repeats_labels: bool


@dataclass(frozen=True, kw_only=True)
class WorkbookLog(Log):
    wanted: Wanted
    sheets: list[Sheet]

    def splits(self) -> list[Split]:
        size = stored_size(self.path)
        rows = size // _STORED_ROW_BYTES
        return [WorkbookSplit(path=self.path, index=0, size=size, rows=rows, log=self)]


@dataclass(frozen=True, kw_only=True)
class WorkbookSplit(Split):
    log: WorkbookLog

    def read(self) -> Iterator[Batch]:
        span = 0
        with reading(self.path), _workbook(self.path) as book:
            for sheet in self.log.sheets:
                above = span
                rows = _filled_rows(book[sheet.title], sheet.header + 1, len(sheet.names))
                while chunk := _take(rows, _BATCH_ROWS):
                    span = above + chunk[-1][0]
                    numbers = np.array([above + number for number, _ in chunk])
                    raw = _columns(chunk, sheet, self.log.wanted)
                    yield make_batch(raw, self.log.wanted, numbers, span, decimal=sheet.decimal)


def open_log(path: str, wanted: Wanted, scorer: str | None = None) -> Log:
    with open_zip(path, _KIND, _REMEDY, LIMIT), _workbook(path) as book:
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if not visible:
            raise BakeoffError("has no visible sheet that can be read", _REMEDY)
        tables = [table for sheet in visible if (table := _table(sheet, wanted))]
    if not tables:
        return EmptyLog(path=path)
    sheets = _logs_among(tables, path)
    if len(sheets) > 1:
        _refuse_summaries(sheets, by_sheet=SHEET in map(fold, wanted))
    names = (name for sheet in sheets for name in sheet.names if name.strip())
    return WorkbookLog(
        path=path, columns=tuple(dict.fromkeys((*names, SHEET))), wanted=dict(wanted), sheets=sheets
    )


def _table(sheet: Any, wanted: Wanted) -> Sheet | None:
    rows = _take(_filled_rows(sheet), _SAMPLE_ROWS)
    texts = [["" if cell is None else str(cell) for cell in cells] for _, cells in rows]
    at = header_row(texts, wanted)
    if at is None:
        return None
    names = texts[at]
    while not names[-1].strip():
        names.pop()
    places = {name: names.index(found) for name, found in match(wanted, names).items()}
    body = [[*row, *[None] * len(names)] for _, row in rows[at + 1 :]]

    def cells(kind: Kind) -> list[tuple[object, ...]]:
        chosen = [place for name, place in places.items() if wanted[name] is kind]
        return [tuple(row[place] for place in chosen) for row in body]

    spelt = [cell for row in cells(Kind.NUMBER) for cell in row if isinstance(cell, str)]
    return Sheet(
        sheet.title,
        rows[at][0],
        names,
        places,
        decimal_mark(spelt, "."),
        is_empty=not body,
        has_ids=2 * sum(any(map(_filled, row)) for row in cells(Kind.TEXT)) > len(body),
        repeats_labels=len(set(cells(Kind.LABEL))) < len(body),
    )


def _logs_among(tables: list[Sheet], path: str) -> list[Sheet]:
    """The sheets with the most wanted columns. Notes and summaries have far fewer."""
    best = max(tables, key=lambda table: len(table.places))
    for table in tables:
        lacks = ", ".join(name for name in best.places if name not in table.places)
        if lacks and len(table.places) > max(1, len(best.places) / 2):
            raise BakeoffError(
                f"sheet {table.title!r} looks like a log, but lacks {lacks} of {best.title!r}",
                "give both the same columns, or hide the sheet that is not a log",
            )
        if lacks and len(table.places) > 1:
            message = "%s: sheet %r is not read, because it lacks %s"
            logging.getLogger(__name__).warning(message, path, table.title, lacks)
    return [table for table in tables if table.places.keys() == best.places.keys()]


def _refuse_summaries(sheets: list[Sheet], by_sheet: bool) -> None:
    """Sheets with the same columns are pooled only if none of them could be a summary."""
    sheets = [sheet for sheet in sheets if not sheet.is_empty]
    some_have_ids = any(sheet.has_ids for sheet in sheets)
    some_repeat = any(sheet.repeats_labels for sheet in sheets)
    if doubtful := [
        repr(sheet.title)
        for sheet in sheets
        if (some_have_ids and not sheet.has_ids) or (some_repeat and not sheet.repeats_labels)
    ]:
        problem = f"sheet {', '.join(doubtful)} has the log's columns, but looks like a summary"
    elif len(sheets) > 1 and not some_have_ids and not by_sheet:
        titles = ", ".join(repr(sheet.title) for sheet in sheets)
        problem = f"sheets {titles} have the same columns, and no req_id tells a log from a summary"
    else:
        return
    raise BakeoffError(
        problem, "hide any summary, and if several logs remain, put them on one sheet"
    )


def _columns(rows: list[Row], sheet: Sheet, wanted: Wanted) -> dict[str, list[object]]:
    raw = {name: [cells[place] for _, cells in rows] for name, place in sheet.places.items()}
    for name, kind in wanted.items():
        if name not in raw and fold(name) == SHEET:
            raw[name] = [sheet.title] * len(rows)
        elif name in raw and kind is Kind.NUMBER and sheet.decimal != ".":
            # Beside the text 1,5 a true 1.234 must not be taken for thousands.
            raw[name] = [f"{cell:.17e}" if type(cell) is float else cell for cell in raw[name]]
    return raw


def _filled_rows(sheet: Any, first: int = 1, width: int | None = None) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers declare too few rows, and openpyxl would stop there
    rows = sheet.iter_rows(min_row=first, max_col=width, values_only=True)
    for number, cells in enumerate(rows, first):
        if number > MAX_SHEET_ROWS:
            raise BakeoffError(f"has a sheet of over {MAX_SHEET_ROWS:,} rows", "save it as CSV")
        if cells.count(None) < len(cells) and any(_filled(cell) for cell in cells):
            yield number, cells


def _filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _take(rows: Iterator[Row], count: int) -> list[Row]:
    with _parsing():
        return list(islice(rows, count))


@contextmanager
def _workbook(path: str) -> Iterator[Any]:
    with open_stored(path) as stored:
        with _parsing():
            book = openpyxl.load_workbook(stored, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield book


@contextmanager
def _parsing() -> Iterator[None]:
    """openpyxl warns of features that it would not save, and has no error type of its own."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except BakeoffError:
        raise
    except Exception as error:
        detail = excerpt(error).partition("\n")[0]
        raise BakeoffError(f"cannot be read as {_KIND} ({detail})", _REMEDY) from error
