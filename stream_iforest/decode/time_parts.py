"""Event time from several values: a date and a time of day, or the year, month, day and so on."""

from typing import Any

import numpy as np

from stream_iforest.decode.columns import packed, times_from_texts
from stream_iforest.decode.objects import each_original
from stream_iforest.decode.scalars.times import DATE_STYLES
from stream_iforest.paths import value_at
from stream_iforest.records import Events, Floats
from stream_iforest.settings.input import InputSettings

_MOST_NUMBERS = 7  # the last is nanoseconds, as Java writes them


def joined_times(events: Events, settings: InputSettings) -> Floats:
    """The times of events whose `input.time` is a list of paths, one of which may hold a list."""
    paths = settings.time_paths
    texts = [joined_text(event, paths).encode(errors="replace") for event in each_original(events)]
    return times_from_texts(*packed(texts), DATE_STYLES[settings.dates]) if texts else np.empty(0)


def joined_text(event: Any, paths: list[str]) -> str:
    """The parts of an event's time as one text, which is empty if a part is missing."""
    parts = [value_at(event, path) for path in paths]
    if parts == [None]:
        items = (value_at(event, f"{paths[0]}.{index}") for index in range(_MOST_NUMBERS))
        parts = [item for item in items if item is not None]
    if None in parts:
        return ""
    texts = [str(part).strip(" []") for part in parts]
    if len(texts) >= 3 and all(text.isdigit() for text in texts):
        year, month, day, hour, minute, second, nanos = [*texts, "0", "0", "0", "0"][:_MOST_NUMBERS]
        return f"{year}-{month}-{day} {hour}:{minute}:{second}.{nanos:0>9}"
    # A typed date can come with a midnight of its own.
    return " ".join(text.partition("T00:00:00")[0] for text in texts)
