"""The options that shape a state, and those that only shape its verdict."""

import unicodedata
from dataclasses import dataclass

from ..errors import BakeoffError


@dataclass(frozen=True)
class Settings:
    """What is accumulated. States merge only when their settings agree."""

    by: tuple[str, ...] = ()
    window_s: int | None = None
    overlays: tuple[str, ...] = ()  # beyond the protocol's own
    ungated: bool = False
    scored: bool = True

    def __post_init__(self) -> None:
        # The order in which options were typed must not reach hashes or reports.
        object.__setattr__(self, "by", tuple(sorted(set(self.by))))
        object.__setattr__(self, "overlays", tuple(sorted(set(self.overlays))))


@dataclass(frozen=True)
class NoWorse:
    """Is `candidate` at most `margin` below `incumbent`, and within the ceilings?"""

    candidate: str
    incumbent: str
    margin: float  # on the scale of the logs' scores
    max_error_rate: float | None = None
    max_lat_ms: float | None = None  # on the 95th percentile
    max_cost: float | None = None  # on the mean cost_unit

    def __post_init__(self) -> None:
        limits = (self.margin, self.max_error_rate, self.max_lat_ms, self.max_cost)
        if not all(0 <= limit < float("inf") for limit in limits if limit is not None):
            raise BakeoffError("a margin or ceiling is negative or not finite", "give 0 or more")
        if (self.max_error_rate or 0) > 1:
            raise BakeoffError("--max-error-rate is a share from 0 to 1", "for 5%, give 0.05")
        if vendor_key(self.candidate) == vendor_key(self.incumbent):
            raise BakeoffError("the candidate is the incumbent", "name two different vendors")


@dataclass(frozen=True)
class Rules:
    """How a state is judged. They may change from one report of a state to the next."""

    sequential: bool = False
    max_rejected: float = 0.01
    no_worse: NoWorse | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.max_rejected <= 1:
            raise BakeoffError(
                f"--max-rejected {self.max_rejected} is not a share", "give one from 0 to 1"
            )


def vendor_key(name: str) -> str:
    """Names that differ only in case, surrounding spaces or how accents are coded are one."""
    return unicodedata.normalize("NFC", name.strip().casefold())
