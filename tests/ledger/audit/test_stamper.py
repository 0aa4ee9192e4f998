"""`stamp`, checked by the oracle, by `verify` and by `run`."""

import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ssm_transforms import LedgerWriter
from ssm_transforms.ledger.audit import rows as rows_module
from ssm_transforms.ledger.fields import MINIMUM

from .oracle import check_ledger, read_rows

FORMATS = ["jsonl", "csv", "avro", "parquet", "tsv.gz"]
SCORES = [
    {"model": model, "prompt": f"p{at}", "score": (at * step) % 10 + 1}
    for at in range(20)
    for model, step in (("A", 3), ("B", 5))
]
MAPS = ("--map", "vendor=model", "--map", "req_id=prompt", "--map", "RSI=score")


@pytest.fixture
def stamp(cli, tmp_path):
    """The rows of the ledger, which both checkers accept, and the notes."""

    def stamp(*arguments, out="out.jsonl", verify=()):
        result = cli("stamp", *arguments, "--out", tmp_path / out)
        assert result.exit_code == 0, result.output
        verified = cli("verify", tmp_path / out, *verify)
        assert verified.exit_code == 0, verified.output
        return check_ledger(tmp_path / out), result.stderr

    return stamp


@pytest.fixture
def run(cli, tmp_path):
    def run(*arguments):
        result = cli("run", *arguments, "--json", "--max-rejected", 1, "--out", tmp_path / "report")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run


def test_stamps_survive_a_tour_of_the_formats(stamp, ledger, monkeypatch):
    monkeypatch.setattr(rows_module, "PIECE_ROWS", 5)
    stamps, source = [row["stamp"] for row in read_rows(ledger)], ledger
    for suffix in FORMATS:
        rows, notes = stamp(source, out=f"out.{suffix}")
        assert [row["stamp"] for row in rows] == stamps
        assert set(MINIMUM) <= set(rows[0])
        assert not notes
        source = ledger.with_name(f"out.{suffix}")


def test_labels_and_the_worked_example(stamp, save):
    a = save([{"req_id": 1, "RSI": 0.604368, "g": 0.8, "vendor": "old"}], "a.csv")
    b = save([{"req_id": 1, "RSI": 0.691069, "g": 0.8}])
    rows, notes = stamp(f"A={a}", f"B={b}", "--time", "2025-10-13T16:00:00+02:00")
    assert [(row["vendor"], row.get("vendor_logged")) for row in rows] == [
        ("A", "old"),
        ("B", None),
    ]
    assert [row["RSI_env"] for row in rows] == pytest.approx([0.483494, 0.552855], abs=1e-6)
    assert {(row["iso_utc"], row["w"], row["band"]) for row in rows} == {
        ("2025-10-13T14:00:00Z", 1, "A0")
    }
    assert "no time" in notes


def pools(report):
    keys = ("vendor", "n", "errors", "U", "W", "RSI_pool_env", "bands", "missing_g")
    (group,) = report["groups"]
    pairs = [(pair["delta_u"], pair["p"]) for pair in group["pairs"]]
    return report["rows"], [[vendor[key] for key in keys] for vendor in group["vendors"]], pairs


def test_a_scale_is_applied_once_however_the_ledger_is_run(stamp, run, save, tmp_path):
    odd = [{"model": "A", "prompt": "x"}, {"model": "B", "prompt": "x", "score": 0, "error": "500"}]
    log = save([*SCORES, SCORES[0], *odd], "log.csv")
    rows, _ = stamp(log, *MAPS, "--scale", "1:10")
    assert [(row["score"], row["RSI"]) for row in rows[:3]] == [(1, -0.9), (1, -0.9), (4, -0.3)]
    direct, out = run(log, *MAPS, "--scale", "1:10"), tmp_path / "out.jsonl"
    for options in ((), (*MAPS, "--scale", "1:10")):
        report = run(out, *options)
        assert pools(report) == pools(direct)
        assert report["quality"]["stored_mismatches"] == 0


def test_a_scale_in_the_manifest_is_applied_once(stamp, run, save, tmp_path):
    manifest = ("--manifest", tmp_path / "manifest.json")
    manifest[1].write_text('{"scale": [0, 1], "gate": {"mode": "u_scale"}}')
    log = save(
        [{"vendor": "AB"[at % 2], "req_id": at // 2, "RSI": at / 8, "g": 0.5} for at in range(8)]
    )
    rows, _ = stamp(log, *manifest, verify=manifest)
    assert (rows[2]["RSI"], rows[2]["RSI_logged"]) == (-0.45, 0.25)
    assert pools(run(tmp_path / "out.jsonl", *manifest)) == pools(run(log, *manifest))
    again, _ = stamp(tmp_path / "out.jsonl", *manifest, out="again.jsonl", verify=manifest)
    assert again == rows


def test_wildbench_ranks_as_before(stamp, run, real_data, tmp_path):
    options = ("--map", "vendor=model", "--map", "req_id=session_id", "--map", "RSI=score")
    log = real_data / "wildbench" / "scores.csv"
    stamp(log, *options, "--scale", "1:10", out="out.parquet")
    assert pools(run(tmp_path / "out.parquet")) == pools(run(log, *options, "--scale", "1:10"))


@pytest.mark.parametrize("suffix", FORMATS[:4])
def test_other_columns_are_carried_however_late_they_appear(stamp, save, suffix):
    plain = {"vendor": "A", "RSI": 0.5, "zip": "007", "chars": 12, "path_id": "p", "a": 0.25}
    late = {**plain, "judge note": 'a,"b"\n', "usage": {"in": [1, 2]}, "lat_ms": 3}
    rows, notes = stamp(save([plain] * 200 + [late]), out=f"out.{suffix}")
    name = "judge_note" if suffix == "avro" else "judge note"
    last = rows[-1]
    assert (len(rows), last[name], last["zip"], last["path_id"]) == (201, 'a,"b"\n', "007", "p")
    assert json.loads(last["usage"]) == {"in": [1, 2]}
    assert [float(last[name]) for name in ("chars", "a", "lat_ms")] == [12, 0.25, 3]
    assert ("Avro" in notes) == (suffix == "avro")


def test_replaced_values_are_kept_and_reported(stamp, save):
    good = {"vendor": "A", "iso_utc": "2025-10-13T14:00:00Z", "RSI": 0.5, "RSI_env": 0.500001}
    changes = [
        {},
        {"RSI_env": 0.7, "RSI_env_logged": "taken"},
        {"iso_utc": "2025-10-13T14:00:00.250Z"},
        {"stamp": "old"},
        {"RSI": "ERR", "error": "timeout", "lat_ms": "inf"},
    ]
    rows, notes = stamp(save([good | change for change in changes], "log.csv"))
    assert [row["RSI_env"] for row in rows[:2]] == [0.500001, 0.5]
    assert (rows[1]["RSI_env_logged_"], rows[1]["RSI_env_logged"]) == (0.7, "taken")
    assert rows[2]["iso_utc_logged"] == "2025-10-13T14:00:00.25Z"
    assert rows[3]["stamp_logged"] == "old"
    assert (rows[4]["RSI"], rows[4]["RSI_logged"], rows[4]["lat_ms_logged"]) == (None, "ERR", "inf")
    assert all(
        f"values of {name} moved" in notes for name in ("RSI_env", "iso_utc", "stamp", "RSI")
    )


def test_undated_scores_still_conflict_when_stamped_apart(stamp, run, save, monkeypatch):
    for at, rsi in enumerate((0.2, 0.6)):
        monkeypatch.setattr("time.time", lambda at=at: 1.8e9 + at)
        stamp(log := save([{"vendor": "A", "req_id": 1, "RSI": rsi}]), out=f"{at}.csv")
    assert run("0.csv", "1.csv")["quality"]["rejected_by_reason"] == {"conflict": 2}
    assert stamp(log, "--time", "now")[0][0]["iso_utc"] == "2027-01-15T08:00:01Z"


def test_an_undated_score_is_not_made_a_retry_of_a_dated_one(cli, stamp, run, save):
    dated = {"vendor": "A", "req_id": 1, "RSI": 0.7, "iso_utc": "2025-10-13T14:00:00Z"}
    log = save([dated, {"vendor": "a", "req_id": 1, "RSI": 0.1}])
    assert run(log)["quality"]["rejected_by_reason"] == {"conflict": 2}
    refused = cli("stamp", log, "--out", "out.csv")
    assert (refused.exit_code, "--time" in refused.stderr) == (2, True)
    assert len(stamp(log, "--time", "2025-10-14")[0]) == 2
    others = [{"vendor": "B", "req_id": 1, "RSI": 0.1}, {"vendor": "A", "req_id": 2, "RSI": 0.1}]
    assert "dated 1970-01-01T00:00:00Z (see --time): 2" in stamp(save([dated, *others]))[1]


def test_retries_within_a_second_can_still_be_told_apart(stamp, run, save, tmp_path):
    tries = [("00", 0.1), ("00.5", 0.7)]
    log = save(
        [
            {"vendor": "A", "req_id": 1, "iso_utc": f"2025-10-13T14:00:{at}Z", "RSI": rsi}
            for at, rsi in tries
        ]
    )
    assert "--map iso_utc=" in stamp(log)[1]
    (group,) = run(tmp_path / "out.jsonl", "--map", "iso_utc=iso_utc_logged")["groups"]
    assert group["vendors"][0]["RSI_pool"] == pytest.approx(0.7)


@pytest.mark.parametrize("suffix", FORMATS)
def test_awkward_text_and_numbers_verify_in_every_format(stamp, tmp_path, suffix):
    texts = [
        " a ",
        "\r",
        "a\r\nb",
        "\t",
        '"',
        "\\",
        "NaN",
        "7.0",
        "N/A",
        "null",
        "\ufeff\uffff",
        "\0",
        "😀;|",
    ]
    numbers = [5e-324, 1e-7, -0.0, 1e21, 123456789012.5, 0.1 + 0.2, 1234.567, 2.0**63]
    with LedgerWriter(tmp_path / "log.avro") as writer:
        written = [
            writer.log(vendor="A", req_id=text, item_id=text, RSI=0.5, m=numbers[at % 8])
            for at, text in enumerate(texts)
        ]
    rows, _ = stamp(writer.path, out=f"out.{suffix}")
    assert [row["stamp"] for row in rows] == [row["stamp"] for row in written]


def test_native_and_nested_columns(stamp, tmp_path):
    columns = {
        "ts": [datetime(2025, 10, 13, 14, 0, 0, 500)],
        "Vendor": ["A"],
        "eval": [{"rsi": 0.5, "tags": ["x"]}],
    }
    pq.write_table(pa.table(columns), log := tmp_path / "log.parquet")
    (row,), _ = stamp(log, "--map", "iso_utc=ts", "--map", "RSI=eval.rsi")
    assert (row["iso_utc"], row["ts"]) == ("2025-10-13T14:00:00Z", "2025-10-13T14:00:00.0005Z")
    assert (row["vendor"], row["RSI"], json.loads(row["eval"])) == ("A", 0.5, columns["eval"][0])


def test_a_ledger_that_is_compared_by_svc_stays_so(stamp, run, save, tmp_path):
    rows, _ = stamp(save([{"svc": svc, "req_id": 1, "RSI": 0.5} for svc in "xy"], "log.csv"))
    assert [(row["svc"], "vendor" in row) for row in rows] == [("x", False), ("y", False)]
    assert run(tmp_path / "out.jsonl")["quality"]["compared_by_svc"]


def test_late_keys_of_a_json_array(stamp, tmp_path):
    plain = {"vendor": "A", "RSI": 0.5}
    (tmp_path / "log.json").write_text(json.dumps([plain] * 40 + [plain | {"note": "late"}]))
    assert stamp(tmp_path / "log.json")[0][-1]["note"] == "late"


def test_an_eval_log_gives_its_scores_but_not_its_prompts(stamp, tmp_path):
    result = {"provider": {"id": "A"}, "prompt": {"raw": "secret"}, "success": True, "score": 0.75}
    (tmp_path / "log.json").write_text(json.dumps([result | {"namedScores": {}}]))
    (row,), notes = stamp(tmp_path / "log.json")
    assert (row["vendor"], row["RSI"], row["RSI_logged"]) == ("A", 0.45, 0.75)
    assert "secret" not in str(row)
    assert "only the ledger's fields" in notes


def test_too_many_columns_are_refused(cli, save):
    log = save([{"vendor": "A", "RSI": 0.5, f"key{at}": 1} for at in range(2_000)])
    assert "more than 2,000 columns" in cli("stamp", log, "--out", "out.csv").stderr


def test_a_log_without_scores(stamp, save):
    (row,), _ = stamp(save([{"vendor": "A", "lat_ms": 3}], "log.csv"), "--no-scores", out="o.avro")
    assert (row["lat_ms"], row["RSI"]) == (3, None)


def test_a_column_without_a_name_is_reported(stamp, tmp_path):
    (tmp_path / "log.csv").write_text(",vendor,RSI\n0,A,0.5\n")
    assert "without a name" in stamp(tmp_path / "log.csv")[1]


def test_an_invalid_row_stops_it_unless_it_may_be_listed(cli, stamp, save, tmp_path):
    log = save([{"vendor": "A", "RSI": rsi} for rsi in (0.5, 87, 0.25)])
    log.write_text(log.read_text() + '{"vendor": \n')
    (tmp_path / "out.jsonl").write_text("earlier")
    refused = cli("stamp", log, "--out", tmp_path / "out.jsonl")
    assert refused.exit_code == 2
    assert all(words in refused.stderr for words in ("row 2, column RSI", "--scale", "--rejects"))
    assert (tmp_path / "out.jsonl").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2

    sound = save([{"vendor": "B", "RSI": 0.75}], "sound.csv")
    rows, notes = stamp(sound, log, "--rejects", tmp_path / "bad.jsonl")
    assert [row["RSI"] for row in rows] == [0.75, 0.5, 0.25]
    listed = [(row["file"], row["row"]) for row in read_rows(tmp_path / "bad.jsonl")]
    assert listed == [(str(log), 2), (str(log), 4)]
    assert "rejects file: 2" in notes


def test_files_that_must_not_be_replaced(cli, ledger, tmp_path):
    before = ledger.read_bytes()
    for options in (("--out", ledger), ("--out", tmp_path / "a.csv", "--rejects", ledger)):
        assert "is also an input" in cli("stamp", ledger, *options).stderr
    assert ledger.read_bytes() == before
    with LedgerWriter(tmp_path / "open.jsonl") as writer:
        assert "another writer" in cli("stamp", ledger, "--out", writer.path).stderr
    assert "not a URL" in cli("stamp", ledger, "--out", f"file://{tmp_path}/a.csv").stderr
    assert "unknown ledger format" in cli("stamp", ledger, "--out", tmp_path / "a.txt").stderr


def test_a_writer_continues_a_stamped_log(stamp, ledger, tmp_path):
    stamp(ledger)
    with LedgerWriter(tmp_path / "out.jsonl") as writer:
        writer.log(vendor="A", req_id="new", RSI=0.5)
    assert len(check_ledger(writer.path)) == 13
