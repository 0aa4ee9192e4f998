"""From decisions to a State: deduplicate, assign windows, pool and pair."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .arrange import Arrangement, arrange, find_requests
from .columns import Columns
from .decisions import Decisions, Label, positions
from .dedupe import Fate, fates_of
from .elementary import Bools, Ints
from .hashing import hash_values
from .moments import Moments
from .pairing import Answers, pair_up
from .pooling import Cells, pool_cells
from .runs import bounds_of, changes
from .sample import Sample
from .settings import Settings, vendor_key
from .state import Group, GroupKey, Pool, Samples, State, added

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
    codes = codes.take(decisions.columns.label)
    states, conflicts = zip(
        *(
            _fold(decisions.take(codes == code), manifest, settings)
            for manifest, code in manifests.items()
            if code in codes
        ),
        strict=True,
    )
    return State.merge(*states), Decisions.concat(conflicts)


def _fold(decisions: Decisions, manifest: str, settings: Settings) -> tuple[State, Decisions]:
    labels, columns = decisions.labels, decisions.columns
    arranged = arrange(find_requests(columns, labels, settings), labels)
    order, label = arranged.order, arranged.label
    outcome = 2 * fates_of(columns, order, _new_answers(arranged.request, arranged.cell_bounds))
    conflicts = decisions.take(order[outcome == 2 * Fate.CONFLICT])
    if (unscored := np.isnan(columns.score)).any():
        outcome += unscored.take(order)

    scored_at, failed_at = np.flatnonzero(outcome == 0), np.flatnonzero(outcome == 1)
    scored, failed = (
        Cells(columns, order.take(at), at.searchsorted(arranged.cell_bounds))
        for at in (scored_at, failed_at)
    )
    request = arranged.request.take(scored_at)
    new_answer = _new_answers(request, scored.bounds)
    anonymous = np.array([each.anonymous for each in labels])
    unnamed = (
        anonymous.take(label.take(scored_at)) if anonymous.any() else np.zeros_like(new_answer)
    )
    pools, w, u = pool_cells(
        scored,
        failed,
        new_answer,
        unnamed,
        decisions.overlays,
        decisions.manifests[manifest],
        settings.ungated,
    )

    vendor = np.repeat([vendor for _, vendor in arranged.cells], np.diff(scored.bounds))
    if not new_answer.all():
        request, vendor = request[new_answer], vendor[new_answer]
    answers = Answers(request, vendor, w, u)
    buckets = _buckets(labels, arranged)
    groups = _groups(manifest, arranged, pools, None if unnamed.all() else answers, buckets)

    state = State(
        settings,
        groups,
        {manifest: decisions.manifests[manifest]},
        _outcomes(labels, label, outcome),
        samples=_samples(columns, labels, anonymous),
    )
    return state, conflicts


def _outcomes(labels: Sequence[Label], label: Ints, outcome: Ints) -> dict[tuple[str, str], int]:
    counts = np.bincount(label * np.uint32(len(_OUTCOMES)) + outcome.view(np.uint8))
    outcomes: Counter[tuple[str, str]] = Counter()
    for code in np.flatnonzero(counts).tolist():
        at, which = divmod(code, len(_OUTCOMES))
        outcomes[labels[at].vendor, _OUTCOMES[which]] += int(counts[code])
    return dict(outcomes)


def _new_answers(request: Ints, cell_bounds: Ints) -> Bools:
    new = changes(request)
    new[cell_bounds[cell_bounds < len(new)]] = True
    return new


def _buckets(labels: Sequence[Label], arranged: Arrangement) -> list[str | None]:
    """Each cell's bucket, or None where its rows have several."""
    codes = positions(each.bucket for each in labels)
    names = list(codes)
    if len(names) == 1:
        return names * len(arranged.cells)
    bucket = np.array([codes[each.bucket] for each in labels]).take(arranged.label)
    low, high = (
        end.reduceat(bucket, arranged.cell_bounds[:-1]) for end in (np.minimum, np.maximum)
    )
    return [names[a] if a == b else None for a, b in zip(low, high, strict=True)]


def _groups(
    manifest: str,
    arranged: Arrangement,
    pools: list[Pool],
    answers: Answers | None,
    buckets: list[str | None],
) -> dict[GroupKey, Group]:
    vendors = arranged.vendors
    pools_of: list[dict[str, Pool]] = [{} for _ in arranged.groups]
    buckets_of: list[set[str | None]] = [set() for _ in arranged.groups]
    for (group, vendor), pool, bucket in zip(arranged.cells, pools, buckets, strict=True):
        pools_of[group][vendors[vendor]] = pool
        buckets_of[group].add(bucket)
    pairs_of: list[dict[tuple[str, str], Moments]] = [{} for _ in arranged.groups]
    if answers is not None:
        for group, a, b, moments in pair_up(answers, arranged.group_of_request, len(vendors)):
            pairs, pair = pairs_of[group], (vendors[a], vendors[b])
            pairs[pair] = added([pairs[pair], moments]) if pair in pairs else moments
    requests = np.diff(bounds_of(changes(arranged.group_of_request))).tolist()
    return {
        GroupKey(manifest, *key): Group(count, seen.pop() if len(seen) == 1 else None, pools, pairs)
        for key, count, seen, pools, pairs in zip(
            arranged.groups, requests, buckets_of, pools_of, pairs_of, strict=True
        )
    }


def _samples(columns: Columns, labels: Sequence[Label], anonymous: Bools) -> Samples:
    request, label, item = columns.request, columns.label, columns.item
    if anonymous.any():
        named = ~anonymous.take(label)
        request, label, item = request[named], label[named], item[named]
    names = {each.vendor for each in labels}
    hashes = {name: hash_values(vendor_key(name))[0] for name in names}
    # Sums of unrelated hashes are as uniform as hashes.
    answer = np.array([hashes[each.vendor] for each in labels]).take(label)
    answer += request
    return Samples(Sample.of(answer + item), Sample.of(answer), Sample.of(request))
