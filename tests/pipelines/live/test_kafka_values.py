"""Kafka values as rows. No broker is needed."""

import io

import fastavro
import numpy as np
import pytest

from ssm_pipelines.live.kafka_values import read_values
from ssm_transforms.ledger.batch import Kind


def container(schema, *records):
    fastavro.writer(stream := io.BytesIO(), schema, records, sync_marker=bytes(16))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("value", "score"),
    [
        (b'{"RSI": 2}', 2),
        (b'{"RSI": 2}\n', 2),
        (b'{"RSI": 2, "in":\n{"RSI": 9}}', 2),
        (b' {"RSI": 2}', 2),
        (b'{"RSI": 8}\n{"RSI": 9}', None),
        (b"", None),
        (None, None),
        (container("int", 7), None),
        (container({"type": "array", "items": "int"}, [7]), None),
    ],
)
def test_each_value_is_one_row_at_its_offset(value, score):
    values = [b'{"RSI": 1}', value, b'{"RSI": 3}']
    batch, log = read_values(values, np.array([10, 11, 12]), {"RSI": Kind.NUMBER}, None)
    assert batch.columns["RSI"].to_pylist() == [1, score, 3]
    assert batch.rows.tolist() == [10, 11, 12]
    assert [fault.at for fault in batch.faults] == ([] if score else [1])
    assert "RSI" in log.columns
