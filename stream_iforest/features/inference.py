"""Decides, from a sample, which fields are scored and as what."""

from collections import Counter
from collections.abc import Container

import numpy as np
from msgspec import Struct

from stream_iforest.features.keys import keys_of
from stream_iforest.features.roles import Evidence, guess, number_or_category
from stream_iforest.features.sample import SampledEvents
from stream_iforest.paths import is_within
from stream_iforest.records import MISSING, UNUSABLE
from stream_iforest.settings import Settings
from stream_iforest.settings.features import Role

MOST_FIELDS = 1000
_FEWEST_VALUES = 8
_LIST_ITEM_PRESENCE = 0.95
_SET, _NAMED = "set in `fields`", "named in `fields`"


class Field(Struct, frozen=True):
    path: str
    role: Role | None  # None: left out
    why: str


def infer(sample: SampledEvents, settings: Settings, known: Container[str] = ()) -> list[Field]:
    """A decision on each path of the sample that is not `known` and that has enough values."""
    paths = sample.paths
    seen = Counter(path for event in sample.originals(range(len(sample))) for path in event)
    fewest = min(_FEWEST_VALUES, len(sample))
    named = settings.fields if isinstance(settings.fields, dict) else {}
    paths = [
        path
        for path in paths
        if path not in known and is_wanted(path, settings) and seen[path] >= fewest
    ]
    paths = sorted(sorted(paths, key=lambda path: -seen[path])[: 2 * MOST_FIELDS])
    cells = sample.cells((*paths, *settings.entity_paths))
    entities = keys_of(cells, range(len(paths), cells.kinds.shape[1]))
    fields = []
    for column, path in enumerate(paths):
        rows = np.flatnonzero(~np.isin(cells.kinds[:, column], (MISSING, UNUSABLE)))
        if len(rows) < fewest:
            continue
        originals = sample.column(path)
        evidence = Evidence(
            path,
            *(plane[rows, column] for plane in cells),
            [originals[row] for row in rows],
            entities[rows],
        )
        if path in named:
            fields.append(Field(path, named[path], _SET))
        elif settings.fields is not None:
            role = next((role for root, role in named.items() if is_within(path, [root])), None)
            fields.append(Field(path, role or number_or_category(evidence), _NAMED))
        elif why := _excluded(path, settings, presence=len(rows) / len(sample)):
            fields.append(Field(path, None, why))
        else:
            fields.append(Field(path, *guess(evidence)))
    return fields


def is_wanted(path: str, settings: Settings) -> bool:
    return settings.fields is None or is_within(path, settings.fields)


def still_scored(field: Field, settings: Settings) -> bool:
    """Whether a field that is scored would be so, in the same way, under these settings."""
    if settings.fields is None:
        return not _excluded(field.path, settings, presence=1)
    role = settings.fields.get(field.path) if isinstance(settings.fields, dict) else None
    return is_wanted(field.path, settings) and role in (None, field.role)


def _excluded(path: str, settings: Settings, presence: float) -> str | None:
    if path == settings.input.time:
        return "the event time"
    if path in settings.entity_paths:
        return "the entity"
    if is_within(path, settings.ignore):
        return "listed in `ignore`"
    if presence < _LIST_ITEM_PRESENCE and any(part.isdigit() for part in path.split(".")[1:]):
        return "an item of a list whose length varies"
    return None


def table(fields: list[Field], most: int = 40) -> str:
    """The decisions as lines of text. Names are quoted, since they come from the events."""
    rows = [(repr(field.path)[1:-1][:60], field.role or "left out", field.why) for field in fields]
    width = max((len(path) for path, _, _ in rows[:most]), default=0)
    lines = [f"  {path:{width}}  {role:8}  {why}" for path, role, why in rows[:most]]
    return "\n".join(lines + [f"  and {len(rows) - most} more"] * (len(rows) > most))
