"""The smallest hashes of a set: an order-free sample that shows when two sets overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .elementary import Hashes

SIZE = 2048


@dataclass(frozen=True, slots=True)
class Sample:
    packed: bytes = b""  # up to SIZE distinct hashes, ascending, little-endian

    @staticmethod
    def of(hashes: Hashes) -> "Sample":
        # Hashes are uniform, so the smallest lie below a cut, unless they repeat a lot.
        for expected in (5 * SIZE // 4, 5 * SIZE):
            if len(hashes) > 2 * expected:
                few = Sample.of_all(hashes.compress(hashes < (expected << 64) // len(hashes)))
                if len(few.hashes) == SIZE:
                    return few
        return Sample.of_all(hashes)

    @staticmethod
    def of_all(hashes: Hashes) -> "Sample":
        ordered = np.sort(hashes)
        distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
        return Sample(distinct[:SIZE].astype("<u8").tobytes())

    @staticmethod
    def merged(samples: Sequence["Sample"]) -> "Sample":
        filled = [sample for sample in samples if sample.packed] or [Sample()]
        if len(filled) == 1:
            return filled[0]
        return Sample.of_all(np.concatenate([sample.hashes for sample in filled]))

    @property
    def hashes(self) -> Hashes:
        return np.frombuffer(self.packed, "<u8")

    def smallest_overlap_caught(self) -> int:
        """How many shared members put one in this sample, with 95% probability."""
        if len(self.hashes) < SIZE:
            return 1
        return math.ceil(math.log(0.05) / math.log1p(-int(self.hashes[-1]) / 2**64))


def find_overlap(samples: Sequence[Sample]) -> tuple[int, int] | None:
    """The positions of two samples that share a hash."""
    ordered = np.sort(np.concatenate([sample.hashes for sample in samples]))
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(shared):
        return None
    first, second, *_ = (at for at, sample in enumerate(samples) if shared[0] in sample.hashes)
    return first, second
