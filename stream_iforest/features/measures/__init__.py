"""The numbers that are measured of each event: window totals, values and counters' steps."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field, structs

from stream_iforest.features.columns import Column, Sheet
from stream_iforest.features.fields.sample import SampledEvents
from stream_iforest.features.keys import KeyTable, Places, grown, keys_of
from stream_iforest.features.measures.counters import Counter
from stream_iforest.features.measures.windows import MOST_ENTRIES, Window
from stream_iforest.kernel import frugal
from stream_iforest.records import Cells, Codes, Flags, Floats
from stream_iforest.settings.base import seconds
from stream_iforest.settings.features import WindowSettings

_PROBATION = 10  # windows that pass before a total over all events has shown its range


class Measures(Struct):
    """Windows come first, so that a field that appears later moves no column."""

    columns: list[Column] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)
    signed: Flags = field(default_factory=lambda: np.zeros(0, np.bool_))  # negative while healthy

    @property
    def follows(self) -> bool:
        """Whether any measure depends on earlier events."""
        return bool(self.windows or self.counters)

    def add_window(self, settings: WindowSettings) -> None:
        pairs = None
        if settings.sum is not None:
            column = Column(settings.sum, "sum", settings.over)
        elif settings.distinct is not None:
            column = Column(settings.distinct, "distinct", settings.over)
            pairs = KeyTable(MOST_ENTRIES)
        else:
            column = Column("count", "count", settings.over)
        if column not in self.columns:
            self.columns.append(column)
            self.windows.append(Window(seconds(settings.over), pairs))

    def add_field(self, path: str, *, counter: bool) -> None:
        if Column(path) in self.columns or Column(path, "step") in self.columns:
            return
        if counter:
            self.counters.append(Counter(len(self.columns)))
        self.columns.append(Column(path, "step" if counter else "value"))

    def follow(
        self,
        sheet: Sheet,
        cells: Cells,
        paths: tuple[str, ...],
        now: Floats,
        entities: Codes,
        places: Places,
    ) -> None:
        """Fill in the measures that depend on an entity's earlier events."""
        for counter in self.counters:
            counter.to_steps(sheet.rows, places)
        for index, window in enumerate(self.windows):
            column, amounts, pairs = self.columns[index], np.ones(len(now)), entities
            if column.measure == "sum":
                amounts = cells.values[:, paths.index(column.field)].copy()
            elif column.measure == "distinct":
                pairs = keys_of(cells, [paths.index(column.field)], within=entities)
            sheet.rows[:, index] = window.slide(now, places, amounts, pairs)

    def learn(self, rows: Floats, learned: Flags) -> None:
        self.signed = grown(self.signed, len(self.columns))
        _note_signs(rows, learned, self.signed)

    def is_unsigned(self, column: Column) -> bool:
        """Whether a column's measure has never been negative in a healthy event."""
        index = self.columns.index(structs.replace(column, context=None))
        return not self.signed[index : index + 1].any()

    def excuse_young_windows(self, sheet: Sheet, now: Floats) -> None:
        for index, window in enumerate(self.windows):
            sheet.excused[:, index] |= now < window.start + _PROBATION * window.span

    def sampled(self, sample: SampledEvents, entity_paths: list[str]) -> Iterator[Floats]:
        """For each column, values of the size that it will have."""
        places = KeyTable(len(sample)).place(sample.keys(entity_paths))
        paths = tuple(dict.fromkeys(column.field for column in self.columns))
        by_path = dict(zip(paths, sample.cells(paths).values.T, strict=True))
        for column in self.columns:
            shown = by_path[column.field][:, None].copy()
            if column.measure == "step":
                Counter(0).to_steps(shown, places)
            yield np.ones(1) if column.measure in ("count", "distinct") else shown[:, 0]


@frugal
def _note_signs(rows: Floats, learned: Flags, signed: Flags) -> None:
    for i in range(len(rows)):
        if learned[i]:
            for j in range(len(signed)):
                signed[j] |= rows[i, j] < 0
