"""Keeps one noisy signal from blinding the others.

A reservoir is too small to show what a signal does once in ten thousand events. If that is much
more than its fitted tail allows, the threshold would rise to match, for every signal. So how
often and how far each signal exceeds `tails.HIGH` is measured over the long run, and corrected.
"""

import numpy as np
from msgspec import Struct, field

from stream_iforest.forest.profile.tails import HIGH
from stream_iforest.forest.robust import RobustForest
from stream_iforest.kernel import frugal
from stream_iforest.records import Floats, Floats32

_TRUE_EXCESS = 0.6  # 1 / ln 10 for a perfect tail, and some room for one that is estimated
_PRIOR = 12  # excesses' worth of trust in the fitted tail
_MOST = 4.0  # times the usual excess, so that one fault counts for little
_MEMORY = 200  # excesses
_SHIFTS = -0.5, 1.5  # decades
_COUNT, _TOTAL, _SEEN, _PROMISED = range(4)
_ISOLATION = 2


class Tempers(Struct):
    sums: Floats = field(default_factory=lambda: np.zeros((4, 3, 0)))  # as `RobustForest.excesses`
    events: int = 0  # since the last excess

    @property
    def corrections(self) -> Floats:
        """For each signal, as in `Tails.tempers`."""
        corrections = np.empty((*self.sums.shape[1:], 2))
        _fill_corrections(self.sums, corrections)
        return corrections

    def learn(self, model: RobustForest, rows: Floats, surprise: Floats32) -> None:
        """Measure the excesses of `rows` under the present corrections, and renew those."""
        self.events += len(rows)
        # The model marks a surprise of HIGH down by about half a decade.
        if (high := surprise > HIGH - 0.6).any():
            _add(self.sums, self.corrections, model.excesses(rows[high]), self.events)
            self.events = 0
            model.temper(self.corrections)

    def rearrange(self, sources: list[int]) -> None:
        """As in `Reservoir.rearrange`."""
        self.sums = np.pad(self.sums, [(0, 0), (0, 0), (0, 1)]).take(sources, axis=2)


@frugal
def _fill_corrections(sums: Floats, corrections: Floats) -> None:
    for kind, column in np.ndindex(sums.shape[1:]):
        own = sums[:, kind, column]
        shift = np.log10((own[_SEEN] + _PRIOR) / (own[_PROMISED] + _PRIOR))
        excess = (own[_TOTAL] + _PRIOR * _TRUE_EXCESS) / (own[_COUNT] + _PRIOR)
        corrections[kind, column, 0] = min(max(shift, _SHIFTS[0]), _SHIFTS[1])
        corrections[kind, column, 1] = max(excess / _TRUE_EXCESS, 1)


@frugal
def _add(sums: Floats, corrections: Floats, excesses: Floats32, events: int) -> None:
    for kind, column in np.ndindex(sums.shape[1:]):
        own, count, total = sums[:, kind, column], 0, 0.0
        for excess in excesses[kind, column]:
            count, total = count + (excess > 0), total + min(max(excess, 0), _MOST * _TRUE_EXCESS)
        shift, factor = corrections[kind, column, 0], corrections[kind, column, 1]
        if count:
            fading = np.exp(-count / _MEMORY)
            own[_COUNT], own[_TOTAL] = (
                own[_COUNT] * fading + count,
                own[_TOTAL] * fading + total * factor,
            )
        # The columns share one promise, and isolation has its own.
        promised = events * 10**-HIGH / (1 if kind == _ISOLATION else sums.shape[2])
        fading = np.exp(-promised / _MEMORY)
        own[_SEEN] = own[_SEEN] * fading + (count * 10**shift if count else 0)
        own[_PROMISED] = own[_PROMISED] * fading + promised
