"""Our spelling of Avro, held to fastavro's."""

import io

import fastavro
import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from ssm_transforms.ledger.audit.avro_encoding import AvroEncoder
from ssm_transforms.ledger.audit.sinks import arrow_schema
from ssm_transforms.ledger.batch import Kind

COLUMNS = {"vendor": Kind.TEXT, "RSI": Kind.NUMBER, "own": Kind.NUMBER, "stamp": Kind.TEXT}
texts = st.text(max_size=80)
numbers = st.none() | st.floats(allow_nan=False)
rows = st.lists(st.tuples(st.none() | texts, numbers, numbers, texts), min_size=1, max_size=9)


def blocks_of(content):
    found = fastavro.block_reader(io.BytesIO(content))
    return [(block.num_records, block.bytes_.getvalue()) for block in found]


@given(rows)
@example([(None, None, -0.0, "")])
@example([("é" * size, 0.5, None, "s") for size in (32, 1_200_000, 8192, 400_000, 0)])
def test_rows_and_batches_have_fastavros_bytes(rows):
    encoder, expected = AvroEncoder(COLUMNS), io.BytesIO()
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    for record in records:
        fastavro.schemaless_writer(expected, encoder.schema, record)
    batch = pa.RecordBatch.from_pylist(records[:1] + records, arrow_schema(COLUMNS)).slice(1)
    for blocks in (map(encoder.row_block, rows), encoder.batch_blocks(batch)):
        counts, contents = zip(*blocks_of(encoder.header + b"".join(blocks)), strict=True)
        assert (sum(counts), b"".join(contents)) == (len(rows), expected.getvalue())
