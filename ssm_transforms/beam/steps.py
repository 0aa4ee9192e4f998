"""The two steps of a bake-off: validate rows, then fold each request's rows together."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.pvalue import TaggedOutput

from ..core.accounting import row_counts
from ..core.arrange import most_groups, spread_by_group
from ..core.fold import fold
from ..core.limits import check_limit
from ..core.settings import Settings
from ..core.state import State, StateMerger
from ..errors import BakeoffError
from ..ledger.batch import Batch
from ..ledger.layout import Layout
from ..ledger.rejects import conflict_rejects
from ..ledger.validate import validate
from ..threads import in_threads
from .shuffle import Delivery, Parcel, Shuffle

STATES, REJECTS, SPANS = "states", "rejects", "spans"
NAMESPACE = "ssm_bakeoff"
# Records carry (step, rows). A launcher in the same process turns them into a progress bar.
PROGRESS = logging.getLogger("ssm_transforms.progress")
_ROWS_PER_GROUP = 3000  # shuffling so many rows again costs what one more group in a fold does
_GATHERED_ROWS = 30_000


class Source(Protocol):
    def batches(self, spans: dict[int, int]) -> Iterator[tuple[Batch, Layout]]: ...
    def located(self, error: BakeoffError) -> BakeoffError: ...


class ValidateFn(beam.DoFn):
    """Sources -> (key, Parcel) of valid rows; STATES and REJECTS for the others; SPANS."""

    def __init__(self, settings: Settings, shuffle: Shuffle, threads: int) -> None:
        self._settings, self._shuffle, self._threads = settings, shuffle, threads

    def process(self, sources: Sequence[Source]) -> Iterator[Any]:
        merger = StateMerger(self._settings)
        validate_source = partial(self._validate, {"--by slices": set(), "buckets": set()})
        for outputs, state in in_threads(validate_source, sources, self._threads):
            merger.add(state)
            yield from outputs
        yield TaggedOutput(STATES, count_rows(merger.result()))

    def _validate(self, seen: dict[str, set[object]], source: Source) -> tuple[list[Any], State]:
        outputs: list[Any] = []
        spans: dict[int, int] = {}
        merger = StateMerger(self._settings)
        try:
            for batch, layout in source.batches(spans):
                decisions, _, rejects, state = validate(batch, layout)
                merger.add(state)
                # Labels travel with every parcel, so stop before too many pile up.
                seen["--by slices"].update([label.by for label in decisions.labels])
                seen["buckets"].update([label.bucket for label in decisions.labels])
                for what, values in seen.items():
                    check_limit(what, len(values))
                if len(rejects):
                    outputs.append(TaggedOutput(REJECTS, rejects))
                outputs += self._shuffle.pack(decisions)
                PROGRESS.debug("%s %d", "read", len(batch))
        except BakeoffError as error:
            raise source.located(error) from None
        return [*outputs, TaggedOutput(SPANS, spans)], merger.result()


class FoldFn(beam.DoFn):
    """(key, Parcels) -> STATES of their rows, and REJECTS for conflicts.

    Each group costs Python time in every fold that has some of its rows. So with `regroup`, rows
    of very many groups are not folded yet, but go on as (key, Parcel), gathered by group.
    """

    def __init__(self, settings: Settings, threads: int, regroup: Shuffle | None = None) -> None:
        self._settings, self._threads, self._regroup = settings, threads, regroup

    def process(self, element: tuple[int, Iterable[Parcel]]) -> Iterator[Any]:
        delivery, merger = Delivery(element[1]), StateMerger(self._settings)
        fold_share = partial(self._fold, delivery)
        for outputs, state in in_threads(fold_share, delivery.shares(), self._threads):
            merger.add(state)
            yield from outputs
        yield TaggedOutput(STATES, count_rows(merger.result()))

    def _fold(self, delivery: Delivery, share: tuple[int, int]) -> tuple[list[Any], State]:
        decisions, settings, regroup = delivery.open(share), self._settings, self._regroup
        folds = len(delivery) * regroup.keys / len(decisions) if regroup else 1
        if (
            regroup
            and folds > 1
            and most_groups(decisions, settings) * _ROWS_PER_GROUP > len(decisions)
        ):
            spread = spread_by_group(decisions, settings, _GATHERED_ROWS / folds)
            return list(regroup.pack(decisions, spread)), State(settings)
        state, conflicts = fold(decisions, settings)
        PROGRESS.debug("%s %d", "pooled", len(decisions))
        return [TaggedOutput(REJECTS, conflict_rejects(conflicts))] if len(conflicts) else [], state


def count_rows(state: State) -> State:
    """Adds a state's rows to the job's metrics: rows_read, rows_rejected and so on."""
    for fate, rows in row_counts(state.outcomes).items():
        Metrics.counter(NAMESPACE, f"rows_{fate}").inc(rows)
    return state
