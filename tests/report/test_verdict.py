import random

import pytest

from ssm_transforms import Manifest
from ssm_transforms.core.settings import Rules
from tests.ledgers import group_of, report_of, scored


def noisy(level, count=60):
    rng = random.Random(level)
    return [level + rng.uniform(-0.1, 0.1) for _ in range(count)]


def test_the_winner_beats_every_rival():
    group = group_of(scored(A=noisy(0.2), B=[*noisy(0.6, 45), *[None] * 15], C=noisy(0.1)))
    assert group["winner"] == "B"
    assert "45 shared requests (75.0% of all)" in group["verdict"]


def test_beating_only_some_rivals_is_not_winning():
    group = group_of(scored(A=noisy(0.5), B=noisy(0.501), C=noisy(0.1)))
    assert group["winner"] is None
    assert "could be chance" in group["verdict"]


@pytest.mark.parametrize("sequential, needed", [(False, 10), (True, 30)])
def test_a_verdict_needs_enough_requests(sequential, needed):
    def group(count):
        ledger = scored(A=[1] * count, B=[0] * count)
        return group_of(ledger, Rules(sequential=sequential), scale=(0, 1))

    assert group(needed)["winner"] == "A"
    assert group(needed - 1)["winner"] is None
    assert f"needs {needed}" in group(needed - 1)["verdict"]


def test_the_anytime_interval_asks_for_more_evidence():
    ledger = scored(A=noisy(0.5), B=noisy(0.4))
    assert group_of(ledger)["winner"] == "A"
    assert group_of(ledger, Rules(sequential=True))["winner"] is None


def test_easy_requests_can_rank_a_vendor_first_but_cannot_win():
    group = group_of(scored(A=noisy(0.3), B=noisy(0.1) + noisy(0.85)))
    assert (group["vendors"][0]["vendor"], group["winner"]) == ("B", "A")
    assert "different requests" in group["verdict"]


def test_failing_on_hard_requests_cannot_win():
    group = group_of(scored(A=noisy(0.6, 40) + [{"error": "timeout"}] * 20, B=noisy(0.4)))
    assert group["pairs"][0]["significant"]
    assert group["winner"] is None
    assert "33.3% of its calls failed" in group["verdict"]


def test_a_vendor_without_evidence_ranks_last_and_blocks_no_one():
    group = group_of(scored(A=noisy(-0.2), B=noisy(-0.6), C=[{"error": "down"}]))
    assert [(v["vendor"], v["insufficient_evidence"]) for v in group["vendors"]][-1] == ("C", True)
    assert group["winner"] == "A"


def test_a_gate_logged_by_one_side_only_suggests_ungated():
    ledger = scored(A=noisy(0.4), B=[{"RSI": rsi, "g": 0.2} for rsi in noisy(0.7)])
    assert group_of(ledger)["winner"] is None
    assert "--ungated" in group_of(ledger)["verdict"]
    assert group_of(ledger, ungated=True)["winner"] == "B"


def test_different_manifests_are_never_compared():
    one, two = Manifest({"eps_a": 1e-6}), Manifest({"eps_a": 1e-5})
    ledger = [row | {"manifest": one.hash} for row in scored(A=noisy(0.6))]
    ledger += [row | {"manifest": f"sha256:{two.hash}"} for row in scored(B=noisy(0.1))]
    groups = report_of(ledger, manifest=[one, two])["groups"]
    assert [group["winner"] for group in groups] == [None, None]
    assert all(each.hash[:12] in groups[0]["verdict"] for each in (one, two))


def test_one_vendors_lost_rows_withhold_the_verdict():
    ledger = scored(A=[*noisy(0.6), 87], B=noisy(0.1, 200))
    assert group_of(ledger)["winner"] is None
    assert "A's rows were lost" in group_of(ledger)["verdict"]
    assert group_of(ledger, Rules(max_rejected=0.02))["winner"] == "A"


def test_the_scope_of_a_frozen_set():
    ledger = [row | {"seed": 7} for row in scored(A=[0.1] * 4, B=[0.2, None, 0.2, 0.2])]
    report = report_of(ledger, manifest=Manifest({"traffic": "frozen_eval_set"}))
    (group,) = report["groups"]
    assert (group["traffic"], report["seeds"]) == ("frozen_eval_set", ["7"])
    shares = {v["vendor"]: (v["request_share"], v["requests_missing"]) for v in group["vendors"]}
    assert shares == {"A": (1, 0), "B": (0.75, 1)}


@pytest.mark.parametrize("options", [{}, {"map": {"req_id": ""}}])
def test_rounding_is_no_lead(options):
    ledger = [row | {"seed": seed} for row in scored(A=[0.1] * 40) for seed in "123"]
    group = group_of(ledger + scored(B=[0.1] * 40), **options)
    assert (group["winner"], group["pairs"][0]["p"]) == (None, 1)


def test_failures_count_against_a_vendor_that_ranks_last_too():
    b = noisy(0.1, 20) + noisy(0.8, 180)
    assert group_of(scored(A=[*noisy(0.3, 20), *[None] * 180], B=b))["winner"] == "A"
    assert group_of(scored(A=noisy(0.3, 20) + [{"error": "x"}] * 180, B=b))["winner"] is None
