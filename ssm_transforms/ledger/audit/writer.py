"""LedgerWriter: what a service calls to log a decision."""

import math
import os
import re
import time
from collections.abc import Mapping
from datetime import datetime
from numbers import Integral
from pathlib import Path
from typing import Any, Self, SupportsFloat
from uuid import UUID

import numpy as np

from ...core.align import rsi_from_scale
from ...core.limits import LARGEST_NUMBER
from ...core.manifest import DEFAULT_MANIFEST, Manifest
from ...errors import BakeoffError
from ..batch import Kind
from ..fields import FIELDS, NO_ERROR
from ..manifests import as_manifest
from .canonical import Value
from .chain_file import ChainFile
from .derived import derived_columns
from .records import RECORD_FORMATS
from .schema import NOT_IN_AVRO_NAMES, in_ledger_order
from .stamps import clock_at, unix_seconds

Id = str | int | UUID

# The manifest says these once for all rows.
_LEFT_TO_MANIFEST = ("eps_a", "eps_w", "gate_mode")
_KINDS = {str: Kind.TEXT, float: Kind.NUMBER, int: Kind.NUMBER}
_SURROGATE = re.compile("[\ud800-\udfff]")


class LedgerWriter:
    """Appends stamped decisions to a `.jsonl`, `.avro` or `.csv` file, continuing its chain.

    Threads may share a writer; a second writer on the same file is refused. A row has reached
    the operating system when `log` returns, and with `fsync` the disk. `manifest` is a Manifest,
    a dict or the path of a JSON file. `extra` declares columns of your own, such as
    `{"region": str, "ttft_ms": float}`, which stamps do not cover.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        manifest: Manifest | Mapping[str, Any] | str | os.PathLike[str] | None = None,
        *,
        extra: Mapping[str, type] | None = None,
        fsync: bool = False,
    ) -> None:
        self.path = Path(path)
        self.manifest = DEFAULT_MANIFEST if manifest is None else as_manifest(manifest)
        record_format = RECORD_FORMATS.get(self.path.suffix.lower())
        if record_format is None:
            remedy = f"end the name in {', '.join(RECORD_FORMATS)}"
            raise BakeoffError("rows cannot be appended to this format", remedy, str(path))
        self._extra = {name: _extra_kind(name, type_) for name, type_ in (extra or {}).items()}
        ours = {name: kind for name, kind in FIELDS.items() if name not in _LEFT_TO_MANIFEST}
        columns = in_ledger_order(ours | self._extra)
        self._blank: dict[str, Value] = dict.fromkeys(columns)
        self._blank["manifest"] = self.manifest.hash
        self._file = ChainFile(self.path, record_format(columns), fsync)

    def log(
        self,
        *,
        vendor: str,
        req_id: Id,
        RSI: SupportsFloat | None = None,
        score: SupportsFloat | None = None,
        w: SupportsFloat = 1.0,
        g: SupportsFloat | None = None,
        svc: str | None = None,
        item_id: Id | None = None,
        seed: Id | None = None,
        bucket: Id | None = None,
        path_id: Id | None = None,
        error: str | int | BaseException | None = None,
        iso_utc: datetime | str | float | None = None,
        tokens: SupportsFloat | None = None,
        lat_ms: SupportsFloat | None = None,
        cost_unit: SupportsFloat | None = None,
        m: SupportsFloat | None = None,
        a: SupportsFloat | None = None,
        **extra: object,
    ) -> dict[str, Value]:
        """Append one decision, or a failed call if `error` is given, and return the stamped row.

        If the manifest declares a scale, give a `score` on it in place of `RSI`. `iso_utc` is
        now unless given. A BakeoffError or OSError means that nothing was written.
        """
        clock = clock_at(int(time.time()) if iso_utc is None else unix_seconds(iso_utc))
        row = self._blank.copy()
        row["iso_utc"] = clock.iso_utc
        for name, text in (
            *(("vendor", vendor), ("req_id", req_id), ("svc", svc), ("item_id", item_id)),
            *(("seed", seed), ("bucket", bucket), ("path_id", path_id)),
        ):
            if text is not None:
                row[name] = _text(name, text)
        if not str(row["vendor"] or "").strip():
            raise BakeoffError("is empty", "name the vendor", column="vendor")
        for name, number in (
            *(("tokens", tokens), ("lat_ms", lat_ms), ("cost_unit", cost_unit)),
            *(("m", m), ("a", a)),
        ):
            if number is not None:
                row[name] = _number(name, number)
        for name, value in extra.items():
            row[name] = self._extra_value(name, value)
        row["w"] = weight = _number("w", w, 0)
        row["g"] = gate = None if g is None else _number("g", g, 0, 1)
        row["error"] = failure = _failure(error)
        if RSI is not None or score is not None:
            row["RSI"] = rsi = self._rsi(RSI, score)
            row.update(derived_columns(self.manifest, rsi, weight, 1.0 if gate is None else gate))
        elif failure is None:
            raise BakeoffError("is missing", "give RSI, or error for a failed call", column="RSI")
        self._file.append(row, clock)
        return row

    def close(self) -> None:
        """Sync the file to disk and let another writer have it."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _rsi(self, rsi: object, score: object) -> float:
        scale = self.manifest.scale
        if scale is None and score is None:
            return _number("RSI", rsi, -1, 1)
        if scale is None or rsi is not None:
            remedy = 'give score if the manifest has "scale": [LOW, HIGH], and RSI if it has none'
            raise BakeoffError("the score does not fit the manifest", remedy)
        return float(rsi_from_scale(np.array(_number("score", score, *scale)), scale))

    def _extra_value(self, name: str, value: object) -> Value:
        if name not in self._extra:
            remedy = f"check its spelling, or declare it: LedgerWriter(extra={{{name!r}: float}})"
            raise BakeoffError("is not a column that log() takes", remedy, column=name)
        if value is None:
            return None
        return _number(name, value) if self._extra[name] is Kind.NUMBER else _text(name, value)


def _extra_kind(name: str, type_: type) -> Kind:
    if not name or NOT_IN_AVRO_NAMES.search(name) or name.lower() in map(str.lower, FIELDS):
        remedy = "use letters, digits and _, and a name that the protocol does not"
        raise BakeoffError(f"{name!r} cannot name an extra column", remedy)
    if type_ not in _KINDS:
        raise BakeoffError(f"cannot hold {type_!r}", "declare it as str or float", column=name)
    return _KINDS[type_]


def _text(name: str, value: object) -> str | None:
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            problem = f"{value!r:.80} is not Unicode text"
            raise BakeoffError(problem, "decode it with errors='replace'", column=name)
        return str.__str__(value) or None  # str() would give a string Enum's name
    if isinstance(value, int | UUID | Integral) and not isinstance(value, bool):
        return str(value)
    raise BakeoffError(f"{value!r:.80} is not text", "give text or an integer", column=name)


def _number(
    name: str, value: Any, low: float = -LARGEST_NUMBER, high: float = LARGEST_NUMBER
) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not low <= number <= high:
        problem = f"{value!r:.80} is not a number from {low:g} to {high:g}"
        raise BakeoffError(problem, "give one that is", column=name)
    if isinstance(value, int) and number != value:
        problem = f"{value} would be rounded, as ledgers hold float64"
        raise BakeoffError(problem, "log it as text in an extra column", column=name)
    return number


def _failure(error: object) -> str | None:
    if error is None:
        return None
    text = f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else str(error)
    return None if text.strip().lower() in NO_ERROR else _text("error", text)
