import hashlib
import random

import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.audit import anchors
from ssm_transforms.ledger.audit.anchors import anchor_of, daily_anchors, load_anchors
from ssm_transforms.ledger.audit.stamps import clock_at, link


@pytest.mark.parametrize("name", ["anchor", "anchor-with-tail", "anchor-empty"])
def test_vectors(vectors, name):
    day = "2025-10-13"
    found = daily_anchors([vectors[name]["inputs"]["stamps"]]).get(day, anchor_of(day))
    assert found._asdict() == {"date": day, **vectors[name]["expected"]}


def test_stamps_that_spill_to_disk_are_sorted_as_the_protocol_says(monkeypatch):
    monkeypatch.setattr(anchors, "SORTED_AT_ONCE", 20)
    rng = random.Random(0)
    stamps = [
        link(clock_at(rng.randrange(86395, 86405)), rng.choice("ab") * 64, f"{at:064x}")
        + rng.choice(["", "|k=v "])
        for at in range(205)
    ]

    def protocol_order(stamp):
        fields = stamp.split("|")
        return fields[1], "|".join(fields[:5]), fields[5]

    expected = {}
    for day in ("1970-01-01", "1970-01-02"):
        lines = sorted((stamp for stamp in stamps if day in stamp), key=protocol_order)
        expected[day] = (day, len(lines), hashlib.sha256("|".join(lines).encode()).hexdigest())
    assert daily_anchors(stamps[at : at + 10] for at in range(0, 205, 10)) == expected


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", "[1]", '{"date": "May", "count": 1, "rollup_sha256": "a"}', "[" * 10**5],
    ids=lambda text: text[:12],
)
def test_a_file_without_anchors_is_refused(tmp_path, text):
    (tmp_path / "anchors.json").write_text(text)
    with pytest.raises(BakeoffError, match="ssm-bakeoff anchor"):
        load_anchors(tmp_path / "anchors.json")
