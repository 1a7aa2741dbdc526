"""Decides, from a sample, which fields are scored and as what."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
from msgspec import Struct, structs

from stream_iforest.decode.telemetry import SERIES, SIGNAL
from stream_iforest.fields import heuristics, reasons
from stream_iforest.fields.entities import metric_name_path
from stream_iforest.fields.points import guess_for_point
from stream_iforest.fields.roles import FieldSample, Guess, guess, number_or_category
from stream_iforest.fields.sample import MOST_PATHS, SampledEvents
from stream_iforest.fields.selection import exclusion, is_wanted
from stream_iforest.masking import MASK
from stream_iforest.pages import printable
from stream_iforest.paths import is_within
from stream_iforest.records import MISSING, TEXT, UNUSABLE, Ints
from stream_iforest.settings import Settings
from stream_iforest.settings.features import Role

MOST_FIELDS = 1000
_FEWEST_VALUES = 8
_ITEM_PRESENCE = 0.95
_STRAY_KEYS = 40  # keys of one object that are seen only once, from which its keys are data
OVER_THE_LIMIT = f"beyond the {MOST_FIELDS:,} fields that can be scored"
_MAP = "keys that keep changing; only those in a tenth of the events count"


class Field(Struct, frozen=True):
    path: str
    role: Role | None  # None: left out
    why: str
    numeric: bool = False  # whether its values were numbers, when it was last sampled

    @property
    def is_empty(self) -> bool:
        """It has had next to no values, so it is watched only for getting some."""
        return self.why == reasons.EMPTY

    @property
    def is_inferred(self) -> bool:
        """Whether its values decided, rather than a setting or its place."""
        return self.why not in reasons.NOT_FROM_VALUES

    @property
    def is_certain(self) -> bool:
        """For a counter: whether its name or a setting made it one, and not just its rising."""
        return self.why != reasons.ONLY_RISES


def infer(sample: SampledEvents, settings: Settings, known: Mapping[str, Field]) -> list[Field]:
    """A decision on each path that is common enough, and is not `known` or has changed type."""
    seen, fewest = sample.seen, min(_FEWEST_VALUES, len(sample))
    maps = _maps(seen)
    paths = [
        path
        for path in sample.paths
        if is_wanted(path, settings)
        if seen[path] >= (len(sample) / 10 if path.startswith(maps) else fewest)
    ]
    paths = sorted(sorted(paths, key=lambda path: -seen[path])[:MOST_PATHS])
    cells, entities = sample.cells(tuple(paths)), sample.keys(settings.entity_paths)
    fields = [Field(f"{root}*", None, _MAP) for root in maps if f"{root}*" not in known]
    present = (cells.kinds != MISSING) & (cells.kinds != UNUSABLE)
    placed = _left_out_by_place(sample, settings, paths)
    for column, path in enumerate(paths):
        rows, before = np.flatnonzero(present[:, column]), known.get(path)
        why = exclusion(path, settings) or placed.get(path)
        if why or len(rows) < fewest:
            if not before:  # an empty field is a category, so that its first value is noticed
                fields.append(
                    Field(path, None, why) if why else Field(path, "category", reasons.EMPTY)
                )
            continue
        values, codes, kinds = (plane[rows, column] for plane in cells)
        texts = partial(_texts, sample, path, rows)
        own = FieldSample(path, values, codes, kinds, entities[rows], sample.times[rows], texts)
        if not before or before.is_empty or before.numeric != own.is_numeric:
            role, why = _decide(own, settings, sample)
            if before and before.role and not role:
                role, why = before.role, "no longer what it was, and still watched"
            fields.append(Field(path, role, why, own.is_numeric))
    return _within_limit(fields, known)


def _within_limit(fields: list[Field], known: Mapping[str, Field]) -> list[Field]:
    """Fields that have values come first."""
    scored = {path for path, field in known.items() if field.role}
    new = [field for field in fields if field.role and field.path not in scored]
    beyond = {*sorted(new, key=lambda field: field.is_empty)[max(MOST_FIELDS - len(scored), 0) :]}
    return [structs.replace(f, role=None, why=OVER_THE_LIMIT) if f in beyond else f for f in fields]


def _texts(sample: SampledEvents, path: str, rows: Ints) -> list[str]:
    originals = sample.column(path)
    return [str(originals[row]) for row in rows.tolist()]


def _decide(field: FieldSample, settings: Settings, sample: SampledEvents) -> Guess:
    if isinstance(settings.fields, dict):
        root = max((root for root in settings.fields if is_within(field.path, [root])), key=len)
        return settings.fields[root], reasons.SET
    is_named = field.path in (settings.fields or ())
    if not is_named and TEXT in field.kinds and MASK in field.texts():
        return None, "a credential"
    of_point = guess_for_point(field, settings.entity_paths, sample)
    if of_point and (of_point[0] or settings.fields is None):
        return of_point
    if field.path == "body" and SIGNAL in sample.seen and not field.is_numeric:
        return "text", "a log record's body"
    if settings.fields is not None:
        return number_or_category(field), reasons.NAMED
    return guess(field)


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


def still_scored(field: Field, settings: Settings) -> bool:
    """Whether a field that is scored would be so, in the same way, under these settings."""
    role = settings.fields.get(field.path) if isinstance(settings.fields, dict) else None
    wanted = is_wanted(field.path, settings) and not exclusion(field.path, settings)
    return wanted and (role in (None, field.role) or field.is_empty)


def _left_out_by_place(
    sample: SampledEvents, settings: Settings, paths: list[str]
) -> dict[str, str]:
    """Why some paths are left out, whatever their own values are. `fields` overrides this."""
    if settings.fields is not None:
        return {}
    found = {
        path: "an item of a list whose length varies"
        for path in paths
        if any(part.isdigit() for part in path.split(".")[1:])
        if sample.seen[path] < _ITEM_PRESENCE * len(sample)
    }
    for root in (path[:-2] for path in paths if path.endswith(".2")):
        if heuristics.like_date_parts(sample.cells(tuple(f"{root}.{n}" for n in range(3))).values):
            found |= {f"{root}.{n}": reasons.TIME_PART for n in range(7)}
    if metric_name_path(settings.entity_paths):
        found["labels.__name__"] = reasons.LABEL
    return found | dict.fromkeys(
        sample.labels if settings.entity_paths == [SERIES] else (), reasons.LABEL
    )


def table(fields: list[Field], most: int = 40) -> str:
    """The decisions as lines of text. Names are escaped, since they come from the events."""
    rows = [(printable(field.path, 60), field.role or "left out", field.why) for field in fields]
    width = max((len(path) for path, _, _ in rows[:most]), default=0)
    lines = [f"  {path:{width}}  {role:8}  {why}" for path, role, why in rows[:most]]
    if len(rows) > most:
        lines.append(f"  and {len(rows) - most} more")
    return "\n".join(lines)
