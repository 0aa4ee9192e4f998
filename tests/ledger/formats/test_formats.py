"""What holds for every format alike."""

import csv
import gzip
import io
import json
import pickle
import random
import subprocess
import sys

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import avro, lines, open_log, parquet, untyped

WANTED = {"iso_utc": Kind.TIME, "req_id": Kind.TEXT, "vendor": Kind.LABEL, "seed": Kind.LABEL}
WANTED |= {"RSI": Kind.NUMBER, "tokens": Kind.NUMBER}
SUFFIXES = ["parquet", "avro", "csv", "tsv", "jsonl"]
EVERY = [*SUFFIXES, *(f"{suffix}.gz" for suffix in SUFFIXES)]
AVRO_TYPES = {str: "string", int: "long", float: "double"}
START_S = 1_789_999_200  # 2026-09-21T14:00:00Z


def ledger(count):
    rng = random.Random(0)
    edges = [5e-324, 0.1 + 0.2, -0.999999, 1e-7, None]
    return [
        {
            "iso_utc": f"2026-09-21T14:{n // 60 % 60:02}:{n % 60:02}Z",
            "req_id": rng.choice([f"00{n}", f"{n}.0", f"{n}e3", "NA", f" {n} ", "true"]),
            "vendor": rng.choice(["A", "模型", 'say "a, b"', "back\\slash"]),
            "prompt": rng.choice(["plain", 'a,"b"\nc', "\r\n"]),
            "seed": 2**63 - 1 - n % 2,
            "RSI": rng.choice([rng.uniform(-1, 1), round(rng.uniform(-1, 1), 6), *edges]),
            "tokens": rng.randrange(10**10),
        }
        for n in range(count)
    ]


def write(path, rows):
    suffix, file = path.name.split(".")[1], io.BytesIO()
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file, row_group_size=50)
    elif suffix == "avro":
        kinds = {
            key: type(value) for row in rows for key, value in row.items() if value is not None
        }
        fields = [{"name": key, "type": ["null", AVRO_TYPES[kinds[key]]]} for key in rows[0]]
        schema = {"type": "record", "name": "Row", "fields": fields}
        fastavro.writer(file, schema, rows, sync_interval=2000)
    elif suffix == "jsonl":
        file.write("".join(json.dumps(row) + "\n" for row in rows).encode())
    else:
        text = io.StringIO()
        writer = csv.DictWriter(text, rows[0], delimiter="," if suffix == "csv" else "\t")
        writer.writeheader()
        writer.writerows(rows)
        file.write(text.getvalue().encode())
    path.write_bytes(gzip.compress(file.getvalue()) if path.suffix == ".gz" else file.getvalue())
    return path


@pytest.fixture
def small_pieces(monkeypatch):
    for module in (avro, lines, parquet):
        monkeypatch.setattr(module, "SPLIT_ROWS", 100)
    for module in (avro, lines, untyped):
        monkeypatch.setattr(module, "BATCH_BYTES", 1500)


@pytest.mark.parametrize("suffix", EVERY)
def test_every_format_gives_the_bits_that_were_written(tmp_path, read, parser, suffix):
    rows = ledger(200)
    columns = read(write(tmp_path / f"a.{suffix}", rows), WANTED).columns
    assert columns["iso_utc"] == [(START_S + n) * 10**9 for n in range(200)]
    for name in ("req_id", "vendor", "RSI", "tokens"):
        assert columns[name] == [row[name] for row in rows]
    assert columns["seed"] == [str(row["seed"]) for row in rows]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_splits_and_batches_change_nothing(tmp_path, read, parser, request, suffix):
    path = write(tmp_path / f"a.{suffix}", ledger(500))
    whole = read(path, WANTED)
    request.getfixturevalue("small_pieces")
    splits = pickle.loads(pickle.dumps(open_log(str(path), WANTED).splits()))
    assert len(splits) >= 4
    assert len(list(splits[1].read())) > 1
    assert read(path, WANTED) == whole


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_text_in_a_number_costs_that_value_alone(tmp_path, read, parser, small_pieces, suffix):
    rows = [{"vendor": "A", "RSI": "high" if n == 333 else "0.5"} for n in range(1, 501)]
    result = read(write(tmp_path / f"a.{suffix}", rows), WANTED)
    header = suffix in ("csv", "tsv")
    assert result.faults == [(333 + header, "RSI", "high", "not a number")]
    assert result.columns["RSI"] == [0.5] * 332 + [None] + [0.5] * 167


@pytest.mark.parametrize("suffix", ["parquet", "avro", "csv.gz", "jsonl.gz", "avro.gz"])
@pytest.mark.parametrize("kept", [3, 40, 1500, -20, -1])
def test_a_truncated_file_is_refused_with_a_remedy(tmp_path, read, parser, suffix, kept):
    path = write(tmp_path / f"a.{suffix}", ledger(200))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(BakeoffError, match="copy it again") as error:
        read(path, WANTED)
    assert error.value.file == str(path)


def test_a_damaged_gzip_file_is_refused_with_a_remedy(tmp_path, read):
    path = write(tmp_path / "a.csv.gz", ledger(200))
    intact = path.read_bytes()
    for at in range(10, len(intact), 97):
        path.write_bytes(intact[:at] + bytes([intact[at] ^ 0x55]) + intact[at + 1 :])
        with pytest.raises(BakeoffError, match="copy it again"):
            read(path, WANTED)


@pytest.mark.parametrize(("suffix", "codec"), [("gz", "gzip"), ("zst", "zstd"), ("bz2", "bz2")])
def test_compressed_files_that_were_joined(tmp_path, read, suffix, codec):
    with (path := tmp_path / f"a.csv.{suffix}").open("wb") as file:
        for text in (b"vendor,RSI\nA,0.5\n", b"B,0.25\n"):
            with pa.CompressedOutputStream(sink := pa.BufferOutputStream(), codec) as packed:
                packed.write(text)
            file.write(sink.getvalue())
    assert read(path, WANTED).columns["RSI"] == [0.5, 0.25]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_without_a_suffix_is_known_by_its_content(tmp_path, read, suffix):
    path = write(tmp_path / f"a.{suffix}", ledger(5))
    expected = read(path, WANTED)
    assert read(path.rename(tmp_path / "part-00000"), WANTED) == expected


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_empty_file_has_no_rows(tmp_path, read, suffix):
    (tmp_path / f"a.{suffix}").touch()
    assert read(tmp_path / f"a.{suffix}", WANTED).rows == []


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["prompt", "req_id"])
def test_batches_of_long_text_stay_small(tmp_path, monkeypatch, parser, suffix, name):
    for module in (avro, lines, untyped):
        monkeypatch.setattr(module, "BATCH_BYTES", 500_000)
    rows = [{name: f"{n}" * 100_000, "RSI": 0.5} for n in range(40)]
    log = open_log(str(write(tmp_path / f"a.{suffix}", rows)), WANTED)
    batches = [batch for split in log.splits() for batch in split.read()]
    assert sum(map(len, batches)) == 40
    assert (
        max(sum(c.get_total_buffer_size() for c in batch.columns.values()) for batch in batches)
        < 2_500_000
    )


def test_small_jobs_do_not_load_the_compiler(tmp_path):
    paths = [write(tmp_path / f"a.{suffix}", ledger(50)) for suffix in SUFFIXES]
    code = """
import sys
from ssm_transforms.ledger.fields import FIELDS
from ssm_transforms.ledger.formats import open_log
splits = [split for path in sys.argv[1:] for split in open_log(path, FIELDS).splits()]
print(sum(len(batch) for split in splits for batch in split.read()))
print(sorted({"numba", "apache_beam"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True)
    assert done.stdout.split() == ["250", "[]"], done.stderr
