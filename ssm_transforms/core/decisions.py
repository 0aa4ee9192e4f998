"""Valid rows, packed so that they can be shuffled by request."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .elementary import Bools, Floats, Hashes, Ints
from .manifest import Manifest, canonical_json
from .runs import narrowed, renumbered, stable_order

NO_TIME = np.iinfo(np.int64).max
_FEW_LABELS = 256
_CACHED_ROWS = 4096
Rows = NDArray[np.void]
Bytes = NDArray[np.uint8]


@cache
def row_type(overlays: int) -> np.dtype[np.void]:
    """Records, not columns: a partition's share of a batch is then one run of bytes."""
    return np.dtype(
        [
            ("request", "<u8"),  # with request_low, a 96-bit hash of the request
            ("request_low", "<u4"),
            ("label", "<u4"),  # position in Decisions.labels
            ("item", "<u8"),  # hash of item_id and seed
            ("time_ns", "<i8"),  # or NO_TIME
            ("place", "<i8"),  # where the row was read, for the list of rejects
            ("score", "<f8"),  # on the log's scale; for a failed call, a NaN that hashes its error
            ("w", "<f8"),
            ("g", "<f8"),  # NaN if missing
            ("overlays", "<f8", (overlays,)),  # NaN if missing
        ]
    )


class Columns:
    """The fields of `row_type` as arrays of their own, which are far faster to compute on."""

    def __init__(self, count: int, overlays: int) -> None:
        # Columns that start a power of two apart would evict each other from the cache.
        words = self._words = np.empty((8 + overlays, count + 24), np.uint64)[:, :count]
        self.request: Hashes = words[0]
        self.request_low, self.label = words[1].view(np.uint32).reshape(-1, 2).T
        self.item: Hashes = words[2]
        self.time_ns, self.place = words[3:5].view(np.int64)
        self.score, self.w, self.g = words[5:8].view(np.float64)
        self.overlays: Floats = words[8:].view(np.float64)

    @staticmethod
    def of(rows: Rows) -> "Columns":
        columns = Columns(*rows["overlays"].shape)
        words = raw_bytes(rows).view(np.uint64).reshape(len(rows), len(columns._words))
        for start in range(0, len(rows), _CACHED_ROWS):
            block = slice(start, start + _CACHED_ROWS)
            columns._words[:, block] = words[block].T
        return columns

    def rows(self) -> Rows:
        return np.ascontiguousarray(self._words.T).view(row_type(len(self.overlays))).ravel()


class Label(NamedTuple):
    """What many rows have in common."""

    manifest: str
    by: tuple[str, ...]
    vendor: str  # as spelt
    bucket: str
    anonymous: bool  # no req_id: each row is a request of its own


@dataclass(frozen=True, eq=False)
class Decisions:
    rows: Rows
    labels: tuple[Label, ...]
    overlays: tuple[str, ...]
    manifests: Mapping[str, Manifest]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def request(self) -> Hashes:
        return self.rows["request"]

    @property
    def time_ns(self) -> NDArray[np.int64]:
        return self.rows["time_ns"]

    def take(self, which: Ints | Bools) -> "Decisions":
        """The rows at these positions, or where this mask is true."""
        at: Any = np.flatnonzero(which) if which.dtype == bool else which
        return replace(self, rows=self.rows.take(at, mode="clip"))

    def partitioned(self, count: int, spread: Hashes | None = None) -> tuple["Decisions", Ints]:
        """The rows in order of partition, and the bounds of each. A request is in just one.

        `spread` is a 32-bit hash of each row to use in place of its request's.
        """
        if count == 1:
            return self, np.array([0, len(self)])
        partition = (self.rows["request_low"] if spread is None else spread) * np.uint64(count)
        partition = narrowed(partition >> np.uint64(32), count)
        order = stable_order(partition, count)
        firsts = np.arange(count + 1, dtype=partition.dtype)
        return self.take(order), partition.searchsorted(firsts, sorter=order)

    @staticmethod
    def concat(parts: Sequence["Decisions"]) -> "Decisions":
        if len(parts) == 1:
            return parts[0]
        return Joiner(parts).join(
            list(map(len, parts)), lambda at, into: np.copyto(into, raw_bytes(parts[at].rows))
        )

    def to_bytes(self) -> bytes:
        manifests = [self.manifests[key].document for key in sorted(self.manifests)]
        header = {"labels": self.labels, "overlays": self.overlays, "manifests": manifests}
        return b"\n".join([canonical_json(header).encode(), raw_bytes(self.rows).data])

    @staticmethod
    def from_bytes(data: bytes) -> "Decisions":
        end = data.index(b"\n")
        header = json.loads(data[:end])
        return Decisions(
            np.frombuffer(data[end + 1 :], row_type(len(header["overlays"]))),
            tuple(Label(manifest, tuple(by), *rest) for manifest, by, *rest in header["labels"]),
            tuple(header["overlays"]),
            {each.hash: each for each in map(Manifest, header["manifests"])},
        )


class Joiner:
    """Joins rows from several sets of decisions, whose labels and overlays may differ."""

    def __init__(self, parts: Sequence[Decisions]) -> None:
        labels = positions(label for part in parts for label in part.labels)
        self._overlays = [part.overlays for part in parts]
        overlays = tuple(sorted({name for names in self._overlays for name in names}))
        manifests = {key: each for part in parts for key, each in part.manifests.items()}
        self._empty = Decisions(
            np.empty(0, row_type(len(overlays))), tuple(labels), overlays, manifests
        )
        self._recoded = np.array([labels[label] for part in parts for label in part.labels], "u4")
        self._firsts = np.cumsum([0, *(len(part.labels) for part in parts)])[:-1]
        self._same_codes = all(part.labels == self._empty.labels for part in parts)

    def join(self, counts: Sequence[int], fill: Callable[[int, Bytes], object]) -> Decisions:
        """One set, of `counts` rows from each part. `fill(part, into)` supplies their bytes."""
        overlays = self._empty.overlays
        rows = np.empty(sum(counts), self._empty.rows.dtype)
        data, size, end = raw_bytes(rows), rows.itemsize, 0
        for part, (count, names) in enumerate(zip(counts, self._overlays, strict=True)):
            start, end = end, end + count
            if count and names == overlays:
                fill(part, data[start * size : end * size])
            elif count:
                narrow = np.empty(count, row_type(len(names)))
                fill(part, raw_bytes(narrow))
                _widen(narrow, rows[start:end], [overlays.index(name) for name in names])
        labels, label = self._empty.labels, rows["label"]
        if not self._same_codes:
            label[:] = self._recoded.take(np.repeat(self._firsts, counts) + label)
        if len(labels) > _FEW_LABELS:  # every label costs Python time in each later step
            used, label[:] = renumbered(label, len(labels))
            labels = tuple(labels[code] for code in used.tolist())
        return replace(self._empty, rows=rows, labels=labels)


def _widen(narrow: Rows, wide: Rows, overlays: list[int]) -> None:
    common = list(narrow.dtype.names or ())[:-1]
    wide[common] = narrow[common]
    wide["overlays"] = np.nan
    wide["overlays"][:, overlays] = narrow["overlays"]


def raw_bytes(rows: Rows) -> Bytes:
    return np.ascontiguousarray(rows).view(np.uint8)


def positions(values: Iterable[Any]) -> dict[Any, int]:
    """Each distinct value's position in sorted order."""
    return {value: at for at, value in enumerate(sorted(set(values)))}
