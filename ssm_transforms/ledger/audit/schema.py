"""The columns that our ledgers are written with: schemas/decision.avsc, plus the user's own."""

import re
from collections.abc import Mapping
from typing import Any

import ssm_schemas

from ..batch import Kind
from ..fields import FIELDS

_DECISION = ssm_schemas.load("decision.avsc")
_DOCUMENTED = {field["name"]: field for field in _DECISION["fields"]}
NOT_IN_AVRO_NAMES = re.compile(r"[^A-Za-z0-9_]|^(?=[0-9])")

Columns = Mapping[str, Kind]


def in_ledger_order(columns: Columns) -> dict[str, Kind]:
    """The protocol's columns, then the others, then `stamp`, which marks a record's end."""
    ours = {name: FIELDS[name] for name in _DOCUMENTED if name in columns and name != "stamp"}
    others = {name: kind for name, kind in columns.items() if name not in FIELDS}
    return {**ours, **others, "stamp": Kind.TEXT}


def avro_schema(columns: Columns) -> dict[str, Any]:
    fields = [_DOCUMENTED.get(name) or _own_field(name, kind) for name, kind in columns.items()]
    return {**_DECISION, "fields": fields}


def _own_field(name: str, kind: Kind) -> dict[str, Any]:
    value_type = "double" if kind is Kind.NUMBER else "string"
    return {"name": name, "type": ["null", value_type], "default": None}
