"""Turns cells into the model's rows and into evidence, and learns baselines and counts.

`encode` changes only what follows from the order of events: windows, counters and the entity
table. All that is judged against changes in `learn`, at points that no batch boundary moves.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct, field, structs

from stream_iforest.features.baselines import Baselines
from stream_iforest.features.categories import Category, best_explanation
from stream_iforest.features.columns import Clue, Column, Encoded, Observed
from stream_iforest.features.inference import MOST_FIELDS, Field
from stream_iforest.features.keys import KeyTable, keys_of
from stream_iforest.features.measures import Measures, read_fields
from stream_iforest.features.presence import Presence
from stream_iforest.features.sample import SampledEvents
from stream_iforest.records import Cells, Codes, Flags, Floats, Ints
from stream_iforest.settings import Settings

_PROBATION = 10  # windows that pass before a total over all events has shown its range


class Features(Struct, dict=True):
    entity_paths: list[str]
    entities: KeyTable  # without `entity`, all events share one slot
    baselines: Baselines = field(default_factory=Baselines.empty)
    fields: list[str] = field(default_factory=list)
    measures: Measures = field(default_factory=Measures)
    categories: list[Category] = field(default_factory=list)
    presence: Presence = field(default_factory=Presence)

    @classmethod
    def start(cls, settings: Settings, partitions: int) -> Self:
        features = cls(settings.entity_paths, KeyTable(max(1, settings.max_entities // partitions)))
        for window in settings.windows:
            features.measures.add_window(window)
        return features

    def add_fields(self, fields: list[Field], sample: SampledEvents) -> None:
        """Start to score some fields. The sample shows their scale and what they depend on."""
        for new in [new for new in fields if new.role][: MOST_FIELDS - len(self.fields)]:
            self.fields.append(new.path)
            self.presence.add_field()
            if new.role == "category":
                keys = keys_of(sample.cells((new.path,)), [0])
                self.categories.append(Category.sampled(new.path, keys, sample.column(new.path)))
            else:
                self.measures.add_field(new.path, counter=new.role == "counter")
        self.__dict__.clear()
        self._add_baselines(sample)
        self.__dict__.clear()

    @cached_property
    def paths(self) -> tuple[str, ...]:
        windowed = [c.field for c in self.measures.columns if c.measure in ("sum", "distinct")]
        return tuple(dict.fromkeys([*self.fields, *self.entity_paths, *windowed]))

    @cached_property
    def columns(self) -> list[Column]:
        measures = self.measures.columns
        groups = [(" and ".join(self.entity_paths), self.baselines)]
        groups += [(category.path, category.baselines) for category in self.categories]
        residuals = [
            structs.replace(measures[column], context=context)
            for context, baselines in groups
            for column in baselines.columns
        ]
        # The model needs a column even when every field is a category.
        return measures + residuals or [Column("")]

    @cached_property
    def sources(self) -> list[int]:
        """For each column, the measure that it is, or is the residual of."""
        return [
            self.columns.index(structs.replace(column, context=None)) for column in self.columns
        ]

    def encode(
        self, cells: Cells, now: Floats, times: Floats | None = None, *, frozen: bool = False
    ) -> Encoded:
        """`frozen` changes nothing, and so leaves out windows and counters."""
        count, follows = len(now), self.measures.windows or self.measures.counters
        rows, evidence = np.zeros((count, len(self.columns))), np.zeros(count, np.float32)
        absent = np.zeros((count, len(self.fields)), np.bool_)
        unusable = read_fields(
            cells.values, cells.kinds, self._targets, self.presence.surprise, rows, absent, evidence
        )
        keys, deviations = np.zeros((1 + len(self.categories), count), np.uint64), []
        if self.entity_paths:
            keys[0] = keys_of(cells, map(self.paths.index, self.entity_paths))
        if self.entity_paths or follows:
            places = self.entities.find(keys[0]) if frozen else self.entities.place(keys[0])
            if frozen:
                rows[
                    :, [i for i, c in enumerate(self.measures.columns) if c.measure != "value"]
                ] = np.nan
            else:
                self.measures.follow(rows, cells, self.paths, now, keys[0], places)
            if len(self.baselines.columns):
                deviations.append(self.baselines.compare(rows, places))
        for index, category in enumerate(self.categories, 1):
            keys[index] = keys_of(cells, [self.paths.index(category.path)])
            places = category.table.find(keys[index])
            np.maximum(evidence, category.surprise(keys[index], places), out=evidence)
            if len(category.baselines.columns):
                deviations.append(category.baselines.compare(rows, places))
        if deviations:
            rows[:, len(self.measures.columns) :] = np.hstack([d.residuals for d in deviations])
        judged = self._without_young_windows(rows, now)
        return Encoded(Observed(rows, absent, keys), judged, evidence, deviations, unusable)

    def clues(self, observed: Observed, events: Ints) -> Iterator[Clue]:
        """The evidence on some events, field by field. `Clue.events` counts within `events`."""
        absent = observed.absent[events]
        for index in np.flatnonzero(absent.any(axis=0)):
            which = np.flatnonzero(absent[:, index])
            surprise = np.full(len(which), self.presence.surprise[index])
            yield Clue(self.fields[index], which, surprise, "missing", [])
        for category, keys in zip(self.categories, observed.keys[1:, events], strict=True):
            places = category.table.find(np.ascontiguousarray(keys))
            surprise, new = category.surprise(keys, places), category.is_new(places)
            for direction, which in ("new", np.flatnonzero(new)), ("rare", np.flatnonzero(~new)):
                yield Clue(category.path, which, surprise[which], direction, category.expected)  # type: ignore[arg-type]

    def learn(
        self, observed: Observed, learned: Flags, blamed: set[str], accepted: set[str]
    ) -> None:
        """Learn from the events marked `learned`, and hold what the others show.

        `blamed` are the fields of open incidents, and `accepted` those of a new normal.
        """
        marks = (
            np.array([path in paths for path in self.fields], bool) for paths in (blamed, accepted)
        )
        self.presence.learn(observed.absent, learned, *marks)
        for category, keys in zip(self.categories, observed.keys[1:], strict=True):
            path = category.path
            category.learn(
                keys, observed.rows, learned, blamed=path in blamed, accepted=path in accepted
            )
        if len(self.baselines.columns):
            self.baselines.learn(observed.rows, self.entities.find(observed.keys[0]), learned)

    def accept(self, rows: Floats, keys: Codes, fields: set[str]) -> None:
        """Take some events as the new normal of their entities and categories, in `fields`.

        Their residuals are blanked in `rows`, or the model would learn to expect them of everyone.
        """
        groups = [
            (self.entities, self.baselines),
            *((c.table, c.baselines) for c in self.categories),
        ]
        for (table, baselines), group_keys in zip(groups, keys, strict=True):
            places = table.find(np.ascontiguousarray(group_keys))
            changed = [
                self.measures.columns[column].field in fields for column in baselines.columns
            ]
            baselines.forget(places, np.array(changed, bool))
            baselines.learn(rows, places, np.ones(len(rows), np.bool_))
        rows[:, len(self.measures.columns) :] = np.nan

    @cached_property
    def _targets(self) -> Ints:
        places = {c.field: i for i, c in enumerate(self.measures.columns) if c.over is None}
        return np.array([places.get(path, -1) for path in self.fields], np.int64)

    def _add_baselines(self, sample: SampledEvents) -> None:
        """Each measure gets a baseline for each entity, and for the category that tells most."""
        columns = self.measures.columns
        candidates = [keys_of(sample.cells((category.path,)), [0]) for category in self.categories]
        explained = {
            column for category in self.categories for column in category.baselines.columns
        }
        values = sample.cells(tuple(dict.fromkeys(column.field for column in columns))).values
        by_path = dict(
            zip(dict.fromkeys(column.field for column in columns), values.T, strict=True)
        )
        for index, column in enumerate(columns):
            shown = by_path[column.field] if column.measure in ("value", "sum") else np.arange(3.0)
            if self.entity_paths and index >= len(self.baselines.columns):
                self.baselines.add(index, shown)
            if column.measure == "value" and index not in explained and candidates:
                best = best_explanation(shown, candidates)
                if best is not None:
                    self.categories[best].baselines.add(index, shown)

    def _without_young_windows(self, rows: Floats, now: Floats) -> Floats:
        for index, window in enumerate([] if self.entity_paths else self.measures.windows):
            if (young := now < window.start + _PROBATION * window.span).any():
                rows = rows.copy()
                rows[young, index] = np.nan
        return rows
