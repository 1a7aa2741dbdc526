"""Which fields an event lacks, and how surprising that is."""

from functools import cached_property

import numpy as np
from msgspec import Struct, field

from stream_iforest.features.columns import Sheet
from stream_iforest.features.evidence.surges import Surges, sightings
from stream_iforest.features.evidence.tally import FIRST, HALF_LIFE, RARE, Tally, crowding
from stream_iforest.kernel import frugal
from stream_iforest.records import MISSING, UNUSABLE, Bytes, Cells, Flags, Floats, Floats32, Ints

_SETTLED = 900  # events without a gap, after which one is a first


class Presence(Struct, dict=True):
    """Each array has one entry for each scored field."""

    numeric: Flags = field(default_factory=lambda: np.zeros(0, np.bool_))  # so text is no value
    absences: Tally = field(default_factory=Tally)
    events: Floats = field(default_factory=lambda: np.zeros(0))
    crowds: Floats = field(default_factory=lambda: np.zeros(0))  # as in `tally.crowding`
    surges: Surges = field(default_factory=Surges)

    def add_field(self, *, numeric: bool) -> None:
        self.crowds = np.append(self.crowds, 0)
        self.absences.lengthen(len(self.crowds))
        self.numeric, self.events = np.append(self.numeric, numeric), np.append(self.events, 0)
        self.__dict__.clear()

    @cached_property
    def surprise(self) -> Floats32:
        counts = self.absences.counts
        surprise = np.log10((np.maximum(self.events, counts) + 1) / (counts + 1), dtype=np.float32)
        surprise[self.absences.strange & (self.events >= _SETTLED)] = FIRST
        return np.asarray(surprise)

    def read(self, cells: Cells, targets: Ints, sheet: Sheet, *, frozen: bool) -> tuple[Flags, int]:
        """Copy each field to its column in `targets`, if any, and weigh the absent ones.

        Returns which are absent, and how many of those were there but unusable.
        """
        absent = np.empty((len(cells.kinds), len(targets)), np.bool_)
        return absent, _read(
            cells.values, cells.kinds, targets, self.numeric, self.surprise,
            sheet.rows, sheet.evidence, absent, self.crowds, not frozen,
        )  # fmt: skip

    def learn(self, absent: Flags, learned: Flags, blamed: Flags, accepted: Flags) -> None:
        """`absent` is (events, fields), `learned` marks events, and the others mark fields."""
        (rows, fields), width = sightings(absent), len(self.events)
        held, healthy = 1.0 * np.bincount(
            fields + width * learned[rows], minlength=2 * width
        ).reshape(2, -1)
        self.absences.add(healthy, held, len(absent))
        self.surges.learn(rows, fields, learned, accepted)
        self.events = self.events * 0.5 ** (len(absent) / HALF_LIFE) + np.count_nonzero(learned)
        self.absences.settle(blamed, accepted, self.events)
        self.__dict__.clear()


@frugal
def _read(
    values: Floats,
    kinds: Bytes,
    targets: Ints,
    numeric: Flags,
    surprise: Floats32,
    rows: Floats,
    evidence: Floats32,
    absent: Flags,
    crowds: Floats,
    in_order: bool,
) -> int:
    unusable = 0
    for i in range(len(rows)):
        peak = 0.0
        for j in range(len(targets)):
            value, kind = values[i, j], kinds[i, j]
            if targets[j] >= 0:
                rows[i, np.uint64(targets[j])] = value
            lacks = np.isnan(value) if numeric[j] else (kind == MISSING) | (kind == UNUSABLE)
            absent[i, j] = lacks
            if in_order and (lacks or crowds[j]):
                crowds[j] = crowding(crowds[j], surprise[j] * lacks)
            if lacks:
                peak = max(peak, surprise[j], crowds[j] * in_order * (surprise[j] >= RARE))
                unusable += kind != MISSING
        evidence[i] = peak
    return unusable
