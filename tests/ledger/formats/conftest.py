import math
from typing import NamedTuple

import pyarrow as pa
import pytest

from ssm_transforms.ledger.formats import open_log, scan


class Read(NamedTuple):
    rows: list  # numbers within the file
    columns: dict  # times in nanoseconds
    faults: list  # of (row, column, value, reason)


def collect(splits, wanted):
    """`splits` holds the batches of each split."""
    result, before = Read([], {name: [] for name in wanted}, []), 0
    for batches in splits:
        span = 0
        for batch in batches:
            span, rows = batch.span, (batch.rows + before).tolist()
            result.rows.extend(rows)
            result.faults.extend((rows[at], *details) for at, *details in batch.faults)
            for name, values in result.columns.items():
                column = batch.columns.get(name, pa.nulls(len(batch)))
                column.validate(full=True)
                assert len(column) == len(batch)
                if pa.types.is_timestamp(column.type):
                    column = column.cast(pa.int64())
                values.extend(column.to_pylist())
        before += span
    return result


@pytest.fixture(scope="session")
def read():
    """Reads a whole file through its splits."""

    def read(path, wanted):
        return collect((split.read() for split in open_log(str(path), wanted).splits()), wanted)

    return read


@pytest.fixture(params=["general", "scanner"])
def parser(request, monkeypatch):
    """Runs a test through the general parsers and through the compiled scanners."""
    monkeypatch.setattr(scan, "BULK_BYTES", 0 if request.param == "scanner" else math.inf)


@pytest.fixture(scope="session")
def both_ways():
    """Calls `batches()` under each parser, and returns what each gave in a comparable form."""

    def both_ways(batches, wanted):
        results = []
        for bulk in (math.inf, 0):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(scan, "BULK_BYTES", bulk)
                made = list(batches())
            rows, columns, faults = collect([made], wanted)
            # repr tells -0.0 from 0.0, and makes NaN equal to itself.
            spelt = {name: list(map(repr, values)) for name, values in columns.items()}
            reasons = [(row, column, reason) for row, column, _, reason in faults]
            results.append((rows, made and made[-1].span, spelt, reasons))
        return results

    return both_ways
