"""A long memory of a signal's values, and how rare it is to land far from all of them.

The distance to the nearest earlier value is set against the usual such distance. That needs no
model of the signal: spikes are ordinary where there have been spikes, and a level between two
familiar ones is not. When the memory is full, it gives up its most crowded value.
"""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.features.keys import Places, grown
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import Flags, Floats, Ints

CAPACITY = 512
_MEMORY = 5000  # distances that the usual one mostly rests on
_YOUNG = 50
_POWER = 1.5  # of distances; it is also the tail that the heaviest healthy signals have
_WILD = 10.0  # no distance counts for more than this many times all earlier ones
_AGEING = 0.8  # below 1, since the longer a signal is watched, the less its small firsts mean
_BASE = 2.8
_SLIGHT = 1e-3  # of the total: a distance that is not worth a rarity
_NOVEL, _ALLOWED = 3.0, 10.0  # a signal that is this rare more often than that is marked down
_KEPT, _SEEN, _TOTAL, _WEIGHT, _GRAIN, _MEAN, _NOVELTIES = range(7)


class Novelty(Struct):
    """One memory for each slot. A smoothed signal is compared with what it was `lag` events ago."""

    values: Floats  # (slots, CAPACITY), sorted
    waiting: Floats  # (slots, lag, [value, distance])
    state: Floats

    @classmethod
    def empty(cls, lag: int = 1) -> Self:
        return cls(np.zeros((0, CAPACITY)), np.zeros((0, lag, 2)), np.zeros((0, 7)))

    def follow(self, signal: Floats, places: Places, rarity: Floats) -> Floats:
        """Fill in `rarity`. Returns the levels around each value, as in `Reading.levels`."""
        if len(self.state) < places.room:
            self.values, self.waiting, self.state = (
                grown(array, places.room) for array in (self.values, self.waiting, self.state)
            )
        levels = np.empty((len(signal), 4))
        _follow(
            signal,
            places.slots,
            places.fresh,
            self.values,
            self.waiting,
            self.state,
            rarity,
            levels,
        )
        return levels


@inlined
def _rank(values: Floats, count: int, value: float) -> int:
    """How many of the first `count` values are lower, without a branch to mispredict."""
    low = 0
    while count > 1:
        half = count >> 1
        low += half * (values[np.uint64(low + half - 1)] < value)
        count -= half
    return low + int(count and values[low] < value)


@frugal
def _remember(values: Floats, state: Floats, value: float) -> None:
    count = int(state[_KEPT])
    at = _rank(values, count, value)
    below, above = values[max(at - 1, 0)], values[min(at, count - 1)]
    if count and min(abs(value - below), abs(above - value)) <= state[_GRAIN]:
        return
    free = count
    if count == CAPACITY:
        free, count = _most_crowded(values), count - 1
        state[_GRAIN] = (values[free + 1] - values[free - 1]) / 2
    if free < at:
        at -= 1
        moved = values[free : at + 1]
        for i in range(len(moved) - 1):
            moved[i] = moved[i + 1]
    else:
        for i in range(free, at, -1):
            values[np.uint64(i)] = values[np.uint64(i - 1)]
    values[at], state[_KEPT] = value, count + 1


@inlined
def _most_crowded(values: Floats) -> int:
    """Gaps are compared as integers, which the compiler may do in any order."""
    least, crowded = np.float64(np.inf).view(np.int64), CAPACITY
    for i in range(CAPACITY - 2):
        least = min(least, np.float64(abs(values[i + 2] - values[i])).view(np.int64))
    for i in range(CAPACITY - 2):
        gap = np.float64(abs(values[i + 2] - values[i])).view(np.int64)
        crowded = min(crowded, i + 1 if gap == least else CAPACITY)
    return crowded


@inlined
def _count(state: Floats, value: float, distance: float) -> None:
    """The total is a norm, not a sum of powers, so that no unit overflows it."""
    total = state[_TOTAL]
    if state[_WEIGHT] > _YOUNG and total > 0:
        distance = min(distance, _WILD * total)
    if distance > 0:
        larger, smaller = max(distance, total), min(distance, total)
        added = smaller / larger * np.sqrt(smaller / larger)  # to the _POWER
        total = larger * ((1 + added) ** (1 / _POWER) if added > 0.01 else 1 + added / _POWER)
    state[_TOTAL] = total * (1 - 1 / (_POWER * _MEMORY))
    state[_NOVELTIES] *= 1 - 1 / _MEMORY
    state[_WEIGHT] += 1 - state[_WEIGHT] / _MEMORY
    state[_MEAN] += value / state[_WEIGHT] - state[_MEAN] / state[_WEIGHT]


@inlined
def _distance(values: Floats, state: Floats, value: float, levels: Floats) -> float:
    count = int(state[_KEPT])
    at = _rank(values, count, value)
    lowest, highest = values[0], values[count - 1]
    below, above = values[max(at - 1, 0)], values[min(at, count - 1)]
    levels[0], levels[1], levels[2], levels[3] = lowest, below, above, highest
    distance = min(abs(value - below), abs(above - value), 1e300)
    if below < value < above:  # far from the middle, values are sparse by nature
        distance *= 2 / (1 + 4 * abs(value / 2 - state[_MEAN] / 2) / (highest / 2 - lowest / 2))
    return distance if distance > 1e-12 * abs(value) else 0.0


@frugal
def _follow(
    signal: Floats,
    slots: Ints,
    fresh: Flags,
    memories: Floats,
    waiting: Floats,
    states: Floats,
    rarity: Floats,
    levels: Floats,
) -> None:
    lag = waiting.shape[1]
    for i in range(len(signal)):
        slot, value, distance, rarity[i] = slots[i], signal[i], 0.0, 0.0
        if not 0 <= slot < len(states):
            continue
        state = states[slot]
        if fresh[i]:
            state.fill(0)
        if np.isnan(value):
            continue
        turn = int(state[_SEEN]) % lag
        if state[_SEEN] >= lag:
            _remember(memories[slot], state, waiting[slot, turn, 0])
            _count(state, waiting[slot, turn, 0], waiting[slot, turn, 1])
            distance = _distance(memories[slot], state, value, levels[i])
        if distance > _SLIGHT * state[_TOTAL] and state[_WEIGHT] > _YOUNG + 2 * lag:
            share = np.log10(min(distance / state[_TOTAL], 1e9))
            found = _BASE + _POWER * share + _AGEING * np.log10(state[_WEIGHT])
            rarity[i] = found - np.log10(1 + state[_NOVELTIES] / _ALLOWED)
            state[_NOVELTIES] += found > _NOVEL
        waiting[slot, turn, 0], waiting[slot, turn, 1] = value, distance
        state[_SEEN] += 1
