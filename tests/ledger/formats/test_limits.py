"""Input past a limit is refused early, in a process whose memory is watched."""

import gzip
import io
import json
import subprocess
import sys
import zlib

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Kind

MIB = 1 << 20
READ_ALL = """
import json, sys
from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.fields import FIELDS
from ssm_transforms.ledger.formats import open_log
messages = []
for path in sys.argv[1:]:
    try:
        splits = open_log(path, FIELDS).splits()
        rows = sum(len(batch) for split in splits for batch in split.read())
        messages.append(f"{rows} rows")
    except BakeoffError as error:
        messages.append(str(error))
status = dict(line.split(":") for line in open("/proc/self/status"))
print(json.dumps([messages, int(status["VmHWM"].split()[0]) >> 10]))
"""


def gigabytes(head, filler):
    """A gzip file of 4 GiB."""
    return gzip.compress(head) + gzip.compress(filler * (16 * MIB // len(filler))) * 256


def avro(kind, codec="null"):
    schema = {"type": "record", "name": "Row", "fields": [{"name": "req_id", "type": kind}]}
    fastavro.writer(file := io.BytesIO(), schema, [], codec, sync_marker=b"s" * 16)
    return file.getvalue()


def avro_block(count, data):
    fastavro.schemaless_writer(file := io.BytesIO(), "long", count)
    fastavro.schemaless_writer(file, "bytes", data)
    return file.getvalue() + b"s" * 16


def deflated(head):
    packer = zlib.compressobj(wbits=-15)
    parts = [packer.compress(each) + packer.flush(zlib.Z_FULL_FLUSH) for each in (head, bytes(MIB))]
    return parts[0] + parts[1] * 4096 + packer.flush()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_four_gigabytes_are_refused_within_half_of_one(tmp_path):
    huge_string = b"\x80\x80\x80\x80\x20"
    cases = {
        "file.parquet.gz": (gigabytes(b"PAR1", b"x"), "unpacks to more than"),
        "line.csv.gz": (gigabytes(b"vendor,RSI\nA,0\n", b"x"), "row 3: the row is longer than 16"),
        "quote.csv.gz": (gigabytes(b'vendor,RSI\nA,0\n"', b"x\n"), "row 3: the row is longer"),
        "header.csv.gz": (gigabytes(b"vendor", b",x"), "one over 1 MiB"),
        "line.jsonl.gz": (gigabytes(b'{"RSI": 0}\n{"a": "', b"x"), "row 2: the row is longer"),
        "deep.jsonl.gz": (gigabytes(b'{"a": ', b"["), "row 1: the row is longer"),
        "blank.jsonl.gz": (
            gigabytes(b'{"RSI": 0}\n', b" " * 99_999 + b"\n"),
            "more than 500 times",
        ),
        "record.avro": (avro("string", "deflate") + avro_block(1, deflated(huge_string)), "16 MiB"),
        "block.avro": (
            avro("string").replace(b"\x08null", b"\x0csnappy") + avro_block(1, huge_string * 2),
            "block of more than 256 MiB",
        ),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", READ_ALL, *cases]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    messages, peak_mib = json.loads(done.stdout)
    for (name, (_, expected)), message in zip(cases.items(), messages, strict=True):
        assert message.startswith(name)
        assert expected in message
    assert peak_mib < 512


def test_a_line_just_below_the_limit_is_read(tmp_path, read, parser):
    (tmp_path / "a.csv").write_text(f"note,RSI\n{'x' * (16 * MIB - 10)},0.5\ny,0.25\n")
    assert read(tmp_path / "a.csv", {"RSI": Kind.NUMBER}).columns == {"RSI": [0.5, 0.25]}


def test_a_huge_parquet_value_matters_only_if_it_is_wanted(tmp_path, read):
    pq.write_table(pa.table({"note": ["x" * 17 * MIB], "RSI": [0.5]}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", {"RSI": Kind.NUMBER}).columns == {"RSI": [0.5]}
    with pytest.raises(BakeoffError, match="rows of more than 16 MiB"):
        read(tmp_path / "a.parquet", {"note": Kind.TEXT})


def test_a_deep_avro_schema_is_refused(tmp_path, read):
    kind = "string"
    for depth in range(70):
        kind = {"type": "record", "name": f"R{depth}", "fields": [{"name": "x", "type": kind}]}
    (tmp_path / "a.avro").write_bytes(avro(kind))
    with pytest.raises(BakeoffError, match="over 64 records deep"):
        read(tmp_path / "a.avro", {"RSI": Kind.NUMBER})
