"""The settings that a sample calls for: event time, an entity, a series, rollups."""

import re
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from stream_iforest.decode import as_events
from stream_iforest.decode.telemetry import SERIES
from stream_iforest.fields import heuristics, reasons
from stream_iforest.fields.entities import metric_name_path
from stream_iforest.fields.groupings import groupings
from stream_iforest.fields.inference import Field
from stream_iforest.fields.sample import SampledEvents
from stream_iforest.keys import NO_KEY
from stream_iforest.paths import KAFKA_KEY
from stream_iforest.records import Codes, Floats
from stream_iforest.settings import Settings
from stream_iforest.settings.input import InputSettings

_MOST = 30  # numbers, and candidates for the entity, that are tried
_NUMERIC = "number", "counter", "metric"
_MOST_LABELS = 64
_THINGS = re.compile(
    "id$|name$|host|node|instance|server|service|sensor|device|meter|machine|station|merchant|shop"
    "|store|tenant|customer|account|user|card|symbol"
)


class Advice(NamedTuple):
    key: str
    value: Any
    why: str


def advise(sample: SampledEvents, fields: list[Field], settings: Settings) -> list[Advice]:
    """Suggestions for the settings that the user has not set."""
    advice, times = [], sample.times
    # In a config, `${` would be read as a variable.
    fields = [field for field in fields if "${" not in field.path]
    fields = [field for field in fields if not re.search(r"\.\d+\.", field.path)]  # a list's items
    untimed = not settings.input.time and np.isnan(times).all()
    if untimed and (clocks := _clocks(sample, fields, settings)):
        path, times = clocks[0]
        advice.append(Advice("input.time", path, "it holds the time of each event"))
    paths = tuple(field.path for field in fields if field.role in _NUMERIC)[:_MOST]
    numbers = dict(zip(paths, sample.cells(paths).values.T, strict=True))
    entity = settings.entity_paths
    found = (
        None
        if entity
        else _series_labels(sample, fields) or _entity(sample, fields, numbers, times)
    )
    if found:
        advice.append(found)
        entity = [found.value] if isinstance(found.value, str) else found.value
    why = _why_series(numbers, times, sample.keys(entity))
    if found and isinstance(found.value, list):
        why = why or "each event is a point of one"
    if settings.series == "auto" and why:
        advice.append(Advice("series", True, why))
    others = [field for field in fields if [field.path] != entity]  # it has a rollup anyway
    if entity == [SERIES] or metric_name_path(entity):  # a group would mix unlike metrics
        return advice
    if settings.rollups == [] and (best := groupings(sample, others, numbers)):
        rollups = [{"by": path} for path, _ in best]
        advice.append(Advice("rollups", rollups, ", and ".join(why for _, why in best)))
    return advice


def following(advice: list[Advice], settings: Settings) -> Settings:
    """The settings with the advice applied, except on rollups, which change no field's role."""
    changes = {key: value for key, value, _ in advice if key != "rollups"}
    read = structs.replace(settings.input, time=changes.pop("input.time", settings.input.time))
    return structs.replace(settings, input=read, **changes)


def times_under(sample: SampledEvents, paths: list[str], settings: Settings) -> Floats:
    """The times at `paths`. A date that could be read in two ways is read in the likelier."""
    columns = zip(*map(sample.column, paths), strict=True)
    rows = [dict(zip(paths, values, strict=True)) for values in columns]
    styles = [settings.input.dates] if settings.input.dates else [None, "day_first", "month_first"]
    read = (InputSettings(time=_one_or_all(paths), dates=style) for style in styles)  # type: ignore[arg-type]
    return max((as_events(rows, each).times for each in read), key=lambda t: np.isfinite(t).sum())


def _one_or_all(paths: list[str]) -> str | list[str]:
    return paths[0] if len(paths) == 1 else paths


def _clocks(
    sample: SampledEvents, fields: list[Field], settings: Settings
) -> list[tuple[str | list[str], Floats]]:
    """The fields that can be read as event time: those in order first, and then the finest."""
    paths = [f.path for f in fields if f.why in (reasons.TIMESTAMP, reasons.DATE_OR_TIME)]
    alone = {path: times_under(sample, [path], settings) for path in paths}
    dates = [path for path, times in alone.items() if (times % 86_400 == 0).mean() > 0.9]
    hours = [path for path, times in alone.items() if np.isnan(times).all()]
    candidates = [([path], times) for path, times in alone.items()]
    for pair in map(list, product(dates[:2], hours[:2])):
        candidates.append((pair, times_under(sample, pair, settings)))
    found = []
    for some, times in candidates:
        if (times > 1e8).mean() > 0.9:
            steps = np.diff(times)  # a file may be newest first
            merit = round(max((steps >= 0).mean(), (steps <= 0).mean()), 1), len(np.unique(times))
            found.append((merit, _one_or_all(some), times))
    return [(path, times) for _, path, times in sorted(found, key=lambda f: f[0], reverse=True)]


def _series_labels(sample: SampledEvents, fields: list[Field]) -> Advice | None:
    """The name and every label of points, as Telegraf and prometheus-kafka-adapter write them."""
    paths = [path for path in sample.paths if "${" not in path]
    for labels, values in ("tags.", "fields."), ("labels.", "value"):
        found = [p for p in paths if p.startswith(labels) and p != "labels.__name__"]
        if found and "name" in paths and any(f.path.startswith(values) for f in fields):
            found = sorted(sorted(found, key=lambda path: -sample.seen[path])[:_MOST_LABELS])
            return Advice("entity", ["name", *found], "together they name a series")
    return None


def _entity(
    sample: SampledEvents, fields: list[Field], numbers: dict[str, Floats], times: Floats
) -> Advice | None:
    """The field whose values report at a steady pace, or account for much of a number's variance.

    A category gets baselines anyway, so it is suggested only for its pace or a name like `host`.
    """
    roles = {f.path: f.role for f in fields if f.role == "category" or f.why == reasons.IDENTIFIER}
    candidates = {path: sample.keys([path]) for path in [*list(roles)[:_MOST], KAFKA_KEY]}
    candidates = {
        path: keys
        for path, keys in candidates.items()
        if (keys != NO_KEY).mean() > 0.9 and 1 < len(np.unique(keys)) <= len(keys) / 3
    }
    if not numbers:
        return None
    things = [path for path in candidates if not roles.get(path) or _THINGS.search(path.lower())]
    for path in things if heuristics.pace(times, sample.keys([])) else candidates:
        if heuristics.pace(times, candidates[path]):
            return Advice("entity", path, "each of its values reports at a steady pace")
    groups = [heuristics.groups(candidates[path]) for path in things]
    shares = np.array([heuristics.explained(values, groups) for values in numbers.values()])
    if not things or shares.max() < 0.5:
        return None
    best = int(shares.sum(axis=0).argmax())
    number = list(numbers)[shares[:, best].argmax()]
    why = f"it accounts for {shares[:, best].max():.0%} of the variance of {number}"
    return Advice("entity", things[best], why)


def _why_series(numbers: dict[str, Floats], times: Floats, entities: Codes) -> str | None:
    pace, groups = heuristics.pace(times, entities), heuristics.groups(entities)
    for path, values in numbers.items():
        ranks = heuristics.ranks(np.nan_to_num(values))
        ranks -= (np.bincount(groups, ranks) / np.bincount(groups))[groups]
        earlier, later = heuristics.pairs(ranks, entities)
        if len(later) >= 20 and earlier @ later > (0.3 if pace else 0.8) * (later @ later) > 0:
            return f"{path} moves little from one event to the next"
    if numbers and pace and pace >= heuristics.SERIES_PACE:
        return f"the numbers are sampled every {pace:,.0f} s"
    return None
