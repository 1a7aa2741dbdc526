"""Watches the events for fields that nothing has been decided about.

The first events are all sampled. After that one event is looked at for each review, and an
unknown path or a changed type in it starts a new sample. Samples that add nothing come ever more
seldom.
"""

import logging
from typing import Any

import numpy as np
from msgspec import Struct, field

from stream_iforest.errors import did_you_mean
from stream_iforest.features.fields.inference import MOST_FIELDS, Field, infer, is_wanted, table
from stream_iforest.features.fields.sample import Sample, SampledEvents
from stream_iforest.paths import KAFKA_KEY, is_within, leaves
from stream_iforest.records import Events, Floats
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)

SAMPLE_SIZE = 1000
_FIRST_PAUSE = 2000  # events
_LONGEST_PAUSE = 1_000_000


def sample_size(settings: Settings) -> int:
    """How many events the warm-up lasts, and later decisions rest on."""
    return 256 if settings.series else SAMPLE_SIZE


class Survey(Struct):
    fields: dict[str, Field] = field(default_factory=dict)
    sample: Sample | None = field(default_factory=Sample)
    pause: int = _FIRST_PAUSE
    resume_at: int = 0

    def watch(self, events: Events, rows: range, now: Floats) -> None:
        if self.sample is not None:
            self.sample.add(events, rows[: SAMPLE_SIZE - len(self.sample)], now)

    def glance(self, events: Events, row: int, ordinal: int, settings: Settings) -> None:
        if self.sample is None and ordinal >= self.resume_at and len(self.fields) < 2 * MOST_FIELDS:
            values = leaves(events.originals([row])[0])
            if any(self._is_news(path, value, settings) for path, value in values.items()):
                self.sample = Sample()

    def _is_news(self, path: str, value: Any, settings: Settings) -> bool:
        known = self.fields.get(path)
        if known is None:
            return value not in (None, "") and is_wanted(path, settings)
        if known.role == "category":
            return type(value) in (int, float) and known.why.endswith("text that repeats")
        return bool(known.role) and isinstance(value, str) and value[:1].isalpha()

    def reconsider(self) -> None:
        """Forget which fields were left out."""
        self.fields = {path: known for path, known in self.fields.items() if known.role}
        self.resume_at = 0

    def conclude(self, ordinal: int, settings: Settings) -> tuple[list[Field], SampledEvents]:
        """The new decisions, and the events that they rest on."""
        assert self.sample is not None
        sample, self.sample = SampledEvents(self.sample), None
        found = infer(sample, settings, self.fields)
        if found:
            log.info("%s:\n%s", "new fields" if self.fields else "fields", table(found))
        self.fields |= {new.path: new for new in found}
        self.pause = (
            _FIRST_PAUSE if any(new.role for new in found) else min(2 * self.pause, _LONGEST_PAUSE)
        )
        self.resume_at = ordinal + self.pause
        return found, sample


def complaints(sample: SampledEvents, settings: Settings, partitions: int) -> list[str]:
    """What in the settings does not fit these events."""
    paths, found, first = sample.paths, [], f"in the first {len(sample):,} events"
    windowed = [path for each in settings.windows for path in (each.sum, each.distinct) if path]
    named = {"fields": settings.fields or [], "entity": settings.entity_paths, "windows": windowed}
    for setting, roots in named.items():
        for root in roots:
            below = setting == "fields" and any(path.startswith(f"{root}.") for path in paths)
            if not below and all(value is None for value in sample.column(root)):
                hint = did_you_mean(root, set(paths) - {root})
                found.append(f'`{setting}` names "{root}", which has no value {first}{hint}')
    for setting, listed in ("ignore", settings.ignore), ("alerts.include", settings.alerts.include):
        for root in listed or []:
            if root != KAFKA_KEY and not any(is_within(path, [root]) for path in paths):
                hint = did_you_mean(root, paths)
                found.append(f'`{setting}` names "{root}", which is no field {first}{hint}')
    time, untimed = settings.input.time, np.isnan(sample.times).all()
    if time and untimed:
        hint = did_you_mean(time, set(paths) - {time})
        found.append(f'input.time names "{time}", which holds no readable time {first}{hint}')
    elif untimed and (settings.windows or settings.series):
        needs = "`windows`" if settings.windows else "the seasons of a `series`"
        found.append(f"{needs} need event time, and these events have none: set input.time")
    elif (settings.windows or settings.series) and _is_newest_first(sample.times):
        found.append(
            f"time runs backwards {first}, so each counts as late, and `series` and `windows`"
            " cannot follow them: sort the events oldest first"
        )
    if settings.entity_paths and partitions > 1 and not is_keyed_by(settings.entity_paths, sample):
        found.append(
            f"the topic is not keyed by {' and '.join(settings.entity_paths)}, so an entity's"
            " events are spread over partitions: each has a part of its windows, counters and"
            " series, and learns its baseline alone. Key the topic by the entity"
        )
    return found


def _is_newest_first(times: Floats) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    return bool((steps < 0).sum() > 1 + 4 * (steps > 0).sum())


def is_keyed_by(paths: list[str], sample: SampledEvents) -> bool:
    """Whether each entity comes with one key, so that it stays in one partition."""
    keys = sample.column(KAFKA_KEY)
    entities = zip(*map(sample.column, paths), strict=True)
    named = [pair for pair in zip(entities, keys, strict=True) if None not in pair[0]]
    distinct = len({entity for entity, _ in named})
    returns, strays = len(named) - distinct, len(set(named)) - distinct
    return keys.count(None) < len(keys) / 2 and strays <= returns / 50
