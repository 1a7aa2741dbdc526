"""A usual level and spread of some columns for each key: an entity, or a category's value."""

from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from stream_iforest.features.keys import NO_SLOT, Places, grown
from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import Flags, Floats, Floats32, Ints

MATURE = 8  # values before a key is judged by its own baseline
_MEMORY = 128  # values that a baseline mostly rests on
_CLIP = 4.0  # spreads; no value pulls harder than one this far away
_ORIGIN, _UNIT, _FLOOR = range(3)


class Deviations(NamedTuple):
    """(events, columns) arrays: value = centre + spread * residual. NaN without a baseline."""

    residuals: Floats
    centres: Floats
    spreads: Floats


class Baselines(Struct):
    columns: Ints
    population: Floats  # (columns, 3): levels are stored as float32, in these units
    levels: Floats32  # (slots, columns, [centre, mean absolute deviation])
    counts: NDArray[np.uint8]  # (slots, columns)

    @classmethod
    def empty(cls) -> Self:
        levels, counts = np.zeros((0, 0, 2), np.float32), np.zeros((0, 0), np.uint8)
        return cls(np.zeros(0, np.int64), np.zeros((0, 3)), levels, counts)

    def add(self, column: int, sample: Floats) -> None:
        """Start to follow a column, of which `sample` shows the whole population."""
        values = sample[np.isfinite(sample)] if np.isfinite(sample).any() else np.zeros(1)
        origin = np.quantile(values, 0.5, method="lower")
        gaps = np.abs(values / 2 - origin / 2)
        unit = (
            2 * np.quantile(gaps[gaps > 0], 0.5, method="lower")
            if gaps.any()
            else abs(origin) or 1.0
        )
        unit = min(max(unit, 1e-300), 1e300)
        floor = 0.25 / unit if (values == np.round(values)).all() else 0.0
        self.columns = np.append(self.columns, column)
        self.population = np.vstack([self.population, [origin, unit, floor]])
        self.levels = np.pad(self.levels, [(0, 0), (0, 1), (0, 0)])
        self.counts = np.pad(self.counts, [(0, 0), (0, 1)])

    def compare(self, rows: Floats, places: Places) -> Deviations:
        """How far each value is from its key's baseline."""
        self._grow(places.room)
        out = np.empty((3, len(rows), len(self.columns)))
        _compare(rows, self.columns, self.population, self.levels, self.counts, *places[:2], out)
        return Deviations(out[0], out[1], out[2])

    def learn(self, rows: Floats, places: Places, only: Flags) -> None:
        self._grow(places.room)
        self.counts[places.slots[places.fresh]] = 0
        slots = np.where(only, places.slots, NO_SLOT)
        _learn(rows, self.columns, self.population, self.levels, self.counts, slots)

    def forget(self, places: Places, columns: Flags) -> None:
        """Start the baselines of some slots and columns afresh."""
        self._grow(places.room)
        self.counts[np.ix_(places.slots[places.slots != NO_SLOT], columns)] = 0

    def _grow(self, room: int) -> None:
        if len(self.counts) < room:
            self.levels, self.counts = grown(self.levels, room), grown(self.counts, room)


@inlined
def _spread(centre: float, deviation: float, count: int, floor: float) -> float:
    """A young key's spread leans on the population's, which is 1 in stored units."""
    return max(deviation + MATURE / count**2 * (count < 255), floor, 1e-5 * abs(centre), 1e-6)


@kernel
def _compare(
    rows: Floats,
    columns: Ints,
    population: Floats,
    levels: Floats32,
    counts: NDArray[np.uint8],
    slots: Ints,
    fresh: Flags,
    out: Floats,
) -> None:
    for i in range(len(rows)):
        slot = slots[i]
        for j in range(len(columns)):
            centre = spread = np.nan
            if fresh[i]:
                counts[slot, j] = 0
            elif slot != NO_SLOT and counts[slot, j] >= MATURE:
                level, count = np.float64(levels[slot, j, 0]), np.int64(counts[slot, j])
                spread = _spread(level, levels[slot, j, 1], count, population[j, _FLOOR])
                # With few values, the centre and the spread are themselves unsure.
                spread *= population[j, _UNIT] * (1 + MATURE / count)
                centre = population[j, _ORIGIN] + level * population[j, _UNIT]
            residual = (rows[i, columns[j]] - centre) / spread
            out[0, i, j] = residual if not abs(residual) > 1e30 else np.sign(residual) * 1e30
            out[1, i, j], out[2, i, j] = centre, spread


@kernel
def _learn(
    rows: Floats,
    columns: Ints,
    population: Floats,
    levels: Floats32,
    counts: NDArray[np.uint8],
    slots: Ints,
) -> None:
    for i in range(len(rows)):
        slot = slots[i]
        for j in range(len(columns) if slot != NO_SLOT else 0):
            value = (rows[i, columns[j]] - population[j, _ORIGIN]) / population[j, _UNIT]
            if not abs(value) < 1e30:
                continue
            centre, deviation = np.float64(levels[slot, j, 0]), np.float64(levels[slot, j, 1])
            count = np.int64(counts[slot, j])
            if count == 0:
                centre, deviation = value, 0.0
            else:
                reach = _CLIP * _spread(centre, deviation, count, population[j, _FLOOR])
                reach = max(reach, abs(centre)) if count < MATURE else reach
                gap = min(max(value - centre, -reach), reach)
                centre += gap / min(count + 1, _MEMORY)
                deviation += (abs(gap) - deviation) / min(count, _MEMORY)
            levels[slot, j, 0], levels[slot, j, 1] = centre, deviation
            counts[slot, j] = min(count + 1, 255)
