"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def takes_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--config` and `--set`, and hand the command the result as `settings`."""

    @click.option("--config", type=click.Path(path_type=Path), help="A YAML file of settings.")
    @click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="One setting, with its value in YAML. May be repeated.",
    )
    @functools.wraps(command)
    def with_settings(config: Path | None, assignments: tuple[str, ...], **others: Any) -> None:
        from stream_iforest.settings.loading import load

        command(settings=load(config, assignments), **others)

    return with_settings
