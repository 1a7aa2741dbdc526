"""What in the settings does not fit the first events."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from stream_iforest.errors import did_you_mean
from stream_iforest.fields.inference import OVER_THE_LIMIT, Field
from stream_iforest.fields.sample import MOST_PATHS, SampledEvents
from stream_iforest.keys import NO_KEY
from stream_iforest.paths import KAFKA_KEY, is_within
from stream_iforest.records import Floats
from stream_iforest.settings import Settings

_LABELS = "tags.", "labels."


def warnings_on(sample: SampledEvents, settings: Settings, partitions: int) -> list[str]:
    """A sentence for each setting that does not fit the sample."""
    found = [
        *_on_empty_paths(sample, settings),
        *_on_unknown_paths(sample, settings),
        *_on_time(sample, settings),
    ]
    entity = settings.entity_paths
    if entity and partitions > 1 and not is_keyed_by(entity, sample):
        found.append(
            f"the topic is not keyed by {' and '.join(entity)}, so an entity's"
            " events are spread over partitions: each has a part of its windows, counters and"
            " series, and learns its baseline alone. Key the topic by the entity"
        )
    return found


def _on_empty_paths(sample: SampledEvents, settings: Settings) -> Iterator[str]:
    """For the settings whose paths must have values."""
    paths = sample.paths
    named = {
        "fields": settings.fields or [],
        "entity": settings.entity_paths,
        "windows": settings.window_paths,
    }
    for setting, roots in named.items():
        for root in roots:
            is_parent = setting == "fields" and any(path.startswith(f"{root}.") for path in paths)
            # A later metric may have the label.
            is_label = setting == "entity" and root.startswith(_LABELS) and len(roots) > 1
            if not (is_parent or is_label) and all(each is None for each in sample.column(root)):
                hint = did_you_mean(root, set(paths) - {root})
                yield f'`{setting}` names "{root}", which has no value {_within(sample)}{hint}'


def _on_unknown_paths(sample: SampledEvents, settings: Settings) -> Iterator[str]:
    """For the settings whose paths need only exist. A sample may hold no values of those."""
    paths = sample.paths
    named: dict[str, Sequence[str | None]] = {
        "ignore": settings.ignore,
        "alerts.include": settings.alerts.include or [],
        "rollups": settings.rollup_paths,
        "rules": [rule.field for rule in settings.rules if rule.field != "count"],
        "mutes": [mute.field for mute in settings.mutes if mute.field != "count"],
    }
    for setting, roots in named.items():
        for root in dict.fromkeys(filter(None, roots)):
            if root != KAFKA_KEY and not any(is_within(path, [root]) for path in paths):
                hint = did_you_mean(root, paths)
                yield f'`{setting}` names "{root}", which is no field {_within(sample)}{hint}'


def _on_time(sample: SampledEvents, settings: Settings) -> Iterator[str]:
    time, is_untimed = ", ".join(settings.input.time_paths), np.isnan(sample.times).all()
    needs_time = settings.windows or settings.series is True
    if time and is_untimed:
        hint = did_you_mean(time, set(sample.paths) - {time})
        if f"{time}.2" in sample.paths:
            hint = f"; for a list of numbers, write input.time=[{time}]"
        yield f'input.time names "{time}", which holds no readable time {_within(sample)}{hint}'
    elif is_untimed and needs_time:
        needs = "`windows`" if settings.windows else "the seasons of a `series`"
        yield f"{needs} need event time, and these events have none: set input.time"
    elif (needs_time or settings.rollups is not None) and _is_newest_first(sample.times):
        yield (
            f"time runs backwards {_within(sample)}, so each counts as late, and `series`,"
            " `windows` and rollups cannot follow them: sort the events oldest first"
        )


def _within(sample: SampledEvents) -> str:
    return f"in the first {len(sample):,} events"


def limit_warnings(fields: list[Field], sample: SampledEvents) -> list[str]:
    """A sentence for each limit that leaves fields unscored."""
    found, remedy = [], "Choose the fields with `fields` or `ignore`"
    if beyond := [field.path for field in fields if field.why == OVER_THE_LIMIT]:
        names = ", ".join(map(quoted, beyond[:3])) + ", ..." * (len(beyond) > 3)
        found.append(f"{len(beyond):,} fields are left out, as {OVER_THE_LIMIT}: {names}. {remedy}")
    if sample.overflowed:
        found.append(
            f"some events have over {MOST_PATHS:,} paths, or very long ones, and those are not"
            f" looked at. {remedy}"
        )
    return found


def quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)


def _is_newest_first(times: Floats) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    return bool((steps < 0).sum() > 1 + 4 * (steps > 0).sum())


def is_keyed_by(paths: list[str], sample: SampledEvents) -> bool:
    """Whether each entity comes with one key, so that it stays in one partition."""
    keys = sample.column(KAFKA_KEY)
    entities = sample.keys(paths).tolist()
    named = [pair for pair in zip(entities, keys, strict=True) if pair[0] != NO_KEY]
    distinct = len({entity for entity, _ in named})
    returns, strays = len(named) - distinct, len(set(named)) - distinct
    return keys.count(None) < len(keys) / 2 and strays <= returns / 50
