"""A field that only adds up is judged by its steps."""

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.keys import NO_SLOT, Places, grown
from stream_iforest.kernel import kernel
from stream_iforest.records import Flags, Floats, Ints


class Counter(Struct):
    column: int
    previous: Floats = field(default_factory=lambda: np.zeros((0, 2)))  # per slot: known, value

    def to_steps(self, rows: Floats, places: Places) -> None:
        """Replace the column by its steps. The first value, and a reset, have none."""
        self.previous = grown(self.previous, places.room)
        _to_steps(rows, self.column, places.slots, places.fresh, self.previous)


@kernel
def _to_steps(rows: Floats, column: int, slots: Ints, fresh: Flags, previous: Floats) -> None:
    for i in range(len(rows)):
        slot, value = slots[i], rows[i, column]
        rows[i, column] = np.nan
        if slot == NO_SLOT:
            continue
        # After a missing value, the next step would span two events.
        if previous[slot, 0] and not fresh[i] and value >= previous[slot, 1]:
            rows[i, column] = min(value - previous[slot, 1], 1e308)
        previous[slot, 0], previous[slot, 1] = not np.isnan(value), value
