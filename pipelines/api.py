"""The bake-off as a Python call."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ssm_transforms.core.settings import NoWorse, Rules
from ssm_transforms.ledger.inputs import Inputs
from ssm_transforms.ledger.layout import Reading
from ssm_transforms.ledger.rejects import LOCATED
from ssm_transforms.report import outline
from ssm_transforms.report.build import report_bytes
from ssm_transforms.threads import default_threads

from .batch import Execution, bake_off
from .frames import frame_log
from .results import RunRecord
from .runners import DIRECT, configure_file_systems
from .shards import shard_passes


class Report(Mapping[str, Any]):
    """The content of report.json, which also renders itself in a notebook."""

    def __init__(self, content: Mapping[str, Any], rejects: pa.Table) -> None:
        self._content = content
        self.rejects = rejects  # file, row, column, value and reason

    @property
    def winner(self) -> str | None:
        """The winner over all windows and slices."""
        parts = outline.parts(self)
        winner: str | None = parts[0].whole["winner"] if len(parts) == 1 else None
        return winner

    @property
    def verdict(self) -> str:
        return outline.headline(self)

    def to_json(self) -> str:
        return report_bytes(self._content).decode()

    def to_html(self) -> str:
        from ssm_transforms.report.html import render_html

        return render_html(self._content)

    def to_markdown(self) -> str:
        from ssm_transforms.report.markdown import render_markdown

        return render_markdown(self._content)

    def _repr_html_(self) -> str:
        from ssm_transforms.report.html import render_notebook

        return render_notebook(self._content)

    def __repr__(self) -> str:
        return f"<Report {self.verdict!r}>"

    def __getitem__(self, key: str) -> Any:
        return self._content[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._content)

    def __len__(self) -> int:
        return len(self._content)


def bakeoff(
    source: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    sequential: bool = False,
    max_rejected: float = Rules.max_rejected,
    no_worse: NoWorse | None = None,
    threads: int | None = None,
    runner: str = DIRECT,
    beam_args: Sequence[str] = (),
    **options: Any,
) -> Report:
    """Runs `ssm-bakeoff run` on a path, a list of them, or a pandas, Polars or Arrow table.

    `options` are map, scale, manifest, overlay, by, window, ungated, no_scores and scorer.
    Bad input raises BakeoffError.
    """
    configure_file_systems(beam_args, runner)
    reading, rules = Reading.of(**options), Rules(sequential, max_rejected, no_worse)
    execution = Execution(threads or default_threads(), runner, beam_args)
    folder, rejects = None if out is None else os.fspath(out), [LOCATED.empty_table()]
    with _inputs(source, reading, execution) as inputs:
        record, settings = RunRecord(None), reading.settings
        report = bake_off(inputs, settings, rules, execution, folder, record, rejects.append)
    return Report(report, pa.concat_tables(rejects))


def assert_shards_agree(source: Any, *, passes: int = 3, seed: int = 0, **options: Any) -> None:
    """`ssm-bakeoff check-shards` for a test suite: AssertionError at the first difference."""
    __tracebackhide__ = True
    reading, threads = Reading.of(**options), default_threads()
    with _inputs(source, reading, Execution(threads)) as inputs:
        list(shard_passes(inputs, reading.settings, passes, seed, threads))


@contextmanager
def _inputs(source: Any, reading: Reading, execution: Execution) -> Iterator[Inputs]:
    paths = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        yield Inputs.find(map(os.fspath, paths), reading, execution.threads)
        return
    with frame_log(source, reading.wanted, execution.runner == DIRECT) as log:
        yield Inputs.of([(log, None)], reading)
