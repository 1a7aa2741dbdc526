"""`dashboard`: the live page."""

import contextlib
import os
import signal
from typing import TYPE_CHECKING, TextIO

import click

from stream_iforest.cli.logs import start_logging
from stream_iforest.cli.options import takes_detectors
from stream_iforest.errors import UserError

if TYPE_CHECKING:
    from stream_iforest.settings import Settings

ADDRESS = "127.0.0.1:8464"
_LOCATING = "name", "kafka.bootstrap_servers", "input.topic", "alerts.problem_topic"


@click.command("dashboard")
@click.option("--listen", default=ADDRESS, show_default=True, metavar="HOST:PORT")
@click.option(
    "--token-file",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    help="Holds the token that viewers must give. Or set STREAM_IFOREST_DASHBOARD_TOKEN.",
)
@takes_detectors
def command(detectors: "list[Settings]", listen: str, token_file: TextIO | None) -> None:
    """Serve a live page of problems and alerts.

    It reads the output topics, so it covers every instance and every detector. Anywhere but on
    loopback it needs a token.
    """
    import asyncio

    from stream_iforest.kafka.readers.follow import follow
    from stream_iforest.kafka.wire.topics import check_names
    from stream_iforest.observe.dashboard.board import Board
    from stream_iforest.observe.dashboard.server import TOKEN_VARIABLE, serving
    from stream_iforest.pages.problems import Invocation

    for settings in detectors:
        check_names(settings)
    start_logging(service=True)
    token = token_file.read() if token_file else os.environ.get(TOKEN_VARIABLE, "")
    if (token_file or token) and not token.strip():
        origin = f"--token-file {token_file.name}" if token_file else TOKEN_VARIABLE
        raise UserError(f"{origin} is blank; it needs a token, or leave it out on loopback")

    async def serve() -> None:
        boards = [Board(each.detector_name, Invocation(_options_for(each))) for each in detectors]
        watched = list(dict.fromkeys(each.topic for each in detectors))
        title = f"{len(watched)} topics" if watched[3:] else ", ".join(watched)
        async with serving(boards, title, listen, token.strip()) as url:
            click.echo(f"Dashboard: {url}")
            await asyncio.gather(*map(follow, detectors, boards))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve())


def _options_for(settings: "Settings") -> list[str]:
    """This command's own options that lead another to the detector, without any secret."""
    given = click.get_current_context().params
    options = [f"--config={given['config']}"] if given["config"] else []
    for assignment in given["assignments"]:
        if assignment.partition("=")[0].strip() in _LOCATING:
            options.append(f"--set={assignment}")
    return options + [f"--detector={settings.name}"] * bool(settings.name and given["config"])
