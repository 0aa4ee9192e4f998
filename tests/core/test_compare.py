import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from ssm_transforms.core.compare import holm
from tests.ledgers import group_of, report_of, scored


def test_paired_figures_are_scipys():
    a, b = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 40)) * [[0.5], [1]] + [[0.3], [0]]
    (pair,) = group_of(scored(A=a.tolist(), B=b.tolist()))["pairs"]
    test = stats.ttest_rel(np.arctanh(a), np.arctanh(b))
    assert (pair["a"], pair["paired"]) == ("A", True)
    assert [pair["p"], *pair["ci"]] == pytest.approx(
        [test.pvalue, *test.confidence_interval()], rel=1e-10
    )


def test_logs_without_ids_get_welchs_test():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.2, 0.5, 25), rng.uniform(-0.9, 0.9, 60)
    group = group_of(scored(A=a.tolist(), B=b.tolist()), map={"req_id": ""})
    (pair,) = group["pairs"]
    test = stats.ttest_ind(np.arctanh(a), np.arctanh(b), equal_var=False)
    assert [pair["p"], *pair["ci"]] == pytest.approx(
        [test.pvalue, *test.confidence_interval()], rel=1e-10
    )
    assert not pair["paired"]
    assert "unpaired" in group["verdict"]


def test_holm_by_hand():
    assert holm([0.04, None, 0.01, 0.03, 0.9]) == pytest.approx([0.09, None, 0.04, 0.09, 0.9])


@pytest.mark.parametrize("b, p", [(0.3, 1), (0.1, 0)])
def test_a_constant_difference_has_no_error(b, p):
    weights = np.random.default_rng(0).uniform(0.1, 9, 50)
    ledger = scored(
        A=[{"RSI": 0.3, "w": w} for w in weights], B=[{"RSI": b, "w": w} for w in weights]
    )
    (pair,) = group_of(ledger)["pairs"]
    assert (pair["se"], pair["p"]) == (pytest.approx(0, abs=1e-16), pytest.approx(p))


def test_one_shared_request_is_no_test():
    (pair,) = group_of(scored(A=[0.5, 0.4], B=[None, 0.1]))["pairs"]
    assert [pair[key] for key in ("n", "p", "p_adjusted", "ci", "ci_anytime")] == [1, *[None] * 4]


def simulate(kind, vendors, runs, lead=0.0, ids=True):
    """The winner of each run. Requests differ in difficulty far more than vendors do."""
    rng, shape = np.random.default_rng(vendors), (runs, 100, vendors)
    run, request, vendor = np.indices(shape)
    u = rng.normal(0, 1, (runs, 100, 1)) + rng.normal(0, 0.2, shape) + lead * (vendor == 0)
    w = rng.lognormal(0, 1, (runs, 100, 1)) if kind == "weighted" else 1.0
    columns = {"run": run, "vendor": vendor, "RSI": np.tanh(u), "w": np.broadcast_to(w, shape)}
    columns |= {"RSI": u > 0} if kind == "pass/fail" else {}
    columns |= {"req_id": request} if ids else {}
    table = pa.table({name: column.ravel() for name, column in columns.items()})
    report = report_of(table, by="run", scale=(0, 1) if kind == "pass/fail" else None)
    assert len(report["groups"]) == runs
    return [group["winner"] for group in report["groups"]]


@pytest.mark.parametrize("vendors, runs", [(2, 2000), (6, 300)])
@pytest.mark.parametrize("kind", ["normal", "pass/fail", "weighted"])
def test_equal_vendors_seldom_have_a_winner(kind, vendors, runs):
    named = sum(winner is not None for winner in simulate(kind, vendors, runs))
    assert named <= stats.binom.ppf(0.99, runs, 0.05)


def test_pairing_finds_a_lead_that_difficulty_hides():
    assert simulate("normal", 2, 200, lead=0.12).count("0") >= 190
    assert simulate("normal", 2, 200, lead=0.12, ids=False).count("0") <= 10
