"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_iforest.errors import UserError

if TYPE_CHECKING:
    from stream_iforest.settings import Settings

FILE = click.Path(dir_okay=False, path_type=Path)

takes_label = click.option(
    "--label", metavar="FIELD", help="A field that marks anomalies. It is not scored."
)


def takes_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--config`, `--set` and `--detector`, and hand the command the result as `settings`.

    Without `--config`, a command that was given a `--state` starts from the settings saved in it.
    A `--label` is left out of the scored fields.
    """

    @_settings_options
    @functools.wraps(command)
    def with_settings(
        config: Path | None, assignments: tuple[str, ...], detector: str | None, **others: Any
    ) -> None:
        from stream_iforest.settings.loading import load

        settings = load(config, assignments, _saved(config, others.get("state")), detector)
        if label := others.get("label"):
            settings = _without_label(settings, label)
        command(settings=settings, **others)

    return with_settings


def takes_detectors(command: Callable[..., None]) -> Callable[..., None]:
    """As `takes_settings`, for a command that works on a list of `detectors`: by default all."""

    @_settings_options
    @functools.wraps(command)
    def with_detectors(
        config: Path | None, assignments: tuple[str, ...], detector: str | None, **others: Any
    ) -> None:
        from stream_iforest.settings.loading import load_all

        saved = _saved(config, others.get("state"))
        command(detectors=load_all(config, assignments, saved, detector), **others)

    return with_detectors


def _settings_options(command: Callable[..., None]) -> Callable[..., None]:
    config = click.option(
        "--config", type=click.Path(path_type=Path), help="A YAML file of settings."
    )
    assignments = click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="One setting, with its value in YAML. May be repeated.",
    )
    detector = click.option("--detector", metavar="NAME", help="Picks one of `detectors`.")
    return config(assignments(detector(command)))


def _saved(config: Path | None, state: Path | None) -> "Settings | None":
    if config or not state:
        return None
    from stream_iforest.detector import Detector

    return Detector.load(state).settings


def _without_label(settings: "Settings", label: str) -> "Settings":
    """`settings` with `label` ignored. Raises `UserError` if another setting needs that field."""
    from msgspec import structs

    if label in (settings.input.time, *settings.entity_paths, *settings.window_paths):
        raise UserError(f'--label "{label}" is also the time, the entity or the field of a window')
    fields = settings.fields
    if isinstance(fields, dict):
        fields = {path: kind for path, kind in fields.items() if path != label}
    elif fields is not None:
        fields = [path for path in fields if path != label]
    if settings.fields and not fields:
        raise UserError(f'--label "{label}" leaves nothing in `fields` to score')
    ignore = list(dict.fromkeys([*settings.ignore, label]))
    return structs.replace(settings, fields=fields, ignore=ignore)
