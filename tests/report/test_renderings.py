import csv
import math
import re

import pytest
from rich.cells import cell_len

from ssm_transforms.report import outline
from ssm_transforms.report.html import render_html
from tests.report import reading, scenarios
from tests.report.scenarios import HOSTILE, report

DOCUMENTS = [reading.page, reading.notebook, reading.markdown]
SPELT_OUT = r"clear\x1b[2J\nthe\u202escreen"


@pytest.fixture(scope="module")
def worked_example():
    """The protocol's own, whose pools it gives to six decimals."""
    scores = {"A": (0.604368, 0.291313, 0.910425), "B": (0.691069, 0.462117, 0.291313)}
    return scenarios.run(
        [
            {"vendor": vendor, "req_id": at, "RSI": rsi, "g": 0.8}
            for vendor in scores
            for at, rsi in enumerate(scores[vendor])
        ]
    )


@pytest.mark.parametrize("name", scenarios.SMALL)
def test_every_rendering_gives_the_verdicts_and_vendors_of_any_report(name):
    found = report(name)
    groups = found["overall"] + found["groups"]
    wholes = {group["manifest"]: group for group in reversed(groups)}.values()
    texts = [read(found).words for read in DOCUMENTS]
    for words in (*texts, " ".join(reading.terminal(found).split())):
        assert not re.search(r"\b(None|nan|inf)\b", words)
        assert "No results" in words or wholes
        for whole in wholes:
            assert whole["verdict"] in words
            for vendor in whole["vendors"]:
                assert vendor["vendor"].replace(scenarios.STEERING, SPELT_OUT) in words
    assert len(reading.spreadsheet(found)) == sum(len(group["vendors"]) for group in groups)


@pytest.mark.parametrize("read", DOCUMENTS)
def test_the_worked_example_has_the_protocols_pools(worked_example, read):
    rows = read(worked_example).rows
    assert ["1", "A", "0.5105", "0.6876", "0.6020", "A0", "3"] in rows
    assert ["2", "B", "0.3935", "0.5005", "0.4815", "A0", "3"] in rows
    lead = next(row for row in rows if row[0] == "B")
    assert (lead[1], lead[4]) == ("+0.1169", "too few")


def test_the_spreadsheet_keeps_every_digit(worked_example):
    a, b = reading.spreadsheet(worked_example)
    assert (a["scope"], a["vendor"], a["winner"], a["rows_A+"]) == ("group", "A", "false", "1")
    assert float(b["RSI_pool_env"]) == pytest.approx(0.393545, abs=1e-6)
    assert float(b["U"]) == worked_example["groups"][0]["vendors"][1]["U"]


def test_scores_and_leads_are_shown_on_the_scale_of_the_logs():
    scores = {"high": 8, "low": 5}
    rows = [{"vendor": v, "req_id": at, "RSI": scores[v]} for v in scores for at in range(20)]
    shown = reading.page(scenarios.run(rows, scale=(1, 10)))
    assert "high wins: it beats low by 3.000 in pooled score (scale 1 to 10;" in shown.words
    assert ["1", "high", "8.000", "8.000", "0.5000", "A0", "20"] in shown.rows
    assert shown.charts["ranking"]["data"][0]["x"] == pytest.approx([8, 5])
    assert shown.charts["margins"]["data"][0]["x"] == pytest.approx([3])
    assert shown.charts["bands"]["data"][1]["name"] == "A+ (≥ 8.5)"


def test_wildbench_is_shown_with_its_expected_pools(real_data):
    shown = reading.page(scenarios.wildbench(real_data))
    with (real_data / "wildbench/expected.csv").open() as file:
        expected = {row["model"]: float(row["pool"]) for row in csv.DictReader(file)}
    ranking = {row[1]: (float(row[2]), float(row[4])) for row in shown.rows[1:8]}
    assert ranking == {
        name: pytest.approx((5.5 + 5 * pool, pool), abs=6e-4) for name, pool in expected.items()
    }


def test_a_vendor_without_scores_has_no_pool_of_zero():
    found = report("one vendor fails")
    shown = reading.page(found)
    assert ["3", "c", "-", "-", "-", "-", "0", "100%"] in shown.rows
    assert "Every call failed for c." in shown.words
    assert shown.charts["ranking"]["layout"]["yaxis"]["ticktext"] == ["1. b", "2. a"]
    assert reading.spreadsheet(found)[2]["RSI_pool_env"] == ""


def test_a_slice_with_another_winner_is_named_beside_the_verdict_and_listed_first():
    shown = reading.page(report("example"))  # birch was given more skill in search alone
    assert "birch wins in svc=search" in shown.words.partition("Ranking")[0]
    assert "the leader changes in 1 of 3" in shown.words
    assert next(row for row in shown.rows if row[0].startswith("svc="))[:2] == [
        "svc=search",
        "birch",
    ]


def test_pass_or_fail_scores_without_a_scale_get_advice():
    rows = [row | {"RSI": row["req_id"] % 2} for row in scenarios.rows()]
    assert "50.0% of the scores are at -1 or 1" in reading.page(scenarios.run(rows)).words
    assert "--scale 0:1" not in reading.page(report("pass or fail")).words


def test_the_matrix_shows_each_pair_from_both_sides():
    cells = reading.page(report("example")).charts["matrix"]["data"][0]
    assert cells["z"][0] == [None, 1, 1, 1]
    assert [row[0] for row in cells["z"]] == [None, -1, -1, -1]
    assert float(cells["text"][0][2]) == -float(cells["text"][2][0]) > 0


def test_the_frontier_leaves_out_a_vendor_that_is_dearer_and_worse():
    assert "Frontier: 4 dogwood, 2 birch, 1 alder." in reading.page(report("example")).words


def test_a_thousand_windows_are_merged_by_their_sums():
    shown = reading.page(report("thousand windows"))
    line = shown.charts["timeline"]["data"][0]
    rows = [row for row in scenarios.rows("ab", 1000, 3000)[:60] if row["vendor"] == "b"]
    pool = math.tanh(sum(math.atanh(row["g"] * row["RSI"]) for row in rows) / 30)
    assert (line["name"], len(line["y"])) == ("1. b", 100)
    assert line["y"][0] == pytest.approx(pool, abs=1e-6)
    assert "Each point covers 10 windows of 1m." in shown.words


def test_the_gate_and_lost_rows_are_itemised():
    checks = [row for row in reading.page(report("gate")).rows if row[-1] in ("passed", "failed")]
    assert checks[1] == ["Share of calls that failed", "0.005", "0.02", "passed"]
    assert checks[2][2:] == ["900", "failed"]
    rows = reading.page(report("lossy")).rows
    assert all(row in rows for row in (["unscored", "9"], ["a", "61", "1"], ["b", "69", "9"]))


@pytest.mark.parametrize("read", DOCUMENTS)
def test_hostile_names_stay_text_in_documents(read):
    shown = read(report("hostile"))
    assert {row[1] for row in shown.rows if row[0].isdigit()} == {*HOSTILE, SPELT_OUT}
    assert "slices by <b>by</b>" in shown.words
    assert "=<i>m</i>" in shown.words
    assert not shown.tags & {"a", "i", "em", "img"}


def test_the_command_and_manifest_stay_text():
    shown = reading.page(report("hostile"), "ssm-bakeoff run '<img src=x>'")
    assert "run '<img src=x>'" in shown.words
    assert '"note": "<script>alert(1)</script>"' in shown.words


def test_hostile_names_stay_text_in_a_terminal():
    shown = reading.terminal(report("hostile"))
    assert all(name in shown for name in (*HOSTILE, SPELT_OUT))
    assert "\x1b" not in shown


def test_no_cell_of_the_spreadsheet_is_a_formula():
    rows = reading.spreadsheet(report("hostile"))
    assert {row["vendor"] for row in rows} == {*HOSTILE, SPELT_OUT, "'=1+1"} - {"=1+1"}
    assert not any(cell.startswith("=") for row in rows for cell in (*row, *row.values()))


def test_a_name_with_a_colon_stays_whole_in_the_headline():
    assert outline.opening("llama3:8b wins: it is", "llama3:8b") == ("llama3:8b wins:", "it is")


@pytest.mark.parametrize("width", [50, 80])
def test_a_narrow_terminal_cuts_no_figure(width):
    narrow, wide = (reading.terminal(report("gate"), each) for each in (width, 200))
    figures = re.compile(r"[-+<]?\d[\d,]*\.\d+")
    assert sorted(figures.findall(narrow)) == sorted(figures.findall(wide))
    assert max(map(cell_len, narrow.splitlines())) <= width


def test_only_a_live_page_refreshes_itself():
    refresh = '<meta http-equiv="refresh" content="5">'
    assert refresh in render_html(report("no groups"), refresh_s=5)
    assert 'http-equiv="refresh"' not in render_html(report("no groups"))
