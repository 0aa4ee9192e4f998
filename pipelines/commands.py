"""The commands `run`, `merge` and `check-shards`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from ssm_transforms.core.settings import Rules
from ssm_transforms.core.windows import parse_window
from ssm_transforms.threads import default_threads

from . import console, options
from .outputs import publishing
from .progress_bar import progress_bar
from .results import RunRecord, write_results
from .runners import configure_file_systems

if TYPE_CHECKING:
    from ssm_transforms.core.state import State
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

    from .batch import Execution, bake_off

    record = RunRecord(console.command_line())
    execution = Execution(threads or default_threads(), runner, beam_args)
    inputs = Inputs.find(logs, reading, execution.threads)
    first_rejects: list[dict[str, Any]] = []

    def keep_first(rejects: Any) -> None:
        first_rejects.extend(rejects.slice(0, _REJECTS_SHOWN - len(first_rejects)).to_pylist())

    with progress_bar(inputs.rows):
        report = bake_off(inputs, reading.settings, rules, execution, out, record, keep_first)
    console.show_rejects(first_rejects, report["rows"]["rejected"], listed=bool(out))
    _finish(report, out, as_json, require_winner, rules)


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
    from ssm_transforms.ledger.formats.files import find_states
    from ssm_transforms.ledger.state_file import read_state, state_to_bytes
    from ssm_transforms.report.build import build_report

    record = RunRecord(console.command_line())
    configure_file_systems(beam_args)
    paths = [path for spec in states for path in find_states(spec)]
    merged = merge_stored(((path, *read_state(path)) for path in paths), parse_window(window))
    record.lap("merging")
    report = build_report(merged.state, rules)
    caught = merged.smallest_overlap_caught
    if len(paths) > 1:
        for caveat in _overlap_caveats(merged.state, caught):
            console.say(caveat)
    if out:
        with publishing(out) as draft:
            record.facts |= {"runner": None, "smallest_overlap_caught": caught}
            # An earlier run's list would otherwise pass for this one's.
            draft.write({"rejects.jsonl": b""})
            write_results(draft, report, state_to_bytes(merged.state), paths, record)
    _finish(report, out, as_json, require_winner, rules)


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
    from ssm_transforms.ledger.inputs import Inputs

    from .shards import ShardMismatch, shard_passes

    threads = threads or default_threads()
    inputs = Inputs.find(logs, reading, threads)
    try:
        for line in shard_passes(inputs, reading.settings, passes, seed, threads):
            click.echo(line)
    except ShardMismatch as mismatch:
        console.say(str(mismatch))
        raise click.exceptions.Exit(1) from None
    click.echo("All passes are identical.")


def _overlap_caveats(state: "State", caught: int) -> Iterator[str]:
    """What `merge` may have missed. What it found is an error, or a note in the report."""
    if caught > 1:
        unseen, sought = "overlap", "shared decisions or split requests"
        if "requests_split" in state.flags:
            unseen, sought = "shared decision", "of them"
        yield (
            f"No {unseen} found. The check is a sample: it catches {caught:,} or more {sought} "
            "with 95% probability."
        )
    if any(pool.sums.anonymous for group in state.groups.values() for pool in group.pools.values()):
        yield "Some rows have no req_id: for those, only identical states can be caught."


def _finish(
    report: console.Report, out: str | None, as_json: bool, winner: str | None, rules: Rules
) -> None:
    console.show(report, as_json)
    if out and not as_json:
        console.say(f"Full report: {out.rstrip('/')}/report.html")
    console.conclude(report, winner, gated=rules.no_worse is not None)
