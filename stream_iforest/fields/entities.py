"""An event's entity: its key, and the one that OTLP and line protocol bring with them."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from stream_iforest.decode.telemetry import SERIES, SIGNAL
from stream_iforest.keys import NO_KEY, keys_of
from stream_iforest.records import MISSING, TEXT, UNUSABLE, Cells, Codes

_OF_SIGNALS = {"span": ["service.name", "name"], "log": ["service.name"]}


def entity_keys(cells: Cells, columns: Iterable[int]) -> Codes:
    """One key for each event, or NO_KEY if it has no value in any of the columns."""
    columns = list(columns)
    keys = keys_of(cells, columns)
    if len(columns) > 1 and len(rows := np.flatnonzero(keys == NO_KEY)):
        values, codes, kinds = Cells._make(plane[rows].take(columns, axis=1) for plane in cells)
        lacks = (kinds == MISSING) | (kinds == UNUSABLE)
        codes[lacks], kinds[lacks] = NO_KEY, TEXT
        partial = keys_of(Cells(values, codes, kinds), range(len(columns)))
        keys[rows] = np.where(lacks.all(axis=1), NO_KEY, partial)
    return keys


def brought_entity(event: Any) -> list[str]:
    """The paths of the entity that an event's format gives it, if any."""
    if not isinstance(event, dict):
        return []
    return [SERIES] if SERIES in event else _OF_SIGNALS.get(str(event.get(SIGNAL)), [])


def labels_of(event: Mapping[str, Any]) -> Iterable[str]:
    """The paths that make up a point's series."""
    return takewhile(SERIES.__ne__, event) if SERIES in event else ()


def metric_name_path(entity_paths: list[str]) -> str | None:
    """The path among an entity's that holds a metric's name, as Telegraf and Prometheus have it."""
    names = (path for path in entity_paths if path == "name" or path.endswith("__name__"))
    return next(names, None)
