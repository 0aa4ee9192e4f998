import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.formats import json_stream
from ssm_transforms.ledger.formats.json_stream import JsonStream

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def walk(text, *keys):
    stream = JsonStream(io.StringIO(text))
    values = [value for value, _ in stream.rows(*keys)]
    stream.end()
    return values


@given(st.lists(VALUES), VALUES, st.integers(1, 40), st.sampled_from([None, 2]))
def test_any_chunking_gives_what_the_standard_library_does(values, other, chunk, indent):
    text = json.dumps({"a": other, "b": {"rows": values, "c": [other]}}, indent=indent)
    with patch.object(json_stream, "_CHUNK_CHARS", chunk):
        assert json.dumps(walk(text, "b", "rows")) == json.dumps(values)


def test_a_document_cut_anywhere_is_refused():
    text = '{"rows": [{"a": "b\\u00e9", "c": -1.5e3}, true], "z": null}'
    for end in range(len(text)):
        with pytest.raises(BakeoffError, match="cannot read the JSON"):
            walk(text[:end], "rows")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" + "1,\n" * 100_000 + "oops]", "line 100001"),
        ("[" * 100_000, "nested too deeply"),
        ("[" + "9" * 5000 + "]", "thousands of digits"),
        ("[1 2]", "expected ',' or ']'"),
        ("[1] 2", "more follows"),
    ],
    ids=lambda value: value[:12],
)
def test_faults_are_located(text, message):
    with pytest.raises(BakeoffError, match=message):
        walk(text)


def test_one_value_is_limited_but_not_the_document(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_VALUE_CHARS", 1 << 20)
    assert len(walk(json.dumps(["x" * 500_000] * 10))) == 10
    with pytest.raises(BakeoffError, match="limit of 1 MiB"):
        walk(json.dumps(["x" * 2_000_000]))
