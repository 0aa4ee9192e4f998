"""What the commands print, and the status that they exit with."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click

from ssm_transforms.core.settings import vendor_key
from ssm_transforms.errors import BakeoffError
from ssm_transforms.report.text import printable

Report = Mapping[str, Any]


def say(words: str) -> None:
    click.echo(printable(words), err=True)


def show(report: Report, as_json: bool) -> None:
    if as_json:
        from ssm_transforms.report.build import report_bytes

        click.echo(report_bytes(report), nl=False)
        return
    from rich.console import Console

    from ssm_transforms.report.terminal import render_terminal

    Console(width=None if sys.stdout.isatty() else 120).print(render_terminal(report))


def show_rejects(first: Sequence[Mapping[str, Any]], total: int, listed: bool) -> None:
    from ssm_transforms.ledger.rejects import as_error

    for reject in first:
        say(f"Rejected {as_error(reject)}")
    if total > len(first):
        where = "rejects.jsonl lists them" if listed else "pass --out to list them"
        say(f"...and {total - len(first):,} more; {where}.")


def command_line() -> str:
    """The command as typed, less Beam's options, which may hold credentials."""
    from ssm_transforms.ledger.formats.storage import without_credentials

    context = click.get_current_context()
    words = ["ssm-bakeoff", context.info_name or "", *context.meta["arguments"]]
    return without_credentials(shlex.join(words))


def conclude(report: Report, require_winner: str | None, gated: bool = False) -> None:
    """Exits 2 if too many rows were lost, and 1 if a requested check failed."""
    if report["quality"]["too_many_lost"]:
        raise _too_many_lost(report)
    groups, failures = report["groups"], []
    if require_winner is not None:
        winners = [vendor_key(group["winner"]) for group in groups if group["winner"]]
        won = winners.count(vendor_key(require_winner))
        if won < max(1, len(groups)):
            where = f"wins only {won} of {len(groups)} groups" if won else "does not win"
            failures.append(f"--require-winner: {require_winner} {where}.")
    gates = [group["no_worse"] for group in groups if group["no_worse"]]
    if failed := sum(not gate["passed"] for gate in gates):
        where = f" in {failed} of {len(gates)} groups" if len(gates) > 1 else ""
        failures.append(f"The gate failed{where}.")
    if gated and not groups:
        failures.append("The gate failed: no row was pooled.")
    for failure in failures:
        say(failure)
    if failures:
        raise click.exceptions.Exit(1)


def _too_many_lost(report: Report) -> BakeoffError:
    counts = {**report["quality"]["rejected_by_reason"]}
    counts |= {fate: report["rows"][fate] for fate in ("superseded", "late")}
    cause = max(counts, key=lambda name: counts[name])
    reused = "if ids are reused, pass --map item_id=COLUMN or --by COLUMN"
    remedies = {
        "superseded": reused,
        "conflict": reused,
        "off the scale": "pass --scale LOW:HIGH with the range of the scores",
        "unscored": "if they are failed calls, pass --map error=COLUMN; else score them",
        "late": "run the late rows too, or give `live` a longer --max-delay",
    }
    remedy = remedies.get(cause, "mend the rows that rejects.jsonl lists")
    problem = f"too many rows were lost to name a winner ({counts[cause]:,} {cause})"
    return BakeoffError(problem, f"{remedy}, or raise --max-rejected")
