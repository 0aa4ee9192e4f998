import numpy as np

from benchmarks.live_peeking import false_winners, names_a_winner, scores
from ssm_transforms.core.settings import Rules


def test_equal_vendors_seldom_get_a_winner_however_often_one_looks():
    setting = {"runs": 60, "windows": 25, "vendors": 2, "extremes": False}
    assert false_winners(**setting, anytime=True) <= 0.05
    assert false_winners(**setting | {"runs": 20}, anytime=False) > 0.1  # so looking does matter


def test_a_real_lead_is_still_found():
    u = scores(np.random.default_rng(0), 2000, 2, extremes=False) + np.array([0.08, 0])
    assert names_a_winner(u, Rules(sequential=True))
