"""Proof, on the user's own logs, that row order and sharding change no bit of the report."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ssm_transforms.core.elementary import Ints
from ssm_transforms.core.merging import merge_stored
from ssm_transforms.core.settings import Rules, Settings
from ssm_transforms.core.state import State
from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.batch import Batch
from ssm_transforms.ledger.inputs import Inputs, Task
from ssm_transforms.ledger.layout import Layout
from ssm_transforms.ledger.state_file import read_state, state_to_bytes
from ssm_transforms.report.build import build_report, report_bytes

from .batch import Execution, run_batch
from .outputs import temporary_folder
from .runners import DIRECT, open_pipeline


class ShardMismatch(AssertionError):
    """Two passes over the same rows gave different reports."""


def shard_passes(
    inputs: Inputs, settings: Settings, passes: int, seed: int, threads: int
) -> Iterator[str]:
    """A line for each pass that agrees with the first; ShardMismatch for one that does not."""
    with run_batch(inputs, settings, Execution(threads)) as outcome:
        expected = build_report(outcome.state, Rules())
    yield f"{_digest(expected)}  one pass over {expected['rows']['read']:,} rows"
    rng = np.random.default_rng(seed)
    for number in range(1, passes + 1):
        state, shards = _shuffled_pass(inputs, settings, rng, threads)
        found = build_report(state, Rules())
        if difference := next(_differences(expected, found, "report"), None):
            raise ShardMismatch(f"Pass {number} differs from the single pass at {difference}")
        yield f"{_digest(found)}  shuffled, cut into {shards} states, stored and merged"


def _shuffled_pass(
    inputs: Inputs, settings: Settings, rng: np.random.Generator, threads: int
) -> tuple[State, int]:
    import apache_beam as beam

    from ssm_transforms.beam.shuffle import Shuffle
    from ssm_transforms.beam.transforms import PoolSources

    tasks = inputs.tasks()
    sources = [
        _Shuffled(tasks[at], int(rng.integers(1 << 62))) for at in rng.permutation(len(tasks))
    ]
    with temporary_folder() as folder:
        usual = Shuffle.spilling(inputs.rows, folder)
        shuffle = Shuffle(usual.keys + int(rng.integers(1, 16)), usual.partitions_per_key, folder)
        with open_pipeline(DIRECT, ()) as pipeline:
            work = pipeline | "Tasks" >> beam.Create([sources]).with_output_types(Any)
            pooled = work | "Pool" >> PoolSources(settings, shuffle, threads)
            _ = pooled.shards | "Store" >> beam.Map(_store, folder)
        paths = list(Path(folder).glob("*.avro"))
        states = [read_state(str(paths[at]))[0] for at in rng.permutation(len(paths))]
    while len(states) > 1:  # a random tree of merges
        count = int(rng.integers(2, 5))
        stored = [("a shard", state, uuid.uuid4().bytes) for state in states[:count]]
        states = [*states[count:], merge_stored(stored, settings.window_s).state]
    return states[0], len(paths)


def _store(state: State, folder: str) -> None:
    if state.outcomes or state.seeds or state.stored_mismatches or state.flags:
        Path(folder, f"{uuid.uuid4().hex}.avro").write_bytes(state_to_bytes(state))


@dataclass(frozen=True)
class _Shuffled:
    """A task's rows, in another order and other batches."""

    task: Task
    seed: int

    def batches(self, spans: dict[int, int]) -> Iterator[tuple[Batch, Layout]]:
        rng = np.random.default_rng(self.seed)
        for batch, layout in self.task.batches(spans):
            cuts = np.sort(rng.integers(0, len(batch) + 1, 2))
            for at in np.split(rng.permutation(len(batch)), cuts):
                yield _take(batch, at), layout

    def located(self, error: BakeoffError) -> BakeoffError:
        return self.task.located(error)


def _take(batch: Batch, at: Ints) -> Batch:
    moved = np.full(len(batch), -1)
    moved[at] = np.arange(len(at))
    faults = [fault._replace(at=int(moved[fault.at])) for fault in batch.faults]
    columns = {name: column.take(at) for name, column in batch.columns.items()}
    return Batch(columns, batch.rows[at], batch.span, [f for f in faults if f.at >= 0])


def _digest(report: dict[str, Any]) -> str:
    return hashlib.sha256(report_bytes(report)).hexdigest()[:16]


def _differences(a: Any, b: Any, path: str) -> Iterator[str]:
    if isinstance(a, dict) and isinstance(b, dict) and list(a) == list(b):
        for key in a:
            yield from _differences(a[key], b[key], f"{path}.{key}")
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        for at, (left, right) in enumerate(zip(a, b, strict=True)):
            yield from _differences(left, right, f"{path}[{at}]")
    elif json.dumps(a) != json.dumps(b):
        yield f"{path}: {json.dumps(b):.200} against {json.dumps(a):.200}"
