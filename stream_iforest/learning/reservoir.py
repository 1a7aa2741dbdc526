"""A weighted sample of rows, without replacement (Efraimidis and Spirakis, 2006).

Each row comes with a priority, its log weight plus Gumbel noise, and the highest are kept.
Weights that grow with time make old rows fade. Two reservoirs merge by offering one to the other.
"""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.records import Codes, Flags, Floats


class Reservoir(Struct):
    size: int
    rows: Floats
    marks: Codes  # (rows, k): whatever the owner keeps with each row
    priorities: Floats
    floor: float = -np.inf  # a row needs a higher priority to get in

    @classmethod
    def empty(cls, size: int, width: int = 0) -> Self:
        return cls(size, np.empty((0, width)), np.empty((0, 1), np.uint64), np.empty(0))

    def __len__(self) -> int:
        return len(self.priorities)

    def offer(self, rows: Floats, priorities: Floats, marks: Codes) -> int:
        """Take in the best of these rows, and tell how many that were."""
        new = np.flatnonzero(priorities > self.floor)
        if not len(new):
            return 0
        if (surplus := len(self) + len(new) - self.size) > 0:
            everyone = np.concatenate([self.priorities, priorities[new]])
            self.floor = float(np.partition(everyone, surplus - 1)[surplus - 1])
            new = new[priorities[new] > self.floor]
        places = np.flatnonzero(self.priorities <= self.floor)[: len(new)]
        replacing, adding = new[: len(places)], new[len(places) :]
        for name, offered in ("rows", rows), ("marks", marks), ("priorities", priorities):
            getattr(self, name)[places] = offered[replacing]
            if len(adding):
                setattr(self, name, np.concatenate([getattr(self, name), offered[adding]]))
        return len(new)

    def remove(self, which: Flags) -> "Reservoir":
        """Take some rows out, as a reservoir of their own."""
        removed = Reservoir(self.size, self.rows[which], self.marks[which], self.priorities[which])
        self.rows, self.marks = self.rows[~which], self.marks[~which]
        self.priorities, self.floor = self.priorities[~which], -np.inf
        return removed

    def resize(self, size: int) -> None:
        self.size = size
        self.remove(np.argsort(np.argsort(-self.priorities, kind="stable")) >= size)

    def rearrange(self, sources: list[int]) -> None:
        """Make column i the old column `sources[i]`, or missing where that is -1."""
        padded = np.column_stack([self.rows, np.full(len(self), np.nan)])
        self.rows = padded.take(sources, axis=1)
