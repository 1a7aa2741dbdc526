"""Finds rare rows that keep coming a hundred times sooner than their rarity promises.

Under a strict budget, even a gross fault in a heavy-tailed field lies near the threshold. If its
rows were learned, a few of them would teach the model and the calibration that it is common.
"""

import numpy as np
from msgspec import Struct

from stream_iforest.clock import QUIET_EVENTS, has_lasted
from stream_iforest.frame import Records
from stream_iforest.records import Ints

_SOONER = 2.0  # decades; healthy tails are not misjudged by so much
_LEAST_RARITY = 4.5  # below it, rows that come so soon are all one cluster
_BY_CHANCE = 2  # clusters in a row


class Recurrence(Struct):
    """The present run of clusters of rare rows, each of which came too soon after the last."""

    ordinal: int = 0  # of the last rare row
    rarity: float = 0.0  # of the row that began the last cluster
    clusters: int = 0
    since: float = 0.0  # the progress at the first

    def follow(self, labels: Records, threshold: float) -> Ints:
        """The places of the rows that belong to such a run, until it has lasted."""
        rare = np.flatnonzero(labels["rarity"] > max(threshold - _SOONER, _LEAST_RARITY))
        if not len(rare):
            return rare
        ordinals = labels["ordinal"][rare]
        gaps, self.ordinal = np.diff(ordinals, prepend=self.ordinal), ordinals.item(-1)
        recurs = np.full(len(rare), self._recurs(labels["progress"].item(rare[0])))
        for at in np.flatnonzero(gaps >= QUIET_EVENTS):
            rarity, progress = labels[["rarity", "progress"]].item(rare[at])
            if np.log10(gaps[at]) > min(max(rarity, self.rarity), threshold + 1) - _SOONER:
                self.clusters = 0
            self.since = self.since if self.clusters else progress
            self.rarity, self.clusters = rarity, self.clusters + 1
            recurs[at:] = self._recurs(progress)
        return rare.compress(recurs)

    def _recurs(self, progress: float) -> bool:
        return self.clusters > _BY_CHANCE and not has_lasted(progress - self.since, self.clusters)
