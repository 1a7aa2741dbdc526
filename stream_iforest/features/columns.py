"""The matrix that the model sees, and what each of its columns means to the user."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct, field

from stream_iforest.records import Codes, Flags, Floats, Floats32, Ints

# What a series is compared with, as a column's `context`.
SEASON, RECENT, LEVELS, DRIFT = "$season", "$recent", "$levels", "$drift"

_MODEL_DISCOUNT = 0.3  # in a series the model has half of the budget
_REPEAT_SLOPE = 0.02

Direction = Literal["high", "low", "new", "rare", "missing", "stuck"]


class Column(Struct, frozen=True):
    """A measure of a field or, with a `context`, that measure's residual from what was expected."""

    field: str
    measure: Literal["value", "step", "count", "sum", "distinct"] = "value"
    over: str | None = None  # a window's span
    context: str | None = None  # an entity's or category's path, or one of the series' above


class Observed(Struct, gc=False):
    """What is learned from, once it is known which events were healthy."""

    rows: Floats  # (events, columns): first the measures, then the residuals
    absent: Flags  # (events, scored fields)
    keys: Codes  # (1 + categories, events): each event's entity, then its categories


class Sheet(Struct):
    """Where the stages of encoding write. A value is its centre + spread * residual."""

    rows: Floats
    centres: Floats  # (events, residual columns)
    spreads: Floats
    excused: Flags  # (events, measures): far from the ordinary, but usual for its entity or hour
    evidence: Floats32  # each event's greatest surprise on grounds that its row does not show

    @classmethod
    def blank(cls, events: int, measures: int, residuals: int) -> "Sheet":
        rows = np.empty((events, measures + residuals)) if measures else np.zeros((events, 1))
        centres = np.empty((events, residuals))
        spreads = np.empty((events, residuals)) if residuals else centres
        excused = np.zeros((events, measures), np.bool_)
        return cls(rows, centres, spreads, excused, np.empty(events, np.float32))

    def judged(self) -> Floats:
        """The rows without the measures that are excused."""
        if not np.count_nonzero(self.excused):
            return self.rows
        rows = self.rows.copy()
        rows[:, : self.excused.shape[1]][self.excused] = np.nan
        return rows


class Reading(Struct):
    """What the memory of a series makes of some measures, as (measures, events)."""

    novelty: Floats  # three of those: the rarity of a value's level, its jump and its drift
    levels: Floats  # four for each: the lowest level seen, the next below and above, the highest
    drift: Floats  # how far it has been from its season of late
    stuck: Floats32  # the surprise of its run of equal values


class Encoded(Struct):
    observed: Observed
    rows: Floats  # as observed, less what is excused or too young to judge by
    evidence: Floats32
    centres: Floats
    spreads: Floats
    unusable: int
    slots: list[Ints] = field(default_factory=list)  # of each category's values
    readings: list[Reading] = field(default_factory=list)
    surges: list["Clue"] = field(default_factory=list)  # their `events` count within this batch

    def rarity(self, by_model: Floats, threshold: float) -> Floats:
        """The model's rarity, joined by that of a series' memory.

        The model forgets what it flagged, so each repeat of a fault is as strange to it as the
        first. A series remembers: the repeat is still flagged, but ranks below what is new.
        """
        if not self.readings:
            return by_model.copy()  # the caller may keep one, and give the other away
        rarity = by_model - _MODEL_DISCOUNT
        excess = np.maximum(rarity - threshold, 0)
        rarity = np.minimum(rarity, threshold) + _REPEAT_SLOPE * np.log1p(excess)
        discount = math.log10(sum(len(reading.stuck) for reading in self.readings))
        for reading in self.readings:
            rarity = np.maximum(
                rarity, reading.novelty.max(axis=(0, 1), initial=discount) - discount
            )
        return rarity


class Clue(NamedTuple):
    """Evidence from one field, for some events of a batch."""

    column: Column
    events: Ints
    surprise: Floats32
    direction: Direction
    expected: list[Any]
    value: float | None = None  # of a measure; a category's is read from the event
    # The far side of a stretch of levels that were never seen, or the usual share of what surges.
    detail: float | None = None
