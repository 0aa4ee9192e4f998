"""Kafka messages as rows. A value is a JSON object or Avro, and a topic may mix them."""

import codecs
import contextlib
import io
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import fastavro
import numpy as np
from numpy.typing import NDArray

import ssm_schemas
from ssm_transforms.ledger.batch import Batch, Wanted
from ssm_transforms.ledger.formats import Log, read_json_lines
from ssm_transforms.ledger.formats.avro_blocks import Container
from ssm_transforms.ledger.formats.base import EmptyLog
from ssm_transforms.ledger.formats.lines import count_lines
from ssm_transforms.ledger.formats.values import excerpt

UNDECODABLE = "neither a JSON object nor Avro that fits the schema; check --avro-schema"
# What may stand before an Avro record: Confluent's mark and id, or the single-object header.
_FRAMINGS = ((b"\x00", 5), (b"\xc3\x01", 10), (b"", 0))


def read_values(
    values: Sequence[bytes | None],
    places: NDArray[np.int64],
    wanted: Wanted,
    avro_schema: str | None,
) -> tuple[Batch, Log]:
    """One row for each value, but one for each record of an Avro container."""
    lines = [value or b"" for value in values]
    data = b"\n".join(lines)
    undecoded: dict[int, bytes] = {}
    # Not bytes.count, which is slower and holds the interpreter's lock against the consumer.
    if {line[:1] for line in lines} != {b"{"} or count_lines(data) != len(lines) - 1:
        decoded = [_as_json(line, avro_schema) for line in lines]
        counts = [max(len(each), 1) for each in decoded]
        firsts = np.cumsum([0, *counts]).tolist()
        undecoded = {firsts[at]: lines[at] for at, each in enumerate(decoded) if not each}
        data = b"\n".join(line for each in decoded for line in each or [b"null"])
        places = np.repeat(places, counts)
    batch = read_json_lines(data, wanted)
    faults = [
        fault._replace(value=excerpt(undecoded[fault.at]), reason=UNDECODABLE)
        if fault.at in undecoded
        else fault
        for fault in batch.faults
    ]
    log = EmptyLog(path="", columns=_keys(data))
    return replace(batch, rows=places, faults=faults), log


def _keys(data: bytes) -> tuple[str, ...]:
    """Those of the first rows."""
    keys: dict[str, Any] = {}
    for line in data[: 1 << 16].split(b"\n")[:8]:
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                keys |= record
    return tuple(keys)


def _as_json(value: bytes, avro_schema: str | None) -> list[bytes]:
    if (text := value.removeprefix(codecs.BOM_UTF8).strip()).startswith(b"{"):
        return [text.replace(b"\n", b" ")]
    return [json.dumps(record, default=_spelt).encode() for record in _records(value, avro_schema)]


def _records(value: bytes, avro_schema: str | None) -> list[Any]:
    for mark, size in _FRAMINGS:
        if value and value.startswith(mark):
            stream = io.BytesIO(value[size:])
            try:
                if value.startswith(b"Obj\x01"):
                    return _contained(value)
                record = fastavro.schemaless_reader(stream, parsed_schema(avro_schema))
            except Exception:  # fastavro raises whatever the bytes lead it into
                continue
            if not stream.read(1):
                return [record]
    return []


def _contained(value: bytes) -> list[Any]:
    """A container's records, once it is seen to unpack within the limits that files have."""
    container, stream = Container.read(io.BytesIO(value)), io.BytesIO(value)
    stream.seek(container.start)
    if sum(len(chunk) - count for count, chunk in container.contents(stream, len(value))) < 0:
        return []  # records of no bytes, of which a few bytes can declare any number
    return list(fastavro.reader(io.BytesIO(value)))


@cache
def parsed_schema(text: str | None) -> Any:
    return fastavro.parse_schema(json.loads(text) if text else ssm_schemas.load("decision.avsc"))


def _spelt(value: Any) -> str:
    """Avro's bytes, timestamps, decimals and UUIDs."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
