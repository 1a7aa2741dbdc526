"""Watches the events for fields that nothing has been decided about.

The first events are all sampled: that is the warm-up. After it, one event is looked at for each
checkpoint, and an unknown path or a changed type in it starts a new sample. After a sample that
adds no field, the pause before the next one doubles.
"""

import logging
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct, field, structs

from stream_iforest.decode.telemetry import SERIES
from stream_iforest.fields import heuristics
from stream_iforest.fields.containers import container_warnings
from stream_iforest.fields.inference import Field, infer, table
from stream_iforest.fields.sample import MOST_PATHS, Sample, SampledEvents
from stream_iforest.fields.selection import exclusion, is_wanted
from stream_iforest.fields.warnings import limit_warnings, warnings_on
from stream_iforest.paths import leaves
from stream_iforest.records import Events, Floats
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)

SAMPLE_SIZE, SERIES_SAMPLE_SIZE = 1000, 256  # events
_FIRST_PAUSE, _LONGEST_PAUSE = 2000, 1_000_000  # events between samples
_MOST_WARNINGS = 50


def warm_up_size(series: bool | None) -> int:
    """How many events a sample has. None: it is not yet known whether they are a series."""
    return SAMPLE_SIZE if series is False else SERIES_SAMPLE_SIZE


def is_series(sample: Sample, settings: Settings) -> bool:
    """What `series` says or, for `auto`, whether the first events come at a slow, steady pace."""
    if settings.series != "auto":
        return bool(settings.series)
    events = SampledEvents(sample.head(SERIES_SAMPLE_SIZE))
    entity = with_brought_entity(settings, events).entity_paths
    keys = events.keys(entity)
    pace = heuristics.pace(events.times, keys, fewest=0.2)
    if entity == [SERIES]:  # in a large fleet, too few series have come back to show a pace
        return pace is not None or len(np.unique(keys)) > 0.8 * len(keys)
    return pace is not None and pace >= 0.99 * heuristics.SERIES_PACE


def with_brought_entity(settings: Settings, sample: SampledEvents) -> Settings:
    """Unless `entity` is set, OTLP and line protocol have one of their own."""
    return settings if settings.entity else with_entity(settings, sample.brought_entity)


def with_entity(settings: Settings, paths: list[str]) -> Settings:
    return settings if paths == settings.entity_paths else structs.replace(settings, entity=paths)


class Discovery(Struct, dict=True):
    series: bool | None  # None until `auto` is decided
    fields: dict[str, Field] = field(default_factory=dict)
    sample: Sample | None = field(default_factory=Sample)
    pause: int = _FIRST_PAUSE  # events from one sample to the next
    resume_at: int = 0  # the count of events at which the pause ends; 0 before the first sample
    warnings: list[str] = field(default_factory=list)

    def watch(self, events: Events, rows: range, now: Floats, settings: Settings) -> None:
        """Sample these events, if a sample is being taken."""
        if self.sample is not None:
            self.sample.add(events, rows[: SAMPLE_SIZE - len(self.sample)], now, settings)

    def glance(self, events: Events, row: int, ordinal: int, settings: Settings) -> None:
        """Start a sample if this event has something new."""
        if self.sample is None and ordinal >= self.resume_at and len(self.fields) < MOST_PATHS:
            values, numbers = leaves(events.originals([row])[0]), self._numbers
            if any(
                self._needs_sampling(path, value, settings)
                for path, value in values.items()
                if type(value) is str or path not in numbers
            ):
                self.sample = Sample()

    def is_ready(self, settings: Settings) -> bool:
        """Whether there is a whole sample to `conclude`. The first decides `series: auto`."""
        if self.sample is None or len(self.sample) < SERIES_SAMPLE_SIZE:
            return False
        if self.series is None:
            self.series = is_series(self.sample, settings)
        return len(self.sample) >= warm_up_size(self.series)

    def conclude(
        self, ordinal: int, settings: Settings, partition: int, partitions: int, *, first: bool
    ) -> tuple[list[Field], SampledEvents]:
        """The fields that are to be scored from now on, and the events that show them.

        The `first` sample, before there is a model, may bring an entity.
        """
        assert self.sample is not None
        sample, self.sample = SampledEvents(self.sample), None
        given = settings
        if first:
            settings = with_brought_entity(settings, sample)
        # Spans and logs are seldom keyed by service, and each partition can learn their baselines.
        needs_no_key = settings.entity not in (given.entity, [SERIES]) and not settings.windows
        keyed_partitions = 1 if needs_no_key else partitions
        found = infer(sample, settings, self.fields)
        if found:
            log.info("%s:\n%s", "new fields" if self.fields else "fields", table(found))
        warnings = [] if self.resume_at else warnings_on(sample, settings, keyed_partitions)
        warnings += container_warnings(found, sample, settings) if found else []
        for warning in warnings + limit_warnings(found, sample):
            if warning not in self.warnings and len(self.warnings) < _MOST_WARNINGS:
                self.warnings.append(warning)
                log.warning("partition %d: %s", partition, warning)
        self.fields |= {new.path: new for new in found}
        self.__dict__.clear()  # the cached `_numbers`
        scored = [new for new in found if new.role]
        self.pause = _FIRST_PAUSE if scored else min(2 * self.pause, _LONGEST_PAUSE)
        self.resume_at = ordinal + self.pause
        return scored, sample

    def reconsider(self) -> None:
        """Forget which fields were left out."""
        self.fields = {path: known for path, known in self.fields.items() if known.role}
        self.resume_at = min(self.resume_at, 1)  # ends the pause
        self.__dict__.clear()  # the cached `_numbers`

    @cached_property
    def _numbers(self) -> set[str]:
        return {path for path, known in self.fields.items() if known.numeric}

    def _needs_sampling(self, path: str, value: Any, settings: Settings) -> bool:
        known = self.fields.get(path)
        if value in (None, "") or not is_wanted(path, settings):
            return False
        if known is None or known.is_empty:
            return True
        is_placed = exclusion(path, settings) or not (known.role or known.is_inferred)
        return known.numeric != _is_number(value) and not is_placed


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (ValueError, OverflowError):
        return isinstance(value, int)
    return not isinstance(value, bool)
