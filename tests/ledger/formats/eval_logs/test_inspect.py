import json
import math
from statistics import mean

import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.fields import FIELDS
from ssm_transforms.ledger.formats import open_log
from ssm_transforms.ledger.formats.archives import ZipFile
from tests.ledger.formats.eval_logs.reading import column, faults, rows

OVERLOADED = "RuntimeError('the model is overloaded')"
READ = ("vendor", "svc", "req_id", "item_id", "iso_utc", "RSI", "error", "tokens", "lat_ms")


def members(path):
    with ZipFile(path) as archive:
        return {name: json.loads(archive.read(name)) for name in archive.namelist()}


def zipped(path, documents):
    with ZipFile(path, "w") as archive:
        for name, document in documents:
            archive.writestr(name, json.dumps(document))
    return path


def log_of(folder, samples, status="success", **spec):
    spec = {"task": "t", "model": "m", "task_id": "x", "created": "2026-09-21T14:00:00Z"} | spec
    document = {"status": status, "eval": spec, "samples": samples}
    (folder / "log.json").write_text(json.dumps(document))
    return folder / "log.json"


def scored(*values):
    return [{"id": at, "epoch": 1, "scores": {"s": {"value": v}}} for at, v in enumerate(values)]


def test_samples_are_requests_and_epochs_their_items(logs):
    path = logs / "inspect_careless.eval"
    each = [("1", 1, None, 7), ("2", 0, None, 7), ("3", 0, None, 7), ("4", None, OVERLOADED, None)]
    assert sorted(rows(path, "req_id", "RSI", "error", "tokens")) == sorted(each * 2)
    assert set(rows(path, "vendor", "svc")) == {("mockllm/careless", "doubling")}
    assert len(set(rows(path, "req_id", "item_id"))) == 8


def test_numbers_that_another_program_respelt(tmp_path):
    path = log_of(tmp_path, [scored(1)[0] | {"epoch": 1.0, "working_time": "0.25"}])
    assert rows(path, "item_id", "lat_ms") == [("x/1", 250)]


def test_each_score_averages_to_inspects_own_metric(logs):
    path = logs / "inspect_scorers.json"
    results = json.loads(path.read_text())["results"]["scores"]
    names = ["match", "includes", "style.brief", "style.tidy"]
    for scorer, result in zip(names, results, strict=True):
        scores = [score for score in column(path, "RSI", scorer) if score is not None]
        assert mean(scores) == pytest.approx(next(iter(result["metrics"].values()))["value"])


@pytest.mark.parametrize("scorer", [None, "style", "exact"])
def test_the_choice_among_several_scores_is_the_users(saved, scorer):
    with pytest.raises(BakeoffError, match=r"--scorer .*'includes', 'style\.brief', 'style\.tidy'"):
        rows(saved / "inspect_scorers.json", "RSI", scorer=scorer)


def test_a_job_without_scores_needs_no_choice(saved):
    log = open_log(str(saved / "inspect_scorers.json"), {"tokens": FIELDS["tokens"]})
    assert log.has("tokens")


def test_a_run_that_did_not_end_reads_as_its_summaries_would(logs, tmp_path):
    path = logs / "inspect_careless.eval"
    kept = [each for each in members(path).items() if "/" in each[0]]
    unfinished = zipped(tmp_path / "unfinished.eval", kept)
    assert len(rows(unfinished, *READ)) == 8
    assert set(rows(unfinished, *READ)) == set(rows(path, *READ))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_the_last_copy_of_a_sample_counts(saved, tmp_path):
    header = members(saved / "inspect_careful.eval")["header.json"]
    copies = [("samples/0_epoch_1.json", *scored(grade)) for grade in "IC"]
    chunked = [
        ("samples/1_epoch_1/sample.json", *scored("P")),
        ("samples/1_epoch_1/events/0.json", []),
    ]
    path = zipped(tmp_path / "again.eval", [("header.json", header), *copies, *chunked])
    assert column(path, "RSI") == [1, 0.5]


def test_an_invalidated_sample_is_not_scored(saved, tmp_path):
    documents = members(saved / "inspect_careful.eval")
    documents["header.json"]["invalidated"] = True
    documents["samples/2_epoch_1.json"]["invalidation"] = {"reason": "wrong target"}
    path = zipped(tmp_path / "edited.eval", documents.items())
    assert [fault[1:] for fault in faults(path)] == [("RSI", "invalidated")]


def test_score_values(tmp_path):
    values = ["C", "P", "I", "N", "Yes", "no", True, "false", 0.25, "0.75", math.nan, None, "B"]
    path = log_of(tmp_path, scored(*values))
    assert column(path, "RSI") == [1, 0.5, 0, 0, 1, 0, 1, 0, 0.25, 0.75, None, None, None]
    assert faults(path) == [(13, "RSI", "B")]


def test_a_list_of_values_is_chosen_from_by_position(tmp_path):
    assert column(log_of(tmp_path, scored([0, "C"], [1, "P"])), "RSI", "s.1") == [1, 0.5]


def test_the_scorer_is_found_after_a_long_run_of_failures(tmp_path):
    failed = [{"id": at, "error": {"message": ""}} for at in range(100)]
    path = log_of(tmp_path, failed + scored("C"))
    assert rows(path, "RSI", "error") == [(None, "error")] * 100 + [(1, None)]


def test_a_graders_usage_is_left_out(tmp_path):
    usage = {"judge": {"total_tokens": 90}, "m": {"total_tokens": 5, "total_cost": 0.5}}
    sample = {"id": 1, "model_usage": usage, "total_time": 9, "working_time": 1.001}
    assert rows(log_of(tmp_path, [sample]), "tokens", "cost_unit", "lat_ms") == [(5, 0.5, 1001)]


def test_a_log_without_scorers_has_no_score_column(tmp_path):
    assert not open_log(str(log_of(tmp_path, [{"id": 1}])), FIELDS).has("RSI")


def test_a_log_without_samples(tmp_path):
    assert rows(log_of(tmp_path, None, status="error"), "RSI") == []
    with pytest.raises(BakeoffError, match="--no-log-samples"):
        rows(log_of(tmp_path, None), "RSI")


def test_damaged_files(saved, tmp_path):
    whole, path = (saved / "inspect_careful.eval").read_bytes(), tmp_path / "bad.eval"
    with ZipFile(saved / "inspect_careful.eval") as archive:
        inside = archive.getinfo("summaries.json").header_offset + 200
    for data in (whole[:-100], whole[:inside] + bytes(50) + whole[inside + 50 :], b"text"):
        path.write_bytes(data)
        with pytest.raises(BakeoffError, match=r"bad\.eval: cannot be read as an Inspect AI log"):
            rows(path, "RSI")
    with pytest.raises(BakeoffError, match="not an Inspect AI log"):
        rows(zipped(path, [("header.json", [])]), "RSI")


def test_a_zip_that_unpacks_too_far_is_refused(tmp_path):
    zstandard = 93
    with ZipFile(tmp_path / "big.eval", "w", zstandard) as archive:
        archive.writestr("header.json", bytes(80 << 20))
    with pytest.raises(BakeoffError, match=r"unpacks to more than 6\d MiB"):
        rows(tmp_path / "big.eval", "RSI")


@pytest.mark.parametrize(
    ("name", "count", "accuracy"),
    [("inspect_popularity.json", 3, 2 / 3), ("inspect_popularity.eval", 10, 0.8)],
)
def test_published_samples(real_data, name, count, accuracy):
    path = real_data / "formats" / name
    assert column(path, "vendor") == ["openai/gpt-4o-mini"] * count
    assert mean(column(path, "RSI")) == pytest.approx(accuracy)
    assert len(set(column(path, "iso_utc"))) == count
