"""The `stream-iforest` command. Each subcommand is `command` in the module of its name."""

import gc
import os
import sys
from importlib import import_module

import click

from stream_iforest.errors import ServiceError, UserError

COMMANDS = [
    "demo",
    "run",
    "backtest",
    "init",
    "check",
    "explain",
    "dashboard",
    "mute",
    "accept",
    "fit",
    "score",
    "compile",
]


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=Commands)
@click.version_option(package_name="stream-iforest")
def group() -> None:
    """Find the strange events in a Kafka topic or a file, and say why."""


def main() -> None:
    # Our matrices are small: more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(10_000)  # at the default, collections are a sixth of the start
    try:
        group()
    except Exception as raised:
        # Before 3.11.4, Python wraps an error raised in an `except*` block in a group.
        error, *others = raised.exceptions if isinstance(raised, ExceptionGroup) else [raised]
        if others or not isinstance(error, UserError | ServiceError | OSError):
            raise
        click.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, UserError) else 1)
    finally:
        gc.freeze()  # spares the exit a walk through numba's many objects
