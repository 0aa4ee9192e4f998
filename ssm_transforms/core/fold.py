"""From decisions to a State: deduplicate, assign windows, pool and pair."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .decisions import Decisions, positions
from .dedupe import Fate, fates_of
from .elementary import Bools, Hashes, Ints
from .hashing import hash_values
from .limits import check_limit, check_pools
from .moments import Moments
from .pairing import Answers, pair_up
from .pooling import Cells, pool_cells
from .runs import bounds_of, changes, gather_equal, renumbered, run_numbers, stable_order
from .sample import Sample
from .settings import Settings, vendor_key
from .state import Group, GroupKey, Pool, Samples, State, added
from .windows import window_start

# For each Fate, the outcome of a scored row and of a failed call.
_OUTCOMES = (
    *("pooled", "errors"),
    *("duplicates", "duplicates"),
    *("superseded", "superseded_errors"),
    *("rejected:conflict", "rejected:conflict"),
)


def fold(decisions: Decisions, settings: Settings) -> tuple[State, Decisions]:
    """The state of these rows, and the ones rejected as conflicts.

    Every row of a request must be among them. With windows, every row must have a time.
    """
    if not len(decisions):
        return State(settings), decisions
    manifests = positions(label.manifest for label in decisions.labels)
    if len(manifests) == 1:
        return _fold(decisions, min(manifests), settings)
    codes = np.array([manifests[label.manifest] for label in decisions.labels])
    codes = codes.take(decisions.rows["label"])
    states, conflicts = zip(
        *(
            _fold(decisions.take(codes == code), manifest, settings)
            for manifest, code in manifests.items()
            if code in codes
        ),
        strict=True,
    )
    return State.merge(*states), Decisions.concat(conflicts)


@dataclass(frozen=True)
class _Layout:
    """The rows in order of group, vendor and request."""

    order: Ints  # positions among the decisions
    request: Ints  # of each row in that order; requests are numbered in order of group
    cell_bounds: Ints
    cells: list[tuple[int, int]]  # positions in `groups` and `vendors`
    groups: list[tuple[tuple[str, ...], int | None]]  # --by values and window
    vendors: list[str]
    group_of_request: Ints


def _fold(decisions: Decisions, manifest: str, settings: Settings) -> tuple[State, Decisions]:
    labels = decisions.labels
    label = decisions.rows["label"].astype(np.intp)
    anonymous = np.array([each.anonymous for each in labels])
    hashes = decisions.request.copy()
    samples = _samples(decisions, hashes, label, anonymous)
    layout = _lay_out(decisions, hashes, label, anonymous, settings)

    fates = fates_of(decisions.rows, layout.order, _new_answers(layout.request, layout.cell_bounds))
    label = label.take(layout.order)
    outcome = 2 * fates + np.isnan(decisions.rows["score"]).take(layout.order)
    counts = np.bincount(label * len(_OUTCOMES) + outcome)
    outcomes: Counter[tuple[str, str]] = Counter()
    for code in np.flatnonzero(counts).tolist():
        at, which = divmod(code, len(_OUTCOMES))
        outcomes[labels[at].vendor, _OUTCOMES[which]] += int(counts[code])

    scored_at, failed_at = np.flatnonzero(outcome == 0), np.flatnonzero(outcome == 1)
    scored, failed = (
        Cells(decisions.take(layout.order.take(at)).rows, at.searchsorted(layout.cell_bounds))
        for at in (scored_at, failed_at)
    )
    request = layout.request.take(scored_at)
    new_answer = _new_answers(request, scored.bounds)
    unnamed = anonymous.take(label.take(scored_at))
    pools, w, u = pool_cells(
        scored,
        failed,
        new_answer,
        unnamed,
        decisions.overlays,
        decisions.manifests[manifest],
        settings.ungated,
    )

    vendor = np.repeat([vendor for _, vendor in layout.cells], np.diff(scored.bounds))
    if not new_answer.all():
        request, vendor = request[new_answer], vendor[new_answer]
    answers = Answers(request, vendor, w, u)
    buckets = _buckets(decisions, label, layout)
    groups = _groups(manifest, layout, pools, None if unnamed.all() else answers, buckets)

    state = State(
        settings,
        groups,
        {manifest: decisions.manifests[manifest]},
        dict(outcomes),
        samples=samples,
    )
    return state, decisions.take(layout.order[fates == Fate.CONFLICT])


def _lay_out(
    decisions: Decisions, hashes: Hashes, label: Ints, anonymous: Bools, settings: Settings
) -> _Layout:
    rows, labels = decisions.rows, decisions.labels
    order, new = gather_equal(hashes, rows["request_low"].copy())
    label = label.take(order)
    if anonymous.any():
        new |= anonymous.take(label)
    request, firsts = run_numbers(new), np.flatnonzero(new)

    slices = positions(each.by for each in labels)
    vendors = positions(vendor_key(each.vendor) for each in labels)
    check_limit("--by slices", len(slices))
    check_limit("vendors", len(vendors))
    group = np.array([slices[each.by] for each in labels]).take(label.take(firsts))
    starts: list[int | None] = [None]
    if size_s := settings.window_s:
        earliest_ns = np.minimum.reduceat(rows["time_ns"][order], firsts)
        start = window_start(earliest_ns // 10**9, size_s)
        origin = int(start.min())
        steps = (start - origin) // size_s
        used, window = renumbered(steps, int(steps.max()) + 1)
        starts = (origin + used * size_s).tolist()
        group = group * len(starts) + window
    used_groups, group = renumbered(group, len(slices) * len(starts))

    vendor = np.array([vendors[vendor_key(each.vendor)] for each in labels]).take(label)
    if len(used_groups) > 1:
        vendor += group.take(request) * len(vendors)
        by_group = stable_order(group, len(used_groups))
        number = np.empty_like(by_group)
        number[by_group] = np.arange(len(by_group))
        request, group = number.take(request), group.take(by_group)
    by_cell = stable_order(vendor, len(used_groups) * len(vendors))
    cell = vendor.take(by_cell)
    cell_bounds = bounds_of(changes(cell))
    per_group = np.bincount(cell[cell_bounds[:-1]] // len(vendors))
    check_pools(int(per_group.sum()), int((per_group * (per_group - 1)).sum()) // 2)

    by_values = list(slices)
    return _Layout(
        order.take(by_cell),
        request.take(by_cell),
        cell_bounds,
        [divmod(code, len(vendors)) for code in cell[cell_bounds[:-1]].tolist()],
        [(by_values[at // len(starts)], starts[at % len(starts)]) for at in used_groups.tolist()],
        list(vendors),
        group,
    )


def _new_answers(request: Ints, cell_bounds: Ints) -> Bools:
    new = changes(request)
    new[cell_bounds[cell_bounds < len(new)]] = True
    return new


def _buckets(decisions: Decisions, label: Ints, layout: _Layout) -> list[str | None]:
    """Each cell's bucket, or None where its rows have several."""
    codes = positions(each.bucket for each in decisions.labels)
    names = list(codes)
    if len(names) == 1:
        return names * len(layout.cells)
    bucket = np.array([codes[each.bucket] for each in decisions.labels]).take(label)
    low, high = (end.reduceat(bucket, layout.cell_bounds[:-1]) for end in (np.minimum, np.maximum))
    return [names[a] if a == b else None for a, b in zip(low, high, strict=True)]


def _groups(
    manifest: str,
    layout: _Layout,
    pools: list[Pool],
    answers: Answers | None,
    buckets: list[str | None],
) -> dict[GroupKey, Group]:
    vendors = layout.vendors
    pools_of: list[dict[str, Pool]] = [{} for _ in layout.groups]
    buckets_of: list[set[str | None]] = [set() for _ in layout.groups]
    for (group, vendor), pool, bucket in zip(layout.cells, pools, buckets, strict=True):
        pools_of[group][vendors[vendor]] = pool
        buckets_of[group].add(bucket)
    pairs_of: list[dict[tuple[str, str], Moments]] = [{} for _ in layout.groups]
    if answers is not None:
        for group, a, b, moments in pair_up(answers, layout.group_of_request, len(vendors)):
            pairs, pair = pairs_of[group], (vendors[a], vendors[b])
            pairs[pair] = added([pairs[pair], moments]) if pair in pairs else moments
    requests = np.diff(bounds_of(changes(layout.group_of_request))).tolist()
    return {
        GroupKey(manifest, *key): Group(count, seen.pop() if len(seen) == 1 else None, pools, pairs)
        for key, count, seen, pools, pairs in zip(
            layout.groups, requests, buckets_of, pools_of, pairs_of, strict=True
        )
    }


def _samples(decisions: Decisions, request: Hashes, label: Ints, anonymous: Bools) -> Samples:
    item = decisions.rows["item"]
    if anonymous.any():
        named = ~anonymous.take(label)
        request, label, item = request[named], label[named], item[named]
    names = {each.vendor for each in decisions.labels}
    hashes = {name: hash_values(vendor_key(name))[0] for name in names}
    # Sums of unrelated hashes are as uniform as hashes.
    answer = request + np.array([hashes[each.vendor] for each in decisions.labels]).take(label)
    return Samples(Sample.of(answer + item), Sample.of(answer), Sample.of(request))
