from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import polars as pl
import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import avro, avro_blocks, open_log

pytestmark = pytest.mark.usefixtures("parser")

WANTED = {"req_id": Kind.TEXT, "RSI": Kind.NUMBER}
ROWS = [{"req_id": f"request-{n}", "RSI": n / 1000} for n in range(300)]
COLUMNS = {name: [row[name] for row in ROWS] for name in WANTED}


def record(name="Row", **fields):
    fields = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def write(path, schema, rows, **options):
    with path.open("wb") as file:
        fastavro.writer(file, schema, rows, **options)
    return path


@pytest.mark.parametrize("codec", ["null", "deflate", "zstandard", "bzip2", "xz"])
def test_a_block_may_be_larger_than_a_batch(tmp_path, read, monkeypatch, codec):
    monkeypatch.setattr(avro, "BATCH_BYTES", 500)
    monkeypatch.setattr(avro_blocks, "CHUNK_BYTES", 97)
    schema = record(req_id="string", RSI="double")
    path = write(tmp_path / "a.avro", schema, ROWS, codec=codec, sync_interval=3000)
    assert read(path, WANTED).columns == COLUMNS


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "deflate"])
def test_files_of_another_writer(tmp_path, read, codec):
    pl.DataFrame(ROWS).write_avro(tmp_path / "a.avro", codec, name="Row")
    assert read(tmp_path / "a.avro", WANTED).columns == COLUMNS


def test_a_wrong_snappy_checksum_is_refused(tmp_path, read):
    pl.DataFrame(ROWS).write_avro(path := tmp_path / "a.avro", "snappy", name="Row")
    data = bytearray(path.read_bytes())
    data[-17] ^= 1
    path.write_bytes(data)
    with pytest.raises(BakeoffError, match="wrong checksum"):
        read(path, WANTED)


def test_an_unknown_codec_is_named(tmp_path):
    path = write(tmp_path / "a.avro", record(RSI="double"), [])
    path.write_bytes(path.read_bytes().replace(b"\x08null", b"\x08lzo4"))
    with pytest.raises(BakeoffError, match="unknown Avro codec 'lzo4'; write it with one of"):
        open_log(str(path), WANTED)


MOMENT = datetime(2026, 9, 21, 14, tzinfo=UTC)
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 3}


@pytest.mark.parametrize(
    ("kind", "value", "name", "read_as", "expected"),
    [
        ({"type": "map", "values": "double"}, {"k": 0.5}, "x.k", Kind.NUMBER, 0.5),
        ({"type": "array", "items": "string"}, ["a", "b"], "x.1", Kind.TEXT, "b"),
        (record("In", y=["null", "long"]), {"y": 7}, "x.y", Kind.TEXT, "7"),
        (record("In", y="int", z=["null", "In"]), {"y": 7, "z": None}, "x.y", Kind.NUMBER, 7),
        (["null", "long", "string"], "a", "x", Kind.LABEL, "a"),
        (DECIMAL, Decimal("0.125"), "x", Kind.NUMBER, 0.125),
        ({"type": "long", "logicalType": "timestamp-millis"}, MOMENT, "x", Kind.TIME, 1789999200e9),
    ],
)
def test_nested_and_logical_types(tmp_path, read, kind, value, name, read_as, expected):
    path = write(tmp_path / "a.avro", record(x=kind), [{"x": value}])
    assert open_log(str(path), {name: read_as}).has(name)
    assert read(path, {name: read_as}).columns == {name: [expected]}
