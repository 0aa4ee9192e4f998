"""Bringing each request's rows together: by value, or on one machine through spill files."""

import math
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..core.columns import Words
from ..core.decisions import Decisions, Joiner
from ..core.elementary import Hashes
from ..core.packing import Packing, pack, record_words, unpack
from ..errors import BakeoffError

# Labels, the Packing, the byte offset of each partition, and a spill file's path or the records.
Parcel = tuple[bytes, bytes, bytes, str, bytes]
_FOLD_ROWS = 240_000


@dataclass(frozen=True)
class Shuffle:
    """Requests hash to partitions, and each Beam key carries a run of those.

    Partitions are small, and are joined by their real sizes, so a poor estimate does no harm.
    """

    keys: int
    partitions_per_key: int
    spill: str | None = None

    @staticmethod
    def by_value(rows: int) -> "Shuffle":
        return Shuffle(max(32, math.ceil(rows / 500_000)), 16)

    @staticmethod
    def spilling(rows: int, folder: str) -> "Shuffle":
        """The in-process runner keeps its whole shuffle in memory, so it gets only references."""
        return Shuffle(max(1, math.ceil(rows / 25_000_000)), 255, folder)

    def pack(
        self, decisions: Decisions, spread: Hashes | None = None
    ) -> Iterator[tuple[int, Parcel]]:
        if not len(decisions):
            return
        order, bounds = decisions.partitions(self.keys * self.partitions_per_key, spread)
        packing, records = pack(decisions.columns.words, order)
        header = decisions.take(order[:0]).to_bytes(), packing.tobytes()
        data, offsets = _bytes_of(records), bounds * records[0].nbytes
        path, base = _spill(self.spill, data) if self.spill else ("", 0)
        for key in range(self.keys):
            own = offsets[key * self.partitions_per_key :][: self.partitions_per_key + 1]
            if own[0] == own[-1]:
                continue
            inline, shift = (b"", base) if path else (data[own[0] : own[-1]].tobytes(), -own[0])
            yield key, (*header, (own + shift).astype("<i8").tobytes(), path, inline)


class Delivery:
    """The parcels of one key."""

    def __init__(self, parcels: Iterable[Parcel]) -> None:
        opened: list[Any] = [
            (_labels_of(header), _packing_of(data), *rest) for header, data, *rest in parcels
        ]
        opened.sort(key=lambda each: (each[0].overlays, _widths(each[1])))  # for long runs
        parts, self._packings, offsets, self._paths, self._inline = zip(*opened, strict=True)
        self._joiner = Joiner(parts, list(map(_widths, self._packings)))
        self._offsets = np.array([np.frombuffer(each, "<i8") for each in offsets])
        self._bounds = self._offsets - self._offsets[:, :1]
        self._bounds //= np.array([[8 * record_words(each)] for each in self._packings])

    def __len__(self) -> int:
        return int(self._bounds[:, -1].sum())

    def shares(self) -> list[tuple[int, int]]:
        """Ranges of partitions, each with about as many rows as are best folded at once."""
        ends = self._bounds.sum(axis=0)
        cuts = ends.searchsorted(np.linspace(0, ends[-1], 1 + math.ceil(ends[-1] / _FOLD_ROWS)))
        return list(pairwise(np.unique(cuts).tolist()))

    def open(self, share: tuple[int, int]) -> Decisions:
        first, end = share
        starts = self._offsets[:, first].tolist()
        counts = (self._bounds[:, end] - self._bounds[:, first]).tolist()
        files = {path: Path(path).open("rb", buffering=0) for path in set(self._paths) if path}  # noqa: SIM115

        def read(part: int, into: memoryview) -> None:
            if file := files.get(self._paths[part]):
                file.seek(starts[part])
                if file.readinto(into) != len(into):
                    raise OSError(f"the temporary file {file.name} was cut short")
            else:
                into[:] = memoryview(self._inline[part])[starts[part] :][: len(into)]

        def fill(run: slice, into: Words) -> None:
            packings = np.array(self._packings[run])
            records = np.empty((into.shape[1], record_words(packings[0])), np.uint64)
            unread, size = _bytes_of(records), records[0].nbytes
            for part, count in enumerate(counts[run], run.start):
                if count:
                    read(part, unread[: count * size])
                    unread = unread[count * size :]
            unpack(records, packings, counts[run], into)

        try:
            return self._joiner.join(counts, fill)
        finally:
            for file in files.values():
                file.close()


_labels_of = lru_cache(maxsize=16)(Decisions.from_bytes)


def _packing_of(data: bytes) -> Packing:
    return np.frombuffer(data, np.int64).reshape(-1, 3)


def _widths(packing: Packing) -> bytes:
    return packing[:, 0].tobytes()


def _bytes_of(records: Words) -> memoryview:
    return records.data.cast("B")


def _spill(folder: str, data: memoryview) -> tuple[str, int]:
    path = Path(folder, f"spill-{threading.get_native_id()}")
    try:
        with path.open("ab") as file:
            offset = file.tell()
            file.write(data)
    except OSError as error:
        raise BakeoffError(
            f"cannot write temporary files ({error.strerror})",
            "set TMPDIR to a disk with room for 100 bytes a row",
            folder,
        ) from error
    return str(path), offset
