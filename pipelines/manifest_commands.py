"""The `manifest` commands."""

import json

import click

from ssm_transforms.core.manifest import DEFAULTS, differences, parse_scale
from ssm_transforms.errors import BakeoffError
from ssm_transforms.ledger.manifests import load_manifest
from ssm_transforms.report.text import printable

from .outputs import writing


@click.group()
def manifest() -> None:
    """Write, hash and compare manifests."""


@manifest.command()
@click.argument("file", required=False)
@click.option("--traffic", type=click.Choice(["shadow_traffic", "frozen_eval_set"]))
def init(file: str | None, traffic: str | None) -> None:
    """Write the default manifest to a new FILE, or print it."""
    text = json.dumps(DEFAULTS | ({"traffic": traffic} if traffic else {}), indent=2)
    if file is None:
        click.echo(text)
        return
    with writing(file):
        try:
            with click.open_file(file, "x") as stream:
                stream.write(f"{text}\n")
        except FileExistsError:
            raise BakeoffError("already exists", "name a new file", file) from None


@manifest.command("hash")
@click.argument("file")
@click.option("--scale", metavar="LOW:HIGH", help="Hash it as a run with this --scale does.")
def hash_command(file: str, scale: str | None) -> None:
    """Print a manifest's knobs_hash."""
    click.echo(load_manifest(file).with_scale(parse_scale(scale) if scale else None).hash)


@manifest.command()
@click.argument("first")
@click.argument("second")
def diff(first: str, second: str) -> None:
    """List the knobs in which two manifests differ, and exit 1 if there are any."""
    found = list(differences(load_manifest(first).document, load_manifest(second).document))
    for knob, left, right in found:
        click.echo(printable(f"{knob}: {left} -> {right}"))
    if found:
        raise click.exceptions.Exit(1)
    click.echo("The manifests are the same.")
