import random

from ssm_pipelines.live import demo
from ssm_transforms.core.settings import Rules
from tests.ledgers import group_of


def test_the_better_vendor_emerges_within_a_minute_of_the_demo():
    rng = random.Random(demo.SEED)
    rows = [row for at in range(50 * demo.REQUESTS_PER_S) for row in demo.answers(rng, at)]
    five_seconds = rows[: len(rows) // 10]
    assert group_of(five_seconds, Rules(sequential=True))["winner"] is None
    assert group_of(rows, Rules(sequential=True))["winner"] == "synthetic-b"
