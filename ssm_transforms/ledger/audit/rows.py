"""A log's rows in file order, and what their scores imply. Shared by `stamp` and `verify`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.align import rsi_from_scale
from ...core.crosscheck import STORED, stored_mismatches
from ...core.elementary import Bools
from ..batch import Batch
from ..formats import Log
from ..layout import Layout
from ..validate import Validated, stored_columns
from .derived import derived_columns

# The text of this many canonical rows stays in the CPU's cache.
PIECE_ROWS = 1 << 14


class Recomputed(NamedTuple):
    values: dict[str, pa.Array]  # RSI and the stored columns; null unless the row is scored
    wrong: dict[str, Bools]  # where the log's own stored column disagrees


def batches_of(log: Log) -> Iterator[Batch]:
    """Small batches that are not empty, whose `rows` count from the start of the file."""
    for batch in log.batches():
        for start in range(0, len(batch), PIECE_ROWS):
            yield batch.slice(start, start + PIECE_ROWS)


def invalid_rows(validated: Validated, layout: Layout) -> pa.Table:
    """The rejects but for those that only lack a score, which a ledger can hold as they are."""
    rejects = validated.rejects
    in_score = pc.equal(rejects["column"], layout.column("RSI")).fill_null(False)
    return rejects.filter(pc.invert(pc.and_(in_score, rejects["value"].is_null())))


def recompute(fields: Mapping[str, pa.Array], validated: Validated, count: int) -> Recomputed:
    decisions = validated.decisions
    values: dict[str, Any] = {name: np.zeros(count) for name in ("RSI", *STORED)}
    values["band"] = np.zeros(count, "U3")
    stored = stored_columns(fields)
    wrong = {name: np.zeros(count, bool) for name in stored}
    unscored = np.ones(count, bool)
    for key, manifest in decisions.manifests.items():
        under = np.array([label.manifest == key for label in decisions.labels])
        chosen = under[decisions.columns.label] & ~np.isnan(decisions.columns.score)
        rows, at = decisions.take(chosen).columns, validated.at[chosen]
        rsi = rsi_from_scale(rows.score, manifest.scale) if manifest.scale else rows.score
        w, g = rows.w, np.nan_to_num(rows.g, nan=1.0)
        unscored[at] = False
        for name, column in {"RSI": rsi, **derived_columns(manifest, rsi, w, g)}.items():
            values[name][at] = column
        own = {name: column[at] for name, column in stored.items()}
        for name, differs in stored_mismatches(manifest, rsi, w, g, own).items():
            wrong[name][at] = differs
    return Recomputed({name: pa.array(each, mask=unscored) for name, each in values.items()}, wrong)
