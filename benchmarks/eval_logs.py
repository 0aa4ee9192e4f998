"""The readers of eval logs, JSON arrays and workbooks, beside loading the same file whole.

    python -m benchmarks.eval_logs [--quick]

The eval logs repeat a row that the real tool wrote. Times are CPU seconds for the whole process,
so the 100 rows show what its imports cost.
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from . import measure

SAVED = Path(__file__).parent.parent / "tests/ledger/formats/eval_logs/saved"
OURS = """
import sys
from ssm_transforms.ledger.fields import FIELDS
from ssm_transforms.ledger.formats import open_log
print(sum(map(len, open_log(sys.argv[1], FIELDS).batches())))
"""
WHOLE = {
    ".json": "import json, sys; json.load(open(sys.argv[1]))",
    ".xlsx": "import pandas, sys; pandas.read_excel(sys.argv[1])",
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


def cost(program: str, path: Path, prints: object = "") -> str:
    usage = measure.measure(sys.executable, "-c", program, path)
    if usage.stdout.decode().strip() != str(prints):
        sys.exit(f"{path.name}: expected {prints} rows, but read {usage.stdout.decode()}")
    return f"{usage.cpu_seconds:.2f} s, {usage.peak_mib:.0f} MiB"


def main() -> None:
    shrink = 20 if measure.arguments(__doc__).quick else 1
    measure.heading("Input", "Rows", "MB", "CPU, peak", "`json.load` or `pandas.read_excel`")
    # Inputs are made in another process, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
        for name, suffix, make, large in INPUTS:
            for count in (100, large // shrink):
                path = Path(folder, "log" + suffix)
                maker.submit(make, path, count).result()
                whole = cost(WHOLE[suffix], path) if suffix in WHOLE else ""
                size = f"{path.stat().st_size / 1e6:.2f}"
                measure.row(name, f"{count:,}", size, cost(OURS, path, count), whole)


if __name__ == "__main__":
    main()
