"""From the model's surprise to rarity: -log10 of the share of healthy events that reach it.

The model's own tails are estimates from a few thousand rows. This counts what surprise the
stream really gives, over a much longer time, and extends the last stretch of that in a line.
Strange events often come in clumps, so the line starts where the peaks of separate stretches
run out; from there on, counts can only make an event less rare.
"""

from functools import cached_property

import numpy as np
from msgspec import Struct, field

from stream_iforest.kernel import frugal, kernel
from stream_iforest.records import Flags, Floats, Floats32

_LOWEST, _STEP, _BINS = -3.0, 1 / 32, 768
_EVENTS, _PEAKS = range(2)
_STRETCH = 256  # events; each stretch has one peak
_ENOUGH = 8.0  # events, or peaks, at or above a level
_SQUEEZED = 20.0  # beyond this, rarity grows only with the logarithm
_DECADES = 9
_ALLOWANCE = 3.0  # times as many rare events as a healthy stream has
NEAR = 1.0  # decades past the threshold within which nine healthy flagged events in ten lie
_SHORTEST_MEMORY = 50_000  # events


class Calibration(Struct, dict=True):
    counts: Floats = field(default_factory=lambda: np.zeros((2, _BINS)))
    credit: Floats = field(default_factory=lambda: np.zeros(_DECADES))

    def rarity(self, surprise: Floats32) -> Floats:
        rarity = np.empty(len(surprise))
        _look_up(self._curve, surprise, rarity)
        return rarity

    def plausible(self, rarity: Floats, threshold: float) -> Flags:
        """Which events may be healthy, going by how many as rare there have been of late.

        Leaving out all flagged events would shrink the tails, and taking all in would learn
        faults. So each decade of rarity is let in at a few times the rate that it promises.
        """
        plausible = np.empty(len(rarity), np.bool_)
        _spend(self.credit, rarity, threshold + NEAR, plausible)
        return plausible

    def learn(self, surprise: Floats32, threshold: float) -> None:
        """Old counts fade slowly enough that some dozens lie beyond the threshold."""
        half_life = max(_SHORTEST_MEMORY, 50 * 10**threshold)
        _count(self.counts, 0.5 ** (len(surprise) / half_life), surprise)
        self.__dict__.clear()

    @cached_property
    def _curve(self) -> Floats:
        return _draw_curve(self.counts)


@kernel
def _count(counts: Floats, fading: float, surprise: Floats32) -> None:
    for level in range(_BINS):
        for kind in range(2):
            counts[kind, level] = counts[kind, level] * fading if counts[kind, level] > 1e-9 else 0
    for start in range(0, len(surprise), _STRETCH):
        stretch, highest = surprise[start : start + _STRETCH], 0
        for value in stretch:
            level = int(min(max((value - _LOWEST) / _STEP, 0), _BINS - 1))
            counts[_EVENTS, level] += 1
            highest = max(highest, level)
        counts[_PEAKS, highest] += len(stretch) / _STRETCH


@kernel
def _draw_curve(counts: Floats) -> Floats:
    """Rarity at the lower edge of each bin."""
    curve, events, peaks = np.empty(_BINS), 0.0, 0.0
    counted, trusted = 0, int(-_LOWEST / _STEP)
    for level in range(_BINS - 1, -1, -1):
        events, peaks = events + counts[_EVENTS, level], peaks + counts[_PEAKS, level]
        curve[level] = events
        counted = max(counted, level) if events >= _ENOUGH else counted
        trusted = max(trusted, level) if peaks >= _ENOUGH else trusted
    trusted = min(trusted, counted)
    for level in range(counted + 1):
        curve[level] = np.log10((events + 1) / (curve[level] + 1))
    first = trusted
    while first > 0 and curve[trusted] - curve[first] < 1:
        first -= 1
    # Never steeper than the model's own scale, and flatter only as far as counts can show it.
    slope = 1.15 * (curve[trusted] - curve[first]) / max((trusted - first) * _STEP, 1e-9)
    slope = min(max(slope, 0.3), 1.0) if curve[trusted] > 2.5 else 1.0
    for level in range(trusted + 1, counted + 1):
        curve[level] = min(curve[level], curve[trusted] + slope * _STEP * (level - trusted))
    for level in range(counted + 1, _BINS):
        curve[level] = curve[level - 1] + slope * _STEP
    # A clump is flagged whole or not at all, so the longer clumps are, the more room is left.
    peaks_beyond, events_beyond = counts[_PEAKS, trusted:].sum(), counts[_EVENTS, trusted:].sum()
    independent = -peaks * np.log1p(-peaks_beyond / (peaks + 0.1))
    room = min(max(np.log10((events_beyond + 1) / (independent + 1) / 3), 0.0), 0.6)
    for level in range(_BINS):
        curve[level] -= room * min(max(curve[level] - 2, 0.0), 1.0)
    return curve


@frugal
def _look_up(curve: Floats, surprise: Floats32, rarity: Floats) -> None:
    for i in range(len(surprise)):
        place = max((surprise[i] - _LOWEST) / _STEP, 0.0)
        level = int(min(place, _BINS - 2))
        value = curve[level] + (curve[level + 1] - curve[level]) * (place - level)
        rarity[i] = value if value < _SQUEEZED else _SQUEEZED + np.log1p(value - _SQUEEZED)


@kernel
def _spend(credit: Floats, rarity: Floats, near: float, plausible: Flags) -> None:
    for decade in range(_DECADES):
        rate = _ALLOWANCE * 10.0**-decade
        credit[decade] = min(credit[decade] + rate * len(rarity), max(rate * _SHORTEST_MEMORY, 30))
    for i in range(len(rarity)):
        decade = int(min(rarity[i], _DECADES))
        plausible[i] = decade < 2 or (decade < _DECADES and credit[decade] > 0.1)
        if plausible[i]:
            # Far past the threshold, a recurring fault must not talk its own rarity down.
            credit[decade] -= (decade >= 2) * (3 * 10 ** (rarity[i] % 1) if rarity[i] > near else 1)
