import json
import math
import re
import shlex
import shutil
from pathlib import Path

import pytest
import xlsxwriter

DOCS = Path(__file__).parents[4] / "docs/eval-logs.md"
COMMANDS = re.findall(r"^ssm-bakeoff run (.*)", DOCS.read_text().replace("\\\n", ""), re.MULTILINE)
PASS_U = math.atanh(0.9)  # a score of 1; a score of 0 is its opposite


@pytest.fixture
def run(cli):
    def report(*arguments):
        result = cli("run", *arguments, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return report


def counts(report):
    return {name: count for name, count in report["rows"].items() if count}


def vendors(report):
    (group,) = report["groups"]
    return {vendor["vendor"]: vendor for vendor in group["vendors"]}


def test_promptfoo(run, logs):
    report = run(logs / "promptfoo.json")
    assert counts(report) == {"read": 24, "pooled": 20, "errors": 4}
    assert vendors(report)["echo"]["RSI_pool"] == pytest.approx(math.tanh(PASS_U * 2 / 3))
    assert vendors(report)["shouter"]["RSI_pool"] == pytest.approx(math.tanh(-PASS_U / 2))
    (pair,) = report["groups"][0]["pairs"]
    assert (pair["paired"], pair["n"], pair["delta_u"]) == (True, 2, pytest.approx(PASS_U))


def test_inspect_logs_pair_by_sample(run, logs):
    report = run(logs / "inspect_careful.eval", logs / "inspect_careless.eval")
    assert counts(report) == {"read": 16, "pooled": 14, "errors": 2}
    (pair,) = report["groups"][0]["pairs"]
    assert (pair["a"], pair["paired"], pair["n"]) == ("mockllm/careful", True, 3)
    assert pair["delta_u"] == pytest.approx(2 * PASS_U * 2 / 3)  # two of three answers differ


def test_a_second_run_adds_to_the_same_samples(run, logs):
    report = run(logs / "inspect_careless.eval", logs / "inspect_scorers.json", "--scorer=match")
    assert counts(report) == {"read": 12, "pooled": 9, "errors": 3}
    assert vendors(report)["mockllm/careless"]["requests"] == 3


def test_the_folder_of_an_eval_set_that_was_retried(run, logs):
    assert counts(run(logs / "retried")) == {
        "read": 8,
        "pooled": 4,
        "duplicates": 3,
        "superseded": 1,
    }


def test_our_own_files_in_a_folder_of_logs_change_nothing(run, cli, saved, tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    shutil.copy(saved / "promptfoo.json", folder)
    before = run(folder, "--out", "first")
    for name in ("report.json", "run.json"):
        shutil.copy(tmp_path / "first" / name, folder)
    (folder / "frozen.json").write_text(json.dumps(*before["manifests"].values()))
    assert run(folder) == run(folder / "*.json") == before
    result = cli("run", folder / "promptfoo.json", folder / "frozen.json")
    assert (result.exit_code, "pass it with --manifest" in result.output) == (2, True)


def test_a_sheet_for_each_vendor(run, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "grades.xlsx") as book:
        for title, grades in {"Alpha": [5, 4], "Beta": [1, 2]}.items():
            sheet = book.add_worksheet(title)
            sheet.write_column("A1", ["Grades for May", None, "Question", "q1", "q2"])
            sheet.write_column("B3", ["Grade", *grades])
    mapping = ["--map=vendor=sheet", "--map=req_id=question", "--map=RSI=grade", "--scale=1:5"]
    report = run("grades.xlsx", *mapping)
    assert {name: v["score_mean"] for name, v in vendors(report).items()} == {
        "Alpha": 4.5,
        "Beta": 1.5,
    }
    assert report["groups"][0]["pairs"][0]["n"] == 2


@pytest.fixture
def documented(run, saved, tmp_path):
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    return lambda command: run(*shlex.split(command))


@pytest.mark.parametrize("command", [each for each in COMMANDS if "litellm" not in each])
def test_the_documented_commands_lose_no_rows(documented, command):
    assert counts(documented(command)).keys() == {"read", "pooled", "errors"}


def test_the_documented_litellm_recipes(documented):
    scored, unscored = (documented(each) for each in COMMANDS if "litellm" in each)
    assert {name: v["score_mean"] for name, v in vendors(scored).items()} == {
        "gpt-4o": 10,
        "gpt-4o-mini": 7,
    }
    (pair,) = scored["groups"][0]["pairs"]
    assert (pair["paired"], pair["n"]) == (True, 2)
    for report in (scored, unscored):
        mini = vendors(report)["gpt-4o-mini"]
        assert (mini["n"], mini["errors"], mini["overlays"]["tokens"]["mean"]) == (2, 1, 30)
        assert mini["overlays"].keys() == {"tokens", "cost_unit", "response_time"}


@pytest.mark.parametrize(
    ("name", "rows", "mean"),
    [
        ("promptfoo_results.json", 8, 1),
        ("inspect_popularity.json", 3, 2 / 3),
        ("inspect_popularity.eval", 10, 0.8),
    ],
)
def test_published_samples(run, real_data, name, rows, mean):
    report = run(real_data / "formats" / name)
    assert counts(report) == {"read": rows, "pooled": rows}
    assert [vendor["score_mean"] for vendor in vendors(report).values()] == [pytest.approx(mean)]
