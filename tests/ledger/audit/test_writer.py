import json
import math
import time
from datetime import UTC, datetime, timedelta, timezone
from enum import Enum
from uuid import UUID

import numpy as np
import pytest

from ssm_transforms import BakeoffError, LedgerWriter
from ssm_transforms.ledger.fields import MINIMUM

from .oracle import check_ledger

DEFAULT_HASH = "271294f028ab11ad3a7c4acd33eaf348cc97586c4dfb25837473518d24405178"


@pytest.fixture(params=["jsonl", "csv", "avro"])
def path(request, tmp_path):
    return tmp_path / "logs" / f"ledger.{request.param}"


def logged(path, manifest=None, **fields):
    with LedgerWriter(path, manifest) as writer:
        returned = writer.log(**{"vendor": "A", "req_id": "r", **fields})
    row = check_ledger(path)[-1]
    assert row["stamp"] == returned["stamp"]
    return row


def test_the_full_row_of_the_worked_example(path):
    row = logged(
        path, svc="decode", item_id=1, RSI=0.604368, g=0.8, seed=42, iso_utc="2025-10-13T14:00:00Z"
    )
    assert set(MINIMUM) <= set(row)
    assert float(row["RSI_env"]) == pytest.approx(0.483494, abs=1e-6)
    assert float(row["U_dec"]) == pytest.approx(0.7, abs=1e-6)
    assert (float(row["w"]), float(row["W_dec"]), row["band"]) == (1, 1, "A0")
    assert (row["seed"], row["manifest"]) == ("42", DEFAULT_HASH)
    assert row["stamp"].startswith("SSMCLOCK1|2025-10-13T14:00:00Z|7|210.00000|")


@pytest.mark.parametrize("m", [0.1 + 0.2, -1e-300, 2**53, 1e21, -0.0, np.float32(0.1)])
def test_m_is_untouched(path, m):
    assert float(logged(path, RSI=0.5, m=m)["m"]).hex() == float(m).hex()


def test_awkward_text_and_ids_are_kept(path):
    class Vendor(str, Enum):  # noqa: UP042 (StrEnum would not show the fault)
        ACME = '=Bé "x",\r\n\t|\\\u2028'

    row = logged(path, vendor=Vendor.ACME, req_id=UUID(int=1), seed=np.uint64(2**64 - 1), RSI=-1)
    assert row["vendor"] == Vendor.ACME.value
    assert (row["req_id"][-3:], row["seed"]) == ("001", "18446744073709551615")
    assert float(row["U_dec"]) == math.atanh(-1 + 1e-6)


def test_a_failed_call_has_no_score(path):
    row = logged(path, error=TimeoutError("30 s"))
    assert row["error"] == "TimeoutError: 30 s"
    assert not any(row[name] for name in ("RSI", "RSI_env", "U_dec", "band"))


def test_the_manifest_sets_the_gate(tmp_path):
    document = {"gate": {"mode": "u_scale"}}
    (tmp_path / "m.json").write_text(json.dumps(document))
    for manifest in (document, tmp_path / "m.json"):
        row = logged(tmp_path / "a.jsonl", manifest, RSI=0.8, g=0.5)
        assert row["RSI_env"] == pytest.approx(0.5)  # atanh(0.8) = ln 3, and tanh(ln 3 / 2) = 1/2


def test_a_scale_takes_scores(tmp_path):
    assert logged(tmp_path / "a.jsonl", {"scale": [1, 10]}, score=7)["RSI"] == 0.3
    for fields in ({"RSI": 0.3}, {"score": 11}):
        with pytest.raises(BakeoffError, match="score"):
            logged(tmp_path / "a.jsonl", {"scale": [1, 10]}, **fields)


@pytest.mark.parametrize(
    "moment",
    [
        1760352837.9,
        "2025-10-13 10:53:57",
        datetime(2025, 10, 13, 10, 53, 57, 999999),
        datetime(2025, 10, 13, 12, 53, 57, tzinfo=timezone(timedelta(hours=2))),
    ],
)
def test_times_are_utc_seconds(tmp_path, moment):
    assert logged(tmp_path / "a.csv", RSI=0, iso_utc=moment)["iso_utc"] == "2025-10-13T10:53:57Z"


def test_the_time_is_now_by_default(tmp_path):
    before = int(time.time())
    moment = datetime.fromisoformat(logged(tmp_path / "a.csv", RSI=0)["iso_utc"])
    assert before <= moment.astimezone(UTC).timestamp() <= time.time()


BAD = [
    *(("RSI", value) for value in (1.01, math.nan, None, "high")),
    *(("w", -1), ("g", 1.5), ("lat_ms", math.inf), ("m", 2**53 + 1), ("tokens", 10**400)),
    *(("vendor", " "), ("vendor", None), ("req_id", 1.5), ("region", "\ud800")),
    *(("iso_utc", "noon"), ("iso_utc", 1.7e12), ("iso_utc", "0001-01-01"), ("latency", 3)),
]


def test_bad_values_are_named_and_leave_no_trace(path):
    good = {"vendor": "A", "req_id": "r", "RSI": 0.5}
    with LedgerWriter(path, extra={"region": str, "ttft_ms": float}) as writer:
        for name, value in BAD:
            with pytest.raises(BakeoffError) as refusal:
                writer.log(**{**good, name: value})
            assert refusal.value.column == name
        with pytest.raises(BakeoffError, match="shorten"):
            writer.log(**good, error="x" * 2**17)
        writer.log(**good, region="eu", ttft_ms=12.5)
    (row,) = check_ledger(path)
    assert (row["region"], float(row["ttft_ms"])) == ("eu", 12.5)


@pytest.mark.parametrize(
    ("name", "extra"),
    [("a.parquet", {}), ("a.csv", {"a,b": str}), ("a.csv", {"rsi": float}), ("a.csv", {"x": list})],
)
def test_bad_settings_create_no_file(tmp_path, name, extra):
    with pytest.raises(BakeoffError):
        LedgerWriter(tmp_path / name, extra=extra)
    assert not list(tmp_path.iterdir())
