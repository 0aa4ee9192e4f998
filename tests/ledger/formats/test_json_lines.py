import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import open_log, read_json_lines

pytestmark = pytest.mark.usefixtures("parser")

WANTED = {"req_id": Kind.TEXT, "RSI": Kind.NUMBER}


def values(text, name, kind):
    return read_json_lines(text.encode(), {name: kind}).columns[name].to_pylist()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"RSI": 0.', "not valid JSON"),
        ('{"RSI": 0.1}{"RSI": 0.2}', "not valid JSON"),
        ('{"RSI": 0.1, "other": [1,]}', "not valid JSON"),
        ("[0.1]", "not an object"),
        ('{"RSI": 0.1, "other": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_bad_line_costs_that_row_alone(tmp_path, read, line, reason):
    (tmp_path / "a.jsonl").write_text(f'{{"RSI": 0.5}}\n\n{line}\n{{"RSI": 0.25}}')
    result = read(tmp_path / "a.jsonl", WANTED)
    assert (result.rows, result.columns["RSI"]) == ([1, 3, 4], [0.5, None, 0.25])
    ((row, column, _, found),) = result.faults
    assert (row, column) == (3, None)
    assert found.startswith(reason)


def test_ids_are_text_whatever_their_json_type():
    tokens = ['"007"', "7", "7.0", '"7.0"', "123456789012345678901234567890", "true", '""', "null"]
    text = "".join(f'{{"req_id": {token}}}\n' for token in tokens)
    expected = ["007", "7", "7", "7.0", "123456789012345678901234567890", "true", None, None]
    assert values(text, "req_id", Kind.TEXT) == expected


def test_dotted_names_reach_into_objects_and_arrays():
    text = '{"a": {"b": [{"c": 1}, {"c": 2}]}}\n{"a.b.1.c": 3}\n{"a": {"b": []}}\n{"a": 5}\n'
    assert values(text, "a.b.1.c", Kind.NUMBER) == [2, 3, None, None]


def test_an_object_is_read_as_its_text():
    assert values('{"error": {"code": 429}}\n', "error", Kind.LABEL) == ['{"code":429}']


def test_keys_may_change_their_spelling_and_appear_late():
    text = '{"x": 1}\n' * 100 + '{"Req ID": "a"}\n{"req-id": "b"}\n{"REQ_ID": "x", "req_id": "c"}\n'
    assert values(text, "req_id", Kind.TEXT)[99:] == [None, "a", "b", "c"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows(tmp_path, read, encoding):
    (tmp_path / "a.jsonl").write_bytes('{"req_id": "é"}\r\n{"req_id": "b"}\r\n'.encode(encoding))
    assert read(tmp_path / "a.jsonl", WANTED).columns["req_id"] == ["é", "b"]


def test_broken_utf16_is_refused(tmp_path, read):
    (tmp_path / "a.jsonl").write_bytes('{"req_id": "a"}\n{"req_id": "b"}\n'.encode("utf-16")[:-1])
    with pytest.raises(BakeoffError, match=r"a\.jsonl: cannot be read .*cut short or damaged"):
        read(tmp_path / "a.jsonl", WANTED)


def test_a_key_may_come_and_go():
    text = '{"x": 1}\n' * 300 + '{"RSI": 0.5}\n' + '{"x": 1}\n' * 300
    assert values(text, "RSI", Kind.NUMBER) == [None] * 300 + [0.5] + [None] * 300


def test_appended_lines_are_read_once_they_are_whole(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"RSI": 0.5}\n')
    log = open_log(str(tmp_path / "a.jsonl"), WANTED)
    appended = b'{"RSI": 0.25}\n{"RSI": 0.'
    assert log.parse(appended[: log.whole(appended)]).columns["RSI"].to_pylist() == [0.25]
