"""Finds flagged rows that have begun to come a hundred times sooner than their rarity promises.

Under a strict budget, even a gross fault in a heavy-tailed field lies near the threshold. If its
rows were learned, a few of them would teach the model and the calibration that it is common.
"""

import math

import numpy as np
from msgspec import Struct

from stream_iforest.clock import QUIET_EVENTS, has_lasted
from stream_iforest.frame import Records
from stream_iforest.records import Ints

_SOONER = 2.0  # decades; healthy tails are seldom misjudged by so much
_LEAST_RARITY = 4.5  # below it, rows that come so soon are all one cluster
_BY_CHANCE = 2  # clusters in a row
_NEW = 0.3  # a longer gap than this share of the stream before could always have been there


class Recurrence(Struct):
    """The present run of clusters of flagged rows, each of which came too soon after the last.

    Once it is past chance, rows a little below the threshold keep it going too.
    """

    ordinal: int = 0  # of the last rare row
    rarity: float = 0.0  # of the row that began the last cluster
    clusters: int = 0
    first: int = 0  # the ordinal and the progress at which the run began
    since: float = 0.0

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
            if not self._is_soon(gaps.item(at), min(max(rarity, self.rarity), threshold + 1)):
                self.clusters = 0
            if not self.clusters:
                self.first, self.since = ordinals.item(at), progress
            counts = rarity > threshold or self.clusters > _BY_CHANCE
            self.rarity, self.clusters = rarity, (self.clusters + 1) * counts
            recurs[at:] = self._recurs(progress)
        return rare.compress(recurs)

    def _is_soon(self, gap: int, rarity: float) -> bool:
        is_new = self.clusters > _BY_CHANCE or gap < _NEW * self.first
        return is_new and math.log10(gap) < rarity - _SOONER

    def _recurs(self, progress: float) -> bool:
        return self.clusters > _BY_CHANCE and not has_lasted(progress - self.since, self.clusters)
