"""How surprising a category's value is, and the baselines of the numbers that depend on it."""

from collections import Counter
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.baselines import Baselines
from stream_iforest.features.evidence.surges import Surges
from stream_iforest.features.evidence.tally import FIRST, HALF_LIFE, RARE, Tally, crowding
from stream_iforest.features.fields.looks import explained
from stream_iforest.features.keys import NO_KEY, NO_SLOT, KeyTable, Places
from stream_iforest.kernel import frugal
from stream_iforest.records import Codes, Flags, Floats, Floats32, Ints

MOST_VALUES = 2048
_NAMED = 5
# A field with more values seen once or twice, or only in incidents, is still bringing new ones.
_MOST_RARE, _MOST_STRANGE = 1, 24
_FEW = 40  # values; among more, one that comes back is no fault but the tail of a long list
_SUCCESSION = 4  # values that took over one after another, as dates and batches do
_LEAST_EXPLAINED = 0.25  # share of a number's variance


class Category(Struct, dict=True):
    path: str
    usual: dict[int, str | bool | int | float]  # the commonest values of the first sample, by code
    beside_numbers: bool  # the field is a number too, so only its text counts here
    table: KeyTable = field(default_factory=lambda: KeyTable(MOST_VALUES))
    tally: Tally = field(default_factory=Tally)
    baselines: Baselines = field(default_factory=Baselines.empty)
    displaced: float = 0.0  # recent values that found the table full
    crowd: float = 0.0  # of rare values, as in `tally.crowding`
    leaders: list[int] = field(default_factory=list)  # values that led, since one came back
    surges: Surges = field(default_factory=lambda: Surges(pooled=True))

    @classmethod
    def sampled(cls, path: str, keys: Codes, originals: list[Any], *, beside_numbers: bool) -> Self:
        names = dict(zip(keys.tolist(), originals, strict=True))
        common = Counter(keys[keys != NO_KEY].tolist()).most_common(_NAMED)
        return cls(path, {code: _short(names[code]) for code, _ in common}, beside_numbers)

    def weigh(self, keys: Codes, evidence: Floats32, *, frozen: bool) -> Places:
        """Raise `evidence` to the surprise of each value."""
        places = self.table.find(keys)
        crowd = _weigh(keys, places.slots, self._surprises, evidence, self.crowd, not frozen)
        if not frozen:
            self.crowd = crowd
        return places

    @property
    def in_succession(self) -> bool:
        return len(self.leaders) >= _SUCCESSION

    def is_new(self, places: Places) -> Flags:
        return np.asarray(np.append(self.tally.counts, 0)[places.slots] == 0)

    @cached_property
    def expected(self) -> list[Any]:
        """Those of the named values that are still common, if they make up most of the events."""
        slots = self.table.find(np.array(list(self.usual), np.uint64)).slots
        shares = np.append(self.tally.counts, 0)[slots] / (self.tally.counts.sum() + 1e-9)
        common = [
            name for name, share in zip(self.usual.values(), shares, strict=True) if share > 0.01
        ]
        return common if shares.sum() > 0.5 else []

    def learn(
        self, keys: Codes, rows: Floats, learned: Flags, *, blamed: bool, accepted: bool
    ) -> None:
        tally, evictions = self.tally, self.table.evictions
        places = self.table.place(keys)
        self.displaced *= 0.5 ** (10 * len(keys) / HALF_LIFE)
        self.displaced += self.table.evictions - evictions
        tally.lengthen(places.room)
        sightings = np.zeros((2, places.room))
        leader = _count(*places[:2], learned, tally.counts, tally.held, tally.incidents, sightings)
        tally.add(sightings[1], sightings[0], len(keys))
        tally.settle(blamed, accepted, tally.counts.sum())
        self.surges.learn(
            np.arange(len(keys)), places.slots, learned, np.full(places.room, accepted)
        )
        if leader != NO_SLOT and [code := self.table.keys.item(leader)] != self.leaders[-1:]:
            self.leaders = [code] if code in self.leaders else [*self.leaders[-_SUCCESSION:], code]
        if len(self.baselines.columns):
            self.baselines.learn(rows, places, learned)
        self.__dict__.clear()

    @cached_property
    def _surprises(self) -> Floats32:
        """For each slot, and last for an unseen value: -log10 of the share of values as rare."""
        counts = np.append(self.tally.counts, 0)
        if self.in_succession:
            return np.zeros(len(counts), np.float32)
        ordered = np.sort(counts)
        below = ordered.cumsum()
        # Good and Turing: new values are about as common as those seen once.
        rare = (counts > 0.25) & (counts < 2.5)
        strange = np.append(self.tally.strange, True) if len(self.table) <= _FEW else counts == 0
        novel, total = 1 + rare.sum() / 2 + self.displaced, below[-1] + 1
        as_rare = below[np.searchsorted(ordered, counts, side="right") - 1]
        surprises = np.log10((total + novel) / (as_rare + novel), dtype=np.float32)
        if (
            np.count_nonzero(rare & ~strange) + self.displaced <= _MOST_RARE
            and np.count_nonzero(strange[: len(self.table)]) <= _MOST_STRANGE
            and total > max(500, 50 * len(self.table))
        ):
            surprises[strange] = FIRST
        return np.asarray(surprises)


@frugal
def _weigh(
    keys: Codes, slots: Ints, surprises: Floats32, evidence: Floats32, crowd: float, in_order: bool
) -> float:
    for i in range(len(keys)):
        if keys[i] != NO_KEY:
            surprise = surprises[slots[i]]
            crowd = crowding(crowd, surprise) if in_order else 0.0
            evidence[i] = max(evidence[i], surprise, crowd * (surprise >= RARE))
    return crowd


@frugal
def _count(
    slots: Ints,
    fresh: Flags,
    learned: Flags,
    counts: Floats,
    held: Floats,
    incidents: Floats,
    sightings: Floats,
) -> int:
    """Count each slot's held and learned sightings. Returns the slot that has most of them all."""
    leader = NO_SLOT
    for i in range(len(slots)):
        slot = slots[i]
        if fresh[i]:
            counts[slot] = held[slot] = incidents[slot] = 0
            sightings[0, slot] = sightings[1, slot] = 0
        if slot != NO_SLOT:
            sightings[int(learned[i]), slot] += 1
            leader = slot if 2 * (sightings[0, slot] + sightings[1, slot]) > len(slots) else leader
    return leader


def best_explanation(values: Floats, candidates: list[Ints]) -> int | None:
    """Which of some categories tells most about a number, if any tells much."""
    shares = explained(values, candidates)
    return int(np.argmax(shares)) if max(shares, default=0) > _LEAST_EXPLAINED else None


def _short(value: str | bool | int | float) -> str | bool | int | float:
    """A value as a snapshot can hold it."""
    return str(value)[:80] if isinstance(value, str) or abs(value) >= 2**53 else value
