"""The commands `stamp`, `anchor` and `verify`."""

import json
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import click

from ssm_transforms.core.settings import Settings
from ssm_transforms.errors import BakeoffError
from ssm_transforms.report.text import count, printable

from .console import say
from .options import column_options
from .outputs import published

if TYPE_CHECKING:
    from ssm_transforms.ledger.layout import Reading


class _LocalFile(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if "://" in str(value):
            self.fail("takes a local file, not a URL.", param, ctx)
        return super().convert(value, param, ctx)


_FILE = _LocalFile(dir_okay=False, path_type=Path)


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option(
    "--out", required=True, type=_FILE, metavar="LEDGER", help="Its suffix is its format."
)
@column_options
@click.option("--no-scores", is_flag=True, help="The logs hold overlays and errors alone.")
@click.option(
    "--time", "moment", metavar="ISO_8601|now", help="For rows with no time.  [default: 1970-01-01]"
)
@click.option("--rejects", type=_FILE, help="List invalid rows here and go on without them.")
def stamp(
    logs: Sequence[str],
    out: Path,
    reading: "Reading",
    no_scores: bool,
    moment: str | None,
    rejects: Path | None,
) -> None:
    """Write a complete, stamped ledger from existing logs.

    LEDGER ends in .jsonl, .csv, .tsv, .avro or .parquet. NAME=LOG labels a log with a vendor.
    """
    from ssm_transforms.ledger.audit.sinks import sink_for
    from ssm_transforms.ledger.audit.stamper import Stamper
    from ssm_transforms.ledger.audit.stamps import unix_seconds
    from ssm_transforms.ledger.inputs import Inputs

    sink_for(str(out))
    time_s = None if moment is None else unix_seconds(time.time() if moment == "now" else moment)
    reading = replace(reading, settings=Settings(scored=not no_scores))
    inputs = Inputs.find(logs, reading)
    _check_replaceable([out, rejects] if rejects else [out], inputs.files)
    with ExitStack() as stack:
        ledger = stack.enter_context(published(str(out)))
        listed = stack.enter_context(published(str(rejects))) if rejects else None
        spool = stack.enter_context(TemporaryFile(dir=out.parent))
        stamper = Stamper(reading, time_s, spool, listed)
        stamper.read(inputs)
        stamped = stamper.write(ledger, str(out))
    for note in stamped.notes:
        say(f"Note: {note}")
    _print(f"Stamped {count(stamped.rows, 'row')} into {out}")


@click.command()
@click.argument("ledgers", metavar="LEDGER...", nargs=-1, required=True)
@click.option(
    "--date",
    "days",
    multiple=True,
    type=click.DateTime(["%Y-%m-%d"]),
    help="Only this UTC day, even if it is empty. Repeatable.",
)
def anchor(ledgers: Sequence[str], days: Sequence[datetime]) -> None:
    """Print each day's anchor as JSON, for you to publish."""
    from ssm_transforms.ledger.audit.anchors import anchor_of, daily_anchors
    from ssm_transforms.ledger.audit.verify import read_stamps

    found = daily_anchors(chain.from_iterable(map(read_stamps, _files(ledgers))))
    dates = sorted({day.date().isoformat() for day in days} or found)
    if not dates:
        raise BakeoffError("the ledgers hold no rows", "pass --date to anchor an empty day")
    click.echo(json.dumps([found.get(day, anchor_of(day))._asdict() for day in dates], indent=2))


@click.command()
@click.argument("ledgers", metavar="LEDGER...", nargs=-1, required=True)
@click.option(
    "--anchor", "anchors", multiple=True, type=_FILE, help="What `anchor` printed. Repeatable."
)
@click.option("--manifest", "manifests", metavar="[HASH=]FILE", multiple=True, help="As for `run`.")
@click.option("--reordered", is_flag=True, help="The rows were sorted or split: skip the chain.")
def verify(
    ledgers: Sequence[str], anchors: Sequence[Path], manifests: Sequence[str], reordered: bool
) -> None:
    """Check stamps, chain and stored columns.

    Names the first bad row of each file, and exits 1.
    """
    from ssm_transforms.ledger.audit.anchors import anchor_failures, daily_anchors, load_anchors
    from ssm_transforms.ledger.audit.verify import Verification
    from ssm_transforms.ledger.manifests import load_manifests

    claimed = [each for path in anchors for each in load_anchors(path)]
    known = load_manifests(manifests)
    checks = [Verification(path, known, chained=not reordered) for path in _files(ledgers)]
    stamps = chain.from_iterable(check.run() for check in checks)
    found = daily_anchors(batch for batch in stamps if claimed)
    if not any(check.rows or check.failure for check in checks) and not claimed:
        raise BakeoffError("the ledgers hold no rows", "check the paths")
    for check in checks:
        passed = f"ok {check.path}: {count(check.rows, 'row')}"
        _print(f"FAILED {check.failure}" if check.failure else passed)
    if any(check.failure for check in checks):
        if claimed:
            _print("The anchors were not checked.")
        raise click.exceptions.Exit(1)
    if failures := list(anchor_failures(claimed, found)):
        for failure in failures:
            _print(f"FAILED anchor {failure}")
        raise click.exceptions.Exit(1)

    _print("Digests, clock fields, stored columns and manifest hashes are right.")
    _print("The chain was not checked." if reordered else "Each file is one unbroken chain.")
    if fractions := sum(check.fractions for check in checks):
        _print(f"No stamp covers the fraction of a second in {count(fractions, 'row')}.")
    dates = {each.date for each in claimed}
    if not dates:
        _print("No anchor was given, so a ledger that was cut short or stamped again would pass.")
        return
    _print(f"The anchors of {count(len(dates), 'day')} match.")
    if bare := sorted(found.keys() - dates):
        _print(f"No anchor covers {', '.join(bare)}.")


def _files(ledgers: Iterable[str]) -> list[str]:
    """Each file once, so that naming one twice does not double a day's count."""
    from ssm_transforms.ledger.formats import find_files

    return list(
        {Path(path).resolve(): path for log in ledgers for path in find_files(log)}.values()
    )


def _check_replaceable(outputs: Iterable[Path], inputs: Iterable[str]) -> None:
    from ssm_transforms.ledger.audit.chain_file import lock

    taken = {Path(path).resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in taken:
            problem = "is also an input, or the other output"
            raise BakeoffError(problem, "write to a new file, outside the logs", str(path))
        taken.add(path.resolve())
        if path.is_file():
            with path.open("rb") as file:
                lock(file, path)


def _print(line: str) -> None:
    from ssm_transforms.ledger.formats.storage import without_credentials

    click.echo(printable(without_credentials(line)))
