"""The small functions behind charts and cells."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ssm_transforms.report import text
from ssm_transforms.report.frontier import frontier
from ssm_transforms.report.markdown import _escape
from ssm_transforms.report.units import Units
from tests.report.reading import Document


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_the_frontier_is_the_points_that_no_other_dominates(points):
    def dominated(point):
        return any(x <= point[0] and y >= point[1] and (x, y) != point for x, y in points)

    assert sorted(frontier(points)) == [at for at, p in enumerate(points) if not dominated(p)]


@given(st.text("\\`*_[]()<>|&~#$!-+=.:;/ 1ab", min_size=1, max_size=12).filter(str.strip))
def test_markdown_shows_any_name_as_it_is(name):
    source = f"{_escape(name)}\n\n| a |\n|---|\n| {_escape(name)} |"
    shown = Document(MarkdownIt().enable(["table", "strikethrough"]).render(source))
    assert shown.tags == {"p", "table", "thead", "tbody", "tr", "th", "td"}
    assert shown.rows[1] == [name.strip()]


def test_a_lead_is_the_gap_between_pools_and_is_negated_for_the_rival():
    units, delta_u = Units((0, 100)), math.atanh(0.45)  # scores of 75 and 50
    lead, (low, high) = units.lead((0.45, 0.0), delta_u, (0.0, math.atanh(0.9)))
    assert (lead, low, high) == pytest.approx((25, 0, 50))
    assert units.lead((0.0, 0.45), -delta_u, (-math.atanh(0.9), 0.0)) == (-lead, (-high, -low))


def test_rounding_hides_neither_a_sign_nor_a_few_rows():
    assert Units(None).interval((-0.00002, 0.25)) == "-2e-05 to +0.2500"
    assert [text.percent(share) for share in (0, 1e-6, 0.9999, 1)] == [
        "0%",
        "<0.1%",
        ">99.9%",
        "100%",
    ]


def test_a_column_has_equal_decimals_unless_its_sizes_are_far_apart():
    assert list(map(text.aligned([0.5, 12.0, None]), [0.5, 12.0, None])) == ["0.500", "12.000", "-"]
    assert list(map(text.aligned([1e-9, 5e3]), [1e-9, 5e3])) == ["1e-09", "5,000"]
