"""`verify` and `anchor`, on ledgers that were changed after they were written."""

import json
import math
from hashlib import sha256

import duckdb
import fastavro
import pandas as pd
import polars as pl
import pytest

from ssm_transforms import LedgerWriter
from ssm_transforms.ledger.audit import rows as rows_module
from ssm_transforms.ledger.formats import lines

from .oracle import read_rows, restamped


def edited(rows, number, **values):
    return [{**row, **values} if at == number else row for at, row in enumerate(rows, 1)]


def with_stamp_field(rows, number, field, value):
    fields = rows[number - 1]["stamp"].split("|")
    fields[field] = value
    return edited(rows, number, stamp="|".join(fields))


def forged(rows, number, **values):
    return list(restamped(edited(rows, number, **values)))


TAMPERING = {
    "score": (lambda rows: edited(rows, 5, RSI=0.9), "digest does not match"),
    "last bit": (lambda rows: edited(rows, 5, g=math.nextafter(0.8, 1)), "digest"),
    "vendor": (lambda rows: edited(rows, 5, vendor="C"), "digest"),
    "new column": (lambda rows: edited(rows, 5, error="timeout"), "digest"),
    "time": (lambda rows: edited(rows, 5, iso_utc="2025-10-13T00:00:00Z"), "but the stamp's is"),
    "no time": (lambda rows: edited(rows, 5, iso_utc=None), "no time"),
    "deleted": (lambda rows: rows[:4] + rows[5:], "deleted"),
    "copied": (lambda rows: [*rows[:4], rows[1], *rows[4:]], "a copy of row"),
    "inserted": (
        lambda rows: [*rows[:4], *forged(rows[4:5], 1, vendor="C"), *rows[4:]],
        "inserted",
    ),
    "swapped": (lambda rows: [*rows[:4], rows[5], rows[4], *rows[6:]], "swapped"),
    "rasi_idx": (lambda rows: with_stamp_field(rows, 5, 2, "3"), "should be 11|359.99167"),
    "theta_deg": (lambda rows: with_stamp_field(rows, 5, 3, "359.9917"), "clock fields"),
    "chain": (lambda rows: with_stamp_field(rows, 5, 5, "0" * 64), "chain breaks"),
    "no stamp": (lambda rows: edited(rows, 5, stamp=None), "no stamp"),
    "long stamp": (lambda rows: edited(rows, 5, stamp=rows[4]["stamp"] + "0"), "not an SSMCLOCK1"),
    "word": (lambda rows: edited(rows, 5, m="many"), "column m: 'many' cannot be read"),
    "infinity": (lambda rows: edited(rows, 5, a="inf"), "column a: inf is not a finite"),
    "RSI_env": (lambda rows: forged(rows, 5, RSI_env=0.5), "column RSI_env: 0.5 is stored"),
    "U_dec": (lambda rows: forged(rows, 5, U_dec=0.5), "column U_dec"),
    "W_dec": (lambda rows: forged(rows, 5, W_dec=2), "column W_dec"),
    "band": (lambda rows: forged(rows, 5, band="A+"), "'A+' is stored, but RSI, w and g give 'A0'"),
    "range": (lambda rows: forged(rows, 5, g=1.5), "column g"),
    "gate_mode": (lambda rows: forged(rows, 5, gate_mode="u_scale"), "contradicts"),
    "manifest": (lambda rows: forged(rows, 5, manifest="f" * 64), "--manifest"),
}


@pytest.mark.parametrize("name", TAMPERING)
@pytest.mark.parametrize(("suffix", "line"), [("jsonl", 5), ("csv", 6)])
def test_the_first_bad_row_is_named(cli, ledger, save, name, suffix, line):
    change, words = TAMPERING[name]
    rows = edited(change(read_rows(ledger)), 9, RSI=0.1)
    result = cli("verify", save(rows, f"bad.{suffix}"))
    assert result.exit_code == 1
    assert f"bad.{suffix}, row {line}" in result.stdout
    assert words in result.stdout


def test_rows_and_chain_carry_across_splits_and_batches(cli, ledger, save, monkeypatch):
    monkeypatch.setattr(lines, "SPLIT_ROWS", 5)
    monkeypatch.setattr(rows_module, "PIECE_ROWS", 2)
    assert "12 rows" in cli("verify", ledger).stdout
    rows = read_rows(ledger)
    for at in range(11):
        assert f"row {at + 1}: the chain" in cli("verify", save(rows[:at] + rows[at + 1 :])).stdout
    assert "row 10, column m" in cli("verify", save(edited(rows, 10, m="many"))).stdout


def test_a_torn_last_line_fails(cli, ledger):
    ledger.write_bytes(ledger.read_bytes()[:-30])
    result = cli("verify", ledger)
    assert (result.exit_code, "row 12" in result.stdout) == (1, True)


def test_each_file_is_its_own_chain(cli, ledger, save):
    rows = read_rows(ledger)
    result = cli("verify", save(rows[1:], "a.jsonl"), ledger, save(restamped(rows[3:]), "b.jsonl"))
    assert result.exit_code == 1
    assert [line.split()[0] for line in result.stdout.splitlines()[:3]] == ["FAILED", "ok", "ok"]


def to_avro(source, target):
    pl.read_ndjson(source).drop("item_id").write_avro(target, name="Row")
    with target.open("rb") as file:
        assert len(list(fastavro.reader(file))) == 12


def with_duckdb(source, target):
    duckdb.sql(f"COPY (FROM read_json('{source}')) TO '{target}'")


def with_pandas(source, target):
    frame = pd.read_json(source, lines=True, precise_float=True)
    frame["iso_utc"] = pd.to_datetime(frame["iso_utc"])
    frame.to_csv(target) if target.suffix == ".csv" else frame.to_parquet(target)


@pytest.mark.parametrize(
    ("convert", "suffix"),
    [(to_avro, "avro")]
    + [(tool, suffix) for tool in (with_duckdb, with_pandas) for suffix in ("csv", "parquet")],
)
def test_a_ledger_verifies_after_another_tool_converts_it(cli, ledger, convert, suffix):
    convert(ledger, converted := ledger.with_suffix(f".{suffix}"))
    anchors = ledger.with_name("anchors.json")
    anchors.write_text(cli("anchor", ledger).stdout)
    result = cli("verify", converted, "--anchor", anchors)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("suffix", ["csv", "avro"])
def test_what_the_writer_writes_verifies_under_its_manifest(cli, tmp_path, suffix):
    manifest = tmp_path / "manifest.json"
    manifest.write_text('{"gate": {"mode": "u_scale"}, "scale": [0, 1]}')
    with LedgerWriter(tmp_path / f"a.{suffix}", manifest) as writer:
        for at in range(5):
            writer.log(vendor='a,"\n', req_id=f"00{at}", score=at / 4, g=0.5, w=at, m=1e21)
    assert cli("verify", writer.path, "--manifest", manifest).exit_code == 0
    assert cli("verify", writer.path).exit_code == 1


def test_a_manifest_that_was_not_used_fails(cli, ledger, tmp_path):
    (tmp_path / "frozen.json").write_text('{"traffic": "frozen_eval_set"}')
    result = cli("verify", ledger, "--manifest", tmp_path / "frozen.json")
    assert (result.exit_code, "row 1, column manifest" in result.stdout) == (1, True)


def test_the_canonical_row_vectors_verify_as_a_ledger(cli, vectors, save):
    first, second = (vectors[name] for name in ("canonical-row", "canonical-row-awkward"))
    for row in first["inputs"]["rows"]:
        rows = [
            {**row, "stamp": first["expected"]["stamp"] + "|kv:algo=sha256"},
            {**second["inputs"]["rows"][0], "stamp": second["expected"]["stamp"]},
        ]
        assert cli("verify", save(rows, "vectors.csv")).exit_code == 0


def test_reordered_rows_keep_their_other_checks(cli, ledger, save):
    rows = read_rows(ledger)[::-1]
    assert cli("verify", save(rows)).exit_code == 1
    result = cli("verify", save(rows), "--reordered")
    assert (result.exit_code, "chain was not checked" in result.stdout) == (0, True)
    assert "row 3: the digest" in cli("verify", save(edited(rows, 3, w=2)), "--reordered").stdout


def test_a_fraction_of_a_second_is_said_to_be_uncovered(cli, ledger, save):
    rows = edited(read_rows(ledger), 1, iso_utc="2025-10-13T23:59:54.5Z")
    assert "fraction of a second" in cli("verify", save(rows)).stdout
    assert "fraction of a second" not in cli("verify", ledger).stdout


def test_anchors_cover_a_day_across_files(cli, ledger, save):
    rows = read_rows(ledger)
    result = cli("anchor", save(rows[1::2], "a.csv"), save(rows[::2], "b.jsonl"))
    assert json.loads(result.stdout) == [
        {
            "date": day,
            "count": 6,
            "rollup_sha256": sha256("|".join(row["stamp"] for row in half).encode()).hexdigest(),
        }
        for day, half in (("2025-10-13", rows[:6]), ("2025-10-14", rows[6:]))
    ]
    (empty,) = json.loads(cli("anchor", ledger, "--date", "2025-10-15").stdout)
    assert empty == {"date": "2025-10-15", "count": 0, "rollup_sha256": sha256().hexdigest()}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[:-1], "2025-10-14: the anchor counts 6 rows and the ledgers hold 5"),
        (lambda rows: rows[:6], "hold 0"),
        (lambda rows: forged(rows, 8, vendor="C"), "2025-10-14: the stamps do not hash"),
        (lambda rows: list(restamped([*rows, rows[-1]])), "added"),
        (lambda rows: edited(rows, 2, stamp=rows[1]["stamp"] + "|k=v"), "2025-10-13: the stamps"),
    ],
    ids=["cut", "day cut", "rewritten", "extended", "tail"],
)
def test_what_only_an_anchor_catches(cli, ledger, save, change, words):
    anchors = ledger.with_name("anchors.json")
    anchors.write_text(cli("anchor", ledger).stdout)
    changed = save(change(read_rows(ledger)))
    alone, anchored = cli("verify", changed), cli("verify", changed, "--anchor", anchors)
    assert (alone.exit_code, "No anchor" in alone.stdout) == (0, True)
    assert (anchored.exit_code, words in anchored.stdout) == (1, True)


def test_days_without_an_anchor_are_listed(cli, ledger):
    anchors = ledger.with_name("anchors.json")
    anchors.write_text(cli("anchor", ledger, "--date", "2025-10-13").stdout)
    result = cli("verify", ledger, "--anchor", anchors)
    assert (result.exit_code, "No anchor covers 2025-10-14" in result.stdout) == (0, True)
    ledger.write_bytes(b"")
    assert cli("verify", ledger, "--anchor", anchors).exit_code == 1


def test_nothing_stamped_is_never_a_pass(cli, save):
    plain = save([{"model": "A", "score": 7}], "plain.csv")
    assert "row 2, column stamp: the row has no stamp" in cli("verify", plain).stdout
    assert "ssm-bakeoff stamp" in cli("anchor", plain).stderr
    assert [cli(command, save([])).exit_code for command in ("verify", "anchor")] == [2, 2]
