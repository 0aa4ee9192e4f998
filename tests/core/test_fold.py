"""The columnar fold against the protocol written out row by row."""

import math
from collections import Counter, defaultdict
from datetime import datetime
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssm_transforms import BakeoffError, Manifest
from ssm_transforms.core.settings import Rules
from ssm_transforms.core.state import State
from ssm_transforms.ledger.state_file import state_from_bytes, state_to_bytes
from ssm_transforms.report.build import build_report, report_bytes
from tests.ledgers import group_of, iso, report_of, scored, state_of, traffic

# Few values, so that copies, retries and conflicts are common.
rows = st.lists(
    st.fixed_dictionaries(
        {
            "vendor": st.sampled_from("AB"),
            "req_id": st.sampled_from(["1", "01", "2", None]),
            "item_id": st.sampled_from(["x", "x", None]),
            "iso_utc": st.sampled_from([10, 20, 3700]).map(iso),
            "RSI": st.sampled_from([0.5, -0.7, 1.0]),
            "w": st.sampled_from([1.0, 1.0, 1.0, 1e-9, 1e9, 0.0]),
            "error": st.sampled_from([None, None, None, "timeout"]),
        }
    ),
    min_size=1,
    max_size=25,
)


def settle(ledger):
    """The rows that stand, and what became of the others."""
    decisions, fates, standing = defaultdict(list), Counter(), []
    for at, row in enumerate(ledger):
        decisions[request(row) if row["req_id"] else at, row["vendor"], row["item_id"]].append(row)
    for copies in decisions.values():
        versions = {}
        for row in sorted(copies, key=lambda row: row["iso_utc"]):
            values = row["RSI"], row["w"], gate(row), row["error"], row.get("lat_ms")
            versions.setdefault(values, row)
        fates["duplicates"] += len(copies) - len(versions)
        best = [row for row in versions.values() if not row["error"]] or list(versions.values())
        latest = [row for row in best if row["iso_utc"] == best[-1]["iso_utc"]]
        if len(latest) > 1 and not latest[0]["error"]:
            fates["rejected"] += len(latest)
            fates["superseded"] += len(versions) - len(latest)
            continue
        fates["superseded"] += len(versions) - 1
        fates["errors" if latest[0]["error"] else "pooled"] += 1
        standing.append(latest[0])
    return standing, fates


def request(row):
    return row.get("svc"), row["req_id"]


def gate(row):
    return 1.0 if row.get("g") is None else row["g"]


def term(row):
    return row["w"] * math.atanh(gate(row) * max(-1 + 1e-6, min(1 - 1e-6, row["RSI"])))


def check_against_the_protocol(ledger):
    report, (standing, fates) = report_of(ledger, window="1h"), settle(ledger)
    assert Counter(report["rows"]) == fates + Counter(read=len(ledger))
    earliest = {}
    for row in sorted(ledger, key=lambda row: row["iso_utc"]):
        earliest.setdefault(request(row), row["iso_utc"])
    expected = defaultdict(list)
    for row in (row for row in standing if not row["error"]):
        time = earliest[request(row)] if row["req_id"] else row["iso_utc"]
        expected[datetime.fromisoformat(time).replace(minute=0, second=0), row["vendor"]].append(
            row
        )
    assert {
        (datetime.fromisoformat(group["window"]["start"]), v["vendor"]): (
            v["n"],
            v["U_env"],
            v["W"],
        )
        for group in report["groups"]
        for v in group["vendors"]
        if v["n"]
    } == {
        key: (len(own), math.fsum(map(term, own)), math.fsum(row["w"] for row in own))
        for key, own in expected.items()
    }


@given(rows)
def test_copies_retries_conflicts_and_windows(ledger):
    check_against_the_protocol(ledger)


def test_sums_equal_fsum_with_weights_from_1e_minus_9_to_1e9():
    check_against_the_protocol(traffic(600))


def test_pairs_pool_each_request_first():
    ledger = [row | {"w": 1 + math.log10(row["w"]) % 3} for row in traffic(200)]
    answers = defaultdict(lambda: defaultdict(list))
    for row in settle(ledger)[0]:
        if not row["error"]:
            answers[row["vendor"]][request(row)].append(row)
    pairs = group_of(ledger)["pairs"]
    assert {frozenset([p["a"], p["b"]]) for p in pairs} == set(
        map(frozenset, combinations("ABC", 2))
    )
    for pair in pairs:
        v, d = [], []
        for key in answers[pair["a"]].keys() & answers[pair["b"]].keys():
            sides = answers[pair["a"]][key], answers[pair["b"]][key]
            w_a, w_b = (sum(row["w"] for row in side) for side in sides)
            v.append((w_a + w_b) / 2)
            d.append(sum(map(term, sides[0])) / w_a - sum(map(term, sides[1])) / w_b)
        mean = sum(x * y for x, y in zip(v, d, strict=True)) / sum(v)
        n_eff = sum(v) ** 2 / sum(x * x for x in v)
        spread = sum((x * (y - mean)) ** 2 for x, y in zip(v, d, strict=True))
        se = math.sqrt(spread * n_eff / (n_eff - 1)) / sum(v)
        assert (pair["n"], pair["delta_u"], pair["se"]) == pytest.approx(
            (len(v), mean, se), rel=1e-11
        )


@given(rows, st.randoms(use_true_random=False))
def test_any_order_and_split_by_request_gives_the_same_bytes(ledger, rng):
    shards, home = [[], [], []], defaultdict(lambda: rng.randrange(3))
    for row in rng.sample(ledger, len(ledger)):
        shards[home[row["req_id"] or object()]].append(row)
    a, b, c = (state_of(shard, window="1h") for shard in shards)
    whole = state_of(ledger, window="1h")
    stored = state_from_bytes(state_to_bytes(c.merge(b)))
    for merged in (a.merge(b).merge(c), a.merge(stored), State(a.settings).merge(c, a, b)):
        assert state_to_bytes(merged) == state_to_bytes(whole)
        assert report_bytes(build_report(merged, Rules())) == report_bytes(
            build_report(whole, Rules())
        )


def test_a_retry_is_told_by_the_fraction_of_a_second():
    times = {0.9: "2026-09-20T00:00:00.000000002Z", 0.1: "2026-09-20T00:00:00.000000001Z"}
    ledger = [{"vendor": "A", "req_id": "r", "RSI": rsi, "iso_utc": t} for rsi, t in times.items()]
    assert group_of(ledger)["vendors"][0]["score_mean"] == 0.9


@pytest.mark.parametrize("column", ["svc", "bucket", "item_id", "seed"])
def test_rows_that_differ_in_an_id_are_different_decisions(column):
    ledger = [
        {"vendor": "A", "req_id": "r", "RSI": 0.5, column: value} for value in ("1", "2", None)
    ]
    assert report_of(ledger)["rows"]["pooled"] == 3


def test_the_manifest_drives_the_results():
    manifest = Manifest({"eps_a": 0.1, "eps_w": 4.0, "bands": {"A++": 0.8, "A+": 0.3}})
    (vendor,) = group_of(scored(A=[1.0, 0.4]), manifest=manifest)["vendors"]
    assert vendor["RSI_pool"] == pytest.approx(math.tanh((math.atanh(0.9) + math.atanh(0.4)) / 4))
    assert (vendor["bands"]["A++"], vendor["bands"]["A+"], vendor["clamped"]) == (1, 1, 1)


def test_spellings_of_a_vendor_are_one_vendor_and_the_report_says_so():
    report = report_of(scored(**{"Acme": [0.1, 0.2], "acme ": [None, None, 0.3]}))
    assert [(v["vendor"], v["n"]) for v in report["groups"][0]["vendors"]] == [("Acme", 3)]
    assert "'acme '" in report["notes"][0]


@pytest.mark.parametrize(
    "options, advice",
    [({"map": {"vendor": "req_id"}}, "not an id"), ({"by": "req_id"}, "such as svc")],
)
def test_an_id_in_the_wrong_place_gets_advice(options, advice):
    with pytest.raises(BakeoffError, match=advice):
        state_of(scored(A=[0.5] * 10_001), **options)
