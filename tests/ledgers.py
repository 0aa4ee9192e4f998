"""Small ledgers for tests: as files of any format, and as states without a pipeline."""

import csv
import gzip
import json
import math
import random
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from ssm_transforms.core.fold import fold
from ssm_transforms.core.settings import Rules
from ssm_transforms.ledger.formats import read_records, read_table
from ssm_transforms.ledger.formats.base import EmptyLog
from ssm_transforms.ledger.layout import Reading
from ssm_transforms.ledger.validate import validate
from ssm_transforms.report.build import build_report

FORMATS = ("csv", "jsonl", "parquet", "avro")


def state_of(rows, **options):
    reading = Reading.of(**options)
    read = read_table if isinstance(rows, pa.Table) else read_records
    checked = validate(read(rows, reading.wanted), reading.layout(EmptyLog(path="rows")))
    return checked.state.merge(fold(checked.decisions, reading.settings)[0])


def report_of(rows, rules=None, **options):
    return build_report(state_of(rows, **options), rules or Rules())


def group_of(rows, rules=None, **options):
    (group,) = report_of(rows, rules, **options)["groups"]
    return group


def scored(**vendors):
    """Rows from each vendor's scores, request by request. None leaves a request out."""
    return [
        {"vendor": vendor, "req_id": f"r{at}", **(s if isinstance(s, dict) else {"RSI": s})}
        for vendor, scores in vendors.items()
        for at, s in enumerate(scores)
        if s is not None
    ]


def traffic(requests, seed=0):
    """Untidy traffic: wide weights, several items, redeliveries, retries and failed calls."""
    rng, rows = random.Random(seed), []
    for request in range(requests):
        second = rng.randrange(3 * 86_400)
        for vendor in rng.sample("ABC", rng.choice([2, 3, 3])):
            for item in range(rng.choice([1, 1, 3])):
                failed = rng.random() < 0.03
                row = {
                    "iso_utc": iso(second + rng.randrange(900)),
                    "svc": ("chat", "rag")[request % 2],
                    "req_id": f"{request:05}",
                    "item_id": str(item),
                    "vendor": vendor,
                    "RSI": None if failed else math.tanh(rng.gauss(0.3, 0.8)),
                    "w": 10 ** rng.uniform(-9, 9),
                    "g": rng.choice([None, 0.5, rng.random()]),
                    "lat_ms": rng.lognormvariate(6, 1),
                    "error": "timeout" if failed else None,
                }
                rows += [row] * rng.choice([1] * 20 + [2])
                if failed and rng.random() < 0.5:
                    rows.append(row | {"RSI": 0.25, "error": None, "iso_utc": iso(second + 901)})
    return rows


def iso(second):
    day, rest = divmod(second, 86_400)
    return f"2026-09-{20 + day}T{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}Z"


def write(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    names = list(dict.fromkeys(name for row in rows for name in row))
    if path.suffix == ".gz":
        plain = write(path.with_suffix(""), rows)
        path.write_bytes(gzip.compress(plain.read_bytes()))
        plain.unlink()
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, names)
            writer.writeheader()
            writer.writerows(rows)
    elif path.suffix == ".jsonl":
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    elif path.suffix == ".parquet":
        pq.write_table(pa.table({name: [row.get(name) for row in rows] for name in names}), path)
    else:
        texts = {name for row in rows for name in row if isinstance(row[name], str)}
        fields = [
            {"name": n, "type": ["null", "string" if n in texts else "double"]} for n in names
        ]
        with path.open("wb") as file:
            fastavro.writer(file, {"type": "record", "name": "Row", "fields": fields}, rows)
    return path


def read_report(folder):
    return json.loads(Path(folder, "report.json").read_bytes())


def read_rejects(folder):
    return [json.loads(line) for line in Path(folder, "rejects.jsonl").read_text().splitlines()]
