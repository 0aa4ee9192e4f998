"""Which slice of event time a streamed row is folded in.

A row goes with the earliest row of its request that is at most the delay before it. So a
slice depends only on the rows within one delay of it, however often an id is reused.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.decisions import Decisions
from ..core.elementary import Bools, Hashes
from ..core.windows import window_start
from ..ledger.inputs import ROW_BITS
from ..ledger.rejects import json_lines

NS = 10**9
# Rows are held, and replayed after a crash, until their slice closes.
_LONGEST_SLICE_S = 600


@dataclass(frozen=True)
class Timing:
    window_s: int
    delay_s: int

    @cached_property
    def slice_s(self) -> int:
        """The window, or for long ones the longest stretch that divides it."""
        return next(s for s in range(_LONGEST_SLICE_S, 0, -1) if self.window_s % s == 0)

    def window_end(self, unix_s: int) -> int:
        return int(window_start(unix_s, self.window_s)) + self.window_s

    def slice_start(self, unix_s: Any) -> Any:
        return unix_s // self.slice_s * self.slice_s


@dataclass(frozen=True)
class Piece:
    """Rows on their way to a slice."""

    first_s: int  # the seconds of its earliest and latest rows
    last_s: int
    cut_s: int  # slices that end by now were closed before these rows were read
    labels: Mapping[int, str]  # the file or partition behind each tag
    packed: bytes

    @staticmethod
    def of(decisions: Decisions, cut_s: int, labels: Mapping[int, str]) -> "Piece":
        time_ns = decisions.columns.time_ns
        first, last = int(time_ns.min()), int(time_ns.max())
        return Piece(first // NS, last // NS, cut_s, labels, decisions.to_bytes())

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions.from_bytes(self.packed)

    def by_request(self, count: int) -> Iterator[tuple[int, "Piece"]]:
        """Its share of each of `count` partitions."""
        order, bounds = self.decisions.partitions(count)
        for key, (start, end) in enumerate(pairwise(bounds)):
            if start < end:
                share = self.decisions.take(order[start:end])
                yield key, Piece.of(share, self.cut_s, self.labels)

    def slice_starts(self, timing: Timing) -> list[int]:
        """The slices that may get a row because of this piece."""
        seconds = self.decisions.columns.time_ns // NS
        seconds = seconds[np.append(True, seconds[1:] != seconds[:-1])]
        starts: list[int] = np.unique(timing.slice_start(seconds)).tolist()
        if self.first_s <= self.cut_s + timing.delay_s:
            starts.append(timing.slice_start(self.cut_s))
        return starts

    def to_bytes(self) -> bytes:
        header = json.dumps([self.first_s, self.last_s, self.cut_s, list(self.labels.items())])
        return b"\n".join([header.encode(), self.packed])

    @staticmethod
    def from_bytes(data: bytes) -> "Piece":
        header, _, packed = data.partition(b"\n")
        first_s, last_s, cut_s, labels = json.loads(header)
        return Piece(first_s, last_s, cut_s, dict(labels), packed)


def reject_lines(rejects: pa.Table, labels: Mapping[int, str]) -> bytes:
    """Lines of rejects.jsonl. A place is a tag, and below it a line or an offset."""
    tags, rows = np.divmod(rejects["place"].to_numpy(), 1 << ROW_BITS)
    files = pa.array(map(labels.get, tags.tolist()), pa.string())
    located = rejects.drop_columns("place").add_column(0, "row", [rows])
    return json_lines(located.add_column(0, "file", files))


def rows_of_slice(pieces: Sequence[Piece], start_s: int, timing: Timing) -> Decisions | None:
    """The rows that are folded in the slice. `pieces` must hold all within a delay of it."""
    end_s, delay_s = start_s + timing.slice_s, timing.delay_s
    near = [p for p in pieces if p.last_s >= start_s - delay_s and p.first_s < end_s + delay_s]
    if not near:
        return None
    sizes = [len(piece.decisions) for piece in near]
    time_ns = np.concatenate([piece.decisions.columns.time_ns for piece in near])
    request = np.concatenate([piece.decisions.columns.request for piece in near])
    named = np.concatenate([_named(piece.decisions) for piece in near])

    def before(edge_s: int) -> Bools:
        uncut = np.repeat([piece.cut_s < edge_s for piece in near], sizes)
        uncut &= _goes_before(edge_s * NS, delay_s * NS, time_ns, request, named)
        return uncut

    chosen = np.split(before(end_s) & ~before(start_s), np.cumsum(sizes)[:-1])
    parts = [p.decisions.take(mask) for p, mask in zip(near, chosen, strict=True) if mask.any()]
    return Decisions.concat(parts) if parts else None


def _named(decisions: Decisions) -> Bools:
    named = np.array([not label.anonymous for label in decisions.labels])
    return np.ones(len(decisions), bool) if named.all() else named.take(decisions.columns.label)


def _goes_before(edge: int, delay: int, time: Any, request: Hashes, named: Bools) -> Bools:
    """Rows before the edge, and those that follow one of their request by at most the delay."""
    result: Bools = time < edge
    near = named & (time >= edge - delay) & (time < edge + delay)
    left, right = np.flatnonzero(near & result), np.flatnonzero(near & ~result)
    # Few requests straddle an edge, so sieve before sorting.
    right = right[_maybe_in(request[right], request[left])]
    left = left[_maybe_in(request[left], request[right])]
    if len(left):
        left = left[np.lexsort((time[left], request[left]))]
        latest = left[request[left].searchsorted(request[right], "right") - 1]
        result[right] = (request[latest] == request[right]) & (time[right] - time[latest] <= delay)
    return result


def _maybe_in(hashes: Hashes, others: Hashes) -> Bools:
    bits = (16 * len(others) + 1).bit_length()
    mask, seen = np.uint64((1 << bits) - 1), np.zeros(1 << bits, bool)
    seen[(others & mask).view(np.int64)] = True
    return seen.take((hashes & mask).view(np.int64))
