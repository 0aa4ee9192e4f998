import csv
import json

import pytest

from ssm_transforms import LedgerWriter


@pytest.fixture
def save(tmp_path):
    """Saves dicts as JSON Lines or CSV."""

    def save(rows, name="log.jsonl"):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            if name.endswith(".jsonl"):
                file.writelines(json.dumps(row) + "\n" for row in rows)
            else:
                table = csv.DictWriter(file, {key: None for row in rows for key in row})
                table.writeheader()
                table.writerows(rows)
        return tmp_path / name

    return save


@pytest.fixture
def ledger(tmp_path):
    """Twelve rows across a midnight, six on each side. The last is a failed call."""
    with LedgerWriter(tmp_path / "ledger.jsonl") as writer:
        for at in range(12):
            outcome = {"RSI": at / 13 - 0.1, "g": 0.8} if at < 11 else {"error": "timeout"}
            writer.log(
                vendor=["A", 'Bé "x"'][at % 2],
                svc="chat",
                req_id=f"r{at // 2}",
                seed=7,
                iso_utc=1760400000 - 6 + at,
                cost_unit=1e-7 * at,
                **outcome,
            )
    return writer.path
