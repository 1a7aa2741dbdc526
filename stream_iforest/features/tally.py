"""How often some things have been seen, where an incident's sightings count only in the end."""

import numpy as np
from msgspec import Struct, field

from stream_iforest.records import Flags, Floats

# Counting can never call a first rarer than one in the events seen. But firsts in a settled
# field are few by nature, so each gets a surprise that passes any threshold.
FIRST = 40.0
HALF_LIFE = 1_000_000  # events
_LASTING = 10  # sightings in an incident that make a thing part of its new normal


class Tally(Struct):
    counts: Floats = field(default_factory=lambda: np.zeros(0))
    held: Floats = field(default_factory=lambda: np.zeros(0))

    def add(self, sightings: Floats, held: Floats, events: int) -> None:
        self.counts *= 0.5 ** (events / HALF_LIFE)
        self.counts += sightings
        self.held += held

    def settle(self, blamed: Flags | bool, accepted: Flags | bool, totals: Floats | float) -> None:
        """Count what was held, unless an open incident still blames it.

        An incident that recovered counts as one sighting. What lasted into a new normal counts
        as at least one event in a hundred, however long the history before it.
        """
        if self.held.any():
            lasting = accepted & (self.held >= _LASTING)
            self.counts += np.where(lasting, np.maximum(self.held, totals / 100), 0)
            self.held[lasting] = 0
            self.counts += np.where(blamed, 0, np.minimum(self.held, 1))
            self.held *= blamed
