"""With `series`, each measure is a signal over time: one for each entity, if there are any.

The model gets two more columns for it, its residuals from its season and from its recent
values. Its memory adds a rarity for what is new: a level, a size of jump, a drift off the season.
"""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from msgspec import Struct, field, structs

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
_DISCOUNTS = np.array([[0.0], [1.2], [1.2]])  # jumps and drifts are noisier than levels
_KEYED_DISCOUNT = 0.5  # many short memories meet more firsts than one long one


class Signal(Struct):
    column: int
    remembered: int  # how many slots have a season and a long memory
    keyed: bool  # whether slots are entities
    seen: int = 0  # events
    season: seasons.Season = field(default_factory=seasons.Season.empty)
    shape: recent.Recent = field(default_factory=recent.Recent)
    levels: Novelty = field(default_factory=Novelty.empty)
    jumps: Novelty = field(default_factory=Novelty.empty)
    drifts: Novelty = field(default_factory=lambda: Novelty.empty(recent.DRIFT_EVENTS))

    @property
    def at(self) -> int:
        """The first of its residual columns."""
        return len(CONTEXTS) * self.column

    def follow(self, sheet: Sheet, times: Floats, local: Floats, places: Places) -> Reading:
        values = sheet.rows[:, self.column].copy()
        few = places._replace(room=min(places.room, self.remembered))
        forecast = self.season.follow(values, local, few)
        shape, stuck = self.shape.follow(values, times, places, forecast)
        jumps, novelty = np.empty(len(values)), np.empty((3, len(values)))
        outputs = sheet.rows, sheet.centres, sheet.spreads, sheet.excused, sheet.evidence, jumps
        _write(self.column, self.at, self.seen, forecast, shape, stuck, *outputs)
        self.seen += len(values)
        levels = self.levels.follow(values, few, novelty[0])
        self.jumps.follow(jumps, few, novelty[1])
        self.drifts.follow(shape[recent.DRIFT], few, novelty[2])
        novelty -= _DISCOUNTS + _KEYED_DISCOUNT * self.keyed
        return Reading(novelty, levels, shape[recent.DRIFT], stuck)

    def accept(self, off_season: Floats, slots: Ints) -> None:
        """Take events with these residuals from the season as the new normal of their slots."""
        slots, known = np.unique(slots[slots != NO_SLOT]), off_season[~np.isnan(off_season)]
        self.shape.rest(slots)
        if len(known):
            self.season.widen(slots, float(np.clip(np.median(np.abs(known)) / 2, 1, 1e6)))

    def clues(self, measure: Column, encoded: Encoded, events: Ints) -> Iterator[Clue]:
        reading = encoded.readings[self.column]
        surprises = np.vstack([reading.novelty[:, events], reading.stuck[events]])
        for kind, place in np.argwhere(surprises > _NOTABLE).tolist():
            event, context = events[place], (LEVELS, RECENT, DRIFT, None)[kind]
            value, detail = encoded.observed.rows.item(event, self.column), None
            direction: Direction = "stuck"
            expected = []
            if context == LEVELS:
                lowest, below, above, highest = reading.levels[event].tolist()
                direction = "high" if value > below else "low"
                expected = [lowest, below if value > below else highest]
                detail = above if below < value < above else None
            elif context:
                residual = self.at + (context == RECENT)
                centre, spread = encoded.centres[event, residual], encoded.spreads[event, residual]
                off = value - centre if context == RECENT else reading.drift[event]
                direction = "high" if off > 0 else "low"
                expected = np.nan_to_num(
                    centre + np.nan_to_num(spread) * np.array([-3, 3])
                ).tolist()
            surprise = surprises[kind, [place]].astype(np.float32)
            column = structs.replace(measure, context=context)
            yield Clue(column, np.array([place]), surprise, direction, expected, value, detail)


class Series(Struct):
    zone: str
    signals: list[Signal] = field(default_factory=list)  # one for each measure

    def extend(self, measures: int, *, keyed: bool) -> None:
        remembered = max(1, MOST_SEASONS // max(measures, 1))
        self.signals += [Signal(i, remembered, keyed) for i in range(len(self.signals), measures)]

    def follow(self, sheet: Sheet, times: Floats, places: Places) -> list[Reading]:
        """Fill in the first residual columns."""
        local = seasons.local(times, self.zone)
        return [signal.follow(sheet, times, local, places) for signal in self.signals]

    def clues(self, measures: list[Column], encoded: Encoded, events: Ints) -> Iterator[Clue]:
        for signal, measure in zip(self.signals, measures, strict=True):
            yield from signal.clues(measure, encoded, events)

    def accept(self, rows: Floats, slots: Ints, changed: Flags) -> None:
        """Take some events as the new normal of their slots, in the measures that `changed`."""
        for signal in compress(self.signals, changed):
            signal.accept(rows[:, len(self.signals) + signal.at], slots)


@frugal
def _write(
    column: int,
    at: int,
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
    for i in range(len(rows)):
        value, expected = rows[i, column], forecast[seasons.EXPECTED, i]
        centres[i, at], spreads[i, at] = expected, forecast[seasons.SPREAD, i]
        centres[i, at + 1], spreads[i, at + 1] = shape[recent.CENTRE, i], shape[recent.SPREAD, i]
        for j in range(at, at + 2):
            residual = (value - centres[i, j]) / spreads[i, j]
            residual = np.sign(residual) * 1e30 if abs(residual) > 1e30 else residual
            rows[i, first + j] = residual + noise(ordinal + i, first + j) / 4
        jumps[i], evidence[i] = residual, max(evidence[i], stuck[i])
        if 2 * abs(value - expected) < abs(value - forecast[seasons.MEAN, i]):
            excused[i, column] |= not abs(rows[i, first + at]) > seasons.USUAL
