import json
from collections import Counter
from datetime import datetime

import pytest

from ssm_transforms.errors import BakeoffError
from tests.ledger.formats.eval_logs.reading import column, faults, rows


def edited(source, folder, edit):
    document = json.loads(source.read_text())
    for row in document["results"]["results"]:
        edit(row)
    (folder / "edited.json").write_text(json.dumps(document))
    return folder / "edited.json"


@pytest.mark.parametrize("name", ["promptfoo.json", "promptfoo.jsonl"])
def test_a_failed_assertion_is_a_score_and_only_a_failed_call_is_an_error(logs, name):
    assert Counter(rows(logs / name, "vendor", "vars.city", "RSI", "error")) == {
        ("echo", "Paris", 1, None): 4,  # two prompts, twice
        ("echo", "Sydney", 0.5, None): 4,
        ("echo", "Oslo", 1, None): 4,
        ("shouter", "Paris", 0.5, None): 4,
        ("shouter", "Sydney", 0, None): 4,
        ("shouter", "Oslo", None, "the model is down"): 4,
    }


def test_a_failed_call_is_no_score_of_0_when_numbers_became_text(saved, tmp_path):
    def as_text(row):
        row["failureReason"] = str(row["failureReason"])

    path = edited(saved / "promptfoo.json", tmp_path, as_text)
    assert rows(path, "RSI", "error").count((None, "the model is down")) == 4


def test_sums_agree_with_promptfoos_own(logs):
    path = logs / "promptfoo.json"
    for at, prompt in enumerate(json.loads(path.read_text())["results"]["prompts"]):
        metrics = prompt["metrics"]
        expected = {"score": metrics["score"], "success": metrics["testPassCount"]}
        for scorer, total in (expected | metrics["namedScores"]).items():
            scores = rows(path, "promptIdx", "RSI", scorer=scorer)
            assert sum(score or 0 for index, score in scores if index == str(at)) == total


def test_repeats_and_prompts_are_items_of_one_request(logs):
    path = logs / "promptfoo.json"
    assert len(set(column(path, "req_id"))) == len(set(rows(path, "req_id", "vars.city"))) == 3
    assert len(set(rows(path, "req_id", "vendor", "item_id"))) == 24


def test_tests_pair_across_runs_that_number_them_differently(saved, tmp_path):
    path = saved / "promptfoo.json"
    other = edited(path, tmp_path, lambda row: row.update(testIdx=row["testIdx"] + 7))
    assert column(other, "req_id") == column(path, "req_id")


def test_tests_without_variables_stay_apart(saved, tmp_path):
    path = edited(saved / "promptfoo.json", tmp_path, lambda row: row.update(vars={}, testCase={}))
    assert set(Counter(column(path, "req_id")).values()) == {2}  # an answer from each provider


def test_cached_answers_have_no_latency_or_cost(logs):
    read = rows(logs / "promptfoo.json", "vendor", "vars.city", "tokens", "cost_unit", "lat_ms")
    shouted = {(*row[1:4], row[4] is None) for row in read if row[0] == "shouter"}
    assert shouted == {
        ("Paris", 7, 0.25, False),
        ("Paris", 22, 0.25, False),
        ("Sydney", 8, None, True),
        ("Sydney", 23, None, True),
        ("Oslo", None, 0, False),
    }


def test_providers_of_one_name_are_numbered_and_stored_outputs_do_not_unpair_them(logs):
    path = logs / "twins.json"
    assert Counter(column(path, "vendor")) == {"echo #1": 2, "echo #2": 2, "shouter-v1": 2}
    assert len(set(column(path, "req_id"))) == 2


def test_older_results_without_a_failure_reason(saved, tmp_path):
    path = edited(saved / "promptfoo.json", tmp_path, lambda row: row.pop("failureReason"))
    assert Counter(column(path, "error")) == {None: 20, "the model is down": 4}


def test_keys_may_come_in_any_order(saved, tmp_path):
    document = json.loads((saved / "promptfoo.json").read_text())
    (tmp_path / "sorted.json").write_text(json.dumps(document, sort_keys=True))
    time = datetime.fromisoformat(document["results"]["timestamp"])
    assert column(tmp_path / "sorted.json", "iso_utc") == [time] * 24


def test_an_unknown_scorer_lists_the_known_ones(saved):
    with pytest.raises(BakeoffError, match=r"'tone'.*'score', 'success', 'correct', 'spelling'"):
        rows(saved / "promptfoo.json", "RSI", scorer="tone")


def test_fields_of_the_wrong_shape_do_not_crash(saved, tmp_path):
    def spoil(row):
        row.update(provider="x", response=[], namedScores=3, score="high", failureReason=0)

    path = edited(saved / "promptfoo.json", tmp_path, spoil)
    assert faults(path) == [(row, "RSI", "high") for row in range(1, 25)]


def test_published_sample(real_data):
    path = real_data / "formats/promptfoo_results.json"
    assert (
        rows(path, "vendor", "RSI", "error", "lat_ms")
        == [("openai:gpt-4o-mini", 1, None, None)] * 8
    )
    assert sum(column(path, "tokens")) == 87 + 103  # the totals of its two prompts


def test_keys_in_a_providers_url_stay_out_of_its_name(saved, tmp_path):
    template = json.loads((saved / "promptfoo.jsonl").read_text().splitlines()[0])
    urls = [f"https://me:hunter2@llm.example/v1?key=hunter2&model={model}" for model in "ab"]
    lines = (json.dumps(template | {"provider": {"id": url}}) + "\n" for url in urls)
    (tmp_path / "log.jsonl").write_text("".join(lines))
    names = set(column(tmp_path / "log.jsonl", "vendor"))
    assert len(names) == 2
    assert all(
        name.startswith("https://llm.example/v1") and "hunter2" not in name for name in names
    )
