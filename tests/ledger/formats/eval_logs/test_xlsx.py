import zipfile
from datetime import UTC, datetime

import pytest
import xlsxwriter

from ssm_transforms.errors import BakeoffError
from tests.ledger.formats.eval_logs.reading import column, faults, rows

NOON = datetime(2026, 9, 21, 12, 0, 5)
HEADER = ["iso_utc", "vendor", "req_id", "RSI", "tokens"]
BODY = [[NOON, "a", 7, 0.5, 1200], [NOON, "b", 7, -0.25, 80]]
READ = [
    (NOON.replace(tzinfo=UTC), "a", "7", 0.5, 1200),
    (NOON.replace(tzinfo=UTC), "b", "7", -0.25, 80),
]
SHEET_XML = "xl/worksheets/sheet1.xml"


@pytest.fixture
def workbook(tmp_path):
    def write(sheets, hidden=(), **options):
        options |= {"default_date_format": "dd/mm/yy hh:mm"}
        with xlsxwriter.Workbook(tmp_path / "log.xlsx", options) as book:
            for title, table in sheets.items() if isinstance(sheets, dict) else [("Log", sheets)]:
                sheet = book.add_worksheet(title)
                for number, cells in enumerate(table):
                    sheet.write_row(number, 0, cells)
                if title in hidden:
                    sheet.hide()
        return tmp_path / "log.xlsx"

    return write


def edited(path, old, new):
    """The workbook, with a change to the XML of its first sheet."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[SHEET_XML]
    parts[SHEET_XML] = parts[SHEET_XML].replace(old, new)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return path


TABLES = {
    "clean": [HEADER, *BODY],
    "titles": [["Bake-off"], ["Exported", NOON], [], HEADER, *BODY],
    "empty rows": [HEADER, [], BODY[0], [" "], BODY[1], [], [" ", " "]],
    "header case": [["ISO UTC", " Vendor", "Req\nID", "rsi", "Tokens "], *BODY],
    "indented": [[None, None, *cells] for cells in (HEADER, *BODY)],
    "notes aside": [HEADER, *BODY, [None] * 8 + ["check this"]],
    "typed as text": [
        HEADER,
        ["2026-09-21T14:00:05+02:00", "a", "7", "0.5", "1200"],
        ["21 Sep 2026 12:00:05", "b", "7", "-0.25", 80],
    ],
    "decimal commas": [HEADER, [NOON, "a", 7, "0,5", "1200"], [NOON, "b", 7, "-0,25", 80]],
}


@pytest.mark.parametrize("name", TABLES)
def test_sheets_as_people_keep_them(workbook, name):
    path = workbook(TABLES[name])
    assert rows(path, *HEADER) == READ
    assert faults(path) == []


@pytest.mark.parametrize("option", ["date_1904", "constant_memory"])
def test_other_ways_to_store_dates_and_text(workbook, option):
    assert rows(workbook([HEADER, *BODY], **{option: True}), *HEADER) == READ


def test_a_true_number_among_decimal_commas_is_not_thousands(workbook):
    assert column(workbook([["vendor", "m"], ["a", "1,5"], ["b", 1.234]]), "m") == [1.5, 1.234]


def test_bad_cells_are_named_by_their_row_on_the_sheet(workbook):
    path = workbook([["Title"], HEADER, BODY[0], [], [46286.5, "b", 7, "high"]])
    assert set(faults(path)) == {(5, "iso_utc", "46286.5"), (5, "RSI", "high")}


def test_formulas_give_their_saved_values(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["vendor", "RSI"])
        for number, value in enumerate([0.5, True, "#N/A", "#DIV/0!"], 1):
            sheet.write(number, 0, "a")
            sheet.write_formula(number, 1, "=X1", None, value)
        sheet.write("XFD1048576", "a stray cell")
    assert column(tmp_path / "log.xlsx", "RSI") == [0.5, 1, None, None]


def test_alike_sheets_are_read_together_and_others_left(workbook, caplog):
    sheets = {
        "Notes": [["Scores by vendor"]],
        "Monday": [HEADER, BODY[0]],
        "Summary": [["vendor", "RSI"], ["a", 0.9]],
        "Tuesday": [["Title"], HEADER[::-1], BODY[1][::-1]],
        "Old": [HEADER, *BODY],
        "Blank": [],
    }
    path = workbook(sheets, hidden=["Old"])
    assert rows(path, *HEADER) == READ
    assert rows(path, "sheet", "row") == [("Monday", 2), ("Tuesday", 5)]
    assert "'Summary' is not read" in caplog.text


SCORES = [["a", 0.1], ["a", 0.3], ["b", 0.5], ["b", 0.7]]
PLAIN = [["vendor", "RSI"], *SCORES]
WITH_IDS = [["vendor", "RSI", "req_id"], *([*row, at % 2] for at, row in enumerate(SCORES))]


@pytest.mark.parametrize(
    ("log", "summary", "message"),
    [
        (PLAIN, [["a", 0.2], ["b", 0.6]], "sheet 'Means' .* looks like a summary"),
        (PLAIN, [["a", 0.2], ["a", 0.3]], "sheets 'Log', 'Means' have the same columns"),
        (WITH_IDS, [["a", 0.2], ["a", 0.3]], "sheet 'Means' .* looks like a summary"),
        (WITH_IDS, [["a", 0.2, "all"], ["b", 0.6, "all"]], "sheet 'Means' .* looks like a summary"),
    ],
)
def test_a_summary_with_the_columns_of_the_log_is_not_pooled(workbook, log, summary, message):
    sheets = {"Log": log, "Means": [log[0], *summary]}
    with pytest.raises(BakeoffError, match=f"{message}.*hide any summary"):
        rows(workbook(sheets), "RSI")
    assert column(workbook(sheets, hidden=["Means"]), "RSI") == [0.1, 0.3, 0.5, 0.7]


def test_sheets_without_ids_are_read_if_the_job_tells_them_apart(workbook):
    path = workbook({"a": [["RSI"], [0.1], [0.3]], "b": [["RSI"], [0.5], [0.7]], "c": [["RSI"]]})
    assert rows(path, "sheet", "RSI") == [("a", 0.1), ("a", 0.3), ("b", 0.5), ("b", 0.7)]


def test_a_sheet_that_is_nearly_a_log_is_neither_dropped_nor_mixed_in(workbook):
    path = workbook({"Monday": [HEADER, BODY[0]], "Tuesday": [HEADER[:4], BODY[1][:4]]})
    with pytest.raises(BakeoffError, match="'Tuesday' looks like a log, but lacks tokens"):
        rows(path, "RSI")


def test_rows_beyond_the_declared_size_are_read(workbook):
    assert rows(edited(workbook([HEADER, *BODY]), b'ref="A1:E3"', b'ref="A1"'), *HEADER) == READ


def test_a_sheet_longer_than_a_batch(workbook):
    path = workbook([["vendor", "m"], *(["a", at] for at in range(9000))])
    assert rows(path, "row", "m") == [(at + 2, at) for at in range(9000)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"</sheetData>", b"", "cannot be read as an Excel workbook"),
        (b"<v>0.5</v>", b"<v>half</v>", "cannot be read as an Excel workbook"),
        (b'<row r="3"', b'<row r="4000000000"', "over 1,048,576 rows"),
        (b"<sheetData>", b"<sheetData>" + b"<row/>" * 3_000_000, "unpacks to more than"),
    ],
    ids=range(4),
)
def test_damaged_and_outsize_workbooks_are_refused(workbook, old, new, message):
    with pytest.raises(BakeoffError, match=rf"log\.xlsx: .*{message}"):
        rows(edited(workbook([HEADER, *BODY]), old, new), "RSI")


def test_a_file_that_is_no_zip_such_as_one_with_a_password(tmp_path):
    (tmp_path / "log.xlsx").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    with pytest.raises(BakeoffError, match="without a password"):
        rows(tmp_path / "log.xlsx", "RSI")
