"""What the settings say about a path, whatever its values are."""

from stream_iforest.decode.telemetry import MARKS, TIME
from stream_iforest.fields import reasons
from stream_iforest.paths import is_within
from stream_iforest.settings import Settings


def is_wanted(path: str, settings: Settings) -> bool:
    """Whether `fields` is unset, or covers the path."""
    return settings.fields is None or is_within(path, settings.fields)


def exclusion(path: str, settings: Settings) -> str | None:
    """Why a path that is wanted is still not scored. `fields` overrides all of these."""
    if settings.fields is not None:
        return None
    if path == TIME or is_within(path, settings.input.time_paths):
        return reasons.EVENT_TIME
    if path in settings.entity_paths:
        return reasons.ENTITY
    if path in MARKS:
        return reasons.FORMAT_MARK
    return reasons.IGNORED if is_within(path, settings.ignore) else None


def is_named(path: str, settings: Settings) -> bool:
    """Whether `fields`, `entity` or a window has this very path."""
    named = settings.fields or (), settings.entity_paths, settings.window_paths
    return any(path in paths for paths in named)


def is_used(path: str, settings: Settings) -> bool:
    """Whether the detector may need the values at a path."""
    return is_named(path, settings) or (is_wanted(path, settings) and not exclusion(path, settings))
