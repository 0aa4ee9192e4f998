"""From a batch as read to decisions, and a reason for each row that is not one."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.align import rsi_from_scale, scale_from_rsi
from ..core.bands import BANDS
from ..core.columns import NO_TIME, Columns
from ..core.crosscheck import STORED, stored_mismatches
from ..core.decisions import Decisions
from ..core.elementary import Bools, Floats, Ints
from ..core.hashing import mix
from ..core.limits import LARGEST_NUMBER
from ..core.manifest import Manifest
from ..core.runs import renumbered
from ..core.state import MAX_SEEDS, State, first_seeds
from ..errors import BakeoffError
from .batch import Batch, Fault, Kind
from .fields import NO_ERROR, OVERLAYS
from .identity import identify
from .labels import Coded
from .layout import Layout, as_kind
from .rejects import CAUSES, Rejections

_INCIDENTAL = {"RSI", "g", *OVERLAYS, *STORED}  # a failed call needs none of these
_QUIET_NAN = np.uint64(0x7FF8 << 48)


class Validated(NamedTuple):
    decisions: Decisions  # each row's `place` is its number in Batch.rows
    at: Ints  # each decision's position in the batch
    rejects: pa.Table  # as rejects.REJECTS
    state: State  # counts the rejects; merge it with the state that the decisions fold to


def validate(
    batch: Batch, layout: Layout, not_after_ns: int | None = None, strict: bool = True
) -> Validated:
    """Rows dated past `not_after_ns` are rejected.

    A row that shows the options to be wrong, as an unknown manifest does, raises a BakeoffError
    or, unless `strict`, is rejected.
    """
    if not len(batch):
        nothing = Decisions(Columns.empty(0, 0), (), (), {})
        state = State(layout.reading.settings)
        return Validated(nothing, batch.rows, Rejections(batch.rows).table(), state)
    with np.errstate(all="ignore"):
        return _Validation(batch, layout, strict).run(not_after_ns)


def stored_columns(fields: Mapping[str, pa.Array]) -> dict[str, Any]:
    """Those that a batch has, in the form that `stored_mismatches` takes."""
    numbers = (name for name in STORED if name in fields and name != "band")
    stored = {name: fields[name].to_numpy(zero_copy_only=False) for name in numbers}
    if "band" in fields:
        band = Coded.of(fields["band"])
        known = {"": -1} | {each: at for at, each in enumerate(BANDS)}
        codes = [np.int8(known.get(each.strip().upper(), len(BANDS))) for each in band.names]
        stored["band"] = np.broadcast_to(band.spread(codes), len(fields["band"]))
    return stored


class _Validation:
    """Each step checks some columns, and fills their part of `out`, for valid and bad alike."""

    def __init__(self, batch: Batch, layout: Layout, strict: bool) -> None:
        self.strict = strict
        self.batch, self.layout, self.settings = batch, layout, layout.reading.settings
        self.fields = layout.fields(batch)
        self.overlays = {
            name: as_kind(column, Kind.NUMBER)
            for name in layout.reading.overlays
            if (column := self._extra(name)) is not None and column.null_count < len(batch)
        }
        self.out = Columns.empty(len(batch), len(self.overlays))
        self.rejections = Rejections(batch.rows)
        self.mismatched = np.zeros(len(batch), bool)
        self.vendor = Coded.of(self.fields.get("vendor", layout.vendor))
        self.error = Coded.of(self.fields.get("error"))
        errors = [name.strip().lower() not in NO_ERROR for name in self.error.names]
        self.failed: Bools = self._for_all(self.error.spread(errors))

    def run(self, not_after_ns: int | None) -> Validated:
        self._faults()
        self._vendor()
        self._time(not_after_ns)
        manifests, manifest = self._manifests()
        self._numbers(manifests, manifest)
        by = [self._extra(name) for name in self.settings.by]
        self.out.place[:] = self.batch.rows
        hashes = [each.hash if each else "" for each in manifests]
        labels = identify(self.out, self.fields, self.vendor, manifest, hashes, by)

        valid = self.rejections.cause == 0
        seeds = Coded.of(self.fields.get("seed")).first_used(valid, MAX_SEEDS + 1)
        state = State(
            self.settings,
            outcomes=self._outcomes(),
            stored_mismatches=int(np.count_nonzero(self.mismatched & valid & ~self.failed)),
            seeds=first_seeds(seeds),
            flags=frozenset(["compared_by_svc"] * self.layout.by_svc),
        )
        at, rows = np.flatnonzero(valid), self.out
        if self.rejections:
            rows = rows.take(at)
            used, rows.label[:] = renumbered(rows.label, len(labels))
            labels = [labels[code] for code in used.tolist()]
        named = {label.manifest for label in labels}
        known = {each.hash: each for each in manifests if each and each.hash in named}
        decisions = Decisions(rows, tuple(labels), tuple(self.overlays), known)
        return Validated(decisions, at, self.rejections.table(), state)

    def _faults(self) -> None:
        """What the reader could not read. Stored columns are only ever cross-checked."""
        column = self.layout.column
        essential = {self.layout.columns[name] for name in self.fields if name not in _INCIDENTAL}
        essential |= {column(name) for name in self.settings.by}
        scoring = {column(name) for name in ("RSI", "g") if name in self.fields}
        scoring |= {column(n) for n in self.layout.reading.overlays if self._extra(n) is not None}
        stored = {column(name) for name in STORED if name in self.fields}
        found: dict[int, Fault] = {}
        for fault in self.batch.faults:
            used = fault.column in scoring and not self.failed[fault.at]
            if fault.column is None or fault.column in essential or used:
                found.setdefault(fault.at, fault)
            elif fault.column in stored:
                self.mismatched[fault.at] = True
        for cause, whole_row in (("malformed", True), ("invalid", False)):
            if faults := [f for f in found.values() if (f.column is None) == whole_row]:
                at, *details = zip(*faults, strict=True)
                self.rejections.add_at(np.array(at), cause, *details)

    def _vendor(self) -> None:
        named = self.batch.columns.get("vendor") if self.layout.by_svc else None
        if named is not None and "vendor" not in self.layout.reading.mapping.values():
            problem = "names a vendor, but the log's first rows do not, and were compared by svc"
            error = BakeoffError(problem, "pass --map vendor=svc, or name a vendor in every row")
            self._refuse(named.is_valid().to_numpy(False), "no vendor", "vendor", error)
        blank = self.vendor.spread([not name.strip() for name in self.vendor.names])
        if blank.any():
            why = "no vendor; fill it in, or label the log as NAME=LOG"
            self._reject(blank, "no vendor", "vendor", why)

    def _time(self, not_after_ns: int | None) -> None:
        time_ns: Any = NO_TIME
        if (column := self.fields.get("iso_utc")) is not None:
            column = column.view(pa.int64())
            time_ns = (column.fill_null(NO_TIME) if column.null_count else column).to_numpy()
        self.out.time_ns[:] = time_ns
        if self.settings.window_s:
            why = "no time, so it belongs to no window; fill it in, or use --window all"
            self._reject(time_ns == NO_TIME, "no time", "iso_utc", why)
        if not_after_ns is not None:
            future = (time_ns > not_after_ns) & (time_ns != NO_TIME)
            self._reject(future, "future", "iso_utc", "dated in the future; check the clock")

    def _manifests(self) -> tuple[list[Manifest | None], Coded]:
        """The manifest for each text of the `manifest` column, if it has one."""
        column = Coded.of(self.fields.get("manifest"))
        manifests: list[Manifest | None] = []
        for code, name in enumerate(column.names):
            try:
                manifest = self.layout.reading.manifests.named(name)
                manifests.append(manifest.with_scale(self.layout.scale))
            except BakeoffError as error:
                manifests.append(None)
                self._refuse(column.codes == code, "manifest mismatch", "manifest", error)
        return manifests, column

    def _numbers(self, manifests: list[Manifest | None], column: Coded) -> None:
        scored = ~self.failed
        w = self._number("w", 0, LARGEST_NUMBER, True, "a weight must be finite and not negative")
        g = self._number("g", 0, 1, scored, "a gate must be from 0 to 1")
        w, g_used = (np.where(np.isnan(x), 1.0, x) if np.isnan(x.sum()) else x for x in (w, g))
        score = np.zeros(len(self.batch))
        if self.settings.scored:
            why = "a score must be a finite number"
            score = self._number("RSI", -LARGEST_NUMBER, LARGEST_NUMBER, scored, why)
            why = "no score and no error; fill in one of them, or pass --no-scores"
            self._reject(np.isnan(score) & scored, "unscored", "RSI", why)
            hashes = [each and each.hash for each in manifests]
            for manifest in {each.hash: each for each in manifests if each}.values():
                rows = scored & column.spread([each == manifest.hash for each in hashes])
                if manifest.scale:
                    score = self._unconverted(manifest, rows, score, w, g_used)
                self._against(manifest, rows, score, w, g_used)
        for at, (name, overlay) in enumerate(self.overlays.items()):
            why = "an overlay must be a finite number"
            values = self._number(name, -LARGEST_NUMBER, LARGEST_NUMBER, scored, why, overlay)
            _store(values, self.out.overlays[at])
        for values, into in ((score, self.out.score), (w, self.out.w), (g, self.out.g)):
            _store(values, into)
        if self.failed.any():
            bits, error = self.out.score.view(np.uint64), self._for_all(self.error.hashes())
            bits[self.failed] = _QUIET_NAN | mix((bits ^ error)[self.failed]) >> np.uint64(13)

    def _unconverted(
        self, manifest: Manifest, rows: Bools, score: Floats, w: Floats, g: Floats
    ) -> Floats:
        """Scores on the manifest's scale. A ledger's U_dec shows where they are RSI already."""
        if "U_dec" not in self.fields or self.layout.columns.get("RSI") != "RSI":
            return score
        assert manifest.scale
        u, _ = self._values(self.fields["U_dec"])
        converted = rows & ~np.isnan(u) & (np.abs(score) <= 1)
        converted &= ~stored_mismatches(manifest, score, w, g, {"U_dec": u})["U_dec"]
        converted &= np.abs(rsi_from_scale(score, manifest.scale) - score) > 1e-9
        if self.layout.scale:  # it cannot be told whether this is the scale that they came from
            remedy = "drop --scale, or pass --map U_dec= if these really are raw scores"
            error = BakeoffError("U_dec shows that this score is RSI already", remedy)
            self._refuse(converted, "invalid", "RSI", error)
        return np.where(converted, scale_from_rsi(score, manifest.scale), score)

    def _against(
        self, manifest: Manifest, rows: Bools, score: Floats, w: Floats, g: Floats
    ) -> None:
        """The checks that depend on a row's manifest."""
        low, high = manifest.scale or (-1, 1)
        remedy = "check --scale" if manifest.scale else "for another scale, pass --scale LOW:HIGH"
        why = f"a score must be from {low:g} to {high:g}; {remedy}"
        off = ((score < low) | (score > high)) & rows
        self._reject(off, "off the scale", "RSI", why)
        why = "contradicts the row's manifest; pass the right one with --manifest"
        for name, knob in (("eps_a", manifest.eps_a), ("eps_w", manifest.eps_w)):
            slack = knob * 1e-6  # for float32
            self._number(name, knob - slack, knob + slack, rows, why, cause="manifest mismatch")
        if "gate_mode" in self.fields:
            mode = Coded.of(self.fields["gate_mode"])
            other = [name.strip().lower() not in ("", manifest.gate_mode) for name in mode.names]
            self._reject(mode.spread(other) & rows, "manifest mismatch", "gate_mode", why)
        if stored := stored_columns(self.fields):
            rsi = rsi_from_scale(score, manifest.scale) if manifest.scale else score
            for wrong in stored_mismatches(manifest, rsi, w, g, stored).values():
                self.mismatched |= wrong & rows

    def _outcomes(self) -> dict[tuple[str, str], int]:
        outcomes: Counter[tuple[str, str]] = Counter()
        if self.rejections:
            at = np.flatnonzero(self.rejections.cause)
            codes = self._for_all(self.vendor.codes)[at] * len(CAUSES) + self.rejections.cause[at]
            for code, count in zip(*np.unique(codes - 1, return_counts=True), strict=True):
                name, cause = self.vendor.names[code // len(CAUSES)], CAUSES[code % len(CAUSES)]
                outcomes[name if name.strip() else "", f"rejected:{cause}"] += int(count)
        return dict(outcomes)

    def _number(
        self,
        name: str,
        low: float,
        high: float,
        rows: Bools | bool,
        why: str,
        column: pa.Array | None = None,
        cause: str = "invalid",
    ) -> Floats:
        """A column, NaN where missing. Those of `rows` that are out of range are rejected."""
        column = self.fields.get(name) if column is None else column
        values, absent = self._values(column)
        if column is not None and not (values.min() >= low and values.max() <= high):
            bad = ~((values >= low) & (values <= high) | absent)
            self.rejections.add(bad & rows, cause, self.layout.column(name), column, why)
        return values

    def _values(self, column: pa.Array | None) -> tuple[Floats, Any]:
        """A column's values, and where it has none."""
        if column is None:
            return self._for_all(np.nan), np.True_
        if not column.null_count:
            return column.to_numpy(), np.False_
        return column.fill_null(np.nan).to_numpy(), column.is_null().to_numpy(zero_copy_only=False)

    def _reject(self, bad: Any, cause: str, name: str, why: str) -> None:
        if np.any(bad):
            self.rejections.add(bad, cause, self.layout.column(name), self.fields.get(name), why)

    def _refuse(self, bad: Any, cause: str, name: str, error: BakeoffError) -> None:
        """For rows that show the options to be wrong."""
        rows = bad & (self.rejections.cause == 0)
        if self.strict and rows.any():
            row, column = int(self.batch.rows[rows.argmax()]), self.layout.column(name)
            raise BakeoffError(error.problem, error.remedy, None, row, column) from None
        self._reject(rows, cause, name, str(error))

    def _extra(self, name: str) -> pa.Array | None:
        """The column behind a name given to --by or --overlay, unless it serves otherwise."""
        if name in self.layout.reading.overlays and name not in self.settings.overlays:
            return self.fields.get(name)
        return self.batch.columns.get(self.layout.column(name))

    def _for_all(self, values: Any) -> Any:
        return np.broadcast_to(values, len(self.batch))


def _store(values: Floats, into: Floats) -> None:
    np.add(values, 0.0, out=into)  # -0.0 becomes 0.0, as in formats that cannot spell it
