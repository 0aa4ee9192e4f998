"""Rows that are already Python objects, such as decoded JSON."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice

from ..batch import Batch, Fault, Wanted
from .limits import MAX_NESTING
from .names import fold
from .values import excerpt, make_batch, numbered

NOT_AN_OBJECT = "not an object with named fields"
_RECORDS_AT_ONCE = 128  # so that they stay in the cache while each column is picked

Path = tuple[str, ...]


def read_records(records: Iterable[object], wanted: Wanted) -> Batch:
    """One row for each dict. Anything else is a row that could not be read."""
    raw: dict[str, list[object]] = {}
    faults, count, rest = [], 0, iter(records)
    while some := list(islice(rest, _RECORDS_AT_ONCE)):
        faults += [
            Fault(at, None, excerpt(record), NOT_AN_OBJECT)
            for at, record in enumerate(some, count)
            if not isinstance(record, dict)
        ]
        fields = _Fields(some)
        for name in wanted:
            if (values := fields.pick(name)) is not None:
                column = raw.setdefault(name, [])
                column += [None] * (count - len(column)) + values
        count += len(some)
    for column in raw.values():
        column += [None] * (count - len(column))
    return make_batch(raw, wanted, *numbered(count), faults)


def leaves(record: object, above: Path = ()) -> Iterable[tuple[Path, object]]:
    """Every field at every depth, parents first. Of a list, only the first item is entered."""
    if len(above) >= MAX_NESTING:
        return
    if isinstance(record, list):
        record = {"0": record[0]} if record else {}
    if isinstance(record, Mapping):
        for key, value in record.items():
            path = (*above, str(key))
            yield path, value
            if isinstance(value, dict | list):
                yield from leaves(value, path)


class _Fields:
    """The fields of many objects, a column at a time."""

    def __init__(self, records: Sequence[object]) -> None:
        self._records = [_as_dict(record) for record in records]
        self._keys: dict[str, list[object]] = {}
        for key in dict.fromkeys(chain.from_iterable(self._records)):
            self._keys.setdefault(fold(str(key)), []).append(key)
        self._children: dict[str, _Fields] = {}

    def pick(self, name: str) -> list[object] | None:
        """The values under a dotted name, or None if no record has it."""
        values = self._own(name)
        for dot in (at for at, character in enumerate(name) if character == "."):
            parent = name[:dot]
            if parent not in self._children:
                self._children[parent] = _Fields(self._own(parent) or ())
            if self._children[parent]._keys:
                values = _either(values, self._children[parent].pick(name[dot + 1 :]))
        return values

    def _own(self, name: str) -> list[object] | None:
        values = None
        for key in sorted(self._keys.get(fold(name), ()), key=lambda key: (key != name, str(key))):
            values = _either(values, [record.get(key) for record in self._records])
        return values


def _as_dict(value: object) -> Mapping[object, object]:
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _either(first: list[object] | None, second: list[object] | None) -> list[object] | None:
    if first is None or second is None:
        return second if first is None else first
    return [b if a is None else a for a, b in zip(first, second, strict=True)]
