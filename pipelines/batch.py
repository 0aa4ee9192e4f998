"""The batch bake-off: logs in, a state and the rejected rows out, through one Beam pipeline."""

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ssm_transforms.core.settings import Rules, Settings
from ssm_transforms.core.state import State
from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.formats.storage import open_bytes
from ssm_transforms.ledger.inputs import Inputs
from ssm_transforms.ledger.rejects import json_lines
from ssm_transforms.ledger.state_file import state_from_bytes, state_to_bytes
from ssm_transforms.report.build import build_report

from .outputs import create, files_in, publishing, remove_folder, temporary_folder, writing
from .results import RunRecord, write_results
from .runners import DIRECT, open_pipeline


@dataclass(frozen=True)
class Execution:
    """Where a job runs. It changes nothing in the results."""

    threads: int
    runner: str = DIRECT
    beam_args: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    state: State
    state_bytes: bytes
    rejects: Iterator[pa.Table]  # with file, row, column, value and reason


def bake_off(
    inputs: Inputs,
    settings: Settings,
    rules: Rules,
    execution: Execution,
    out: str | None,
    record: RunRecord,
    on_rejects: Callable[[pa.Table], object],
) -> dict[str, Any]:
    """The report. With `out`, all the outputs are published there."""
    with ExitStack() as stack:
        draft = stack.enter_context(publishing(out)) if out else None
        outcome = stack.enter_context(run_batch(inputs, settings, execution, out))
        record.facts |= {"runner": execution.runner, "threads": execution.threads}
        record.lap("pooling")
        report = build_report(outcome.state, rules)
        listing = draft and stack.enter_context(draft.open("rejects.jsonl"))
        for rejects in outcome.rejects:
            on_rejects(rejects)
            if listing:
                listing.write(json_lines(rejects))
        if draft:
            write_results(draft, report, outcome.state_bytes, inputs.files, record)
    return report


@contextmanager
def run_batch(
    inputs: Inputs, settings: Settings, execution: Execution, out: str | None = None
) -> Iterator[Outcome]:
    """Runs the pipeline. The rejects can be read until the block is left."""
    if not inputs.pieces:
        raise _empty(inputs)
    with ExitStack() as stack:
        temporary = stack.enter_context(temporary_folder())
        with open_pipeline(execution.runner, execution.beam_args, paths=inputs.files) as pipeline:
            staging = temporary
            if execution.runner != DIRECT and (shared := _shared_folder(pipeline, out)):
                staging = f"{shared.rstrip('/')}/.staging-{uuid.uuid4().hex}"
                stack.callback(remove_folder, staging)
            _build(pipeline, inputs, settings, execution, temporary, staging)
        staged = {path.rpartition("/")[2]: path for path in files_in(staging)}
        if "state" not in staged:
            raise BakeoffError(
                "the workers' results did not arrive",
                "give --out, or `-- --temp_location`, a URL that the workers can reach",
            )
        state_bytes = _read(staged["state"])
        state = state_from_bytes(state_bytes)
        if not state.outcomes:
            raise _empty(inputs)
        yield Outcome(state, state_bytes, _rejects(inputs, staged))


def _build(
    pipeline: Any,
    inputs: Inputs,
    settings: Settings,
    execution: Execution,
    spill: str,
    staging: str,
) -> None:
    import apache_beam as beam

    from ssm_transforms.beam.shuffle import Shuffle
    from ssm_transforms.beam.transforms import PoolSources

    if execution.runner == DIRECT:
        # The in-process runner has one worker, so one element holds the work of all its threads.
        work = [inputs.tasks()]
        pool = PoolSources(settings, Shuffle.spilling(inputs.rows, spill), execution.threads)
    else:
        work = [[task] for task in inputs.tasks()]
        pool = PoolSources(settings, Shuffle.by_value(inputs.rows))
    create_tasks = beam.Create(work, reshuffle=len(work) > 1).with_output_types(Any)
    pooled = pipeline | "Tasks" >> create_tasks | "Pool" >> pool
    _ = pooled.state | "WriteState" >> beam.Map(_write_state, staging)
    _ = pooled.rejects | "WriteRejects" >> beam.Map(_write_rejects, staging)
    _ = pooled.spans | "WriteSpans" >> beam.Map(_write_spans, staging)


# A staged file's name follows from its content, so a retried bundle replaces its own files.
def _write_state(state: State, staging: str) -> None:
    _write(staging, "state", state_to_bytes(state))


def _write_rejects(rejects: pa.Table, staging: str) -> None:
    stream = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(stream, rejects.schema, options=options) as writer:
        writer.write_table(rejects)
    _write(staging, f"rejects-{rejects['place'][0].as_py():016x}", stream.getvalue().to_pybytes())


def _write_spans(spans: dict[int, int], staging: str) -> None:
    if spans:
        _write(staging, f"spans-{min(spans)}", json.dumps(list(spans.items())).encode())


def _write(staging: str, name: str, content: bytes) -> None:
    with writing(staging), create(f"{staging}/{name}") as file:
        file.write(content)


def _read(path: str) -> bytes:
    with open_bytes(path) as file:
        return file.read()


def _rejects(inputs: Inputs, staged: dict[str, str]) -> Iterator[pa.Table]:
    def each(kind: str) -> Iterator[bytes]:
        return (_read(path) for name, path in staged.items() if name.startswith(kind))

    locator = None
    for content in each("rejects-"):
        locator = locator or inputs.locator(dict(s for c in each("spans-") for s in json.loads(c)))
        yield locator.locate(pa.ipc.open_stream(content).read_all())


def _shared_folder(pipeline: Any, out: str | None) -> str | None:
    """A URL for workers on other machines. Without one, they must share this one's disk."""
    from apache_beam.options.pipeline_options import GoogleCloudOptions, TestOptions

    if pipeline.options.view_as(TestOptions).dry_run:
        return None
    folders = (pipeline.options.view_as(GoogleCloudOptions).temp_location, out)
    return next((str(folder) for folder in folders if folder and "://" in folder), None)


def _empty(inputs: Inputs) -> BakeoffError:
    file = inputs.files[0] if len(inputs.files) == 1 else None
    return BakeoffError("the input holds no rows", "name a log with at least one decision", file)
