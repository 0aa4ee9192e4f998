"""Everything that a bake-off accumulates. Any order and grouping of merges gives one result.

Values are never changed once built, so merges may share them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from .exact import Exact
from .limits import check_limit, check_pools
from .manifest import Manifest
from .moments import Moments
from .quantiles import Quantiles
from .sample import Sample
from .settings import Settings, vendor_key
from .windows import window_start

MAX_SEEDS = 20
K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
T = TypeVar("T", bound=tuple[int, ...])


class Sums(NamedTuple):
    """What simply adds, for one vendor in one group."""

    n: int = 0
    errors: int = 0
    missing_g: int = 0
    clamped: int = 0
    requests: int = 0  # with a scored row; a row without req_id is a request of its own
    anonymous: int = 0  # scored rows without req_id
    U: Exact = 0
    U_env: Exact = 0
    W: Exact = 0
    failed_W: Exact = 0
    score: Exact = 0


class Overlay(NamedTuple):
    n: int
    total: Exact
    quantiles: Quantiles

    @staticmethod
    def merged(parts: Sequence["Overlay"]) -> "Overlay":
        counts, totals, quantiles = zip(*parts, strict=True)
        return Overlay(sum(counts), sum(totals), Quantiles.merged(quantiles))


class Pool(NamedTuple):
    """One vendor in one group."""

    sums: Sums
    bands: tuple[int, ...]  # rows in each of BANDS
    moments: Moments  # over its requests, for unpaired comparisons
    lowest: float  # its worst score as compared; these three are infinite with no scored row
    g_low: float
    g_high: float
    overlays: Mapping[str, Overlay]

    @staticmethod
    def merged(pools: Sequence["Pool"]) -> "Pool":
        sums, bands, moments, lowest, g_low, g_high, overlays = zip(*pools, strict=True)
        return Pool(
            added(sums),
            tuple(map(sum, zip(*bands, strict=True))),
            added(moments),
            min(lowest),
            min(g_low),
            max(g_high),
            _merged_by_key((each.items() for each in overlays), Overlay.merged),
        )


class GroupKey(NamedTuple):
    manifest: str
    by: tuple[str, ...]  # values, in the order of Settings.by
    window: int | None  # its start, in Unix seconds


class Group(NamedTuple):
    """The vendors that are compared with each other, by `vendor_key`."""

    requests: int
    bucket: str | None  # the rows' bucket; "" if they have none, None if they differ
    pools: Mapping[str, Pool]
    pairs: Mapping[tuple[str, str], Moments]  # d is first minus second, in key order

    @staticmethod
    def merged(groups: Sequence["Group"]) -> "Group":
        requests, buckets, pools, pairs = zip(*groups, strict=True)
        return Group(
            sum(requests),
            buckets[0] if len(set(buckets)) == 1 else None,
            _merged_by_key((each.items() for each in pools), Pool.merged),
            _merged_by_key((each.items() for each in pairs), added),
        )


class Samples(NamedTuple):
    """Hashes that show what two states have in common."""

    decisions: Sample = Sample()
    answers: Sample = Sample()  # a vendor's rows for one request
    requests: Sample = Sample()


@dataclass(frozen=True)
class State:
    """The accumulators of a set of rows.

    `outcomes` accounts for every row read, by vendor as spelt ("" if unknown) and by fate:
    pooled, errors, duplicates, superseded, superseded_errors, late or `rejected:<cause>`.
    """

    settings: Settings
    groups: Mapping[GroupKey, Group] = field(default_factory=dict)
    manifests: Mapping[str, Manifest] = field(default_factory=dict)
    outcomes: Mapping[tuple[str, str], int] = field(default_factory=dict)
    stored_mismatches: int = 0
    seeds: tuple[str, ...] = ()  # the first MAX_SEEDS + 1 in text order
    flags: frozenset[str] = frozenset()  # compared_by_svc, requests_split, answers_split
    samples: Samples = field(default_factory=Samples)
    parts: frozenset[bytes] = frozenset()  # digests of the stored states merged into this one

    def merge(self, *others: "State") -> "State":
        """The state of all the rows together. No request may be in two of the states."""
        states = (self, *others)
        if any(state.settings != self.settings for state in others):
            raise ValueError("states with different settings cannot merge")
        outcomes: Counter[tuple[str, str]] = Counter()
        for state in states:
            outcomes.update(state.outcomes)
        groups = _merged_by_key((state.groups.items() for state in states), Group.merged)
        check_limit("vendors", len({vendor_key(name) for name, _ in outcomes if name}))
        check_limit("--by slices", len({key.by for key in groups}))
        check_pools(
            sum(len(group.pools) for group in groups.values()),
            sum(len(group.pools) * (len(group.pools) - 1) // 2 for group in groups.values()),
        )
        return State(
            self.settings,
            groups,
            {key: manifest for state in states for key, manifest in state.manifests.items()},
            dict(outcomes),
            sum(state.stored_mismatches for state in states),
            first_seeds(seed for state in states for seed in state.seeds),
            frozenset().union(*(state.flags for state in states)),
            Samples(*map(Sample.merged, zip(*(state.samples for state in states), strict=True))),
            frozenset().union(*(state.parts for state in states)),
        )

    def roll_up(self, window_s: int | None) -> "State":
        """The same rows in longer windows, within which the present ones must nest."""
        if window_s == self.settings.window_s:
            return self
        groups = self.regrouped(
            lambda key: key._replace(window=window_s and window_start(key.window, window_s))
        )
        return replace(self, settings=replace(self.settings, window_s=window_s), groups=groups)

    def regrouped(self, coarser: Callable[[GroupKey], GroupKey]) -> dict[GroupKey, Group]:
        """The groups, merged wherever `coarser` gives them one key."""
        rekeyed = ((coarser(key), group) for key, group in self.groups.items())
        return _merged_by_key([rekeyed], Group.merged)


class StateMerger:
    """Merges a stream of states a few at a time, which is cheaper than one by one."""

    def __init__(self, settings: Settings) -> None:
        self._states = [State(settings)]

    def add(self, state: State) -> None:
        self._states.append(state)
        if len(self._states) > 8:
            self._states = [self.result()]

    def result(self) -> State:
        return State.merge(*self._states)


def first_seeds(seeds: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(seeds))[: MAX_SEEDS + 1])


def added(parts: Sequence[T]) -> T:
    kind: Any = type(parts[0])
    total: T = kind._make(map(sum, zip(*parts, strict=True)))
    return total


def _merged_by_key(
    tables: Iterable[Iterable[tuple[K, V]]], merged: Callable[[Sequence[V]], V]
) -> dict[K, V]:
    gathered: defaultdict[K, list[V]] = defaultdict(list)
    for table in tables:
        for key, value in table:
            gathered[key].append(value)
    return {key: merged(parts) if len(parts) > 1 else parts[0] for key, parts in gathered.items()}
