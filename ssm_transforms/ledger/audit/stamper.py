"""From existing logs to one complete, stamped ledger."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.crosscheck import STORED
from ...errors import BakeoffError
from ..batch import Batch, Kind
from ..fields import FIELDS, MINIMUM
from ..formats import open_log
from ..formats.storage import reading as reading_file
from ..formats.storage import without_credentials
from ..inputs import ROW_BITS, Inputs
from ..layout import Reading, field_named
from ..rejects import as_error, json_lines
from ..validate import validate
from .canonical_columns import clocks_of, stamps_for
from .columns import as_text, columns_to_copy, holds_numbers, unless_equal, unused_name
from .complete import complete_fields
from .rows import batches_of, invalid_rows
from .schema import NOT_IN_AVRO_NAMES, in_ledger_order
from .sinks import arrow_schema, sink_for
from .stamps import FIRST_CHAIN, clock_at
from .undated import IDENTITY, UNDATED_S, check_undated

_TIME = pa.timestamp("ns", "UTC")
# Prefixes that keep the three sorts of column apart until their names are settled.
_FIELD, _OWN, _REPLACED = "f", "o", "r"
_CUT_TIMES = (
    "times cut to the second (retries within one conflict, unless `run` gets "
    "--map iso_utc=COLUMN with the logged time)"
)
_WHY_REPLACED = {
    "iso_utc": "a stamp holds whole seconds",
    "RSI": "a ledger's RSI is on the protocol's scale",
    "stamp": "the ledger has a chain of its own, which says nothing of the earlier one",
    **dict.fromkeys(STORED, "they disagreed with RSI, w and g"),
}


class Stamped(NamedTuple):
    rows: int
    notes: list[str]  # whatever was not copied as it stood


class Stamper:
    """Which columns a ledger needs is known only at its last row, so rows wait in `spool`.

    Rows with no time get `time_s` or, without it, a time that changes no result. An invalid row
    is an error, unless there is a file of `rejects` to list it in.
    """

    def __init__(
        self,
        reading: Reading,
        time_s: int | None,
        spool: IO[bytes],
        rejects: IO[bytes] | None = None,
    ) -> None:
        self._reading, self._spool, self._rejects = reading, spool, rejects
        self._time_given, self._fill_s = time_s is not None, UNDATED_S if time_s is None else time_s
        self._chain, self._undated = FIRST_CHAIN, 0
        self._sizes: list[int] = []
        self._filled: Counter[str] = Counter()  # values in each spooled column
        self._text: set[str] = set()  # spooled columns that hold more than numbers
        self._counts: Counter[str] = Counter()  # rows, by the note that is due on them
        self._notes: list[str] = []

    def read(self, inputs: Inputs) -> None:
        """Stamps these logs, in their order."""
        reading = self._reading
        wanted = {name: FIELDS[name] for name in ("path_id", "a", "stamp")} | reading.wanted
        firsts = [piece for piece in inputs.pieces if piece.split.index == 0]
        by_svc = all(piece.layout.by_svc for piece in firsts)
        locator = inputs.locator({})  # a log is read whole, so its rows count from its first split
        for number, split, layout in firsts:
            log = open_log(split.path, wanted, reading.scorer)
            names, note = columns_to_copy(log)
            if note:
                self._notes.append(f"{without_credentials(log.path)}: {note}")
            whole = open_log(log.path, dict.fromkeys(names, Kind.TEXT) | wanted, reading.scorer)
            for batch in batches_of(whole):
                with reading_file(log.path):
                    validated = validate(batch, layout)
                fields = complete_fields(batch, layout, validated, by_svc)
                invalid = invalid_rows(validated, layout)
                places = invalid["place"].to_numpy()
                if len(invalid):
                    in_job = invalid.set_column(0, "place", [places + (number << ROW_BITS)])
                    self._set_aside(locator.locate(in_job))
                if (kept := ~np.isin(batch.rows, places)).any():
                    self._add(batch, names, fields, kept)

    def write(self, file: IO[bytes], path: str) -> Stamped:
        """Writes the ledger in the format that `path` names."""
        if not self._sizes:
            raise BakeoffError("the logs hold no row to stamp", "check the paths and the rejects")
        if not self._time_given and 0 < self._undated < self._filled[_FIELD + "stamp"]:
            keys = {name: _FIELD + name for name in IDENTITY.names}
            check_undated(lambda: self._spooled(keys, IDENTITY))
        dated = f"rows with no time, dated {clock_at(self._fill_s).iso_utc} (see --time)"
        self._counts[dated] = self._undated
        names = self._final_names(avro=path.lower().endswith(".avro"))
        kinds = {
            name: Kind.TEXT if key in self._text else Kind.NUMBER for name, key in names.items()
        }
        columns = in_ledger_order(kinds)
        sink_for(path)(file, columns, self._spooled(names, arrow_schema(columns)))
        notes = [f"{note}: {count:,}" for note, count in self._counts.items() if count]
        return Stamped(self._filled[_FIELD + "stamp"], notes + self._notes)

    def _set_aside(self, invalid: pa.Table) -> None:
        if self._rejects is None:
            remedy = "or pass --rejects FILE to list such rows there and stamp the rest"
            raise as_error(invalid.slice(0, 1).to_pylist()[0], remedy)
        self._rejects.write(json_lines(invalid))
        self._counts["invalid rows left out, and listed in the rejects file"] += len(invalid)

    def _add(
        self, batch: Batch, names: list[str], fields: dict[str, pa.Array], kept: np.ndarray
    ) -> None:
        def only_kept(column: pa.Array) -> pa.Array:
            return column if kept.all() else column.filter(kept)

        fields = {name: only_kept(column) for name, column in fields.items()}
        times = fields.get("iso_utc", pa.nulls(int(kept.sum()), _TIME))
        self._undated += times.null_count
        fields["iso_utc"] = pc.floor_temporal(times.fill_null(self._fill_s * 10**9), unit="second")
        self._counts[_CUT_TIMES] += pc.not_equal(times, fields["iso_utc"]).true_count
        stamps = stamps_for(fields, self._chain)
        self._chain = stamps[-1][-len(FIRST_CHAIN) :]
        fields["stamp"] = pa.array(stamps)

        spooled = {}
        for name in filter(batch.columns.__contains__, names):
            logged, field = only_kept(batch.columns[name]), field_named(name)
            text = (
                unless_equal(logged, fields.get(field), FIELDS[field]) if field else as_text(logged)
            )
            # What a reader could not type, such as the score "ERR" of a failed call.
            if faults := {f.at: f.value for f in batch.faults if f.column == name and kept[f.at]}:
                unread = only_kept(pa.array(map(faults.get, range(len(batch))), pa.string()))
                text = pc.coalesce(unread, text.cast(pa.string()))
                self._counts["unreadable values, kept as text as far as legible"] += len(faults)
            key = (_REPLACED if field else _OWN) + name
            self._filled[key] += len(text) - text.null_count
            if field == "iso_utc":  # all of it, so that it can be mapped
                text = pc.coalesce(text.cast(pa.string()), as_text(logged))
            spooled[key] = text.cast(pa.string())
        self._text |= {
            key for key in spooled.keys() - self._text if not holds_numbers(spooled[key])
        }
        fields["iso_utc"] = clocks_of(fields["iso_utc"])[1]
        for name, column in fields.items():
            spooled[_FIELD + name] = column
            self._filled[_FIELD + name] += len(column) - column.null_count
        table = pa.table(
            {key: each for key, each in spooled.items() if each.null_count < len(each)}
        )
        start = self._spool.tell()
        with pa.ipc.new_stream(self._spool, table.schema) as stream:
            stream.write(table)
        self._sizes.append(self._spool.tell() - start)

    def _final_names(self, avro: bool) -> dict[str, str]:
        """The key in the spool of each column of the ledger."""
        names = {
            name: _FIELD + name for name in FIELDS if name in MINIMUM or self._filled[_FIELD + name]
        }
        own = [key[1:] for key in self._filled if key[0] == _OWN]
        for key, count in self._filled.items():
            name = key[1:]
            if key[0] == _FIELD or (key[0] == _REPLACED and not count):
                continue
            legal = NOT_IN_AVRO_NAMES.sub("_", name) or "_" if avro else name
            if key[0] == _REPLACED:
                legal = unused_name(f"{legal}_logged", [*names, *own])
                why = _WHY_REPLACED.get(field_named(name) or "", "the field was read elsewhere")
                self._notes.append(f"values of {name} moved to {legal}: {count:,} ({why})")
            elif legal != name:
                legal = unused_name(legal, [*names, *(each for each in own if each != name)])
                self._notes.append(f"the column {name} is named {legal}, as Avro requires")
            names[legal] = key
        return names

    def _spooled(self, names: Mapping[str, str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        self._spool.seek(0)
        for size in self._sizes:
            batch = pa.ipc.open_stream(self._spool.read(size)).read_next_batch()
            held = dict(zip(batch.column_names, batch.columns, strict=True))
            absent = pa.nulls(len(batch))
            columns = [held.get(names[field.name], absent).cast(field.type) for field in schema]
            yield pa.record_batch(columns, schema=schema)
