"""PTransforms that take rows to the State of a bake-off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam.pvalue import PCollection

from ..core.settings import Rules, Settings
from ..core.state import State
from ..errors import BakeoffError
from ..ledger.batch import Batch
from ..ledger.formats import read_records, read_table
from ..ledger.formats.base import EmptyLog
from ..ledger.layout import Layout, Reading
from ..report.build import build_report
from .combiners import MergeStatesFn
from .shuffle import Parcel, Shuffle
from .steps import REJECTS, SPANS, STATES, FoldFn, ValidateFn

Collection = PCollection[Any]


class Pooled(NamedTuple):
    state: Collection  # one State for each of the caller's windows that has rows
    shards: Collection  # the States that were merged into it
    rejects: Collection  # Arrow tables, as ledger.rejects.REJECTS
    spans: Collection


class PoolSources(beam.PTransform[Any, Any]):
    """Lists of sources -> Pooled. The sources of one list are read by `threads` threads."""

    def __init__(self, settings: Settings, shuffle: Shuffle, threads: int = 1) -> None:
        self._settings, self._shuffle, self._threads = settings, shuffle, threads

    def expand(self, sources: Collection) -> Any:  # Beam warns of any other annotation
        settings, shuffle, threads = self._settings, self._shuffle, self._threads
        steps = [sources | "Validate" >> _step(ValidateFn(settings, shuffle, threads), SPANS)]
        folds: list[tuple[str, str, Shuffle | None]] = [("ShuffleByRequest", "Fold", None)]
        if settings.by or settings.window_s:
            folds = [("ShuffleByRequest", "Fold", shuffle), ("ShuffleByGroup", "FoldGroups", None)]
        for shuffle_label, fold_label, regroup in folds:
            parcels = steps[-1].parcels | shuffle_label >> beam.GroupByKey()
            steps.append(parcels | fold_label >> _step(FoldFn(settings, threads, regroup)))
        for step in steps:
            step[STATES].element_type = State
        shards = [step[STATES] for step in steps] | "AllStates" >> beam.Flatten()
        rejects = [step[REJECTS] for step in steps] | "AllRejects" >> beam.Flatten()
        merge = beam.CombineGlobally(MergeStatesFn(settings)).without_defaults()
        state = shards | "Merge" >> merge.with_output_types(State)
        return Pooled(state, shards, rejects, steps[0][SPANS])


def _step(fn: beam.DoFn, *more_outputs: str) -> Any:
    step = beam.ParDo(fn).with_output_types(tuple[int, Parcel])
    return step.with_outputs(STATES, REJECTS, *more_outputs, main="parcels")


class Results(NamedTuple):
    report: Collection  # the content of report.json, as a dict
    state: Collection  # the State behind it
    rejects: Collection  # a dict of column, value and reason for each rejected row


class BakeOff(beam.PTransform[Any, Any]):
    """Rows -> Results, once for each of the caller's windows.

    An element is a dict or, many times faster, an Arrow table or record batch. The options
    are those of `ssm_pipelines.bakeoff`; `rows` is a rough count, which sizes the shuffle.
    """

    def __init__(
        self,
        sequential: bool = False,
        max_rejected: float = Rules.max_rejected,
        rows: int = 10_000_000,
        **options: Any,
    ) -> None:
        self._layout = Reading.of(**options).layout(EmptyLog(path="rows"))
        self._rules, self._shuffle = Rules(sequential, max_rejected), Shuffle.by_value(rows)

    def expand(self, rows: Collection) -> Any:
        pooled = (
            rows
            | "Batch" >> beam.BatchElements(1 << 16, 1 << 16, element_size_fn=_row_count)
            | "AsSources" >> beam.Map(_as_sources, self._layout)
            | "Pool" >> PoolSources(self._layout.reading.settings, self._shuffle)
        )
        return Results(
            pooled.state | "Report" >> beam.Map(build_report, self._rules),
            pooled.state,
            pooled.rejects | "ListRejects" >> beam.FlatMap(_as_dicts),
        )


@dataclass(frozen=True)
class _Elements:
    elements: Sequence[Any]
    layout: Layout

    def batches(self, spans: dict[int, int]) -> Iterator[tuple[Batch, Layout]]:
        wanted = self.layout.reading.wanted
        if records := [each for each in self.elements if not _is_table(each)]:
            yield read_records(records, wanted), self.layout
        for table in filter(_is_table, self.elements):
            yield read_table(table, wanted), self.layout

    def located(self, error: BakeoffError) -> BakeoffError:
        return BakeoffError(error.problem, error.remedy, column=error.column)


def _as_sources(elements: Sequence[Any], layout: Layout) -> Any:
    return [_Elements(elements, layout)]


def _is_table(element: object) -> bool:
    return isinstance(element, pa.Table | pa.RecordBatch)


def _row_count(element: Any) -> int:
    return len(element) if _is_table(element) else 1


def _as_dicts(rejects: pa.Table) -> Any:
    return rejects.drop_columns("place").to_pylist()
