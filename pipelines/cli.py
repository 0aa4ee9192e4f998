"""The `ssm-bakeoff` command."""

import gc
import logging
import signal
from importlib import import_module
from typing import Any

import click

from ssm_transforms.errors import BakeoffError

from .console import say
from .tuning import tune_process

_COMMANDS = {
    "run": ".commands",
    "live": ".live.command",
    "merge": ".commands",
    "check-shards": ".commands",
    "stamp": ".audit_commands",
    "anchor": ".audit_commands",
    "verify": ".audit_commands",
    "manifest": ".manifest_commands",
}
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(_COMMANDS[cmd_name], __package__)
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BakeoffError as error:
            say(f"Error: {error}")
            ctx.exit(2)
        except OSError as error:
            if not error.filename:
                raise
            say(f"Error: {error.filename}: {error.strerror}; check the path and its permissions")
            ctx.exit(2)
        except KeyboardInterrupt:
            say("Interrupted.")
            ctx.exit(_INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ssm-bakeoff")
def cli() -> None:
    """Turn logs of scored AI vendor decisions into a verdict that can be defended.

    Exit status: 0 done, 1 a requested check failed, 2 bad usage or input.
    """


def main() -> None:
    # Beam warns, as it is imported, of cloud libraries that most jobs never need.
    logging.basicConfig(level=logging.ERROR, format="%(message)s")
    logging.getLogger("ssm_transforms").setLevel(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files go
    tune_process()
    try:
        cli(prog_name="ssm-bakeoff")
    finally:
        gc.freeze()  # spares the exit a last collection
