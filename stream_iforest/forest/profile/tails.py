"""How surprising a value is, given the values that its signal took before.

Surprise is -log10 of the chance of a value this far out on its side. It follows the counts up
to the fourth most extreme value seen, so three wild values change nothing, and goes on from
there by a generalised Pareto tail (Pickands, 1975). A wide empty stretch between two clusters
of values is a hole: two more tails, which face each other.
"""

from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.forest.profile.logarithm import log
from stream_iforest.forest.profile.tail_fit import (
    BODY,
    BODY_SLOPE,
    EDGE,
    HOLE_SHAPE,
    MEDIAN,
    RATE,
    SHAPE,
    SHOULDER_SLOPE,
    fit_holes,
    fit_sides,
)
from stream_iforest.forest.profile.wander import wander
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import Floats, Floats32

f32 = np.float32

HIGH = 2.5  # a surprise, after the discount for the number of signals


class Tails(Struct, frozen=True, dict=True):
    sides: Floats32  # (signals, low and high, parameters)
    holes: Floats32  # (holes, [signal, start, end, rate at start, rate at end, surprise at both])
    usual: Floats32  # (signals, 2): the 1st and 99th percentiles
    strays: Floats32  # as `wander` gives them
    tempers: Floats32  # (signals, 2): decades taken off at HIGH; the divisor of what lies beyond

    @classmethod
    def fit(
        cls, signals: Floats32, resolutions: Floats, *, holes: bool = False, in_order: bool = False
    ) -> Self:
        """`signals` is (signals, events). Differences below a signal's resolution are noise.

        With events `in_order` of time, tails and holes allow for how far a signal wanders.
        """
        ordered = np.sort(signals)
        counts = signals.shape[1] - np.isnan(ordered).sum(axis=1)
        ranks = np.stack([counts // 100, counts - 1 - counts // 100], axis=1)
        usual = np.take_along_axis(ordered, ranks, axis=1)
        strays = wander(signals, usual) if in_order else np.zeros((len(signals), 1), np.float32)
        slack = np.sqrt(np.mean(strays**2, axis=1))
        sides = fit_sides(ordered, counts, resolutions, slack)
        return cls(
            sides,
            fit_holes(ordered, counts * holes, slack),
            usual,
            strays,
            np.tile(np.array([0, 1], f32), (len(signals), 1)),
        )

    @classmethod
    def fit_upper(cls, signals: Floats32) -> Self:
        """For signals of strangeness, whose surprise below the median is negative."""
        tails = cls.fit(signals, np.full(len(signals), 0.01))
        tails.sides[:, 0, [BODY_SLOPE, SHOULDER_SLOPE]] *= -0.5
        tails.sides[:, 0, RATE] = 0
        return tails

    def surprise(self, signals: Floats32) -> Floats32:
        """The surprise of each value, 0 where it is missing."""
        surprise, peak = np.empty_like(signals), np.zeros(signals.shape[1], np.float32)
        fill_surprise(signals, *self.arrays, surprise, peak)
        return surprise

    def raise_surprise(self, signals: Floats32, peak: Floats32) -> None:
        fill_surprise(signals, *self.arrays, np.empty((1, len(peak)), np.float32), peak)

    @cached_property
    def arrays(self) -> tuple[Floats32, Floats32, Floats32]:
        return self.sides, self.holes, self.tempers

    def excess(self, signals: Floats32) -> Floats32:
        """By how much the surprise of each value, with the same discount, exceeds HIGH."""
        return self.surprise(signals) - f32(HIGH + np.log10(max(2 * len(signals) - 1, 1)))


@inlined
def _pareto(excess: np.float32, shape: np.float32) -> np.float32:
    return f32(log(f32(1) + shape * excess) * f32(0.4342944819) / shape)


@frugal
def fill_surprise(
    signals: Floats32,
    sides: Floats32,
    holes: Floats32,
    tempers: Floats32,
    surprise: Floats32,
    peak: Floats32,
) -> None:
    """Also raise `peak` to each event's greatest surprise, less what so many get by chance.

    When only that is wanted, `surprise` may be one row.
    """
    hole, less = 0, f32(np.log10(2 * len(signals) - 1))
    limit = f32(HIGH) + less
    for signal in range(len(signals)):
        values, out = signals[signal], surprise[min(signal, len(surprise) - 1)]
        median = sides[signal, 0, MEDIAN]
        low, high = sides[signal, 0], sides[signal, 1]
        bodies, edges = (low[BODY], high[BODY]), (low[EDGE], high[EDGE])
        body_slopes = low[BODY_SLOPE], high[BODY_SLOPE]
        shoulder_slopes = low[SHOULDER_SLOPE], high[SHOULDER_SLOPE]
        rates, shapes = (low[RATE], high[RATE]), (low[SHAPE], high[SHAPE])
        for i in range(len(values)):
            up = values[i] > median
            distance = abs(values[i] - median)
            distance = distance if distance > 0 else f32(0)
            body, edge = bodies[1] if up else bodies[0], edges[1] if up else edges[0]
            in_body, to_edge = min(distance, body), min(distance, edge)
            excess = (distance - to_edge) * (rates[1] if up else rates[0])
            out[i] = (
                in_body * (body_slopes[1] if up else body_slopes[0])
                + (to_edge - in_body) * (shoulder_slopes[1] if up else shoulder_slopes[0])
                + (_pareto(excess, shapes[1] if up else shapes[0]) if excess > 0 else f32(0))
            )
        while hole < len(holes) and holes[hole, 0] == signal:
            start, end, rim = holes[hole, 1], holes[hole, 2], holes[hole, 5]
            start_rate, end_rate = holes[hole, 3], holes[hole, 4]
            for i in range(len(values)):
                depth = min((values[i] - start) * start_rate, (end - values[i]) * end_rate)
                out[i] = rim + _pareto(depth, f32(HOLE_SHAPE)) if depth > 0 else out[i]
            hole += 1
        gain, factor = limit / (limit + tempers[signal, 0]), f32(1) / tempers[signal, 1]
        for i in range(len(values)):
            value = out[i] * gain
            out[i] = limit + (value - limit) * factor if value > limit else value
            peak[i] = max(peak[i], out[i] - less)
