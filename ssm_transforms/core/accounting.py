"""Where every row went, and whether too many were lost."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from .settings import vendor_key

Outcomes = Mapping[tuple[str, str], int]
FATES = ("pooled", "duplicates", "superseded", "errors", "rejected", "late")


class Losses(NamedTuple):
    read: int  # less duplicates
    lost: int  # rejected, late, and scored but superseded

    @property
    def share(self) -> float:
        return self.lost / self.read if self.read else 0.0


def row_counts(outcomes: Outcomes) -> dict[str, int]:
    counts = dict.fromkeys(FATES, 0)
    for (_, fate), count in outcomes.items():
        counts[fate.partition(":")[0].removesuffix("_errors")] += count
    return {"read": sum(counts.values()), **counts}


def rejected_by_reason(outcomes: Outcomes) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for (_, fate), count in outcomes.items():
        if cause := fate.partition(":")[2]:
            counts[cause] += count
    return dict(sorted(counts.items()))


def losses(outcomes: Outcomes) -> tuple[Losses, dict[str, Losses]]:
    """Over all rows, and for each `vendor_key`."""
    read: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    for (vendor, fate), count in outcomes.items():
        read[vendor_key(vendor)] += count * (fate != "duplicates")
        if fate.partition(":")[0] in ("rejected", "late", "superseded"):
            lost[vendor_key(vendor)] += count
    by_vendor = {key: Losses(read[key], lost[key]) for key in sorted(read) if key}
    return Losses(read.total(), lost.total()), by_vendor


def spellings(outcomes: Outcomes) -> dict[str, list[str]]:
    """How the logs spell each `vendor_key`, commonest first."""
    counts: Counter[str] = Counter()
    for (vendor, _), count in outcomes.items():
        counts[vendor] += count
    found: dict[str, list[str]] = {}
    for vendor in sorted(counts, key=lambda name: (-counts[name], name)):
        found.setdefault(vendor_key(vendor), []).append(vendor)
    return found
