"""The numbers that are measured of each event: window totals, values and counters' steps."""

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.columns import Column
from stream_iforest.features.counters import Counter
from stream_iforest.features.keys import KeyTable, Places, combine, keys_of
from stream_iforest.features.windows import MOST_ENTRIES, Window
from stream_iforest.kernel import kernel
from stream_iforest.records import (
    MISSING,
    UNUSABLE,
    Bytes,
    Cells,
    Codes,
    Flags,
    Floats,
    Floats32,
    Ints,
)
from stream_iforest.settings.base import seconds
from stream_iforest.settings.features import WindowSettings


class Measures(Struct):
    """Windows come first, so that a field that appears later moves no column."""

    columns: list[Column] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)

    def add_window(self, settings: WindowSettings) -> None:
        pairs = None
        if settings.sum is not None:
            self.columns.append(Column(settings.sum, "sum", settings.over))
        elif settings.distinct is not None:
            self.columns.append(Column(settings.distinct, "distinct", settings.over))
            pairs = KeyTable(MOST_ENTRIES)
        else:
            self.columns.append(Column("count", "count", settings.over))
        self.windows.append(Window(seconds(settings.over), pairs))

    def add_field(self, path: str, *, counter: bool) -> None:
        if counter:
            self.counters.append(Counter(len(self.columns)))
        self.columns.append(Column(path, "step" if counter else "value"))

    def follow(
        self,
        rows: Floats,
        cells: Cells,
        paths: tuple[str, ...],
        now: Floats,
        entities: Codes,
        places: Places,
    ) -> None:
        """Fill in the measures that depend on an entity's earlier events."""
        for counter in self.counters:
            counter.to_steps(rows, places)
        for index, window in enumerate(self.windows):
            column, amounts, pairs = self.columns[index], np.ones(len(rows)), entities
            if column.measure == "sum":
                amounts = cells.values[:, paths.index(column.field)].copy()
            elif column.measure == "distinct":
                pairs = combine(entities, keys_of(cells, [paths.index(column.field)]))
            rows[:, index] = window.slide(now, places, amounts, pairs)


@kernel
def read_fields(
    values: Floats,
    kinds: Bytes,
    targets: Ints,
    surprise_if_absent: Floats32,
    rows: Floats,
    absent: Flags,
    evidence: Floats32,
) -> int:
    """Copy each field to its column in `targets`, where -1 is a category, and note the absent.

    Returns how many values were there but unusable.
    """
    unusable = 0
    for i in range(len(rows)):
        for j in range(len(targets)):
            kind = kinds[i, j]
            if targets[j] >= 0:
                rows[i, targets[j]] = values[i, j]
                missing = np.isnan(values[i, j])
            else:
                missing = kind == MISSING or kind == UNUSABLE
            if missing:
                absent[i, j] = True
                evidence[i] = max(evidence[i], surprise_if_absent[j])
                unusable += kind != MISSING
    return unusable
