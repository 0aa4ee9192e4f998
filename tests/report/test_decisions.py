import math

import numpy as np
import pytest
from scipy import stats

from ssm_transforms.core.settings import NoWorse, Rules
from tests.ledgers import group_of, scored


def race(lead_u, count, **more):
    """Old against New. The differences have exactly this mean, and a deviation of 0.2."""
    d = lead_u + 0.2 * stats.zscore(np.random.default_rng(0).normal(size=count), ddof=1)
    return scored(Old=[0.0] * count, New=[{"RSI": math.tanh(-x), **more} for x in d])


def gate(ledger, margin, **ceilings):
    return group_of(ledger, Rules(no_worse=NoWorse("new", "old", margin, **ceilings)))["no_worse"]


def test_an_open_race_says_what_is_ruled_out_and_what_would_settle_it():
    outlook = group_of(race(0.02, 100))["outlook"]
    assert outlook["lead_ruled_out_u"] == pytest.approx(0.02 + 0.02 * stats.t.ppf(0.975, 99))
    textbook = ((1.96 + 0.8416) * 0.2 / 0.02) ** 2  # requests for 80% power
    assert outlook["more_requests"] == pytest.approx(textbook - 100, rel=0.08)


def test_agreement_on_a_few_requests_rules_out_little():
    assert group_of(scored(A=[1] * 2, B=[1] * 2), scale=(0, 1))["outlook"] is None
    outlook = group_of(scored(A=[1] * 20, B=[1] * 20), scale=(0, 1))["outlook"]
    assert outlook["lead_ruled_out_u"] == pytest.approx(3 / 20 * 2 * math.atanh(0.9))
    assert outlook["more_requests"] is None


def test_the_gate_passes_when_the_whole_interval_is_within_the_margin():
    shortfall = math.tanh(0.02 + 0.01 * stats.t.ppf(0.975, 399))
    assert gate(race(0.02, 400), 0.05)["checks"][0]["value"] == pytest.approx(shortfall)
    assert gate(race(0.02, 400), shortfall + 1e-6)["passed"]
    assert not gate(race(0.02, 400), shortfall - 1e-6)["passed"]


def test_too_little_evidence_fails_the_gate():
    assert not gate(race(-0.5, 9), 0.5)["passed"]
    assert "has no rows" in gate(scored(Old=[0.1]), 0.5)["text"]


def test_failed_calls_count_against_the_candidate():
    failures = [{"vendor": "New", "req_id": f"f{at}", "error": "timeout"} for at in range(40)]
    assert gate(race(0, 400), 0.05)["passed"]
    assert not gate(race(0, 400) + failures, 0.05)["passed"]


@pytest.mark.parametrize(
    "ceilings, passed",
    [({"max_lat_ms": 300}, True), ({"max_lat_ms": 299}, False), ({"max_cost": 1e9}, False)],
)
def test_ceilings_must_be_seen_to_hold(ceilings, passed):
    assert gate(race(0, 400, lat_ms=300), 0.05, **ceilings)["passed"] is passed


def test_pass_fail_scores_without_a_scale_cannot_pass():
    assert "--scale" in gate(scored(Old=[1] * 400, New=[1, 0] * 200), 0.05)["text"]
