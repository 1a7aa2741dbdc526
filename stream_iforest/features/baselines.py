"""A usual level and spread of some columns for each key: an entity, or a category's value."""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.features.columns import Sheet
from stream_iforest.features.keys import NO_SLOT, Places, grown
from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import Bytes, Flags, Floats, Floats32, Ints

MATURE = 8  # values before a key is judged by its own baseline too
ESTABLISHED = 16  # and before that baseline can excuse what the population would not
MEMORY = 128  # values that a baseline mostly rests on
_CLIP = 8.0  # spreads; no value pulls harder than one this far away
_USUAL = 4.0  # spreads
_REMOTE = 6.0  # units from the origin, where the model may know of no value
_ORIGIN, _UNIT, _FLOOR, _FIXED = range(4)


class Baselines(Struct):
    columns: Ints
    population: Floats  # (columns, 4): levels are stored as float32, in these units
    levels: Floats32  # (slots, columns, [mean, standard deviation])
    counts: Bytes  # (slots, columns)
    compared: int = 0  # events

    @classmethod
    def empty(cls) -> Self:
        levels, counts = np.zeros((0, 0, 2), np.float32), np.zeros((0, 0), np.uint8)
        return cls(np.zeros(0, np.int64), np.zeros((0, 4)), levels, counts)

    def add(self, column: int, sample: Floats, fixed: float = 0.0) -> None:
        """Start to follow a column. `sample` shows the population, and so the unit.

        A key whose spread is below `fixed` units all but fixes the value: smaller differences do
        not count, and the key alone judges it.
        """
        values = sample[np.isfinite(sample)] if np.isfinite(sample).any() else np.zeros(1)
        origin = np.quantile(values, 0.5, method="lower")
        gaps = np.abs(values / 2 - origin / 2)
        half = np.quantile(gaps[gaps > 0], 0.5, method="lower") if gaps.any() else abs(origin) / 2
        unit = 2 * min(max(half, 1e-300), 1e300) if half else 1.0
        floor = max(0.3 / unit if (values == np.round(values)).all() else 0.0, fixed)
        self.columns = np.append(self.columns, column)
        self.population = np.vstack([self.population, [origin, unit, floor, fixed]])
        self.levels = np.pad(self.levels, [(0, 0), (0, 1), (0, 0)])
        self.counts = np.pad(self.counts, [(0, 0), (0, 1)])

    def compare(self, sheet: Sheet, at: int, places: Places, *, frozen: bool) -> None:
        """Fill in the residual columns from `at` on: NaN for a key without a baseline."""
        _compare(*sheet[:4], at, *self._arrays(places), *places[:2], self.compared, not frozen)
        if not frozen:
            self.compared += len(places.slots)

    def learn(self, rows: Floats, places: Places, healthy: Flags) -> None:
        """From healthy events, and from a key that is only far from the others."""
        _learn(rows, *self._arrays(places), places.slots, places.fresh, healthy)

    def forget(self, places: Places, columns: Flags) -> None:
        """Start the baselines of some slots and columns afresh."""
        self._arrays(places)[-1][np.ix_(places.slots[places.slots != NO_SLOT], columns)] = 0

    def _arrays(self, places: Places) -> tuple[Ints, Floats, Floats32, Bytes]:
        if len(self.counts) < places.room:
            self.levels = grown(self.levels, places.room)
            self.counts = grown(self.counts, places.room)
        return self.columns, self.population, self.levels, self.counts


@inlined
def _spread(centre: float, deviation: float, count: int, zero: float, floor: float) -> float:
    """In stored units. A young key's leans on the population's, or on its own size if less."""
    size, unsure = abs(centre - zero), MATURE / count
    prior = min(size, 1.0) if size > 1e-6 else 1.0
    prior *= unsure * unsure / MATURE if count < 255 else 0.0
    return max(deviation + prior, floor, 1e-5 * abs(centre), 1e-6) * (1 + unsure)


@inlined
def _noise(ordinal: int, column: int) -> float:
    """Even noise from -2 to 2, by the golden ratio.

    The model scales each column anew, so a floor under the spread would not keep it from making
    much of tiny differences among values that are nearly always the same. Noise does.
    """
    return ((ordinal * (2 * column + 1) * 40_503) & 0xFFFF) / 0x4000 - 2


@kernel
def _compare(
    rows: Floats,
    centres: Floats,
    spreads: Floats,
    excused: Flags,
    at: int,
    columns: Ints,
    population: Floats,
    levels: Floats32,
    counts: Bytes,
    slots: Ints,
    fresh: Flags,
    ordinal: int,
    blurred: bool,
) -> None:
    first = rows.shape[1] - centres.shape[1] + at
    zeros = -population[:, _ORIGIN] / population[:, _UNIT]
    for i in range(len(rows)):
        slot = slots[i]
        for j in range(len(columns)):
            centre = spread = residual = np.nan
            if fresh[i]:
                counts[slot, j] = 0
            elif slot != NO_SLOT and counts[slot, j] >= MATURE:
                level, count = np.float64(levels[slot, j, 0]), int(counts[slot, j])
                spread = _spread(level, levels[slot, j, 1], count, zeros[j], population[j, _FLOOR])
                spread *= population[j, _UNIT]
                centre = population[j, _ORIGIN] + level * population[j, _UNIT]
                residual = (rows[i, columns[j]] - centre) / spread
                coarse = 3 * population[j, _FLOOR] > levels[slot, j, 1]
                blur = population[j, _FLOOR] * population[j, _UNIT] / spread if coarse else 0.0
                residual += blurred * max(blur, 0.25) * _noise(ordinal + i, j)
                if abs(residual) > 1e30:
                    residual = 1e30 if residual > 0 else -1e30
                apart = abs(level) > _REMOTE or levels[slot, j, 1] < population[j, _FIXED]
                if apart and count >= ESTABLISHED and abs(residual) < _USUAL:
                    excused[i, columns[j]] = True
            rows[i, first + j], centres[i, at + j], spreads[i, at + j] = residual, centre, spread


@kernel
def _learn(
    rows: Floats,
    columns: Ints,
    population: Floats,
    levels: Floats32,
    counts: Bytes,
    slots: Ints,
    fresh: Flags,
    healthy: Flags,
) -> None:
    zeros, per_unit = -population[:, _ORIGIN] / population[:, _UNIT], 1 / population[:, _UNIT]
    for i in range(len(rows)):
        slot = slots[i]
        for j in range(len(columns) if slot != NO_SLOT else 0):
            value = (rows[i, columns[j]] - population[j, _ORIGIN]) * per_unit[j]
            centre, deviation = levels[slot, j, 0] + 0.0, levels[slot, j, 1] + 0.0
            count = 0 if fresh[i] else int(counts[slot, j])
            counts[slot, j] = count
            if not abs(value) < 1e30:
                continue
            size = abs(centre - zeros[j])
            if count == 0 or (count < MATURE and abs(centre) > _CLIP * max(abs(value), _REMOTE)):
                centre, deviation, count = value, 0.0, 0  # or else the first value was wild
            elif count >= MATURE and deviation < 1e-6 * size < abs(value - centre) < size / 2:
                deviation = abs(value - centre) / _USUAL  # a constant that has moved is none
            else:
                spread = _spread(centre, deviation, count, zeros[j], population[j, _FLOOR])
                gap, reach = value - centre, _CLIP * spread
                remote = abs(centre) > _REMOTE and (count < MATURE or abs(gap) < _USUAL * spread)
                if not (healthy[i] or remote):
                    continue
                reach = max(reach, size) if count < MATURE else reach
                gap, weight = min(max(gap, -reach), reach), 1 / min(count + 1, MEMORY)
                centre += gap * weight
                deviation = np.sqrt((1 - weight) * (deviation * deviation + weight * gap * gap))
            levels[slot, j, 0], levels[slot, j, 1] = centre, deviation
            counts[slot, j] = min(count + 1, 255)
