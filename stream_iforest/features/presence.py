"""How surprising it is that a field is missing."""

from functools import cached_property

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.tally import FIRST, HALF_LIFE, Tally
from stream_iforest.records import Flags, Floats, Floats32

_SETTLED = 900  # events without a gap, after which one is a first


class Presence(Struct, dict=True):
    """Each array has one entry for each scored field."""

    absences: Tally = field(default_factory=Tally)
    events: Floats = field(default_factory=lambda: np.zeros(0))

    def add_field(self) -> None:
        counts, held = self.absences.counts, self.absences.held
        self.absences = Tally(np.append(counts, 0), np.append(held, 0))
        self.events = np.append(self.events, 0)
        self.__dict__.clear()

    @cached_property
    def surprise(self) -> Floats32:
        counts = self.absences.counts
        counted = np.log10((np.maximum(self.events, counts) + 1) / (counts + 1))
        return np.where((counts == 0) & (self.events >= _SETTLED), FIRST, counted).astype(
            np.float32
        )

    def learn(self, absent: Flags, learned: Flags, blamed: Flags, accepted: Flags) -> None:
        """`absent` is (events, fields), `learned` marks events, and the others mark fields."""
        if absent.any():
            self.absences.add(
                absent[learned].sum(axis=0), absent[~learned].sum(axis=0), len(absent)
            )
        else:
            self.absences.add(np.zeros(1), np.zeros(1), len(absent))
        self.events = self.events * 0.5 ** (len(absent) / HALF_LIFE) + np.count_nonzero(learned)
        self.absences.settle(blamed, accepted, self.events)
        self.__dict__.clear()
