"""Numbers that are only 0 or 1. Neither value is far out, but the less common one can surge."""

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.evidence.surges import UNCOMMON, Surges, sightings
from stream_iforest.records import Floats, Ints


class Switches(Struct):
    columns: list[int] = field(default_factory=list)
    uncommon: list[int] = field(default_factory=list)  # each column's less common value
    surges: Surges = field(default_factory=Surges)

    def consider(self, column: int, sample: Floats) -> None:
        values = sample[~np.isnan(sample)]
        if len(values) and np.isin(values, (0, 1)).all():
            uncommon = int(values.mean() < 0.5)
            if (values == uncommon).mean() <= UNCOMMON:
                self.columns.append(column)
                self.uncommon.append(uncommon)

    def sightings(self, rows: Floats) -> tuple[Ints, Ints]:
        return sightings(rows[:, self.columns] == self.uncommon)
