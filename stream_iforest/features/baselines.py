"""A usual level and spread of some columns for each key: an entity, or a category's value."""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.features.blur import noise
from stream_iforest.features.columns import Sheet
from stream_iforest.features.keys import NO_SLOT, Places, grown
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import Bytes, Flags, Floats, Floats32, Ints

MATURE = 8  # values before a key is judged by its own baseline too
ESTABLISHED = 16  # and before that baseline can excuse what the population would not
MEMORY = 128  # values that a baseline mostly rests on
_CLIP = 8.0  # spreads; no value pulls harder than one this far away
_USUAL = 4.0  # spreads
_REMOTE = 6.0  # units from the origin, where the model may know of no value
_ORIGIN, _UNIT, _PER_UNIT, _ZERO, _FLOOR, _FIXED = range(6)

# By a key's count of values, which stops at 255: with few, its centre and spread are unsure.
_COUNTS = np.arange(256)
_WEIGHTS = 1 / np.minimum(_COUNTS + 1, MEMORY)
_DOUBTS = 1 + MATURE / np.maximum(_COUNTS, 1)
_PRIORS = MATURE / np.maximum(_COUNTS, 1) ** 2 * (_COUNTS < 255)

u64 = np.uint64  # an index that needs no check for being negative


class Baselines(Struct):
    columns: Ints
    population: Floats  # (columns, 6): levels are stored as float32, in these units
    levels: Floats32  # (slots, columns, [mean, standard deviation])
    counts: Bytes  # (slots, columns)
    compared: int = 0  # events

    @classmethod
    def empty(cls) -> Self:
        levels, counts = np.zeros((0, 0, 2), np.float32), np.zeros((0, 0), np.uint8)
        return cls(np.zeros(0, np.int64), np.zeros((0, 6)), levels, counts)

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
        scale = origin, unit, 1 / unit, -origin / unit, floor, fixed
        self.population = np.vstack([self.population, scale])
        self.levels = np.pad(self.levels, [(0, 0), (0, 1), (0, 0)])
        self.counts = np.pad(self.counts, [(0, 0), (0, 1)])

    def compare(self, sheet: Sheet, at: int, places: Places, *, frozen: bool) -> None:
        """Fill in the residual columns from `at` on: NaN for a key without a baseline."""
        _compare(
            sheet.rows, sheet.centres, sheet.spreads, sheet.excused, at, *self._arrays(places),
            places.slots, places.fresh, self.compared, not frozen,
        )  # fmt: skip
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
def _spread(centre: float, deviation: float, count: np.uint8, zero: float, floor: float) -> float:
    """In stored units. A young key's leans on the population's, or on its own size if less."""
    size = abs(centre - zero)
    prior = (min(size, 1.0) if size > 1e-6 else 1.0) * _PRIORS[count]
    return float(max(deviation + prior, floor, 1e-5 * abs(centre), 1e-6) * _DOUBTS[count])


@frugal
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
    for i in range(len(rows)):
        slot, known = u64(slots[i]), slots[i] != NO_SLOT
        residuals, own_centres, own_spreads = rows[i, first:], centres[i, at:], spreads[i, at:]
        if fresh[i]:
            counts[slot].fill(0)
        for j in range(len(columns)):
            count = counts[slot, j] if known else np.uint8(0)
            if count < MATURE:
                residuals[j] = own_centres[j] = own_spreads[j] = np.nan
                continue
            level, deviation = levels[slot, j, 0] + 0.0, levels[slot, j, 1] + 0.0
            unit, floor = population[j, _UNIT], population[j, _FLOOR]
            spread = _spread(level, deviation, count, population[j, _ZERO], floor)
            centre = own_centres[j] = population[j, _ORIGIN] + level * unit
            blur = max(floor if 3 * floor > deviation else 0.0, spread / 4) * blurred
            gap = rows[i, u64(columns[j])] - centre + blur * unit * noise(ordinal + i, j)
            residual, own_spreads[j] = gap / (spread * unit), spread * unit
            residuals[j] = np.sign(residual) * 1e30 if abs(residual) > 1e30 else residual
            if abs(level) > _REMOTE or deviation < population[j, _FIXED]:
                excused[i, columns[j]] |= count >= ESTABLISHED and abs(residual) < _USUAL


@frugal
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
    for i in range(len(rows)):
        slot = u64(slots[i])
        if fresh[i]:
            counts[slot].fill(0)
        for j in range(len(columns) if slots[i] != NO_SLOT else 0):
            value = (rows[i, u64(columns[j])] - population[j, _ORIGIN]) * population[j, _PER_UNIT]
            centre, deviation = levels[slot, j, 0] + 0.0, levels[slot, j, 1] + 0.0
            count, gap = counts[slot, j], value - centre
            if not (healthy[i] and count >= MATURE and abs(gap) < _CLIP * deviation):
                if not abs(value) < 1e30:
                    continue
                zero = population[j, _ZERO]
                size = abs(centre - zero)
                spread = _spread(centre, deviation, count, zero, population[j, _FLOOR])
                remote = abs(centre) > _REMOTE and (count < MATURE or abs(gap) < _USUAL * spread)
                wild = count < MATURE and abs(centre) > _CLIP * max(abs(value), _REMOTE)
                if count == 0 or wild:
                    centre, deviation, gap, count = value, 0.0, 0.0, np.uint8(0)
                elif count >= MATURE and deviation < 1e-6 * size < abs(gap) < size / 2:
                    deviation, gap = abs(gap) / _USUAL, 0.0  # a constant that has moved is none
                elif healthy[i] or remote:
                    reach = max(_CLIP * spread, size if count < MATURE else 0.0)
                    gap = min(max(gap, -reach), reach)
                else:
                    continue
            weight = _WEIGHTS[count]
            levels[slot, j, 0] = centre + gap * weight
            levels[slot, j, 1] = np.sqrt((1 - weight) * (deviation**2 + weight * gap**2))
            counts[slot, j] = count + (count < 255)
