import subprocess
import sys

import pytest

CHECK = """
from ssm_transforms.core.student import stdtr, stdtrit
print("scipy.special" in sys.modules)
assert abs(stdtr(1, 1) - 0.75) < 1e-15 and abs(stdtrit(10, 0.975) - 2.228139) < 1e-6
import scipy.special, scipy.stats
assert (stdtr, stdtrit) == (scipy.special.stdtr, scipy.special.stdtrit)
assert abs(scipy.stats.t.cdf(1, 1) - 0.75) < 1e-15
"""
MOVED = """
real = importlib.import_module
importlib.import_module = lambda name, *more: real(name.replace("._ufuncs", "._gone"), *more)
"""


@pytest.mark.parametrize(("before", "whole"), [("", False), (MOVED, True)], ids=["usual", "moved"])
def test_they_are_scipys_own_and_scipy_still_works(before, whole):
    script = f"import importlib, sys\n{before}{CHECK}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{whole}\n"
