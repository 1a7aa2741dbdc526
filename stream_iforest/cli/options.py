"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def takes_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--config` and `--set`, and hand the command the result as `settings`.

    Without `--config`, a command that was given a `--state` starts from the settings saved in it.
    """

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

        saved = None
        if (state := others.get("state")) and not config:
            from stream_iforest.detector import Detector

            saved = Detector.load(state).settings
        command(settings=load(config, assignments, saved), **others)

    return with_settings
