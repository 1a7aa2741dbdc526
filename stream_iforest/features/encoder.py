"""Turns cells into the model's rows and into evidence, and learns baselines and counts.

`encode` changes only what follows from the order of events: windows, counters, series and the
entity table. The rest changes in `learn`, at points that no batch boundary moves.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import Struct, field, structs

from stream_iforest.features.baselines import Baselines
from stream_iforest.features.columns import Clue, Column, Direction, Encoded, Observed, Sheet
from stream_iforest.features.evidence.categories import Category, best_explanation
from stream_iforest.features.evidence.presence import Presence
from stream_iforest.features.evidence.surges import sightings
from stream_iforest.features.evidence.switches import Switches
from stream_iforest.features.evidence.tally import FIRST
from stream_iforest.features.fields.inference import MOST_FIELDS, Field
from stream_iforest.features.fields.looks import groups
from stream_iforest.features.fields.sample import SampledEvents
from stream_iforest.features.keys import KeyTable, fill_keys
from stream_iforest.features.measures import Measures
from stream_iforest.features.series import CONTEXTS, Series
from stream_iforest.records import Cells, Codes, Flags, Floats, Ints
from stream_iforest.settings import Settings

_FIXED_BY_CATEGORY = 0.02  # of the population's spread


class Features(Struct, dict=True):
    entity_paths: list[str]
    entities: KeyTable  # without `entity`, all events share one slot
    series: Series | None
    baselines: Baselines = field(default_factory=Baselines.empty)
    fields: list[str] = field(default_factory=list)
    measures: Measures = field(default_factory=Measures)
    categories: list[Category] = field(default_factory=list)
    presence: Presence = field(default_factory=Presence)
    switches: Switches = field(default_factory=Switches)

    @classmethod
    def start(cls, settings: Settings, partitions: int) -> Self:
        entities = KeyTable(max(1, settings.max_entities // partitions))
        series = Series(settings.time_zone) if settings.series else None
        features = cls(settings.entity_paths, entities, series)
        for window in settings.windows:
            features.measures.add_window(window)
        return features

    def add_fields(self, fields: list[Field], sample: SampledEvents) -> None:
        """Start to score some fields. The sample shows their scale and what they depend on.

        A field whose type has changed keeps its old role beside the new one.
        """
        for path, role in [(new.path, new.role) for new in fields if new.role]:
            known = path in self.fields
            if not known and len(self.fields) >= MOST_FIELDS:
                continue
            if not known:
                self.fields.append(path)
                self.presence.add_field(numeric=role != "category")
            if role == "number" and not known:
                self.switches.consider(len(self.measures.columns), sample.cells((path,)).values)
            if role != "category":
                self.measures.add_field(path, counter=role == "counter")
            elif all(category.path != path for category in self.categories):
                keys, values = sample.keys([path]), sample.column(path)
                self.categories.append(Category.sampled(path, keys, values, beside_numbers=known))
        self._add_baselines(sample)
        if self.series:
            self.series.extend(len(self.measures.columns), keyed=bool(self.entity_paths))
        self.__dict__.clear()

    @cached_property
    def paths(self) -> tuple[str, ...]:
        windowed = [c.field for c in self.measures.columns if c.measure in ("sum", "distinct")]
        return tuple(dict.fromkeys([*self.fields, *self.entity_paths, *windowed]))

    @cached_property
    def columns(self) -> list[Column]:
        measures = self.measures.columns
        residuals = [structs.replace(measures[i], context=name) for i, name in self._residuals]
        # The model needs a column even when every field is a category.
        return measures + residuals or [Column("")]

    @cached_property
    def sources(self) -> list[int]:
        """For each column, the measure that it is, or is the residual of."""
        return [*range(len(self.measures.columns)), *(i for i, _ in self._residuals)] or [0]

    def encode(self, cells: Cells, now: Floats, times: Floats, *, frozen: bool = False) -> Encoded:
        """`frozen` changes nothing, and so leaves out windows, counters and series."""
        count = len(now)
        sheet = Sheet.blank(count, len(self.measures.columns), len(self._residuals))
        absent, unusable = self.presence.read(cells, self._targets, sheet, frozen=frozen)
        observed = Observed(
            sheet.rows, absent, np.zeros((1 + len(self.categories), count), np.uint64)
        )
        encoded = Encoded(
            observed, sheet.rows, sheet.evidence, sheet.centres, sheet.spreads, unusable
        )
        if self._has_context:
            self._put_in_context(encoded, sheet, cells, now, times, frozen)
        if not frozen:
            self._follow_surges(encoded)
        return encoded

    def _put_in_context(
        self, encoded: Encoded, sheet: Sheet, cells: Cells, now: Floats, times: Floats, frozen: bool
    ) -> None:
        """Fill in what depends on an event's entity, its categories, or the events before it."""
        measures, keys = self.measures, encoded.observed.keys
        if self.entity_paths or self.categories:
            fill_keys(cells.codes, cells.kinds, self._key_parts, keys)
        if self.entity_paths or self.series or measures.follows:
            places = self.entities.find(keys[0]) if frozen else self.entities.place(keys[0])
            if frozen:
                ordered = [
                    column.measure != "value" or bool(column.context) for column in self.columns
                ]
                sheet.rows[:, ordered] = np.nan
            else:
                measures.follow(sheet, cells, self.paths, now, keys[0], places)
                encoded.readings = self.series.follow(sheet, times, places) if self.series else []
        at = len(CONTEXTS) * len(measures.columns) if self.series else 0
        if len(self.baselines.columns):
            self.baselines.compare(sheet, at, places, frozen=frozen)
            at += len(self.baselines.columns)
        for index, category in enumerate(self.categories, 1):
            places = category.weigh(keys[index], sheet.evidence, frozen=frozen)
            encoded.slots.append(places.slots)
            if len(category.baselines.columns):
                category.baselines.compare(sheet, at, places, frozen=frozen)
                at += len(category.baselines.columns)
        if measures.windows and not self.entity_paths:
            measures.excuse_young_windows(sheet, now)
        encoded.rows = sheet.judged()

    def _follow_surges(self, encoded: Encoded) -> None:
        observed, count, switches = encoded.observed, len(encoded.rows), self.switches
        for i, events, share in self.presence.surges.follow(*sightings(observed.absent), count):
            _note_surge(encoded, self.fields[i], events, "missing", [], share)
        for index, category in enumerate(self.categories):
            for _, events, share in category.surges.follow(
                np.arange(count), encoded.slots[index], count
            ):
                if not category.in_succession:
                    _note_surge(encoded, category.path, events, "rare", category.expected, share)
        if switches.columns:
            rows, things = switches.sightings(observed.rows)
            for i, events, share in switches.surges.follow(rows, things, count):
                path = self.columns[switches.columns[i]].field
                _note_surge(encoded, path, events, "rare", [1 - switches.uncommon[i]], share)

    def learn(
        self, observed: Observed, learned: Flags, blamed: set[str], accepted: set[str]
    ) -> None:
        """Learn from the events marked `learned`, and hold what the others show.

        `blamed` are the fields of open incidents, and `accepted` those of a new normal.
        """
        marks = [
            np.array([path in some for path in self.fields], bool) for some in (blamed, accepted)
        ]
        self.measures.learn(observed.rows, learned)
        self.presence.learn(observed.absent, learned, *marks)
        if (switches := self.switches).columns:
            lasting = np.array([self.columns[i].field in accepted for i in switches.columns])
            switches.surges.learn(*switches.sightings(observed.rows), learned, lasting)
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
        changed = np.array([column.field in fields for column in self.measures.columns], bool)
        keys = np.ascontiguousarray(keys)
        if self.series:
            self.series.accept(rows, self.entities.find(keys[0]).slots, changed)
        tables = [
            (self.entities, self.baselines),
            *((c.table, c.baselines) for c in self.categories),
        ]
        for (table, baselines), group_keys in zip(tables, keys, strict=True):
            places = table.find(group_keys)
            baselines.forget(places, changed[baselines.columns])
            baselines.learn(rows, places, np.ones(len(rows), np.bool_))
        rows[:, len(changed) :] = np.nan

    @cached_property
    def _has_context(self) -> bool:
        return bool(self.entity_paths or self.categories or self.series or self.measures.follows)

    @cached_property
    def _residuals(self) -> list[tuple[int, str]]:
        """The measure and the context of each residual column."""
        signals = range(len(self.measures.columns) if self.series else 0)
        keyed = [(" and ".join(self.entity_paths), self.baselines)]
        keyed += [(category.path, category.baselines) for category in self.categories]
        return [(i, context) for i in signals for context in CONTEXTS] + [
            (i, context) for context, baselines in keyed for i in baselines.columns.tolist()
        ]

    @cached_property
    def _targets(self) -> Ints:
        """Each field's column, or -1."""
        places = {c.field: i for i, c in enumerate(self.measures.columns) if c.over is None}
        return np.array([places.get(path, -1) for path in self.fields], np.int64)

    @cached_property
    def _key_parts(self) -> Ints:
        """As `fill_keys` takes them: the entity's, and one for each category."""
        parts = [(0, self.paths.index(path), False) for path in self.entity_paths]
        parts += [
            (row, self.paths.index(category.path), category.beside_numbers)
            for row, category in enumerate(self.categories, 1)
        ]
        return np.array(parts, np.int64)

    def _add_baselines(self, sample: SampledEvents) -> None:
        """Each measure gets a baseline for each entity, and for the category that tells most."""
        candidates = [groups(sample.keys([category.path])) for category in self.categories]
        explained = {i for category in self.categories for i in category.baselines.columns}
        if not (candidates or self.entity_paths):
            return
        for index, shown in enumerate(self.measures.sampled(sample, self.entity_paths)):
            if self.entity_paths and index >= len(self.baselines.columns):
                self.baselines.add(index, shown)
            if self.measures.columns[index].measure == "value" and index not in explained:
                best = best_explanation(shown, candidates)
                if best is not None:
                    self.categories[best].baselines.add(index, shown, _FIXED_BY_CATEGORY)


def _note_surge(
    encoded: Encoded, path: str, events: Ints, direction: Direction, usual: list[Any], share: float
) -> None:
    """Its clue weighs a little less than a first, which says more about a value that is both."""
    encoded.evidence[events], surprise = FIRST, np.full(len(events), FIRST - 1, np.float32)
    encoded.surges.append(Clue(Column(path), events, surprise, direction, usual, detail=share))
