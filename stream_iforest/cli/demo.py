"""`demo`: the main job, with nothing to set up."""

import os
import sys

import click

from stream_iforest.cli.dashboard import ADDRESS


@click.command("demo")
@click.option(
    "--seconds",
    type=click.IntRange(min=0),
    help="Stop after this many seconds of payments. By default, at Ctrl-C.",
)
def command(seconds: int | None) -> None:
    """Watch planted faults being caught, on an embedded broker."""
    click.echo("Starting an embedded broker and a stream of made-up payments.")

    import asyncio

    from rich.console import Console

    from stream_iforest.demo.show import Show

    asyncio.new_event_loop().run_until_complete(
        Show(Console(highlight=False)).run(ADDRESS, seconds)
    )
    sys.stdout.flush()
    os._exit(0)  # nothing is worth saving, and Python would wait for a kernel that is compiling
