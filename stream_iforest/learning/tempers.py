"""Keeps one noisy signal from blinding the others.

A reservoir is too small to show what a signal does once in ten thousand events. If that is much
more than its fitted tail allows, the threshold would rise to match, for every signal. So how
often and how far each signal exceeds `tails.HIGH` is measured over the long run, and corrected.
"""

import numpy as np
from msgspec import Struct, field

from stream_iforest.forest.profile.tails import HIGH
from stream_iforest.forest.robust import RobustForest
from stream_iforest.records import Floats, Floats32

_TRUE_EXCESS = 0.6  # 1 / ln 10 for a perfect tail, and some room for one that is estimated
_PRIOR = 12  # excesses' worth of trust in the fitted tail
_MOST = 4.0  # times the usual excess, so that one fault counts for little
_MEMORY = 200  # excesses
_SHIFTS = -0.5, 1.5  # decades
_COUNT, _TOTAL, _SEEN, _PROMISED = range(4)


class Tempers(Struct):
    sums: Floats = field(default_factory=lambda: np.zeros((4, 3, 0)))  # as `RobustForest.excesses`
    events: int = 0  # since the last excess

    @property
    def corrections(self) -> Floats:
        """For each signal, as in `Tails.tempers`."""
        count, total, seen, promised = self.sums
        shift = np.clip(np.log10((seen + _PRIOR) / (promised + _PRIOR)), *_SHIFTS)
        excess = (total + _PRIOR * _TRUE_EXCESS) / (count + _PRIOR)
        return np.stack([shift, np.maximum(excess / _TRUE_EXCESS, 1)], axis=-1)

    def learn(self, model: RobustForest, rows: Floats, surprise: Floats32) -> None:
        """Measure the excesses of `rows` under the present corrections, and renew those."""
        self.events += len(rows)
        # The model marks a surprise of HIGH down by about half a decade.
        if (high := surprise > HIGH - 0.6).any():
            self._add(model.excesses(rows[high]))
            model.temper(self.corrections)

    def _add(self, excesses: Floats32) -> None:
        shift, factor = np.moveaxis(self.corrections, -1, 0)
        counts, columns = (excesses > 0).sum(axis=2), excesses.shape[1]
        totals = np.clip(excesses, 0, _MOST * _TRUE_EXCESS).sum(axis=2) * factor
        # The columns share one promise, and isolation has its own.
        promised = np.ones_like(shift) * self.events * 10**-HIGH / [[columns], [columns], [1]]
        self.sums[:_SEEN] *= np.exp(-counts / _MEMORY)
        self.sums[_SEEN:] *= np.exp(-promised / _MEMORY)
        self.sums += counts, totals, counts * 10**shift, promised
        self.events = 0

    def rearrange(self, sources: list[int]) -> None:
        """As in `Reservoir.rearrange`."""
        self.sums = np.pad(self.sums, [(0, 0), (0, 0), (0, 1)]).take(sources, axis=2)
