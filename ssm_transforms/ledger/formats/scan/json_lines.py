"""JSON Lines in bulk. A line that is not plainly one valid object goes to the general parser."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...batch import Batch, Kind, Wanted
from ..limits import MAX_NESTING
from ..names import fold
from .cells import SETTLED_ROWS, Cells, forget, note, settle
from .columns import modes_of, to_batch
from .json_tokens import FRACTION, INVALID, NULL, PLAIN, QUOTED, scalar, skip_spaces, string
from .memory import (
    LF,
    QUOTE,
    STEP,
    Bytes,
    Longs,
    as_bytes,
    byte,
    compiled,
    equal,
    find,
    inlined,
    matching,
    usually,
)
from .rows import Rows, scan_text

_MAX_KEYS = 500
_OBJECT, _ARRAY, _COMMA, _COLON = b"{[,:"
_CLOSING = ord("}") - _OBJECT  # the same for brackets
_DECLINED, _UNKNOWN_KEY = -1, -2
_NOWHERE = -1  # the place in an array, or in an object that holds nothing wanted
_U: Any = np.uint64  # as an index it spares the test for a negative one
_LEAD = np.dtype([(name, "i8") for name in ("place", "node", "start", "size", "next")], align=True)
_NODE = np.dtype([(name, "i8") for name in ("slot", "numeric", "is_parent", "row")], align=True)

Records = NDArray[Any]


class _Tables(NamedTuple):
    leads: Records
    spelt: Bytes  # of the leads
    nodes: Records
    items: Longs  # the parent, node and index of each wanted item of an array
    stack: Longs  # the node, start and count of items of each open object or array


class _Tree:
    """The wanted names, and the bytes that lead to them.

    A node is a wanted name or a dotted prefix of one. A lead is all that stands before a value in
    an object, such as `, "RSI":`. Leads are learnt as the lines spell them, so the compiled code
    only compares bytes. A lead's place is twice its object's node, plus 1 if it comes first there.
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
            ],
            _NODE,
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
        # One attribute, replaced whole, because threads share it. The first lead matches nothing.
        self.leads = np.array([(_NOWHERE - 1, -1, 0, 0, 0)], _LEAD), b""

    def learn(self, leads: Records, spelt: bytes, place: int, lead: bytes) -> tuple[Records, bytes]:
        key = _decode(lead[lead.index(b'"') : -1])
        path = (*self.paths[place // 2], *fold(key).split("."))
        node = self.paths.index(path) if path in self.paths else -1
        entry = np.array((place, node, len(spelt), len(lead), 0), _LEAD)
        learnt = np.append(leads, entry), spelt + lead
        self.leads = learnt
        return learnt


_tree = lru_cache(maxsize=8)(_Tree)


def scan(text: bytes | memoryview, wanted: Wanted, general: Callable[[bytes], Batch]) -> Batch:
    data, tree = as_bytes(text), _tree(tuple(wanted.items()))

    def fill(cells: Cells, rows: Rows) -> int:
        leads, spelt = tree.leads
        count, stack = 0, np.empty((MAX_NESTING, 3), np.int64)
        while True:
            learning = len(leads) < _MAX_KEYS
            tables = _Tables(
                leads.copy(), as_bytes(spelt + bytes(STEP)), tree.nodes.copy(), tree.items, stack
            )
            count, unknown = _scan(data, count, learning, tables, cells, rows)
            if not unknown:
                break
            place, start, end = stack[0].tolist()
            leads, spelt = tree.learn(leads, spelt, place, bytes(text[start:end]))
        if not learning:
            tree.forget()
        return count if rows.starts[count] == len(data) else -1

    def typed(cells: Cells, count: int) -> Batch:
        slots = {name: slot for name, slot in tree.slots.items() if cells.counts[slot, 0]}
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
        if end < 0:
            forget(cells, row)
            if end == _UNKNOWN_KEY and learning:
                return row, True
            rows.declined[row], end = True, find(data, at, LF, LF, LF)
        at, row = end + 1, row + 1
        rows.starts[row] = at if at < len(data) else len(data)
        if not row % SETTLED_ROWS:
            settle(data, cells, row)
    return row, False


@inlined
def _line(data: Bytes, at: int, row: int, tables: _Tables, cells: Cells) -> int:
    """Fills in a row's cells and returns the end of its line.

    After _UNKNOWN_KEY, the stack's first entry holds the lead's place, start and end.
    """
    leads, spelt, nodes, items, stack = tables
    at = skip_spaces(data, at)
    if byte(data, at) != _OBJECT:
        return _DECLINED
    stack[0, 0], stack[0, 1] = 0, at
    depth, at, place, opened, lead = 0, at + 1, 1, True, _U(0)
    while True:
        # Lines are mostly alike, so the lead that came next last time is tried first, if short.
        likely = _U(leads[lead].next)
        same = matching(data, at, spelt, leads[likely].start)
        if usually((leads[likely].place == place) & (same >= leads[likely].size)):
            lead, node, at = likely, leads[likely].node, at + leads[likely].size
        else:
            before, at = at, skip_spaces(data, at)
            parent, start = stack[depth, 0], stack[depth, 1]
            if byte(data, at) == byte(data, start) + _CLOSING:
                at, depth, opened = at + 1, depth - 1, False
                if depth < 0:
                    at = skip_spaces(data, at)
                    return at if byte(data, at) == LF else _DECLINED
                if parent >= 0 and nodes[parent].slot >= 0:
                    note(cells, row, nodes[parent].slot, start, start - at)
                place = _place(data, nodes, stack[depth, 0], stack[depth, 1], False)
                continue
            if not opened:
                if byte(data, at) != _COMMA:
                    return _DECLINED
                at = skip_spaces(data, at + 1)
            node = -1
            if byte(data, start) == _ARRAY:
                for item in range(len(items)):
                    if items[item, 0] == parent and items[item, 2] == stack[depth, 2]:
                        node = items[item, 1]
                stack[depth, 2] += 1
            else:
                end, form = string(data, at)
                end = skip_spaces(data, end)
                if byte(data, at) != QUOTE or form == INVALID or byte(data, end) != _COLON:
                    return _DECLINED
                at = end + 1
                if place != _NOWHERE:
                    likely = _U(_known(data, before, at - before, place, leads, spelt))
                    if not likely:
                        stack[0, 0], stack[0, 1], stack[0, 2] = place, before, at
                        return _UNKNOWN_KEY
                    leads[lead].next = likely
                    lead, node = likely, leads[likely].node
        slot = -1
        if node >= 0:
            if nodes[_U(node)].row == row:  # named twice
                return _DECLINED
            nodes[_U(node)].row, slot = row, nodes[_U(node)].slot

        start = skip_spaces(data, at)
        opened = byte(data, start) | 0x20 == _OBJECT  # or _ARRAY
        if not usually(not opened):
            depth, at = depth + 1, start + 1
            if depth == len(stack):
                return _DECLINED
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, start, 0
            place = _place(data, nodes, node, start, True)
            continue
        at, form = scalar(data, start)
        if form == INVALID:
            return _DECLINED
        if slot >= 0 and form != NULL:
            if form == QUOTED:
                note(cells, row, slot, start + 1, at - start - 2)
            else:
                as_spelt = (form == PLAIN) | (form == FRACTION) & (nodes[_U(node)].numeric != 0)
                note(cells, row, slot, start, at - start if as_spelt else start - at)
        if place != _NOWHERE:
            place &= ~1


@inlined
def _place(data: Bytes, nodes: Records, node: int, start: int, first: bool) -> int:
    """Of the next lead in the object or array that opens at `start`."""
    followed = node >= 0 and nodes[node].is_parent != 0 and byte(data, start) == _OBJECT
    return 2 * node + first if followed else _NOWHERE


@inlined
def _known(data: Bytes, at: int, size: int, place: int, leads: Records, spelt: Bytes) -> int:
    """Which lead is here, or 0."""
    for lead in range(len(leads)):
        alike = leads[lead].place == place and leads[lead].size == size
        if alike and equal(data, at, spelt, leads[lead].start, size):
            return lead
    return 0
