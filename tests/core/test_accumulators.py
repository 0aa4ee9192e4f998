import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ssm_transforms as ssm
from ssm_transforms.core import exact
from ssm_transforms.core.hashing import hash_texts
from ssm_transforms.core.quantiles import Quantiles
from ssm_transforms.core.runs import gather_equal
from ssm_transforms.core.sample import SIZE, Sample, find_overlap

floats = st.floats(-1e200, 1e200)


@given(st.lists(st.lists(floats, max_size=20), min_size=1, max_size=5))
def test_sums_equal_fsum(segments):
    values = np.array([x for segment in segments for x in segment])
    bounds = np.cumsum([0, *map(len, segments)])
    expected = list(map(math.fsum, segments))
    assert list(map(exact.rounded, exact.exact_sums(values, bounds))) == expected
    assert exact.rounded_sums(values, bounds).tolist() == expected


@given(floats)
def test_an_exact_sum_survives_as_text(x):
    assert exact.rounded(exact.from_text(exact.to_text(exact.exact_sum(x)))) == x


def test_arrays_give_the_bits_of_math_at_any_position():
    a = np.random.default_rng(0).uniform(-0.999, 0.999, 5000)
    assert ssm.to_u(a).tolist() == [math.atanh(x) for x in a]
    assert ssm.from_u(a[3::7]).tolist() == [math.tanh(x) for x in a[3::7]]


def test_pop_undoes_a_push_to_the_last_bit():
    path = ssm.path_push(ssm.path_init(), 0.1, 1e-9)
    ssm.path_pop(ssm.path_push(path, 0.999, 1e9))
    assert 1e-9 * math.atanh(0.1) == path.U


@pytest.mark.parametrize("a, w", [(math.nan, 1), (0.5, -1), (0.5, math.inf), (0.5, math.nan)])
@pytest.mark.parametrize("shape", [float, np.atleast_1d])
def test_a_bad_score_or_weight_leaves_the_pool_alone(a, w, shape):
    state = ssm.fuse_init()
    with pytest.raises(ValueError, match="must be a number"):
        ssm.fuse_add(state, shape(a), shape(w))
    assert state == ssm.fuse_init()


def test_the_functions_do_not_import_beam():
    code = "import sys, ssm_transforms as s; s.to_u(0.5); sys.exit('apache_beam' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("distinct, error", [(7, 1e-15), (2048, 1e-15), (50_000, 1e-3)])
def test_quantiles_depend_on_the_values_alone(distinct, error):
    rng = np.random.default_rng(distinct)
    values = rng.choice(rng.lognormal(0, 3, distinct) * rng.choice([1, 1, -1], distinct), 60_000)
    whole, merged = Quantiles.of(values), Quantiles()
    for part in np.split(rng.permutation(values), np.sort(rng.integers(0, 60_000, 30))):
        merged = Quantiles.merged([merged, Quantiles.of(part)])
    assert merged == whole
    assert merged.at([0.5, 0.95]) == pytest.approx(np.quantile(values, [0.5, 0.95]), rel=error)


def test_a_sample_catches_the_overlap_that_it_claims_to():
    rng = np.random.default_rng(1)
    caught = 0
    for _ in range(200):
        a, b = rng.integers(0, 2**64, (2, 10 * SIZE), np.uint64)
        shared = Sample.of(a).smallest_overlap_caught()
        assert find_overlap([Sample.of(a), Sample.of(b)]) is None
        b[:shared] = a[:shared]
        caught += find_overlap([Sample.of(a), Sample.of(b)]) is not None
    assert 180 <= caught < 200


@given(st.lists(st.binary(max_size=110), min_size=1, max_size=20, unique=True))
def test_a_text_hashes_alike_in_any_company(texts):
    def hashed(some):
        data = np.frombuffer(b"".join(some), np.uint8)
        return list(zip(*hash_texts(data, np.cumsum([0, *map(len, some)])), strict=True))

    assert hashed(texts) == [hashed([text])[0] for text in texts]
    assert len(set(hashed(texts))) == len(texts)


def test_rows_whose_hashes_nearly_collide_are_kept_apart():
    hashes, low = np.array([8, 9, 8, 9, 8], np.uint64), np.array([0, 0, 1, 0, 0])
    order, new = gather_equal(hashes, low)
    runs = np.split(order, np.flatnonzero(new)[1:])
    assert sorted(sorted(run.tolist()) for run in runs) == [[0, 4], [1, 3], [2]]
