"""Rows that are already in Arrow."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from ..batch import Batch, Wanted
from .limits import MAX_NESTING
from .names import fold, match
from .records import Path
from .values import make_batch, numbered


def read_table(table: pa.Table | pa.RecordBatch, wanted: Wanted) -> Batch:
    return read_paths(table, locate(table.schema, wanted), wanted)


def read_paths(
    table: pa.Table | pa.RecordBatch, paths: dict[str, Path], wanted: Wanted, after: int = 0
) -> Batch:
    """As read_table, for names already located and with `after` rows before the table."""
    raw = {name: _follow(table.column(path[0]), path[1:]) for name, path in paths.items()}
    return make_batch(raw, wanted, *numbered(table.num_rows, after))


def column_names(schema: pa.Schema, paths: Iterable[Path] = ()) -> tuple[str, ...]:
    """Dotted names of a schema's fields, and of the map entries and list items in `paths`."""
    own = (path for path, _ in _walk(schema))
    return tuple(dict.fromkeys(".".join(path) for path in (*own, *paths)))


def locate(schema: pa.Schema, wanted: Wanted) -> dict[str, Path]:
    """The steps that lead to each wanted name that the schema can hold."""
    fields = list(_walk(schema))
    names = [".".join(path) for path, _ in fields]
    by_name = dict(zip(names, fields, strict=True))
    paths = {name: by_name[found][0] for name, found in match(wanted, names).items()}
    for name in wanted:
        if "." in name and name not in paths and (path := _inside(name, by_name.values())):
            paths[name] = path
    return paths


def _walk(fields: Iterable[pa.Field], above: Path = ()) -> Iterator[tuple[Path, pa.DataType]]:
    for field in fields:
        path, kind = (*above, field.name), field.type
        yield path, kind
        if pa.types.is_struct(kind) and len(path) < MAX_NESTING:
            yield from _walk(kind, path)


def _inside(name: str, fields: Iterable[tuple[Path, pa.DataType]]) -> Path | None:
    """A path through a map's key or a list's index, which a schema does not list."""
    steps = name.split(".")
    for path, kind in fields:
        depth = ".".join(path).count(".") + 1
        if depth >= len(steps) or fold(".".join(steps[:depth])) != fold(".".join(path)):
            continue
        step = steps[depth]
        if pa.types.is_map(kind) and pa.types.is_string(kind.key_type):
            if not pa.types.is_nested(kind.item_type):
                return (*path, ".".join(steps[depth:]))
            item = kind.item_type
        elif (pa.types.is_list(kind) or pa.types.is_large_list(kind)) and step.isdecimal():
            item = kind.value_type
        else:
            continue
        rest = ".".join(steps[depth:])
        if found := locate(pa.schema({step: item}), dict.fromkeys([rest])).get(rest):  # type: ignore[arg-type]
            return (*path, *found)
    return None


def _follow(column: pa.Array | pa.ChunkedArray, steps: Path) -> pa.Array | pa.ChunkedArray:
    for step in steps:
        if pa.types.is_struct(column.type):
            column = pc.struct_field(column, [step])
        elif pa.types.is_map(column.type):
            column = pc.map_lookup(column, step, "first")
        else:
            long_enough = pc.greater(pc.list_value_length(column), int(step))
            column = pc.list_element(pc.if_else(long_enough, column, None), int(step))
    return column
