"""The arguments of `live`, checked before a job starts."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from fastavro.schema import SchemaParseException

from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.formats.storage import (
    beam_files,
    is_url,
    open_bytes,
    reading,
    without_credentials,
)
from ssm_transforms.ledger.inputs import split_label

from .kafka_settings import Topic, is_kafka
from .kafka_values import parsed_schema
from .listing import check_source
from .store import Store

_DATAFLOW = "DataflowRunner"
_MAX_SCHEMA_BYTES = 1 << 20


def absolute(path: str) -> str:
    return path if is_url(path) else str(Path(path).absolute())


def sources(specs: Sequence[str], out: str, runner: str) -> tuple[tuple[str | None, str], ...]:
    labelled = list(map(split_label, specs))
    for _, source in labelled:
        if is_kafka(source):
            Topic.parse(source)
            if len(specs) > 1:
                raise BakeoffError("a Kafka topic must be the only source", "run one job for each")
            if not find_spec("confluent_kafka"):
                remedy = 'install the extra, with pip install ".[kafka]"'
                raise BakeoffError("reading Kafka needs confluent-kafka", remedy)
        elif is_url(source) or runner == _DATAFLOW:
            where = "on Dataflow" if runner == _DATAFLOW else "at a URL"
            remedy = "use kafka://HOST:PORT/TOPIC, or `run` for finished files"
            raise BakeoffError(
                f"files cannot be followed {where}", remedy, without_credentials(source)
            )
        else:
            check_source(source, out)
    return tuple((label, absolute(source)) for label, source in labelled)


def store(out: str) -> Store:
    if is_url(out):
        with beam_files(out):  # says which extra to install
            pass
    return Store(absolute(out))


def avro_schema(path: str) -> str:
    with reading(path), open_bytes(path) as stream:
        content = stream.read(_MAX_SCHEMA_BYTES)
    try:
        text = json.dumps(json.loads(content), sort_keys=True)
        parsed_schema(text)
    except (ValueError, LookupError, TypeError, RecursionError, SchemaParseException) as error:
        raise BakeoffError(f"is not an Avro schema ({error})", "name an .avsc file", path) from None
    return text
