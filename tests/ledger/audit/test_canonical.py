import pyarrow as pa
import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ssm_transforms.ledger.audit.canonical import COVERED, canonical_row, spell_number
from ssm_transforms.ledger.audit.canonical_columns import canonical_rows, clocks_of
from ssm_transforms.ledger.audit.stamps import digest_of, link
from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.fields import FIELDS

numbers = st.floats(allow_nan=False, allow_infinity=False)
texts = st.text(min_size=1, max_size=8) | st.text('"\\\n\t\x00\x1f\x7f\u2028é😀/,}', min_size=1)
rows = st.fixed_dictionaries(
    {},
    optional={name: numbers if FIELDS[name] is Kind.NUMBER else texts for name in COVERED},
)
EDGES = [
    sign * digits * 10.0**power
    for sign in (1, -1)
    for digits in (0, 1, 1.5, 9.999999999999998, 1.2345678901234567)
    for power in range(-12, 25)
]


def column(name, values):
    if FIELDS[name] is Kind.NUMBER:
        return pa.array(values, pa.float64())
    text = pa.array(values, pa.string())
    return text.dictionary_encode() if FIELDS[name] is Kind.LABEL else text


@settings(max_examples=30)
@given(st.lists(rows, min_size=1, max_size=4))
@example([{}, {"w": 1.0}])
@example([{}])
def test_both_forms_equal_the_rfc8785_package(table):
    expected = [rfc8785.dumps(row) for row in table]
    columns = {name: column(name, [row.get(name) for row in table]) for name in COVERED}
    assert [canonical_row(row) for row in table] == expected
    assert canonical_rows(columns) == expected


@given(st.lists(numbers, min_size=1))
@example([*EDGES, 5e-324, 1.7976931348623157e308, 2.0**53, 2.0**63])
def test_numbers_are_spelt_as_the_rfc8785_package_spells_them(values):
    expected = [rfc8785.dumps(value) for value in values]
    assert [spell_number(value).encode() for value in values] == expected
    assert canonical_rows({"m": pa.array(values)}) == [b'{"m":%s}' % text for text in expected]


def test_empty_values_and_uncovered_columns_are_dropped():
    row = {"svc": "", "m": None, "w": 0.0, "stamp": "x", "comment": "y"}
    assert canonical_row(row) == b'{"w":0}'


@pytest.mark.parametrize("name", ["canonical-row", "canonical-row-awkward"])
def test_vectors(vectors, name):
    from ssm_transforms.ledger.formats import read_records

    inputs, expected = vectors[name]["inputs"], vectors[name]["expected"]
    for row in inputs["rows"]:
        columns = read_records([row], FIELDS).columns
        (clock,), iso_utc = clocks_of(columns["iso_utc"])
        (canonical,) = canonical_rows({**columns, "iso_utc": iso_utc})
        assert canonical.decode() == expected["json"]
        assert link(clock, digest_of(canonical), inputs["prev"]) == expected["stamp"]
