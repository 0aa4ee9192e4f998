"""The scanners must agree with `csv`, `json` and fastavro on any bytes at all."""

import io
import json
import random
import struct
from datetime import UTC, datetime, timedelta, timezone

import fastavro
import pytest

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import open_log, read_json_lines, scan

WANTED = {"id": Kind.TEXT, "n": Kind.NUMBER, "v": Kind.LABEL, "t": Kind.TIME}
NESTED = WANTED | {"e": Kind.LABEL, "e.m": Kind.TEXT, "a.1.x": Kind.NUMBER, "N": Kind.TEXT}


def damaged(rng, data, alphabet):
    data = bytearray(data)
    for _ in range(rng.choice([0, 0, 1, 3, 20])):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.randrange(2)] = rng.choices(alphabet, k=rng.randrange(2))
    return bytes(data)


def digits(rng):
    whole, part = ("".join(rng.choices("0123456789", k=rng.randrange(10))) for _ in range(2))
    return rng.choice(["", "", "-", "+"]) + whole + rng.choice([".", ".", ",", "", ":", "/"]) + part


@pytest.mark.parametrize("delimiter", [",", ";", ", "])
def test_delimited_text(tmp_path, both_ways, delimiter):
    (tmp_path / "a.csv").write_text("id,n,other,v,t\n1,0.5,x,A,\n".replace(",", delimiter))
    log, rng = open_log(str(tmp_path / "a.csv"), WANTED), random.Random(1)
    cells = ["", " ", "A", "模型", "N/A", "nan", "2026-09-21T14:00:00Z", '"a,b"', '"a""b"', '""']
    cells += ['"two\nlines"', '"\r\n"', 'a"b', '"a"b', "x" * 70, "1e-3", "-0"]
    for _ in range(250):
        lines = [
            delimiter.join(rng.choice([*cells, *[digits(rng)] * 9]) for _ in range(5))
            + rng.choice(["\n", "\n", "\r\n", "\r", "\n\n"])
            for _ in range(rng.randrange(12))
        ]
        data = damaged(rng, "".join(lines).encode(), b' ,;"\n\r\xff\0')
        general, scanned = both_ways(lambda data=data: [log.parse(data)], WANTED)
        assert scanned == general, data


def test_json_lines(both_ways):
    rng = random.Random(2)
    keys = ["id", "n", "N", "v", "V ", "t", "e", "m", "a", "x", "1", "e.m", "a.1", "é", "", "other"]
    atoms = ["null", "true", "false", "NaN", "-0", "-0.0", "7", "7.0", "1e2", "1E+400", '""', '"A"']
    atoms += [
        '"0.5"',
        r'"\u6a21\n"',
        r'"\ud800"',
        '"模"',
        r'"\\"',
        '"2026-09-21"',
        "9" * 30,
        "0.25",
        "-1.5e-07",
        "0." + "3" * 29,
        "0." + "3" * 30,
        "1." + "0" * 28 + "e+1",
    ]

    def value(depth):
        pick = rng.random() * (1 if depth else 0.1)
        if depth > 3 or pick > 0.35:
            return rng.choice(atoms)
        items = [value(depth + 1) for _ in range(rng.randrange(5))]
        if pick > 0.2:
            return f"[{', '.join(items)}]"
        names = (json.dumps(key, ensure_ascii=rng.random() < 0.5) for key in rng.sample(keys, 5))
        return "{" + ",".join(map(rng.choice([":", " : "]).join, zip(names, items))) + "}"  # noqa: B905

    for wanted in [WANTED, NESTED] * 100:
        text = "".join(value(0) + rng.choice(["\n", "\r\n", "\n \n"]) for _ in range(20))
        data = damaged(rng, text.encode(), b'{}[]",:\\\n0.e-\xff\t')
        general, scanned = both_ways(lambda d=data, w=wanted: [read_json_lines(d, w)], wanted)
        assert scanned == general, data


def test_short_decimals_round_as_python_does(monkeypatch):
    monkeypatch.setattr(scan, "BULK_BYTES", 0)
    rng = random.Random(3)
    texts = [f"{rng.uniform(-1, 1) * 10 ** rng.randrange(9):.{n % 9}f}" for n in range(20_000)]
    batch = read_json_lines("".join(f'{{"n":"{text}"}}\n' for text in texts).encode(), WANTED)
    expected = struct.pack(f"{len(texts)}d", *map(float, texts))
    assert batch.columns["n"].to_numpy().tobytes() == expected


def test_times_are_read_as_python_reads_them(monkeypatch):
    monkeypatch.setattr(scan, "BULK_BYTES", 0)
    rng, epoch = random.Random(6), datetime(1970, 1, 1, tzinfo=UTC)
    micros = [rng.randrange(-(10**15), 7 * 10**15) // 10**k * 10**k for k in [0, 3, 6] * 1000]
    zones = [UTC, timezone(timedelta(hours=5, minutes=30)), timezone(timedelta(hours=-11))]
    texts = [
        (epoch + timedelta(microseconds=count))
        .astimezone(rng.choice(zones))
        .isoformat(rng.choice("T "))
        .replace("+00:00", rng.choice(["Z", "", "-00:00"]))
        for count in micros
    ]
    batch = read_json_lines("".join(f'{{"t":"{text}"}}\n' for text in texts).encode(), WANTED)
    assert batch.columns["t"].cast("int64").to_pylist() == [1000 * count for count in micros]


def test_times_that_are_nearly_right(both_ways):
    rng = random.Random(7)
    times = [b"2024-02-29T23:59:59Z", b"2026-12-31 00:00:00.123456789Z", b"2100-02-28T19:50:50"]
    texts = [times[2] + zone for zone in (b"+0530", b"+05", b"-23:59", b"+05:3", b"z", b".", b"Z ")]
    for _ in range(3000):
        text, at = bytearray(rng.choice(times)), rng.randrange(31)
        text[at : at + rng.randrange(2)] = rng.choices(b"0123469:.TZ ", k=rng.randrange(2))
        texts.append(bytes(text))
    data = b"".join(b'{"t":"%s"}\n' % text for text in texts)
    general, scanned = both_ways(lambda: [read_json_lines(data, WANTED)], WANTED)
    assert scanned == general


@pytest.mark.parametrize("count", [255, 256, 257, 512, 700])
def test_bad_rows_among_many(both_ways, count):
    """Values are typed a few hundred rows at a time, and a new key interrupts the scanner."""
    lines = [json.dumps({"v": f"v{n % 3}", "n": n / 8, f"k{n // 128}": 0}) for n in range(count)]
    lines[254] = lines[254][:-1]
    batch = both_ways(lambda: [read_json_lines("\n".join(lines).encode(), WANTED)], WANTED)[1]
    assert batch[2]["n"] == [repr(None if n == 254 else n / 8) for n in range(count)]
    assert batch[2]["v"] == [repr(None if n == 254 else f"v{n % 3}") for n in range(count)]


def test_more_labels_and_keys_than_the_tables_hold(monkeypatch):
    monkeypatch.setattr(scan, "BULK_BYTES", 0)
    labels = [f"{n % 700}-same-ending" for n in range(1500)]
    data = "".join(json.dumps({f"k{n}": 1, "v": v}) + "\n" for n, v in enumerate(labels))
    assert read_json_lines(data.encode(), WANTED).columns["v"].to_pylist() == labels


def test_rows_far_shorter_than_the_first_ones(monkeypatch):
    monkeypatch.setattr(scan, "BULK_BYTES", 0)
    data = b'{"n":1,"other":"' + b"x" * 200_000 + b'"}\n' + b'{"n":2}\n' * 5000
    assert read_json_lines(data, WANTED).columns["n"].to_pylist() == [1] + [2] * 5000


def test_many_small_files_are_scanned_from_the_first(tmp_path, monkeypatch):
    for name, value in (("BULK_BYTES", 100), ("_expected_bytes", 0), ("_seen_bytes", 0)):
        monkeypatch.setattr(scan, name, value)
    (tmp_path / "a.jsonl").write_text('{"n": 10}\n' * 6)
    for bulk in (False, True):
        open_log(str(tmp_path / "a.jsonl"), WANTED).splits()
        assert scan.in_bulk(0) == bulk


def record(name, **fields):
    fields = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


AVRO_VALUES = [
    ("string", ["", "A", "0.5", "x" * 200, "2026-09-21T14:00:00Z"]),
    ("bytes", [b"7", b"\xff"]),
    ("long", [0, -1, 2**63 - 1, -(2**63), 1_790_000_000]),
    ("int", [7, -300]),
    ("double", [0.1, -0.0, 7.0, float("inf")]),
    ("float", [0.1, -2.5]),
    ("boolean", [True, False]),
    ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, ["A", "B"]),
    ({"type": "long", "logicalType": "timestamp-micros"}, [1_790_000_000_000_000]),
    ({"type": "string", "logicalType": "uuid"}, ["ABCDEF01-0000-4000-8000-00000000000A"]),
]
SKIPPED = {
    "tags": {"type": "map", "values": {"type": "array", "items": ["null", "string", "double"]}},
    "hash": {"type": "fixed", "name": "F", "size": 3},
}


def avro_file(rng, kind, values):
    kind = rng.choice([kind, ["null", kind], [kind, "null"]])
    values = values + [None] * isinstance(kind, list)
    schema = record("Row", **SKIPPED, e=["null", record("Inner", m="string")], x=kind)
    rows = [
        {
            "tags": {str(key): [None, "a", 0.5][: rng.randrange(4)] for key in range(n % 3)},
            "hash": b"abc",
            "e": rng.choice([None, {"m": "why"}]),
            "x": rng.choice(values),
        }
        for n in range(30)
    ]
    file = io.BytesIO()
    fastavro.writer(file, schema, rows, sync_interval=200, sync_marker=bytes(range(16)))
    return file.getvalue()


def batches(path, wanted):
    return (batch for split in open_log(str(path), wanted).splits() for batch in split.read())


@pytest.mark.parametrize(("kind", "values"), AVRO_VALUES)
def test_avro(tmp_path, both_ways, kind, values):
    rng, path = random.Random(4), tmp_path / "a.avro"
    for read_as in [*Kind] * 2:
        wanted = {"X": read_as, "e.m": Kind.LABEL}
        path.write_bytes(avro_file(rng, kind, values))
        general, scanned = both_ways(lambda wanted=wanted: batches(path, wanted), wanted)
        assert len(general[0]) == 30
        assert scanned == general


def test_damaged_avro_is_read_whole_or_refused(tmp_path, parser):
    rng, path = random.Random(5), tmp_path / "a.avro"
    refused = 0
    for _ in range(200):
        data = bytearray(avro_file(rng, *rng.choice(AVRO_VALUES)))
        data[-rng.randrange(17, 300)] = rng.choice([0x01, 0x7F, 0x80, 0xFF])
        path.write_bytes(data)
        try:
            assert sum(map(len, batches(path, {"x": Kind.TEXT}))) == 30
        except BakeoffError:
            refused += 1
    assert refused > 50
