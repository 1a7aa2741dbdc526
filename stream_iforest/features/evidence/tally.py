"""How often some things have been seen, where an incident's sightings count only in the end."""

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.keys import grown
from stream_iforest.kernel import inlined
from stream_iforest.records import Flags, Floats

# Counting can never call a first rarer than one in the events seen. But firsts in a settled
# field are few by nature, so each gets a surprise that passes any threshold.
FIRST = 40.0
RARE = 2.0  # the surprise from which sightings that crowd together add up
HALF_LIFE = 1_000_000  # events
_LASTING = 10  # sightings in an incident that make a thing part of its new normal
_RELAPSES = 12  # incidents after which a thing that is seen only in them is merely rare
_RELAPSE_HALF_LIFE = 32 * HALF_LIFE


class Tally(Struct):
    counts: Floats = field(default_factory=lambda: np.zeros(0))
    held: Floats = field(default_factory=lambda: np.zeros(0))
    incidents: Floats = field(default_factory=lambda: np.zeros(0))  # infinite once seen healthy

    @property
    def strange(self) -> Flags:
        """What has been seen never, or only in a few incidents."""
        return self.incidents < _RELAPSES

    def lengthen(self, things: int) -> None:
        self.counts, self.held, self.incidents = (
            grown(array, things) for array in (self.counts, self.held, self.incidents)
        )

    def add(self, sightings: Floats, held: Floats, events: int) -> None:
        self.counts *= 0.5 ** (events / HALF_LIFE)
        self.counts += sightings
        self.held += held
        self.incidents *= 0.5 ** (events / _RELAPSE_HALF_LIFE)
        self.incidents[sightings > 0] = np.inf

    def settle(self, blamed: Flags | bool, accepted: Flags | bool, totals: Floats | float) -> None:
        """Count what was held, unless an open incident still blames it.

        An incident that recovered counts as one sighting. What lasted into a new normal counts
        as at least one event in fifty, however long the history before it.
        """
        if self.held.any():
            lasting = accepted & (self.held >= _LASTING)
            self.counts += np.where(lasting, np.maximum(self.held, totals / 50), 0)
            self.held[lasting], self.incidents[lasting] = 0, np.inf
            recovered = np.where(blamed, 0, np.minimum(self.held, 1))
            self.counts += recovered
            self.incidents += recovered
            self.held *= blamed


@inlined
def crowding(before: float, surprise: float) -> float:
    """Page's CUSUM for "one event in four is this rare", halved, since healthy events clump too."""
    if surprise < RARE:
        return max(before - 0.06, 0.0)
    return min(before + (surprise - 0.6) / 2, FIRST / 2)
