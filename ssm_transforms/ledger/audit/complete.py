"""A log's rows as the protocol's full rows, but for their time and their stamp."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.crosscheck import STORED
from ...errors import BakeoffError
from ..batch import Batch, Kind
from ..fields import FIELDS
from ..formats.names import fold
from ..labels import Coded
from ..layout import Layout
from ..manifests import Manifests
from ..validate import Validated
from .rows import recompute


def complete_fields(
    batch: Batch, layout: Layout, validated: Validated, by_svc: bool
) -> dict[str, pa.Array]:
    """With `by_svc` no log names a vendor, and so the ledger names none."""
    reading, fields = layout.reading, layout.fields(batch)
    # No pool depends on these two, so the layout leaves them out unless they are mapped.
    for name in (
        {"path_id", "a"} - reading.mapping.keys() - set(map(fold, reading.mapping.values()))
    ):
        if name in batch.columns:
            fields[name] = batch.columns[name]
    if layout.vendor is not None:
        fields["vendor"] = pa.repeat(layout.vendor, len(batch))
    if by_svc and "vendor" in fields:
        fields["svc"] = fields.pop("vendor")
    for name, column in fields.items():
        if FIELDS[name] is Kind.NUMBER:  # JSON has no other numbers, so no stamp covers them
            fields[name] = pc.if_else(pc.is_finite(column), column, None)
    if reading.settings.scored:
        fields |= _scores(fields, validated, len(batch))
    named = Coded.of(fields.get("manifest"))
    hashes = [name if name.strip() else _sole_hash(reading.manifests) for name in named.names]
    codes = named.codes + np.zeros(len(batch), np.intp)
    return fields | {"manifest": pa.array(hashes, pa.string()).take(codes)}


def _scores(fields: dict[str, pa.Array], validated: Validated, count: int) -> dict[str, pa.Array]:
    values, wrong = recompute(fields, validated, count)
    # A failed call keeps its score, unless that is on another scale.
    if "RSI" in fields and not any(each.scale for each in validated.decisions.manifests.values()):
        values["RSI"] = pc.coalesce(values["RSI"], fields["RSI"])
    for name in filter(fields.__contains__, STORED):
        # A stored value that fits stays, so that stamping twice gives the same stamps.
        own = pc.coalesce(fields[name].cast(values[name].type), values[name])
        values[name] = pc.if_else(wrong[name], values[name], own)
    return values | {"w": fields.get("w", pa.nulls(count, pa.float64())).fill_null(1.0)}


def _sole_hash(manifests: Manifests) -> str | None:
    try:
        return manifests.named("").hash
    except BakeoffError:
        return None  # validation has passed, so only invalid rows lack a hash
