"""Which column of a log serves as which field of the ledger."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..core.crosscheck import STORED
from ..core.manifest import parse_scale
from ..core.settings import Settings
from ..core.windows import parse_window
from ..errors import BakeoffError
from .batch import Batch, Kind
from .fields import FIELDS, OVERLAYS
from .formats import Log
from .formats.names import fold
from .formats.values import convert
from .manifests import Manifests, load_manifests

_UNREAD = ("stamp", "path_id", "a")  # no pool depends on them
_SCORING = ("RSI", "w", "g", "gate_mode", "eps_a", "eps_w", *STORED)
# When one column serves twice, it is read as the first of these, and spelt out for the other use.
_PRECEDENCE = (Kind.TIME, Kind.NUMBER, Kind.TEXT, Kind.LABEL)
_LIKELY = {
    "vendor": ("model", "provider", "engine", "system", "llm", "deployment", "variant"),
    "RSI": ("score", "rating", "grade", "reward", "accuracy", "correct", "pass", "quality"),
    "iso_utc": ("timestamp", "time", "created", "date", "ts"),
}


@dataclass(frozen=True)
class Layout:
    """How the rows of one log are to be understood."""

    reading: "Reading"
    columns: Mapping[str, str]  # by ledger field
    vendor: str | None  # a label for every row
    by_svc: bool  # the svc column serves as the vendor
    scale: tuple[float, float] | None

    def fields(self, batch: Batch) -> dict[str, pa.Array]:
        """The batch's columns by ledger field, each of the field's kind."""
        return {
            name: as_kind(batch.columns[column], FIELDS[name])
            for name, column in self.columns.items()
            if column in batch.columns
        }

    def column(self, name: str) -> str:
        """The column behind a field, or behind a name given to --by or --overlay."""
        return self.columns.get(field_named(name) or "") or self.reading.spelling(name)


@dataclass(frozen=True)
class Reading:
    """The options that say how logs are read. An empty column in `mapping` drops the field."""

    settings: Settings = field(default_factory=Settings)
    mapping: Mapping[str, str] = field(default_factory=dict)
    scale: tuple[float, float] | None = None
    manifests: Manifests = field(default_factory=Manifests)
    scorer: str | None = None

    def __post_init__(self) -> None:
        mapping = {}
        for name, column in self.mapping.items():
            if not (known := field_named(name)):
                remedy = f"--map takes FIELD=COLUMN, with FIELD one of {', '.join(FIELDS)}"
                raise BakeoffError(f"{name!r} is not a ledger field", remedy)
            mapping[known] = column.strip()
        object.__setattr__(self, "mapping", mapping)

    @staticmethod
    def of(
        map: Mapping[str, str] | None = None,
        scale: str | Sequence[float] | None = None,
        manifest: Any = None,  # a path, dict or Manifest, or several
        overlay: str | Iterable[str] = (),
        by: str | Iterable[str] = (),
        window: str = "all",
        ungated: bool = False,
        no_scores: bool = False,
        scorer: str | None = None,
    ) -> "Reading":
        """From options named as on the command line."""
        settings = Settings(_many(by), parse_window(window), _many(overlay), ungated, not no_scores)
        ends = None if scale is None else parse_scale(scale)
        return Reading(settings, map or {}, ends, load_manifests(_many(manifest)), scorer)

    @cached_property
    def overlays(self) -> tuple[str, ...]:
        extra = (name for name in self.settings.overlays if field_named(name) not in OVERLAYS)
        return tuple(sorted({*OVERLAYS, *extra}))

    @cached_property
    def wanted(self) -> dict[str, Kind]:
        """The columns to ask a reader for."""
        uses = [(column, FIELDS[name]) for name, column in self.mapping.items() if column]
        uses += [(name, FIELDS[name]) for name in self._own_names]
        for names, kind in ((self.settings.by, Kind.LABEL), (self.settings.overlays, Kind.NUMBER)):
            uses += [(self._mapped(name), kind) for name in names]
        kinds: dict[str, tuple[str, Kind]] = {}
        for column, kind in sorted(uses, key=lambda use: _PRECEDENCE.index(use[1])):
            kinds.setdefault(fold(column), (column, kind))
        return dict(kinds.values())

    def spelling(self, column: str) -> str:
        """The name under which a batch holds a column."""
        return next((name for name in self.wanted if fold(name) == fold(column)), column)

    def layouts(self, logs: Sequence[tuple[Log, str | None]]) -> list[Layout]:
        """The layout of each log, given with its vendor label, once all are seen to fit."""
        logs_seen = [log for log, _ in logs if log.columns]
        unlabelled = [log for log, label in logs if log.columns and label is None]
        by_svc = all(map(self._compares_by_svc, unlabelled))
        known: dict[object, Layout] = {}
        layouts = []
        for log, label in logs:
            if (shape := (log.columns, log.fixed_columns, log.scale, label)) not in known:
                known[shape] = self.layout(log, label, by_svc)
            layouts.append(known[shape])
        # A field may be absent from some JSON logs, but what is in none of them is a mistake.
        for name in self._named(labelled=not unlabelled or by_svc):
            if name == "RSI" and "RSI" not in self.mapping and all(map(_only_failed, logs_seen)):
                continue
            _require(unlabelled if name == "vendor" else logs_seen, name, self._mapped(name))
        if all(log.fixed_columns for log in logs_seen):
            for name in (*self.settings.overlays, *filter(self.mapping.get, ("error", *OVERLAYS))):
                _require(logs_seen, name, self._mapped(name))
        return layouts

    def layout(self, log: Log, vendor: str | None = None, may_use_svc: bool = True) -> Layout:
        """The layout of one log. `vendor` labels all its rows."""
        columns = {name: name for name in self._own_names}
        for name, column in self.mapping.items():
            # Logs of two shapes may be mixed: those that lack the column keep their own.
            if column and (log.has(column) or name not in columns or not log.has(name)):
                columns[name] = column
        if not self.settings.scored:
            columns = {name: column for name, column in columns.items() if name not in _SCORING}
        if by_svc := vendor is None and may_use_svc and self._compares_by_svc(log):
            columns["vendor"] = columns.pop("svc")
        if log.fixed_columns:
            for name in self._named(labelled=vendor is not None):
                _require([log], name, columns.get(name) or self._mapped(name))
        if vendor is not None:
            columns.pop("vendor", None)
        columns = {name: self.spelling(column) for name, column in columns.items()}
        layout = Layout(self, columns, vendor, by_svc, self.scale or log.scale)
        if any(layout.column(name) == columns.get("vendor") for name in self.settings.by):
            problem = "the column that names the vendor cannot also be a --by column"
            raise BakeoffError(problem, "drop it from --by, or pass --map vendor=COLUMN", log.path)
        return layout

    @cached_property
    def _own_names(self) -> list[str]:
        """The fields that a column of their own name may serve."""
        taken = {fold(column) for column in self.mapping.values()}
        unread = _UNREAD if self.settings.scored else (*_UNREAD, *_SCORING)
        return [
            name
            for name in FIELDS
            if name not in unread and fold(name) not in taken and self.mapping.get(name) != ""
        ]

    def _mapped(self, name: str) -> str:
        return self.mapping.get(field_named(name) or "") or name

    def _compares_by_svc(self, log: Log) -> bool:
        named = self.mapping.get("vendor") or ("vendor" in self._own_names and log.has("vendor"))
        usable = self.mapping.get("svc") or "svc" in self._own_names
        return not named and bool(usable) and log.has(self._mapped("svc"))

    def _named(self, labelled: bool) -> list[str]:
        """The fields and columns that this job cannot do without."""
        names = ["vendor", *["RSI"] * self.settings.scored]
        names += ["iso_utc"] * bool(self.settings.window_s)
        names += [name for name, column in self.mapping.items() if column]
        rare = ("error", *OVERLAYS, *["vendor"] * labelled)
        return [name for name in names if name not in rare] + list(self.settings.by)


def as_kind(column: pa.Array, kind: Kind) -> pa.Array:
    """A column that a reader has typed, for a use that may need another kind."""
    source = column.type
    fits = {
        Kind.TEXT: source == pa.string(),
        Kind.LABEL: pa.types.is_dictionary(source),
        Kind.NUMBER: source == pa.float64(),
        Kind.TIME: pa.types.is_timestamp(source),
    }
    return column if fits[kind] else convert(column, kind)[0]


def _many(given: Any) -> tuple[Any, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    values = given if several else [] if given is None else [given]
    return tuple(str(each) if isinstance(each, Path) else each for each in values)


def field_named(name: str) -> str | None:
    return _FIELD_NAMES.get(fold(name))


_FIELD_NAMES = {fold(name): name for name in FIELDS}


def _only_failed(log: Log) -> bool:
    """JSON rows leave out what is null, so a log of failed calls may show no score at all."""
    return not log.fixed_columns and log.has("error") and not _likely("RSI", "RSI", log.columns)


def _require(logs: Sequence[Log], name: str, column: str) -> None:
    if not logs or any(log.has(column) for log in logs):
        return
    log = logs[0]
    listed = ", ".join(log.columns[:30]) + (", ..." if len(log.columns) > 30 else "")
    problem = f"has no column {column!r} (it has {listed})"
    likely = _likely(name if column == name else "", column, log.columns)
    if not field_named(name):
        remedy = f"did you mean {likely!r}?" if likely else "name one of its columns"
    else:
        remedy = f"pass --map {name}={likely or 'COLUMN'}"
    if column == name == "vendor":
        remedy += ", or label each log as NAME=LOG"
    if column == name == "RSI":
        remedy += " with --scale LOW:HIGH, or --no-scores for overlays and error rates alone"
    raise BakeoffError(problem, remedy, log.path)


def _likely(name: str, column: str, columns: Iterable[str]) -> str | None:
    spellings = {fold(each): each for each in sorted(columns, key=len)}
    alike = [each for word in _LIKELY.get(name, ()) for each in spellings if word in each]
    alike += difflib.get_close_matches(fold(column), spellings, cutoff=0.7)
    return spellings[alike[0]] if alike else None
