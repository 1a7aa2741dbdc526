"""Decides, from a sample, which fields are scored and as what."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
from msgspec import Struct

from stream_iforest.features.fields.roles import Evidence, guess, number_or_category
from stream_iforest.features.fields.sample import SampledEvents
from stream_iforest.paths import is_within
from stream_iforest.records import MISSING, UNUSABLE, Ints
from stream_iforest.settings import Settings
from stream_iforest.settings.features import Role

MOST_FIELDS = 1000
_FEWEST_VALUES = 8
_LIST_ITEM_PRESENCE = 0.95
_STRAY_KEYS = 40  # seen once each
_MAP = "keys that keep changing; only those in a tenth of the events count"


class Field(Struct, frozen=True):
    path: str
    role: Role | None  # None: left out
    why: str


def infer(sample: SampledEvents, settings: Settings, known: Mapping[str, Field]) -> list[Field]:
    """A decision on each path that has enough values, and is not `known` or has changed type."""
    seen, fewest = sample.seen, min(_FEWEST_VALUES, len(sample))
    maps = _maps(seen)
    paths = [
        path
        for path in sample.paths
        if is_wanted(path, settings) and (path not in known or known[path].role)
        if seen[path] >= (len(sample) / 10 if path.startswith(maps) else fewest)
    ]
    paths = sorted(sorted(paths, key=lambda path: -seen[path])[: 2 * MOST_FIELDS])
    cells, entities = sample.cells(tuple(paths)), sample.keys(settings.entity_paths)
    fields = [Field(f"{root}*", None, _MAP) for root in maps if f"{root}*" not in known]
    present = (cells.kinds != MISSING) & (cells.kinds != UNUSABLE)
    for column, path in enumerate(paths):
        rows = np.flatnonzero(present[:, column])
        if len(rows) < fewest:
            continue
        values, codes, kinds = (plane[rows, column] for plane in cells)
        evidence = Evidence(
            path,
            values,
            codes,
            kinds,
            entities[rows],
            sample.times[rows],
            partial(_texts, sample, path, rows),
        )
        if path not in known:
            fields.append(_decide(evidence, settings, presence=len(rows) / len(sample)))
        elif (known[path].role == "category") == evidence.is_numeric:
            found = _decide(evidence, settings, presence=1)
            if found.role and (found.role == "category") != (known[path].role == "category"):
                fields.append(Field(path, found.role, f"now {found.why}"))
    return fields


def _texts(sample: SampledEvents, path: str, rows: Ints) -> list[str]:
    originals = sample.column(path)
    return [str(originals[row]) for row in rows.tolist()]


def _decide(evidence: Evidence, settings: Settings, presence: float) -> Field:
    path = evidence.path
    if isinstance(settings.fields, dict):
        root = max((root for root in settings.fields if is_within(path, [root])), key=len)
        return Field(path, settings.fields[root], "set in `fields`")
    if settings.fields is not None:
        return Field(path, number_or_category(evidence), "named in `fields`")
    if why := _excluded(path, settings, presence):
        return Field(path, None, why)
    return Field(path, *guess(evidence))


def _maps(seen: Counter[str]) -> tuple[str, ...]:
    """The starts of paths under which keys are data, such as ids, rather than names."""
    strays = {
        ("".join(f"{part}." for part in parts[:depth]), parts[depth])
        for parts in (path.split(".", 8) for path, count in seen.items() if count == 1)
        for depth in range(len(parts))
        if not (parts[depth].isdigit() and len(parts[depth]) < 4)
    }
    counts = Counter(root for root, _ in strays)
    return tuple(sorted(root for root, count in counts.most_common(20) if count >= _STRAY_KEYS))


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
