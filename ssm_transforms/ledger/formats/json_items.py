"""Logs whose rows are JSON objects that can only be read one after another."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..batch import Batch, Wanted
from .base import Log, Split, numbered_on
from .json_stream import Item, json_stream
from .limits import BATCH_ROWS, MIB
from .lines import open_text
from .records import leaves, read_records
from .storage import reading, stored_size

_SAMPLE_ROWS = 32
_BATCH_CHARS = 2 * MIB  # Python's objects take about eight times as much

Source = Callable[[], Iterator[Item]]
"""Reads a file's rows from the start. It is picklable."""

Translate = Callable[[dict[str, Any]], dict[str, Any]]
"""The ledger fields of one of a tool's rows. It is picklable."""


@dataclass(frozen=True, kw_only=True)
class ItemLog(Log):
    fixed_columns: bool = False
    wanted: Wanted
    source: Source
    translate: Translate | None
    row_chars: int  # a typical row

    def splits(self) -> list[Split]:
        size = stored_size(self.path)
        return [
            ItemSplit(path=self.path, index=0, size=size, rows=size // self.row_chars, log=self)
        ]


@dataclass(frozen=True, kw_only=True)
class ItemSplit(Split):
    log: ItemLog

    def read(self) -> Iterator[Batch]:
        with reading(self.path):
            taken = iter(partial(_take, self.log.source(), BATCH_ROWS), [])
            records = (_records(items, self.log.translate) for items in taken)
            yield from numbered_on(read_records(some, self.log.wanted) for some in records)


def item_log(path: str, wanted: Wanted, source: Source, translate: Translate | None = None) -> Log:
    """A tool's rows keep their own fields beside the translated ones, and score from 0 to 1."""
    first = sample(source())
    records = (record for record in _records(first, translate) if isinstance(record, dict))
    names = (".".join(steps) for record in records for steps, _ in leaves(record))
    return ItemLog(
        path=path,
        columns=tuple(dict.fromkeys(names)),
        scale=(0.0, 1.0) if translate else None,
        wanted=dict(wanted),
        source=source,
        translate=translate,
        row_chars=sum(item.chars for item in first) // max(len(first), 1) + 1,
    )


def array_items(path: str, encoding: str, *keys: str) -> Iterator[Item]:
    """The elements of the array that a document holds under nested keys."""
    with json_stream(open_text(path, encoding)) as stream:
        yield from stream.rows(*keys)
        stream.end()


def top_items(path: str, encoding: str) -> Iterator[Item]:
    """The values of a file that holds one after another. An array stands for its elements."""
    with json_stream(open_text(path, encoding)) as stream:
        while start := stream.peek():
            yield from stream.items() if start == "[" else [stream.item()]


def sample(items: Iterator[Item]) -> list[Item]:
    return _take(items, _SAMPLE_ROWS)


def _take(items: Iterator[Item], count: int) -> list[Item]:
    taken, chars = [], 0
    for item in items:
        taken.append(item)
        chars += item.chars
        if len(taken) == count or chars >= _BATCH_CHARS:
            break
    return taken


def _records(items: Iterable[Item], translate: Translate | None) -> list[object]:
    return [
        {**fields, **row, **fields}  # the ledger's fields come first, and win
        if translate and isinstance(row, dict) and (fields := translate(row))
        else row
        for row, _ in items
    ]
