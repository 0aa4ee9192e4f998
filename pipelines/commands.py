"""The commands `run`, `merge` and `check-shards`."""

import json
import platform
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, Any

import click

from ssm_transforms.core.settings import Rules
from ssm_transforms.core.windows import iso_utc, parse_window
from ssm_transforms.errors import BakeoffError
from ssm_transforms.threads import default_threads

from . import console, options
from .outputs import publishing, report_files
from .runners import configure_file_systems

if TYPE_CHECKING:
    from ssm_transforms.ledger.layout import Reading

_REJECTS_SHOWN = 3
logs_argument = click.argument("logs", metavar="[NAME=]LOG...", nargs=-1, required=True)


@click.command(cls=options.BeamCommand)
@logs_argument
@options.out_option
@options.reading_options()
@options.rules_options()
@options.require_winner_option
@options.json_option
@options.threads_option
@options.runner_option
def run(
    logs: Sequence[str],
    out: str | None,
    reading: "Reading",
    rules: Rules,
    require_winner: str | None,
    as_json: bool,
    threads: int | None,
    runner: str,
    beam_args: Sequence[str],
) -> None:
    """Rank the vendors in logs, and say whether the lead is real.

    A LOG is a file, folder, glob or URL. NAME=LOG labels its rows with a vendor.
    """
    from ssm_transforms.ledger.inputs import Inputs

    from .batch import Execution, run_batch

    started, execution = time.time(), Execution(threads or default_threads(), runner, beam_args)
    inputs = Inputs.find(logs, reading, execution.threads)
    with ExitStack() as stack:
        draft = stack.enter_context(publishing(out)) if out else None
        with console.progress_bar(inputs.rows):
            outcome = stack.enter_context(run_batch(inputs, reading.settings, execution, out))
        pooled = time.time()
        from ssm_transforms.report.build import build_report

        report = build_report(outcome.state, rules)
        with ExitStack() as files:
            rejects = draft and files.enter_context(draft.open("rejects.jsonl"))
            _list_rejects(outcome.rejects, rejects, report["rows"]["rejected"])
        if draft:
            draft.write({"state.avro": outcome.state_bytes})
            draft.write(report_files(report, console.command_line()))
            facts = {"runner": runner, "threads": execution.threads}
            draft.write({"run.json": _run_json(inputs.files, started, pooled, facts)})
    _finish(report, out, as_json, require_winner)


@click.command(cls=options.BeamCommand)
@click.argument("states", metavar="STATE...", nargs=-1, required=True)
@options.out_option
@options.window_option("all")
@options.rules_options()
@options.require_winner_option
@options.json_option
def merge(
    states: Sequence[str],
    out: str | None,
    window: str,
    rules: Rules,
    require_winner: str | None,
    as_json: bool,
    beam_args: Sequence[str],
) -> None:
    """Merge the states of separate runs, and roll windows up.

    A STATE is a state.avro, the output folder of a run, a folder of states, a glob or a URL.
    """
    from ssm_transforms.core.merging import merge_stored
    from ssm_transforms.ledger.state_file import find_states, read_sealed, state_to_bytes
    from ssm_transforms.report.build import build_report

    started = time.time()
    configure_file_systems(beam_args)
    paths = [path for spec in states for path in find_states(spec)]
    merged = merge_stored(((path, *read_sealed(path)) for path in paths), parse_window(window))
    pooled, report = time.time(), build_report(merged.state, rules)
    if len(paths) > 1 and (caught := merged.smallest_overlap_caught) > 1:
        console.say(
            f"No overlap found. The check is a sample: it catches {caught:,} or more shared "
            "decisions or split requests with 95% probability."
        )
    if len(paths) > 1 and any(
        pool.sums.anonymous
        for group in merged.state.groups.values()
        for pool in group.pools.values()
    ):
        console.say("Some rows have no req_id: for those, only identical states can be caught.")
    if out:
        with publishing(out) as draft:
            draft.write({"state.avro": state_to_bytes(merged.state)})
            draft.write(report_files(report, console.command_line()))
            facts = {"smallest_overlap_caught": merged.smallest_overlap_caught}
            draft.write({"run.json": _run_json(paths, started, pooled, facts)})
    _finish(report, out, as_json, require_winner)


@click.command("check-shards")
@logs_argument
@options.reading_options()
@click.option("--passes", type=click.IntRange(1), default=3, help="Shuffled passes.  [default: 3]")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the shuffles.")
@options.threads_option
def check_shards(
    logs: Sequence[str], reading: "Reading", passes: int, seed: int, threads: int | None
) -> None:
    """Show that row order and sharding change no bit of the results."""
    from .shards import ShardMismatch, shard_passes

    try:
        for line in shard_passes(logs, reading, passes, seed, threads or default_threads()):
            click.echo(line)
    except ShardMismatch as mismatch:
        console.say(str(mismatch))
        raise click.exceptions.Exit(1) from None
    click.echo("All passes are identical.")


def _list_rejects(tables: Iterable[Any], file: IO[bytes] | None, total: int) -> None:
    from ssm_transforms.ledger.rejects import json_lines

    shown = 0
    for table in tables:
        for reject in table.slice(0, _REJECTS_SHOWN - shown).to_pylist():
            value = "" if reject["value"] is None else f"{reject['value']!r}: "
            place = reject["file"], reject["row"], reject["column"]
            console.say(f"Rejected {BakeoffError(value + reject['reason'], None, *place)}")
            shown += 1
        if file:
            file.write(json_lines(table))
        elif shown == _REJECTS_SHOWN:
            break
    if total > shown:
        where = "rejects.jsonl lists them" if file else "pass --out to list them"
        console.say(f"...and {total - shown:,} more; {where}.")


def _run_json(files: Sequence[str], started: float, pooled: float, facts: dict[str, Any]) -> bytes:
    from importlib.metadata import version

    from ssm_transforms.ledger.inputs import without_credentials

    packages = ("ssm-bakeoff", "apache-beam", "numpy", "pyarrow", "scipy")
    document = {
        "command": console.command_line(),
        "inputs": list(map(without_credentials, files)),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        **facts,
        "started": iso_utc(int(started)),
        "seconds": {
            "pooling": round(pooled - started, 3),
            "total": round(time.time() - started, 3),
        },
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def _finish(report: console.Report, out: str | None, as_json: bool, winner: str | None) -> None:
    console.show(report, as_json)
    if out and not as_json:
        console.say(f"Full report: {out.rstrip('/')}/report.html")
    console.conclude(report, winner)
