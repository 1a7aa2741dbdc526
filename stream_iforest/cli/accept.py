"""`accept`: tell a running detector that a problem is fine."""

from typing import TYPE_CHECKING

import click

from stream_iforest.cli.logs import start_logging
from stream_iforest.cli.options import takes_settings
from stream_iforest.errors import UserError

if TYPE_CHECKING:
    from stream_iforest.settings import Settings


@click.command("accept")
@click.argument("problem_id", required=False)
@click.option("--list", "lists", is_flag=True, help="Show the problems that have been accepted.")
@click.option("--cancel", metavar="ID", help="Undo the acceptance of this problem.")
@takes_settings
def command(settings: "Settings", problem_id: str | None, lists: bool, cancel: str | None) -> None:
    """Close a problem as harmless. The same change opens none again, unless it is much larger."""
    if (problem_id is not None) + lists + (cancel is not None) != 1:
        raise UserError("give one of PROBLEM_ID, --list and --cancel ID")

    import asyncio

    from stream_iforest.kafka import commands
    from stream_iforest.pages import printable
    from stream_iforest.summaries import Accept

    start_logging()
    if cancel is not None:
        asyncio.run(commands.cancel(settings, Accept, cancel))
        click.echo(f"problem {cancel} is no longer accepted")
        return
    if problem_id is not None:
        accepted = [asyncio.run(commands.accept(settings, problem_id))]
    else:
        accepted = asyncio.run(commands.in_force(settings, Accept))
    lines = [printable(f"{each.id}  accepted  {each.summary}", 1000) for each in accepted]
    click.echo("\n".join(lines) or "no problem has been accepted", err=not lines)
