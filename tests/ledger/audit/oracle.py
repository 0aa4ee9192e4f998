"""The protocol's stamps, checked with none of the project's code."""

import csv
import gzip
import json
from datetime import datetime
from hashlib import sha256

import fastavro
import pyarrow.parquet
import rfc8785

NUMBERS = "RSI w g RSI_env U_dec W_dec tokens lat_ms cost_unit m a eps_a eps_w"
TEXTS = "iso_utc svc req_id item_id band manifest seed gate_mode path_id vendor bucket error"
TYPES = dict.fromkeys(NUMBERS.split(), float) | dict.fromkeys(TEXTS.split(), str)


def read_rows(path):
    suffix = path.suffixes[0]
    if suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    if suffix == ".avro":
        with path.open("rb") as file:
            return list(fastavro.reader(file))
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        if suffix == ".jsonl":
            return [json.loads(line) for line in file]
        return list(csv.DictReader(file, delimiter="\t" if suffix == ".tsv" else ","))


def restamped(rows):
    chain = "0" * 64
    for row in rows:
        typed = {
            key: cast(row[key]) for key, cast in TYPES.items() if row.get(key) not in (None, "")
        }
        digest = sha256(rfc8785.dumps(typed)).hexdigest()
        theta = datetime.fromisoformat(row["iso_utc"]).timestamp() % 86400 / 240
        core = f"SSMCLOCK1|{row['iso_utc']}|{int(theta / 30)}|{theta:.5f}|{digest}"
        chain = sha256(f"{chain}|{core}".encode()).hexdigest()
        yield {**row, "stamp": f"{core}|{chain}"}


def check_ledger(path):
    rows = read_rows(path)
    assert rows == list(restamped(rows))
    return rows
