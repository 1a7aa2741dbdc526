"""How surprising a category's value is, and the baselines of the numbers that depend on it."""

from collections import Counter
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.baselines import Baselines
from stream_iforest.features.keys import NO_KEY, NO_SLOT, KeyTable, Places, grown
from stream_iforest.features.tally import FIRST, Tally
from stream_iforest.records import Codes, Flags, Floats, Floats32

MOST_VALUES = 2048
_NAMED = 5
_MOST_RARE = 3  # values seen once or twice; a field with more is still bringing new ones
_LEAST_EXPLAINED = 0.1  # share of the variance of a number's ranks


class Category(Struct, dict=True):
    path: str
    usual: dict[int, str | bool | int | float]  # the commonest values of the first sample, by code
    table: KeyTable = field(default_factory=lambda: KeyTable(MOST_VALUES))
    tally: Tally = field(default_factory=Tally)
    baselines: Baselines = field(default_factory=Baselines.empty)

    @classmethod
    def sampled(cls, path: str, keys: Codes, originals: list[Any]) -> Self:
        names = dict(zip(keys.tolist(), originals, strict=True))
        common = Counter(keys[keys != NO_KEY].tolist()).most_common(_NAMED)
        return cls(path, {code: _short(names[code]) for code, _ in common})

    def surprise(self, keys: Codes, places: Places) -> Floats32:
        return np.where(keys == NO_KEY, np.float32(0), self._surprises[places.slots])

    def is_new(self, places: Places) -> Flags:
        return np.asarray(np.append(self.tally.counts, 0)[places.slots] == 0)

    @cached_property
    def expected(self) -> list[Any]:
        """Those of the named values that are still common."""
        slots = self.table.find(np.array(list(self.usual), np.uint64)).slots
        least = self.tally.counts.sum() / 100
        named = zip(self.usual.values(), slots, strict=True)
        return [name for name, slot in named if slot != NO_SLOT and self.tally.counts[slot] > least]

    def learn(
        self, keys: Codes, rows: Floats, learned: Flags, *, blamed: bool, accepted: bool
    ) -> None:
        slots, fresh, room = places = self.table.place(keys)
        tally = self.tally
        tally.counts, tally.held = grown(tally.counts, room), grown(tally.held, room)
        tally.counts[slots[fresh]] = tally.held[slots[fresh]] = 0
        sightings = np.bincount(2 * (slots + 1) + learned, minlength=2 * room + 2).astype(float)
        tally.add(sightings[3::2], sightings[2::2], len(keys))
        tally.settle(blamed, accepted, tally.counts.sum())
        if len(self.baselines.columns):
            self.baselines.learn(rows, places, learned)
        self.__dict__.clear()

    @cached_property
    def _surprises(self) -> Floats32:
        """For each slot, and last for an unseen value: -log10 of the share of values as rare."""
        counts = np.append(self.tally.counts, 0)
        ordered = np.sort(counts)
        below = ordered.cumsum()
        # Good and Turing: new values are about as common as those seen once.
        rare = np.count_nonzero((counts > 0.25) & (counts < 2.5))
        novel, total = 1 + rare / 2 + self.table.evictions, below[-1] + 1
        share = (below[np.searchsorted(ordered, counts, side="right") - 1] + novel) / (
            total + novel
        )
        settled = (
            rare <= _MOST_RARE
            and not self.table.evictions
            and total > max(500, 50 * len(self.table))
        )
        return np.where(settled & (counts == 0), FIRST, -np.log10(share)).astype(np.float32)


def best_explanation(values: Floats, candidates: list[Codes]) -> int | None:
    """Which of some categories tells most about a number, if any tells much."""
    known = np.isfinite(values)
    _, order, ties = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(ties) < 2:
        return None
    ranks = (ties.cumsum() - ties / 2)[order]
    best, most = None, _LEAST_EXPLAINED
    for index, keys in enumerate(candidates):
        _, groups, sizes = np.unique(keys[known], return_inverse=True, return_counts=True)
        if len(ranks) < 10 * len(sizes) or len(ranks) < 100:
            continue
        within = ((ranks - (np.bincount(groups, ranks) / sizes)[groups]) ** 2).sum()
        explained = 1 - within / (len(ranks) - len(sizes)) / ranks.var(ddof=1)
        if explained > most:
            best, most = index, explained
    return best


def _short(value: Any) -> str | bool | int | float:
    """A value as a snapshot can hold it."""
    if isinstance(value, str) or abs(value) >= 2**53:
        return str(value)[:80]
    return value  # type: ignore[no-any-return]
