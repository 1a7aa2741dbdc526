"""`mute`: keep a running detector from sending problems for a while."""

import secrets
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from stream_iforest.cli.logs import start_logging
from stream_iforest.cli.options import takes_settings
from stream_iforest.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from stream_iforest.settings import Settings
    from stream_iforest.summaries import Mute

LONGEST_DAYS = 366


@click.command("mute")
@click.option("--for", "span", metavar="SPAN", help="How long from now, such as 30m or 2h.")
@click.option("--field", metavar="FIELD", help="Only problems about this field, or `count`.")
@click.option(
    "--about", multiple=True, metavar="KEY=VALUE", help="Only this group. May be repeated."
)
@click.option("--list", "lists", is_flag=True, help="Show the mutes that are in force.")
@click.option("--cancel", metavar="ID", help="End a mute now.")
@takes_settings
def command(
    settings: "Settings",
    span: str | None,
    field: str | None,
    about: tuple[str, ...],
    lists: bool,
    cancel: str | None,
) -> None:
    """Have a running detector record problems without sending them, for a while."""
    if (span is not None) + lists + (cancel is not None) != 1:
        raise UserError("give one of --for SPAN, --list and --cancel ID")
    if span is None and (field is not None or about):
        raise UserError("--field and --about go with --for")

    import asyncio

    from stream_iforest.kafka import commands
    from stream_iforest.summaries import Mute

    start_logging()
    if span is not None:
        if field == "":
            raise UserError("--field needs the name of a field")
        now = time.time()
        mute = Mute(secrets.token_hex(4), now, now + _seconds(span), _group(about), field)
        for warning in unknown_keys(mute.about, settings):
            click.secho(f"WARNING: {warning}", err=True, fg="yellow")
        asyncio.run(commands.mute(settings, mute))
        click.echo(_line(mute))
    elif cancel is not None:
        asyncio.run(commands.cancel(settings, Mute, cancel))
        click.echo(f"mute {cancel} is cancelled")
    else:
        mutes = asyncio.run(commands.in_force(settings, Mute))
        click.echo("\n".join(map(_line, mutes)) or "no mute is in force", err=not mutes)


def unknown_keys(about: dict[str, str], settings: "Settings") -> list[str]:
    """Only warnings, as OTLP and line protocol bring entities that the settings do not name."""
    known = [*settings.entity_paths, *settings.rollup_paths]
    return [
        f'no rollup or entity is by "{key}", so this may mute nothing{did_you_mean(key, known)}'
        for key in about
        if key not in known
    ]


def _seconds(span: str) -> float:
    import msgspec

    from stream_iforest.settings.base import Span, seconds

    try:
        length = seconds(msgspec.convert(span, Span))
    except msgspec.ValidationError:
        raise UserError(f'--for "{span}" is not a span such as 30m, 2h or 1d') from None
    if length > LONGEST_DAYS * 86_400:
        raise UserError(f"--for takes up to {LONGEST_DAYS}d; use `ignore` or `rules` for longer")
    return length


def _group(about: tuple[str, ...]) -> dict[str, str]:
    group: dict[str, str] = {}
    for text in about:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise UserError(f'--about "{text}" is not KEY=VALUE, such as service=search')
        if group.setdefault(key, value) != value:
            raise UserError(f'--about names "{key}" twice; make one mute for each value')
    return group


def _line(mute: "Mute") -> str:
    from stream_iforest.pages import printable

    scope = [f"field {mute.field}"] if mute.field else []
    scope += [f"{key}={value}" for key, value in mute.about.items()]
    until = datetime.fromtimestamp(mute.end, UTC)
    text = f"{mute.id}  until {until:%Y-%m-%dT%H:%M:%SZ}  {', '.join(scope) or 'every problem'}"
    return printable(text, 1000)
