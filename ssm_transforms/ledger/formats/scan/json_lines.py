"""JSON Lines in bulk. A line that is not plainly one valid object goes to the general parser."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...batch import Batch, Kind, Wanted
from ..limits import MAX_NESTING
from ..names import fold
from .cells import Cells, Longs, put
from .columns import modes_of, to_batch
from .json_tokens import FRACTION, INVALID, NULL, PLAIN, QUOTED, scalar, skip_spaces, string
from .memory import LF, QUOTE, Bytes, as_bytes, byte, compiled, equal, find, inlined
from .rows import Rows, scan_text

_MAX_KEYS = 500
_OBJECT, _ARRAY, _COMMA, _COLON, _POINT = b"{[,:."
_CLOSING = ord("}") - _OBJECT  # the same for brackets
_DECLINED, _UNKNOWN_KEY = -1, -2
# Columns of the table of keys, and of the table of nodes.
_PARENT, _NODE, _START, _SIZE, _NEXT = range(5)
_INDEX = 2
_SLOT, _NUMERIC, _HAS_CHILDREN, _LAST_ROW = range(4)


class _Tables(NamedTuple):
    keys: Longs
    spelt: Bytes  # the keys, with their quotes
    nodes: Longs
    items: Longs  # the parent, node and index of each wanted item of an array
    stack: Longs  # the node, start and count of items of each open object or array


class _Tree:
    """The wanted names, and the keys that lead to them.

    A node is a wanted name or a dotted prefix of one. Keys are learnt as the lines spell them, so
    the compiled code only compares bytes.
    """

    def __init__(self, wanted: tuple[tuple[str, Kind], ...]) -> None:
        slots = {name: at for at, name in enumerate(dict.fromkeys(fold(n) for n, _ in wanted))}
        self.slots = {name: slots[fold(name)] for name, _ in wanted}
        paths = [tuple(name.split(".")) for name in slots]
        self.paths = list({path[:n]: 0 for path in [(), *paths] for n in range(len(path) + 1)})
        textual = {fold(name) for name, kind in wanted if kind in (Kind.TEXT, Kind.LABEL)}
        parents = {(), *(path[:-1] for path in self.paths)}
        self.nodes = np.array(
            [
                (slots.get(name, -1) if path else -1, name not in textual, path in parents, -1)
                for path, name in ((path, ".".join(path)) for path in self.paths)
            ]
        )
        self.items = np.array(
            [
                (self.paths.index(path[:-1]), node, int(path[-1]))
                for node, path in enumerate(self.paths)
                if path and path[-1].isdecimal() and path[-1] == str(int(path[-1][:18]))
            ],
            np.int64,
        ).reshape(-1, 3)
        self.forget()

    def forget(self) -> None:
        # One attribute, replaced whole, because threads share it. The first key matches nothing.
        self.keys = np.array([(-1, -1, 0, 0, 0)]), b""

    def learn(self, keys: Longs, spelt: bytes, parent: int, key: bytes) -> tuple[Longs, bytes]:
        path = (*self.paths[parent], *fold(_decode(key)).split("."))
        node = self.paths.index(path) if path in self.paths else -1
        learnt = np.vstack([keys, (parent, node, len(spelt), len(key), 0)]), spelt + key
        self.keys = learnt
        return learnt


_tree = lru_cache(maxsize=8)(_Tree)


def scan(text: bytes | memoryview, wanted: Wanted, general: Callable[[bytes], Batch]) -> Batch:
    data, tree = as_bytes(text), _tree(tuple(wanted.items()))

    def fill(cells: Cells, rows: Rows) -> int:
        keys, spelt = tree.keys
        count, stack = 0, np.empty((MAX_NESTING, 3), np.int64)
        while True:
            learning = len(keys) < _MAX_KEYS
            tables = _Tables(
                keys.copy(), as_bytes(spelt + bytes(8)), tree.nodes.copy(), tree.items, stack
            )
            count, unknown = _scan(data, count, learning, tables, cells, rows)
            if not unknown:
                break
            parent, start, end = stack[0].tolist()
            keys, spelt = tree.learn(keys, spelt, parent, bytes(text[start:end]))
        if not learning:
            tree.forget()
        return count if rows.starts[count] == len(data) else -1

    def typed(cells: Cells, count: int) -> Batch:
        used = np.flatnonzero(cells.sizes.any(axis=1)).tolist()
        slots = {name: slot for name, slot in tree.slots.items() if slot in used}
        return to_batch(data, cells, count, slots, wanted, _decode)

    return scan_text(data, modes_of(tree.slots, wanted), fill, typed, general)


def _decode(token: bytes) -> object:
    return json.loads(token.decode(errors="surrogateescape"), strict=False)


@compiled
def _scan(
    data: Bytes, row: int, learning: bool, tables: _Tables, cells: Cells, rows: Rows
) -> tuple[int, bool]:
    """Goes on from `row`. Returns the row it stopped at, and whether an unknown key stopped it."""
    at = rows.starts[row]
    while at < len(data) and row < len(rows.declined):
        end = _line(data, at, row, tables, cells)
        if end == _UNKNOWN_KEY and learning:
            return row, True
        rows.declined[row] = end < 0
        at = (find(data, at, LF, LF, LF) if end < 0 else end) + 1
        row += 1
        rows.starts[row] = min(at, len(data))
    return row, False


@inlined
def _line(data: Bytes, at: int, row: int, tables: _Tables, cells: Cells) -> int:
    """Fills in a row's cells and returns the end of its line.

    After _UNKNOWN_KEY, the stack's first entry holds the key's parent, start and end.
    """
    keys, spelt, nodes, items, stack = tables
    at = skip_spaces(data, at)
    if byte(data, at) != _OBJECT:
        return _DECLINED
    depth, node, key = -1, 0, 0
    while True:
        start = at
        opened = byte(data, at) == _OBJECT or byte(data, at) == _ARRAY
        if opened:
            depth, at = depth + 1, at + 1
            if depth == len(stack):
                return _DECLINED
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, start, 0
        else:
            at, form = scalar(data, at)
            if form == INVALID:
                return _DECLINED
            slot = nodes[node, _SLOT] if node >= 0 else -1
            if slot >= 0 and form != NULL:
                if form <= PLAIN or (form == FRACTION and nodes[node, _NUMERIC] != 0):
                    quote = 1 if form == QUOTED else 0
                    put(data, start + quote, at - start - 2 * quote, _POINT, cells, slot, row)
                else:
                    cells.starts[slot, row], cells.sizes[slot, row] = start, start - at
        at = skip_spaces(data, at)
        while byte(data, at) == byte(data, stack[depth, 1]) + _CLOSING:
            node, start = stack[depth, 0], stack[depth, 1]
            slot = nodes[node, _SLOT] if node >= 0 else -1
            if slot >= 0:
                cells.starts[slot, row], cells.sizes[slot, row] = start, start - at - 1
            depth, at, opened = depth - 1, skip_spaces(data, at + 1), False
            if depth < 0:
                return at if byte(data, at) == LF else _DECLINED
        if not opened:
            if byte(data, at) != _COMMA:
                return _DECLINED
            at = skip_spaces(data, at + 1)

        parent, node = stack[depth, 0], -1
        followed = parent >= 0 and nodes[parent, _HAS_CHILDREN] != 0
        if byte(data, stack[depth, 1]) == _ARRAY:
            for item in range(len(items) if followed else 0):
                if items[item, _PARENT] == parent and items[item, _INDEX] == stack[depth, 2]:
                    node = items[item, _NODE]
            stack[depth, 2] += 1
        else:
            key_after = _key(data, at, parent, key, keys, spelt) if followed else 0
            if key_after:
                key = key_after
                node, at = keys[key, _NODE], at + keys[key, _SIZE]
            else:
                end, form = string(data, at)
                if byte(data, at) != QUOTE or form == INVALID:
                    return _DECLINED
                if followed:
                    stack[0, 0], stack[0, 1], stack[0, 2] = parent, at, end
                    return _UNKNOWN_KEY
                at = end
            at = skip_spaces(data, at)
            if byte(data, at) != _COLON:
                return _DECLINED
            at = skip_spaces(data, at + 1)
        if node >= 0:
            if nodes[node, _LAST_ROW] == row:  # named twice
                return _DECLINED
            nodes[node, _LAST_ROW] = row


@inlined
def _key(data: Bytes, at: int, parent: int, before: int, keys: Longs, spelt: Bytes) -> int:
    """Which known key is here, or 0. The search starts at what followed `before` last time."""
    key: int = keys[before, _NEXT]
    for _ in range(len(keys)):
        if keys[key, _PARENT] == parent and equal(
            data, at, spelt, keys[key, _START], keys[key, _SIZE]
        ):
            keys[before, _NEXT] = key
            return key
        key = key + 1 if key + 1 < len(keys) else 0
    return 0
