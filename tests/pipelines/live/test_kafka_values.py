"""Kafka values as rows. No broker is needed."""

import io

import fastavro
import numpy as np
import pytest

from ssm_pipelines.live.kafka_values import read_values
from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.formats import storage


def container(schema, *records, codec="null"):
    fastavro.writer(stream := io.BytesIO(), schema, records, codec, sync_marker=bytes(16))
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


@pytest.mark.parametrize(("padding", "faults"), [(1000, 0), (10**6, 1)])
def test_a_container_may_unpack_only_as_far_as_a_file(monkeypatch, padding, faults):
    monkeypatch.setattr(storage, "EXPANSION_ALLOWANCE_BYTES", 0)
    fields = [{"name": "RSI", "type": "double"}, {"name": "text", "type": "string"}]
    schema = {"type": "record", "name": "r", "fields": fields}
    value = container(schema, {"RSI": 0.5, "text": " " * padding}, codec="bzip2")
    batch, _ = read_values([value], np.array([0]), {"RSI": Kind.NUMBER}, None)
    assert (len(batch), len(batch.faults)) == (1, faults)
