"""Packing loses no bit, and narrows the columns that logs usually have."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssm_transforms.beam.shuffle import Delivery, Shuffle
from ssm_transforms.core.columns import NO_TIME, Columns
from ssm_transforms.core.decisions import Decisions, Label
from ssm_transforms.core.packing import pack

ANY_BITS = st.integers(-(2**63), 2**63 - 1)
FLOATS = [
    st.floats(),
    st.sampled_from([0.0, -0.0, 1.0, np.nan, 2e9, -2e9, 1e-9, 5e-324]),
    *(st.decimals(-(10**n), 10**n, places=p).map(float) for n, p in ((0, 6), (5, 1), (10, 0))),
]
INTEGERS = [
    ANY_BITS,
    st.sampled_from([0, NO_TIME, -NO_TIME]),
    st.integers(2**40, 2**40 + 2**31),
    *(st.integers(17 * 10**8, 18 * 10**8).map(unit.__mul__) for unit in (10**3, 10**6, 10**9)),
]


@st.composite
def batches(draw):
    count, overlays = draw(st.integers(1, 4)), draw(st.sampled_from([(), ("a",), ("a", "b")]))
    columns = Columns.empty(count, len(overlays))
    for at, words in enumerate(columns.words):
        kinds, dtype = (FLOATS, "f8") if at >= 5 else (INTEGERS, "i8")
        values = st.lists(draw(st.sampled_from(kinds)), min_size=count, max_size=count)
        words.view(dtype)[:] = draw(values)
    columns.label[:] = 0
    return Decisions(columns, (Label("m", (), "A", "", False),), overlays, {})


@pytest.mark.parametrize("spill", [False, True])
@given(parts=st.lists(batches(), min_size=1, max_size=5))
def test_the_shuffle_delivers_every_bit(tmp_path_factory, spill, parts):
    shuffle = Shuffle(1, 3, str(tmp_path_factory.mktemp("spill")) if spill else None)
    delivery = Delivery(parcel for part in parts for _, parcel in shuffle.pack(part))
    arrived = [delivery.open((at, at + 1)).columns.words.T.tolist() for at in range(3)]
    width, missing = max(len(part.columns.words) for part in parts), 0x7FF8 << 48
    sent = [row for part in parts for row in part.columns.words.T.tolist()]
    assert sorted(row for rows in arrived for row in rows) == sorted(
        row + [missing] * (width - len(row)) for row in sent
    )


def test_usual_columns_are_narrow():
    columns = Columns.empty(3, 2)
    columns.words[:2] = [1, 2**63, 2**62 + 1]
    columns.item[:], columns.w[:], columns.g[:] = 7, 1, np.nan
    columns.time_ns[:] = np.array([0, 86_400, 5]) * 10**9 + 18 * 10**17
    columns.place[:] = np.array([1, 2, 250_000]) + 2**40
    columns.score[:] = [0.604368, -0.999999, 0]
    columns.overlays[:] = [[1234.5, 60_000, 0.1], [1 / 3, 1, 2]]
    packing, records = pack(columns.words, np.arange(3))
    assert packing[:, 0].tolist() == [8, 8, 0, 4, 4, 4, 0, 0, 4, 8]
    assert records.shape == (3, 5)
