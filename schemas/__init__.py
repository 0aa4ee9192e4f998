"""Avro schemas of the ledger row and the state; JSON Schemas of the manifest and the report."""

import json
from importlib.resources import files
from typing import Any


def load(name: str) -> dict[str, Any]:
    """The schema in this package's file `name`, such as "decision.avsc"."""
    schema: dict[str, Any] = json.loads(files(__name__).joinpath(name).read_bytes())
    return schema
