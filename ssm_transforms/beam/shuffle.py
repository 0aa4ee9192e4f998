"""Bringing each request's rows together: by value, or on one machine through spill files."""

import math
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..core.decisions import Bytes, Decisions, Joiner, raw_bytes
from ..core.elementary import Hashes
from ..errors import BakeoffError

# Labels, the byte offset at which each partition starts, and a spill file's path or the rows.
Parcel = tuple[bytes, bytes, str, bytes]
_FOLD_ROWS = 160_000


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
        ordered, bounds = decisions.partitioned(self.keys * self.partitions_per_key, spread)
        header = ordered.take(bounds[:0]).to_bytes()
        data, offsets = raw_bytes(ordered.rows), bounds * ordered.rows.itemsize
        path, base = _spill(self.spill, data) if self.spill else ("", 0)
        for key in range(self.keys):
            own = offsets[key * self.partitions_per_key :][: self.partitions_per_key + 1]
            if own[0] == own[-1]:
                continue
            inline, shift = (b"", base) if path else (data[own[0] : own[-1]].tobytes(), -own[0])
            yield key, (header, (own + shift).astype("<i8").tobytes(), path, inline)


class Delivery:
    """The parcels of one key."""

    def __init__(self, parcels: Iterable[Parcel]) -> None:
        headers, offsets, self._paths, self._inline = zip(*parcels, strict=True)
        parts = list(map(_labels_of, headers))
        self._joiner = Joiner(parts)
        self._offsets = np.array([np.frombuffer(each, "<i8") for each in offsets])
        self._bounds = self._offsets - self._offsets[:, :1]
        self._bounds //= np.array([[part.rows.itemsize] for part in parts])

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

        def fill(part: int, into: Bytes) -> None:
            if file := files.get(self._paths[part]):
                file.seek(starts[part])
                if file.readinto(into.data) != len(into):
                    raise OSError(f"the temporary file {file.name} was cut short")
            else:
                into[:] = np.frombuffer(self._inline[part], np.uint8, len(into), starts[part])

        try:
            return self._joiner.join(counts, fill)
        finally:
            for file in files.values():
                file.close()


_labels_of = lru_cache(maxsize=16)(Decisions.from_bytes)


def _spill(folder: str, data: Bytes) -> tuple[str, int]:
    path = Path(folder, f"spill-{threading.get_native_id()}")
    try:
        with path.open("ab") as file:
            offset = file.tell()
            file.write(data.data)
    except OSError as error:
        raise BakeoffError(
            f"cannot write temporary files ({error.strerror})",
            "set TMPDIR to a disk with room for 100 bytes a row",
            folder,
        ) from error
    return str(path), offset
