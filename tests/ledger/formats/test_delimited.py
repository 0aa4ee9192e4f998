import csv
import io
import random
from itertools import accumulate

import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import lines, open_log
from ssm_transforms.ledger.formats.quoting import row_ends

pytestmark = pytest.mark.usefixtures("parser")

WANTED = {"vendor": Kind.LABEL, "req_id": Kind.TEXT, "RSI": Kind.NUMBER, "lat_ms": Kind.NUMBER}
CLEAN = "vendor,req_id,RSI,lat_ms\nCafé,007,0.5,1250\nB,008,-0.25,80.5\n"
VALUES = {"vendor": ["Café", "B"], "req_id": ["007", "008"], "RSI": [0.5, -0.25]}
VALUES |= {"lat_ms": [1250, 80.5]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line break": CLEAN.rstrip(),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands commas": CLEAN.replace("1250", '"1,250"'),
    "pipes": CLEAN.replace(",", "|"),
    "a sep= line": "sep=;\n" + EUROPEAN,
    "titles": "Bake-off,,,\nExported 21 September, 2026\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n \n\n"),
    "header spelling": CLEAN.replace("vendor,req_id,RSI", " Vendor ,Req ID,rsi"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces after commas": CLEAN.replace(",", ", ").replace("007", '"007"'),
    "a delimiter after each line": CLEAN.replace("\n", ",\n"),
}


@pytest.fixture
def read_text(tmp_path, read):
    def read_text(text):
        (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "a.csv", WANTED)

    return read_text


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(read_text, way):
    result = read_text(SAVED[way])
    assert (result.columns, result.faults) == (VALUES, [])


def test_rows_are_numbered_by_their_first_line(read_text):
    result = read_text('Title\n\nvendor,req_id,RSI,note\nA,1,0,"two\nlines"\n\nB,2,0,\nC,3,x,\n')
    assert result.rows == [4, 7, 8]
    assert result.faults == [(8, "RSI", "x", "not a number")]


@pytest.mark.parametrize("bad", ["C,9", "C,9,0.1,5,extra", 'C,"9'])
def test_a_ragged_line_costs_that_row_alone(read_text, bad):
    result = read_text(f'{CLEAN}{bad}\nD,10,0.75,1\n"E",11,0.5,1\n')
    assert result.columns["vendor"] == ["Café", "B", None, "D", "E"]
    assert [fault[:3] for fault in result.faults] == [(4, None, bad)]


def test_a_row_with_text_in_other_columns_alone_is_counted(read_text):
    assert read_text("vendor,RSI,note\nA,0.5,\n,,see above\n,,\n").rows == [2, 3]


def test_a_quote_that_is_never_closed_names_its_row(read_text):
    with pytest.raises(BakeoffError, match=r"a\.csv, row 4: a quote is never closed"):
        read_text(CLEAN + 'C,9,0.1,"5\nD,10,0.75,1\n')


def test_bytes_that_are_not_utf8_matter_only_in_wanted_fields(read_text):
    result = read_text("vendor,RSI,note\nA,0.5,café\nCafé,0.5,\n".encode("cp1252"))
    assert result.columns["vendor"] == ["A", None]
    assert result.faults == [(3, "vendor", "Caf?", "not UTF-8 text; save the file as UTF-8")]


def test_a_number_that_may_be_fraction_or_thousands_is_not_guessed(read_text):
    (fault,) = read_text("vendor;RSI;lat_ms\nA;1;1.250\n").faults
    assert fault[:3] == (2, "lat_ms", "1.250")
    assert "ambiguous" in fault[3]


def test_two_columns_with_one_name_are_refused(read_text):
    with pytest.raises(BakeoffError, match="column RSI: 2 columns have this name"):
        read_text("vendor,RSI,RSI\nA,0,1\n")


def test_a_binary_file_is_refused(read_text):
    with pytest.raises(BakeoffError, match="is not a text file"):
        read_text(b"\x89PNG\0\1\2\3\n\4")


@pytest.mark.parametrize("ending", ["end", ""])
def test_a_file_is_cut_between_rows_and_not_within_a_quoted_table(
    tmp_path, read_text, monkeypatch, ending
):
    monkeypatch.setattr(lines, "SPLIT_ROWS", 5)
    note = 'X,0,0.9,""x""\n' * 30 + ending
    rows = "".join(f'A,{n},0.5,"{note}"\n' for n in range(40))
    result = read_text("vendor,req_id,RSI,note\n" + rows)
    assert len(open_log(str(tmp_path / "a.csv"), WANTED).splits()) > 5
    assert result.columns["req_id"] == list(map(str, range(40)))
    assert result.rows == list(range(2, 40 * 31, 31))


def test_appended_rows_are_read_once_they_are_whole(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    log = open_log(str(tmp_path / "a.csv"), WANTED)
    appended = b'C,9,0.1,5\nD,"1\n0'
    assert log.whole(appended) == 10
    assert log.parse(appended[:10]).columns["req_id"].to_pylist() == ["9"]
    assert log.parse(appended[10:] + b'",0,1\n').columns["req_id"].to_pylist() == ["1\n0"]


@pytest.mark.parametrize("separator", [",", ", "])
def test_row_ends_are_where_the_csv_module_finds_them(separator):
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices('a ,,""\n\n\r', k=30)) + 'a"\n'  # closes any quote
        own = io.StringIO(text, newline="").readlines()
        ends = list(accumulate(map(len, own)))
        reader = csv.reader(own, skipinitialspace=separator == ", ")
        expected = [ends[reader.line_num - 1] for _ in reader]
        assert row_ends(text.encode(), separator).tolist() == expected, text
