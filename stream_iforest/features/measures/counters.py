"""A field that only adds up is judged by its steps."""

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.keys import NO_SLOT, Places, grown
from stream_iforest.kernel import frugal
from stream_iforest.records import Flags, Floats, Ints

_KNOWN, _VALUE, _BEFORE_FALL = range(3)


class Counter(Struct):
    column: int
    previous: Floats = field(default_factory=lambda: np.zeros((0, 3)))  # for each slot

    def to_steps(self, rows: Floats, places: Places) -> None:
        """Replace the column by its steps.

        There is none for a first value, for a fall, which is a reset or a late event, for the
        return from a fall, or after a missing value.
        """
        self.previous = grown(self.previous, places.room)
        _to_steps(rows, self.column, places.slots, places.fresh, self.previous)


@frugal
def _to_steps(rows: Floats, column: int, slots: Ints, fresh: Flags, previous: Floats) -> None:
    for i in range(len(rows)):
        slot, value = slots[i], rows[i, column]
        rows[i, column] = np.nan
        if slot == NO_SLOT:
            continue
        last, peak = previous[slot, _VALUE], previous[slot, _BEFORE_FALL]
        if fresh[i] or not previous[slot, _KNOWN] or value >= peak:
            peak = np.inf
        elif value < last:
            peak = last if peak == np.inf else peak
        else:
            rows[i, column] = min(value - last, 1e308)
        previous[slot, _KNOWN], previous[slot, _VALUE] = not np.isnan(value), value
        previous[slot, _BEFORE_FALL] = peak
