"""Finds rare rows that have begun to come a hundred times sooner than their rarity promises.

Under a strict budget, even a gross fault in a heavy-tailed field lies near the threshold, on either
side. A few of its rows would teach the model and the calibration that it is common. So they are
held, and since together they are far rarer than each alone, the next ones are flagged.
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
_ALIKE = 1.0  # decades between the rarities of one fault's rows, which rebuilds move


class Recurrence(Struct):
    """The present run of clusters of rare rows, each of which came too soon after the last."""

    ordinal: int = 0  # of its last row
    rarity: float = 0.0  # of its rows, of late
    clusters: int = 0
    first: int = 0  # the ordinal and the progress at which it began
    since: float = 0.0
    is_on: bool = False  # it is past chance, and has not lasted yet

    def threshold(self, usual: float) -> float:
        """The rarity above which an event is flagged."""
        return min(usual, max(self.rarity - _ALIKE / 2, usual - _SOONER)) if self.is_on else usual

    def follow(self, labels: Records, threshold: float) -> Ints:
        """The places of the rows that belong to such a run."""
        rare = np.flatnonzero(labels["rarity"] > max(threshold - _SOONER, _LEAST_RARITY))
        recurs = np.zeros(len(rare), np.bool_)
        rows = labels[["ordinal", "rarity", "progress"]][rare].tolist() if len(rare) else ()
        for at, (ordinal, rarity, progress) in enumerate(rows):
            recurs[at] = self._add(ordinal, min(rarity, threshold + 1), progress)
        self.is_on = self.is_on and self._is_soon(labels["ordinal"].item(-1))
        return rare.compress(recurs)

    def _add(self, ordinal: int, rarity: float, progress: float) -> bool:
        if not self._is_soon(ordinal):
            self.rarity, self.clusters, self.first, self.since = rarity, 1, ordinal, progress
        elif rarity < self.rarity - _ALIKE - self.is_on:
            return False
        elif ordinal - self.ordinal >= QUIET_EVENTS:
            self.rarity, self.clusters = (self.rarity + rarity) / 2, self.clusters + 1
        self.ordinal, is_old = ordinal, has_lasted(progress - self.since, self.clusters)
        self.is_on = self.clusters > _BY_CHANCE and not is_old
        return self.is_on

    def _is_soon(self, ordinal: int) -> bool:
        gap = ordinal - self.ordinal
        is_new = self.clusters > _BY_CHANCE or gap < _NEW * self.first
        return is_new and math.log10(gap + 1) < self.rarity - _SOONER
