"""Numbers and times, as `read_records` types them."""

import math
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import read_records

NS = int(datetime(2026, 9, 21, 14, tzinfo=UTC).timestamp()) * 10**9


def typed(value, kind):
    """Its reading and the reason for having none. Neither may depend on its neighbours."""
    results = set()
    usual = "0.5" if kind is Kind.NUMBER else "2026-01-01T00:00:00Z"
    for others in ([], [usual] * 20, ["nonsense"]):
        batch = read_records([{"x": each} for each in [*others, value]], {"x": kind})
        column = batch.columns["x"].cast(pa.int64() if kind is Kind.TIME else pa.float64())
        reasons = [fault.reason for fault in batch.faults if fault.at == len(others)]
        results.add((column[-1].as_py(), "".join(reasons)))
    (result,) = results
    return result


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *[(each, 0.5) for each in (0.5, "0.5", " .5 ", "+5e-1", "0,5", "\uff10\uff0e\uff15")],
        *[(each, -0.5) for each in ("\u22120.5", "(0.5)", "0.5-")],
        *[(each, 1234.5) for each in ("1,234.5", "1.234,5", "1 234,5", "1'234.5")],
        *[(each, 1) for each in (True, "TRUE", "pass")],
        *[(each, 0) for each in (False, "false", "Fail")],
        *[(each, None) for each in (None, "", "N/A", "#N/A", "null", "None", "-")],
        *[(each, math.inf) for each in (math.inf, "inf", "Infinity", "1e999")],
        (10**30, 1e30),
    ],
)
def test_numbers(value, expected):
    assert typed(value, Kind.NUMBER) == (expected, "")


def test_nan_is_a_number_and_not_a_missing_value():
    batch = read_records([{"x": math.nan}, {"x": "NaN"}], {"x": Kind.NUMBER})
    assert all(map(math.isnan, batch.columns["x"].to_pylist()))


@pytest.mark.parametrize("value", ["high", "50%", "5 ms", "0x10", "1_000", "1.2.3", [1], "1,234"])
def test_what_is_not_a_number(value):
    number, reason = typed(value, Kind.NUMBER)
    assert number is None
    assert reason.startswith("ambiguous number" if value == "1,234" else "not a number")


@pytest.mark.parametrize(
    "value",
    [
        *("2026-09-21T14:00:00Z", "2026-09-21 14:00:00", "2026-09-21T14:00", "20260921T140000Z"),
        *("2026-09-21T19:30:00+05:30", "2026-09-21T09:00:00-0500", "2026-09-21 14:00:00 UTC"),
        *("21/09/2026 14:00", "9/21/2026 2:00 PM", "21.09.2026 14:00", "2026/09/21 14:00"),
        *("Mon, 21 Sep 2026 14:00:00 GMT", "Sep 21 2026 16:00 GMT+2", "20260921140000"),
        *(NS // 10**9, NS // 10**6, NS // 10**3, NS, NS / 10**9, str(NS // 10**9)),
        datetime(2026, 9, 21, 14),
    ],
)
def test_times(value):
    assert typed(value, Kind.TIME) == (NS, "")


@pytest.mark.parametrize(
    ("value", "extra_ns"),
    [("2026-09-21T14:00:00.123456789Z", 123456789), (NS / 10**9 + 0.25, 250_000_000)],
)
def test_times_keep_their_fraction(value, extra_ns):
    assert typed(value, Kind.TIME) == (NS + extra_ns, "")


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("01/02/2026", "ambiguous date"),
        ("2026-09-21 14:00:00+25:00", "not a time"),
        ("46286.58", "looks like a spreadsheet's day number"),
        ("9999-01-01T00:00:00Z", "not a time between"),
        *[(each, "not a time;") for each in ("2026-02-30T00:00:00Z", "14:00", "soon", "0x10")],
        ("2026-09-21 14:00 IST", "not a time;"),
    ],
)
def test_what_is_not_a_time(value, reason):
    time, found = typed(value, Kind.TIME)
    assert time is None
    assert found.startswith(reason)
