"""Checking ledgers: stamps, chain, stored columns, manifest hash and anchors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from ...core.manifest import DEFAULT_MANIFEST, bare_hash
from ...core.settings import Settings
from ...errors import BakeoffError
from ..batch import Batch, Kind
from ..fields import FIELDS
from ..formats import open_log
from ..formats.values import excerpt
from ..labels import Coded
from ..layout import Layout, Reading
from ..manifests import Manifests
from ..validate import validate
from .canonical_columns import stamps_for
from .rows import batches_of, invalid_rows, recompute
from .stamps import FIRST_CHAIN, STAMP_PATTERN, parse_stamp

_CHAIN = len(FIRST_CHAIN)
_NO_STAMP = "the row has no stamp"
Finding = tuple[int, str | None, str]  # position in the batch, column, what is wrong


@dataclass
class Verification:
    """What was found in one file. With `chained` off, rows may be in any order."""

    path: str
    manifests: Manifests = field(default_factory=Manifests)
    chained: bool = True
    rows: int = 0
    fractions: int = 0  # rows whose time is finer than the second that is stamped
    failure: BakeoffError | None = None  # at the first bad row

    def run(self) -> Iterator[list[str]]:
        """Checks the file as far as its first bad row, and yields the stamps that passed."""
        log = open_log(self.path, FIELDS)
        scored = log.has("RSI") or not log.fixed_columns
        # With a label, a ledger need not name its vendor.
        layout = Reading(Settings(scored=scored), manifests=self.manifests).layout(log, "any")
        chain = FIRST_CHAIN
        for batch in batches_of(log):
            absent = {"stamp": pa.string(), "iso_utc": pa.timestamp("ns", "UTC")}
            columns = {name: pa.nulls(len(batch), kind) for name, kind in absent.items()}
            columns |= batch.columns
            stamps, due = columns["stamp"].to_pylist(), stamps_for(columns, chain)
            findings = [
                *_unreadable(batch, columns),
                *_bad_stamp(stamps, due, chain if self.chained else None, batch),
                *_bad_values(batch, layout),
            ]
            if findings:
                at, column, problem = min(findings, key=itemgetter(0))
                self.failure = BakeoffError(problem, None, self.path, int(batch.rows[at]), column)
                return
            self.rows += len(batch)
            self.fractions += int(
                (columns["iso_utc"].view(pa.int64()).to_numpy() % 10**9 > 0).sum()
            )
            chain = due[-1][-_CHAIN:]
            yield stamps


def read_stamps(path: str) -> Iterator[list[str]]:
    """A file's stamps, checked for their form alone."""
    for batch in batches_of(open_log(path, {"stamp": Kind.TEXT})):
        stamps = batch.columns.get("stamp", pa.nulls(len(batch), pa.string()))
        formed = pc.match_substring_regex(stamps, f"^{STAMP_PATTERN}$").fill_null(False)
        if (at := pc.index(formed, False).as_py()) >= 0:
            remedy = "`ssm-bakeoff stamp` writes a stamped ledger"
            problem = _malformed(stamps[at].as_py())
            raise BakeoffError(problem, remedy, path, int(batch.rows[at]), "stamp")
        yield stamps.to_pylist()


def _unreadable(batch: Batch, columns: Mapping[str, pa.Array]) -> Iterator[Finding]:
    for fault in batch.faults[:1]:
        yield fault.at, fault.column, f"{fault.value!r} cannot be read ({fault.reason})"
    for name, column in columns.items():
        if (
            FIELDS[name] is Kind.NUMBER
            and (at := pc.index(pc.is_finite(column), False).as_py()) >= 0
        ):
            yield at, name, f"{column[at]} is not a finite number, so no stamp can cover it"
    if (at := pc.index(columns["stamp"].is_null(), True).as_py()) >= 0:
        yield at, "stamp", _NO_STAMP
    if (at := pc.index(columns["iso_utc"].is_null(), True).as_py()) >= 0:
        yield at, "iso_utc", "the row has no time to check its stamp against"


def _bad_stamp(
    stamps: list[str | None], due: list[str], chain: str | None, batch: Batch
) -> Iterator[Finding]:
    """`chain` is the one before the first row, or None if the chain is not to be checked."""
    if stamps == due:
        return
    for at, (text, right) in enumerate(zip(stamps, due, strict=True)):
        stamp = parse_stamp(text)
        if text and stamp and text.startswith(right if chain else right[:-_CHAIN]):
            continue
        _, iso_utc, rasi_idx, theta_deg, digest, _ = right.split("|")
        if stamp is None:
            yield at, "stamp", _malformed(text)
        elif stamp.clock.iso_utc != iso_utc:
            yield at, "iso_utc", f"the time is {iso_utc}, but the stamp's is {stamp.clock.iso_utc}"
        elif stamp.clock[1:] != (rasi_idx, theta_deg):
            found = "|".join(stamp.clock[1:])
            yield at, "stamp", f"the clock fields are {found}, but should be {rasi_idx}|{theta_deg}"
        elif stamp.digest != digest:
            why = "a value was edited or rounded after stamping"
            yield at, None, f"the digest does not match the row: {why}"
        elif chain:
            previous = due[at - 1][-_CHAIN:] if at else chain
            yield at, None, f"the chain breaks here: {_why_broken(stamps, at, previous, batch)}"
        return


def _why_broken(stamps: list[str | None], at: int, previous: str, batch: Batch) -> str:
    if (text := stamps[at]) in stamps[:at]:
        return f"this is a copy of row {batch.rows[stamps.index(text)]}"
    for row, later in zip(batch.rows[at:], map(parse_stamp, stamps[at:]), strict=True):
        if later and later.follows(previous):
            return (
                f"row {row} should come next, so rows were inserted or swapped; "
                "if they were sorted on purpose, pass --reordered"
            )
    return "a row before this one was deleted or moved, or this one was inserted or restamped"


def _malformed(text: str | None) -> str:
    return _NO_STAMP if text is None else f"{excerpt(text)!r} is not an SSMCLOCK1 stamp"


def _bad_values(batch: Batch, layout: Layout) -> Iterator[Finding]:
    """What `run` would reject, or count as a mismatch."""
    given = layout.reading.manifests.by_hash
    if given and DEFAULT_MANIFEST.hash not in given:
        # `run` always knows the default manifest. Here the user asks whether theirs was used.
        named = Coded.of(batch.columns.get("manifest"))
        default = named.spread([bare_hash(name) == DEFAULT_MANIFEST.hash for name in named.names])
        if default.any():
            yield int(default.argmax()), "manifest", "names the default manifest, not one you gave"
    validated = validate(batch, layout, strict=False)
    if len(validated.rejects):
        for reject in invalid_rows(validated, layout).slice(0, 1).to_pylist():
            at = int(batch.rows.searchsorted(reject["place"]))
            yield at, reject["column"], reject["reason"]
    if validated.state.stored_mismatches:
        fields = layout.fields(batch)
        values, wrong = recompute(fields, validated, len(batch))
        for name in (name for name, rows in wrong.items() if rows.any()):
            at = int(wrong[name].argmax())
            stored, right = fields[name][at].as_py(), values[name][at].as_py()
            yield at, name, f"{stored!r} is stored, but RSI, w and g give {right!r}"
