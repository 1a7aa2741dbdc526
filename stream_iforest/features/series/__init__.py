"""With `series`, each measure is a signal over time: one for each entity, if there are any.

The model gets two more columns for it, its residuals from its season and from its recent
values. Its memory adds a rarity for what is new: a level, a size of jump, a drift off the season.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct, field, structs
from numpy.typing import NDArray

from stream_iforest.features.blur import noise
from stream_iforest.features.columns import (
    DRIFT,
    LEVELS,
    RECENT,
    SEASON,
    Clue,
    Column,
    Direction,
    Encoded,
    Reading,
    Sheet,
)
from stream_iforest.features.keys import NO_SLOT, Places
from stream_iforest.features.series import recent, seasons
from stream_iforest.features.series.novelty import Novelty
from stream_iforest.kernel import frugal
from stream_iforest.records import Flags, Floats, Floats32, Ints

CONTEXTS = SEASON, RECENT  # of a signal's residual columns
MOST_SEASONS = 512  # signals in a partition that have a season and a long memory
_NOTABLE = 2.0  # rarity
_DISCOUNTS = np.array([0.0, 1.2, 1.2])[:, None]  # jumps and drifts are noisier than levels
_KEYED_DISCOUNT = 0.5  # many short memories meet more firsts than one long one


class Signals(Struct):
    """Measures that were added together. Each has a slot of its own for each entity's slot."""

    first: int  # their first column
    width: int
    remembered: int  # how many entities' slots have a season and a long memory
    keyed: bool  # whether there are entities
    seen: int = 0  # events
    season: seasons.Season = field(default_factory=seasons.Season.empty)
    shape: recent.Recent = field(default_factory=recent.Recent)
    levels: Novelty = field(default_factory=Novelty.empty)
    jumps: Novelty = field(default_factory=Novelty.empty)
    drifts: Novelty = field(default_factory=lambda: Novelty.empty(recent.DRIFT_EVENTS))

    def follow(self, sheet: Sheet, times: Floats, local: Floats, places: Places) -> Reading:
        """All events of one measure are followed, and then those of the next."""
        width, count = self.width, len(times)
        values = sheet.rows.T[self.first : self.first + width].flatten()
        slots = np.maximum(places.slots * width + np.arange(width)[:, None], NO_SLOT).ravel()
        fresh, times, local = (
            _repeat(places.fresh, width),
            _repeat(times, width),
            _repeat(local, width),
        )
        each = Places(slots, fresh, width * (places.room if self.keyed else 1))
        few = Places(slots, fresh, min(each.room, width * self.remembered))
        forecast = self.season.follow(values, local, few)
        shape, stuck = self.shape.follow(values, times, each, forecast)
        jumps, novelty = np.empty(len(values)), np.empty((3, len(values)))
        _write(
            self.first, self.seen, forecast, shape, stuck,
            sheet.rows, sheet.centres, sheet.spreads, sheet.excused, sheet.evidence, jumps,
        )  # fmt: skip
        self.seen += count
        levels = self.levels.follow(values, few, novelty[0])
        self.jumps.follow(jumps, few, novelty[1])
        self.drifts.follow(shape[recent.DRIFT], few, novelty[2])
        novelty -= _DISCOUNTS + _KEYED_DISCOUNT * self.keyed
        return Reading(
            novelty.reshape(3, width, count),
            levels.reshape(width, count, 4),
            shape[recent.DRIFT].reshape(width, count),
            stuck.reshape(width, count),
        )

    def accept(self, signal: int, off_season: Floats, slots: Ints) -> None:
        """Take events with these residuals from the season as the new normal of their slots."""
        slots = np.unique(slots[slots != NO_SLOT]) * self.width + signal
        self.shape.rest(slots)
        if len(known := off_season[~np.isnan(off_season)]):
            self.season.widen(slots, float(np.clip(np.median(np.abs(known)) / 2, 1, 1e6)))

    def clues(
        self, measures: list[Column], reading: Reading, encoded: Encoded, events: Ints
    ) -> Iterator[Clue]:
        surprises = np.vstack([reading.novelty[..., events], reading.stuck[None, :, events]])
        for signal, kind, place in np.argwhere(surprises.swapaxes(0, 1) > _NOTABLE).tolist():
            event, measure = events[place], self.first + signal
            context = (LEVELS, RECENT, DRIFT, None)[kind]
            value, detail = encoded.observed.rows.item(event, measure), None
            direction: Direction = "stuck"
            expected = []
            if context == LEVELS:
                lowest, below, above, highest = reading.levels[signal, event].tolist()
                direction = "high" if value > below else "low"
                expected = [lowest, below if value > below else highest]
                detail = above if below < value < above else None
            elif context:
                residual = len(CONTEXTS) * measure + (context == RECENT)
                centre, spread = encoded.centres[event, residual], encoded.spreads[event, residual]
                off = value - centre if context == RECENT else reading.drift[signal, event]
                direction = "high" if off > 0 else "low"
                reach = 0 if np.isnan(spread) else 3 * spread
                expected = np.nan_to_num([centre - reach, centre + reach]).tolist()
            surprise = surprises[kind, signal, [place]].astype(np.float32)
            column = structs.replace(measures[measure], context=context)
            yield Clue(column, np.array([place]), surprise, direction, expected, value, detail)


class Series(Struct):
    zone: str
    groups: list[Signals] = field(default_factory=list)

    def extend(self, measures: int, *, keyed: bool) -> None:
        if (known := sum(group.width for group in self.groups)) < measures:
            remembered = max(1, MOST_SEASONS // measures)
            self.groups.append(Signals(known, measures - known, remembered, keyed))

    def follow(self, sheet: Sheet, times: Floats, places: Places) -> list[Reading]:
        """Fill in the first residual columns."""
        local = seasons.local(times, self.zone)
        return [group.follow(sheet, times, local, places) for group in self.groups]

    def clues(self, measures: list[Column], encoded: Encoded, events: Ints) -> Iterator[Clue]:
        for group, reading in zip(self.groups, encoded.readings, strict=True):
            yield from group.clues(measures, reading, encoded, events)

    def accept(self, rows: Floats, slots: Ints, changed: Flags) -> None:
        """Take some events as the new normal of their slots, in the measures that `changed`."""
        for group in self.groups:
            for signal in np.flatnonzero(changed[group.first :][: group.width]).tolist():
                off_season = rows[:, len(changed) + len(CONTEXTS) * (group.first + signal)]
                group.accept(signal, off_season, slots)


def _repeat(array: NDArray[Any], times: int) -> NDArray[Any]:
    """As `np.tile`, in a fraction of its time."""
    return array[None].repeat(times, axis=0).ravel()


@frugal
def _write(
    first_column: int,
    ordinal: int,
    forecast: Floats,
    shape: Floats,
    stuck: Floats32,
    rows: Floats,
    centres: Floats,
    spreads: Floats,
    excused: Flags,
    evidence: Floats32,
    jumps: Floats,
) -> None:
    first = rows.shape[1] - centres.shape[1]
    for k in range(len(jumps)):
        column, i = first_column + k // len(rows), k % len(rows)
        at, value, expected = 2 * column, rows[i, column], forecast[seasons.EXPECTED, k]
        centres[i, at], spreads[i, at] = expected, forecast[seasons.SPREAD, k]
        centres[i, at + 1], spreads[i, at + 1] = shape[recent.CENTRE, k], shape[recent.SPREAD, k]
        for j in range(at, at + 2):
            residual = (value - centres[i, j]) / spreads[i, j]
            residual = np.sign(residual) * 1e30 if abs(residual) > 1e30 else residual
            rows[i, first + j] = residual + noise(ordinal + i, first + j) / 4
        jumps[k], evidence[i] = residual, max(evidence[i], stuck[k])
        if 2 * abs(value - expected) < abs(value - forecast[seasons.MEAN, k]):
            excused[i, column] |= not abs(rows[i, first + at]) > seasons.USUAL
