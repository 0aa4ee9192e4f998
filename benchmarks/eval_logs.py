"""The readers of eval logs, JSON arrays and workbooks, beside loading the same file whole.

    python -m benchmarks.eval_logs [--quick]

The eval logs repeat a row that the real tool wrote. Times are CPU seconds after imports.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

SAVED = Path(__file__).parent.parent / "tests/ledger/formats/eval_logs/saved"
MEASURE = """
import resource, sys, time
path = sys.argv[1]
{setup}
start = time.process_time()
rows = {rows}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(rows, time.process_time() - start, peak >> (20 if sys.platform == "darwin" else 10))
"""
OURS = MEASURE.format(
    setup="import pandas, pyarrow.compute\n"  # Arrow imports pandas on first use
    "from ssm_transforms.ledger.fields import FIELDS\n"
    "from ssm_transforms.ledger.formats import inspect_eval, json_document, open_log, xlsx",
    rows="sum(len(batch) for split in open_log(path, FIELDS).splits() for batch in split.read())",
)
JSON_LOAD = MEASURE.format(setup="import json", rows="len(json.load(open(path)))")
WHOLE = {
    ".json": JSON_LOAD,
    ".xlsx": MEASURE.format(setup="import pandas, openpyxl", rows="len(pandas.read_excel(path))"),
}

Row = dict[str, Any]


def write_json(path: Path, frame: object, rows: Iterable[Row]) -> None:
    """Writes `frame`, with the rows in the place of the string "ROWS"."""
    before, after = json.dumps(frame).split('"ROWS"')
    with path.open("w") as file:
        file.write(before + "[")
        file.writelines("," * bool(at) + json.dumps(row) for at, row in enumerate(rows))
        file.write("]" + after)


def ledger_rows(count: int) -> Iterator[Row]:
    draw = random.Random(0)
    for at in range(count):
        yield {
            "iso_utc": f"2026-09-21T14:{at // 60 % 60:02}:{at % 60:02}Z",
            "vendor": f"vendor-{at % 4}",
            "req_id": f"request-{at // 4}",
            "RSI": draw.uniform(-1, 1),
            "w": 1,
            "g": 0.8,
            "tokens": draw.randrange(2000),
            "lat_ms": round(draw.uniform(100, 900), 1),
        }


def array(path: Path, count: int) -> None:
    write_json(path, "ROWS", ledger_rows(count))


def workbook(path: Path, count: int) -> None:
    import xlsxwriter  # type: ignore[import-untyped]

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, next(ledger_rows(1)))
        for number, row in enumerate(ledger_rows(count), 1):
            sheet.write_row(number, 0, row.values())


def promptfoo(path: Path, count: int) -> None:
    document = json.loads((SAVED / "promptfoo.json").read_text())
    row, document["results"]["results"] = document["results"]["results"][0], "ROWS"
    rows = (row | {"id": str(at), "testCase": {"vars": {"n": at}}} for at in range(count))
    write_json(path, document, rows)


def inspect_json(path: Path, count: int) -> None:
    document = json.loads((SAVED / "inspect_scorers.json").read_text())
    row, document["samples"] = document["samples"][0], "ROWS"
    row["scores"] = {"match": row["scores"]["match"]}
    write_json(path, document, (row | {"id": at} for at in range(count)))


def inspect_eval(path: Path, count: int) -> None:
    from ssm_transforms.ledger.formats.archives import ZipFile

    with ZipFile(SAVED / "inspect_careful.eval") as old:
        method = old.getinfo("header.json").compress_type
        sample = json.loads(old.read("samples/1_epoch_1.json"))
        summary = json.loads(old.read("summaries.json"))[0]
        with ZipFile(path, "w", method) as new:
            for at in range(count):
                new.writestr(f"samples/{at}_epoch_1.json", json.dumps(sample | {"id": at}))
            new.writestr("summaries.json", json.dumps([summary | {"id": n} for n in range(count)]))
            new.writestr("header.json", old.read("header.json"))


INPUTS: list[tuple[str, str, Callable[[Path, int], None], int]] = [
    ("promptfoo", ".json", promptfoo, 100_000),
    ("Inspect AI .json", ".json", inspect_json, 30_000),
    ("Inspect AI .eval", ".eval", inspect_eval, 30_000),
    ("JSON array", ".json", array, 1_000_000),
    ("Excel", ".xlsx", workbook, 100_000),
]


def measure(program: str, path: Path) -> tuple[int, str]:
    command = [sys.executable, "-c", program, str(path)]
    rows, seconds, peak = subprocess.check_output(command, text=True).split()
    return int(rows), f"{float(seconds):.3f} s, {peak} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="large inputs a twentieth the size")
    shrink = 20 if parser.parse_args().quick else 1
    print("| Input | Rows | MB | Reader: CPU, peak | `json.load` or `pandas.read_excel` |")
    print("|---|--:|--:|--:|--:|")
    # Inputs are made in another process, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
        for name, suffix, make, large in INPUTS:
            for count in (100, large // shrink):
                path = Path(folder, "log" + suffix)
                maker.submit(make, path, count).result()
                rows, ours = measure(OURS, path)
                if rows != count:
                    sys.exit(f"{name}: read {rows} rows of {count}")
                whole = measure(WHOLE[suffix], path)[1] if suffix in WHOLE else ""
                size = path.stat().st_size / 1e6
                print(f"| {name} | {count:,} | {size:.2f} | {ours} | {whole} |", flush=True)


if __name__ == "__main__":
    main()
