"""Writing batches of ledger rows in each format."""

import gzip
from collections.abc import Callable, Iterable
from typing import IO, cast

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ...errors import BakeoffError
from ..batch import Kind
from ..fields import MINIMUM
from .avro_encoding import AvroEncoder
from .canonical_columns import json_objects
from .schema import Columns

Sink = Callable[[IO[bytes], Columns, Iterable[pa.RecordBatch]], None]


def arrow_schema(columns: Columns) -> pa.Schema:
    return pa.schema(
        (name, pa.float64() if kind is Kind.NUMBER else pa.string())
        for name, kind in columns.items()
    )


def sink_for(path: str) -> Sink:
    for suffix, sink in _SINKS.items():
        if path.lower().endswith(suffix):
            return sink
    raise BakeoffError("unknown ledger format", f"end the name in {', '.join(_SINKS)}", path)


def _json_lines(file: IO[bytes], columns: Columns, batches: Iterable[pa.RecordBatch]) -> None:
    # The first rows may lack a value that later ones have, and readers go by the first rows.
    always = frozenset(MINIMUM)
    for batch in batches:
        objects = json_objects(dict(zip(columns, batch.columns, strict=True)), always)
        file.writelines(line + b"\n" for line in objects.cast(pa.large_binary()).to_pylist())


def _delimited(delimiter: str) -> Sink:
    def write(file: IO[bytes], columns: Columns, batches: Iterable[pa.RecordBatch]) -> None:
        options = pyarrow.csv.WriteOptions(delimiter=delimiter)
        with pyarrow.csv.CSVWriter(file, arrow_schema(columns), write_options=options) as writer:
            for batch in batches:
                writer.write(batch)

    return write


def _parquet(file: IO[bytes], columns: Columns, batches: Iterable[pa.RecordBatch]) -> None:
    with pyarrow.parquet.ParquetWriter(file, arrow_schema(columns), compression="zstd") as writer:
        for batch in batches:
            writer.write(batch)


def _avro(file: IO[bytes], columns: Columns, batches: Iterable[pa.RecordBatch]) -> None:
    encoder = AvroEncoder(columns)
    file.write(encoder.header)
    for batch in batches:
        file.writelines(encoder.batch_blocks(batch))


def _gzipped(sink: Sink) -> Sink:
    def write(file: IO[bytes], columns: Columns, batches: Iterable[pa.RecordBatch]) -> None:
        # No name and no time in the header, so equal ledgers are equal files.
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
            sink(cast(IO[bytes], packed), columns, batches)

    return write


_TEXT_SINKS = {
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".csv": _delimited(","),
    ".tsv": _delimited("\t"),
}
_SINKS: dict[str, Sink] = {
    ".avro": _avro,
    ".parquet": _parquet,
    **_TEXT_SINKS,
    **{f"{suffix}.gz": _gzipped(sink) for suffix, sink in _TEXT_SINKS.items()},
}
