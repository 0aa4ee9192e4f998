"""Valid rows, reduced to numbers and to the labels that many of them share."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from .columns import FIRST_OVERLAY, Columns, Words, as_records, from_records, new_words
from .elementary import Bools, Hashes, Ints
from .manifest import Manifest, canonical_json
from .runs import narrowed, renumbered, stable_order

_FEW_LABELS = 256


class Label(NamedTuple):
    """What many rows have in common."""

    manifest: str
    by: tuple[str, ...]
    vendor: str  # as spelt
    bucket: str
    anonymous: bool  # no req_id: each row is a request of its own


@dataclass(frozen=True, eq=False)
class Decisions:
    columns: Columns
    labels: tuple[Label, ...]
    overlays: tuple[str, ...]
    manifests: Mapping[str, Manifest]

    def __len__(self) -> int:
        return len(self.columns)

    def take(self, which: Ints | Bools) -> "Decisions":
        """The rows at these positions, or where this mask is true."""
        at: Any = np.flatnonzero(which) if which.dtype == bool else which
        return replace(self, columns=self.columns.take(at))

    def partitions(self, count: int, spread: Hashes | None = None) -> tuple[Ints, Ints]:
        """The order of the rows by partition, and the bounds of each. A request is in just one.

        `spread` is a 32-bit hash of each row to use in place of its request's.
        """
        partition = (self.columns.request_low if spread is None else spread) * np.uint64(count)
        partition = narrowed(partition >> np.uint64(32), count)
        order = stable_order(partition, count)
        firsts = np.arange(count + 1, dtype=partition.dtype)
        return order, partition.searchsorted(firsts, sorter=order)

    @staticmethod
    def concat(parts: Sequence["Decisions"]) -> "Decisions":
        if len(parts) == 1:
            return parts[0]

        def fill(run: slice, into: Words) -> None:
            np.concatenate([part.columns.words for part in parts[run]], axis=1, out=into)

        return Joiner(parts).join(list(map(len, parts)), fill)

    def to_bytes(self) -> bytes:
        manifests = [self.manifests[key].document for key in sorted(self.manifests)]
        header = {"labels": self.labels, "overlays": self.overlays, "manifests": manifests}
        return b"\n".join([canonical_json(header).encode(), as_records(self.columns.words).data])

    @staticmethod
    def from_bytes(data: bytes) -> "Decisions":
        end = data.index(b"\n")
        header = json.loads(data[:end])
        words = np.frombuffer(data, np.uint64, offset=end + 1)
        return Decisions(
            Columns(from_records(words.reshape(-1, FIRST_OVERLAY + len(header["overlays"])))),
            tuple(Label(manifest, tuple(by), *rest) for manifest, by, *rest in header["labels"]),
            tuple(header["overlays"]),
            {each.hash: each for each in map(Manifest, header["manifests"])},
        )


class Joiner:
    """Joins rows from several sets of decisions, whose labels and overlays may differ.

    Neighbours with the same overlays, and of the same kind if `kinds` are given, form a run.
    """

    def __init__(self, parts: Sequence[Decisions], kinds: Sequence[Hashable] = ()) -> None:
        labels = positions(label for part in parts for label in part.labels)
        overlays = tuple(sorted({name for part in parts for name in part.overlays}))
        manifests = {key: each for part in parts for key, each in part.manifests.items()}
        self._empty = Decisions(Columns.empty(0, len(overlays)), tuple(labels), overlays, manifests)
        self._recoded = np.array([labels[label] for part in parts for label in part.labels], "u4")
        self._firsts = np.cumsum([0, *(len(part.labels) for part in parts)])[:-1]
        self._same_codes = all(part.labels == self._empty.labels for part in parts)
        self._runs: list[tuple[slice, tuple[str, ...]]] = []
        for (names, _), run in groupby(
            range(len(parts)), lambda at: (parts[at].overlays, kinds and kinds[at])
        ):
            members = list(run)
            self._runs.append((slice(members[0], members[-1] + 1), names))

    def join(self, counts: Sequence[int], fill: Callable[[slice, Words], object]) -> Decisions:
        """One set, of `counts` rows from each part. `fill(run, into)` supplies a run's words."""
        overlays, end = self._empty.overlays, 0
        columns = Columns.empty(sum(counts), len(overlays))
        for run, names in self._runs:
            start, end = end, end + sum(counts[run])
            if start < end and names == overlays:
                fill(run, columns.words[:, start:end])
            elif start < end:
                fill(run, fewer := new_words(FIRST_OVERLAY + len(names), end - start))
                own = [*range(FIRST_OVERLAY), *(FIRST_OVERLAY + overlays.index(n) for n in names)]
                columns.overlays[:, start:end] = np.nan
                columns.words[own, start:end] = fewer
        labels, label = self._empty.labels, columns.label
        if not self._same_codes:
            label[:] = self._recoded.take(np.repeat(self._firsts, counts) + label)
        if len(labels) > _FEW_LABELS:  # every label costs Python time in each later step
            used, label[:] = renumbered(label, len(labels))
            labels = tuple(labels[code] for code in used.tolist())
        return replace(self._empty, columns=columns, labels=labels)


def positions(values: Iterable[Any]) -> dict[Any, int]:
    """Each distinct value's position in sorted order."""
    return {value: at for at, value in enumerate(sorted(set(values)))}
