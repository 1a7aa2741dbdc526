"""The rows that the model is rebuilt from, and those held back until their incident has ended."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.features.keys import NO_KEY
from stream_iforest.learning.reservoir import Reservoir
from stream_iforest.records import Codes, Flags, Floats, Ints
from stream_iforest.settings.base import seconds
from stream_iforest.settings.detection import ReservoirSettings

_HALF_LIFE_EVENTS, _HALF_LIFE_SECONDS = 10_000, 3600
_TAG, _KEYS = 1, 2  # places among a held row's marks
_HALVING = math.log(2)
# Rare healthy rows are kept more often. A rare kind of event that dropped out of the sample
# would be flagged from then on, and so could not come back.
_EDGE_RARITY, _EDGE_DECADES = 1.9, 0.8
_REGIME_HALVINGS = 4  # how much older the past becomes when most events change for good
_PINNED_ROWS, _PINNED_HALVINGS = 32, 24


class Memory(Struct):
    reservoir: Reservoir  # marked with each row's number
    held: Reservoir  # and also with an incident's tag and the row's `Observed.keys`
    count: int = 0  # rows so far
    age: float = 0.0  # the log weight of a row that comes now

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(Reservoir.empty(size), Reservoir.empty(size))

    def offered(self, rows: Floats, half_life: float, rng: np.random.Generator) -> Reservoir:
        """The next rows, with their numbers and priorities."""
        steps = np.arange(1, len(rows) + 1)
        ages, numbers = self.age + steps * (_HALVING / half_life), self.count + steps
        self.count, self.age = self.count + len(rows), float(ages[-1])
        priorities = ages - np.log(rng.standard_exponential(len(rows)) + 1e-300)
        return Reservoir(len(rows), rows, numbers.astype(np.uint64)[:, None], priorities)

    def refill(self, rows: Floats, half_life: float, rng: np.random.Generator) -> None:
        """Sample these rows in place of all earlier ones."""
        self.reservoir.remove(np.ones(len(self.reservoir), np.bool_))
        offered = self.offered(rows, half_life, rng)
        self.reservoir.offer(rows, offered.priorities, offered.marks)

    def oldest_first(self) -> Floats:
        return self.reservoir.rows[np.argsort(self.reservoir.marks[:, 0], kind="stable")]

    def sample(self, offered: Reservoir, rarity: Floats, learned: Flags) -> int:
        """Offer the `learned` rows to the reservoir, and tell how many it took."""
        bonus = np.clip(rarity - _EDGE_RARITY, 0, _EDGE_DECADES) * math.log(10)
        priorities = np.where(learned, offered.priorities + bonus, -np.inf)
        return self.reservoir.offer(offered.rows, priorities, offered.marks)

    def hold(self, offered: Reservoir, tags: Ints, keys: Codes) -> None:
        """Keep the rows that have a tag."""
        if len(tagged := np.flatnonzero(tags)):
            marks = np.column_stack([offered.marks, tags.astype(np.uint64), keys.T])
            self.held.offer(offered.rows[tagged], offered.priorities[tagged], marks[tagged])

    def holds(self, tag: int) -> bool:
        return bool(len(self.held) and (self.held.marks[:, _TAG] == tag).any())

    def retag(self, old: int, new: int) -> None:
        tags = self.held.marks[:, _TAG]
        tags[tags == old] = new

    def release(self, tag: int) -> tuple[Reservoir, Codes]:
        """An incident's rows, and their keys."""
        released = self.held.remove(self.held.marks[:, _TAG] == tag)
        keys, released.marks = released.marks[:, _KEYS:].T, released.marks[:, :_TAG]
        return released, keys

    def accept(self, released: Reservoir, *, regime: bool) -> None:
        """Make held rows part of what is normal. A `regime` was most of the stream."""
        if regime:
            self.reservoir.priorities -= _REGIME_HALVINGS * _HALVING
            self.reservoir.floor -= _REGIME_HALVINGS * _HALVING
        elif np.count_nonzero(released.priorities > self.reservoir.floor) < _PINNED_ROWS:
            # Too rare for a fair sample to hold, and yet they must not raise the same alarm again.
            pinned = released.priorities[-_PINNED_ROWS:]
            pinned += self.age + _PINNED_HALVINGS * _HALVING - pinned.mean() if len(pinned) else 0
        self.reservoir.offer(released.rows, released.priorities, released.marks)

    def keep_only(self, tags: list[int]) -> None:
        if len(self.held):
            ended = ~np.isin(self.held.marks[:, _TAG].astype(np.int64), tags)
            if ended.any():
                self.held.remove(ended)

    def rearrange(self, sources: list[int], keys: int) -> None:
        """Follow a change of columns, as in `Reservoir.rearrange`, and of the number of keys."""
        self.reservoir.rearrange(sources)
        self.held.rearrange(sources)
        more = np.full((len(self.held), _KEYS + keys - self.held.marks.shape[1]), NO_KEY)
        self.held.marks = np.hstack([self.held.marks, more])


def half_life(settings: ReservoirSettings, per_second: float) -> float:
    """In events. `per_second` is NaN without event time."""
    if isinstance(settings.half_life, int):
        return settings.half_life
    if math.isnan(per_second):
        return _HALF_LIFE_EVENTS
    if settings.half_life is None:
        return max(_HALF_LIFE_EVENTS, _HALF_LIFE_SECONDS * per_second)
    return max(1.0, seconds(settings.half_life) * per_second)
