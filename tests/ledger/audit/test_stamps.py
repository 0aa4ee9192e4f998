from datetime import datetime

import pytest

from ssm_transforms.ledger.audit.stamps import clock_at, digest_of, link, parse_stamp

CLOCKS = ["published", "misprint", "midnight", "before-cusp", "cusp", "last-second"]


@pytest.mark.parametrize("name", CLOCKS)
def test_clock_vectors(vectors, name):
    inputs, expected = (vectors[f"clock-{name}"][key] for key in ("inputs", "expected"))
    assert clock_at(expected["unix"]) == (
        inputs["iso_utc"],
        str(expected["rasi_idx"]),
        expected["theta_deg"],
    )


@pytest.mark.parametrize("name", ["stamp-1", "stamp-2"])
def test_stamp_vectors(vectors, name):
    inputs = vectors[name]["inputs"]
    clock = clock_at(int(datetime.fromisoformat(inputs["iso_utc"]).timestamp()))
    digest = digest_of(inputs["payload"].encode())
    assert link(clock, digest, inputs["prev"]) == vectors[name]["expected"]


@pytest.mark.parametrize("tail", ["", "|algo=sha256|note=x", "|kv:algo=sha256;theta_prec=5"])
def test_a_tail_leaves_the_chain_valid(vectors, tail):
    stamp = parse_stamp(vectors["stamp-2"]["expected"] + tail)
    assert stamp.follows(vectors["stamp-2"]["inputs"]["prev"])
    assert not stamp.follows("0" * 64)


def test_other_text_is_not_a_stamp(vectors):
    good = vectors["stamp-1"]["expected"]
    for text in (None, "", good[:-1], good + "0", good + "\n", good.upper(), good + "|é"):
        assert parse_stamp(text) is None
