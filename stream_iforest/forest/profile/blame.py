"""Which columns make an event strange, and what was expected of them."""

from typing import NamedTuple, Self

import numpy as np

from stream_iforest.records import Flags, Floats32, Ints

# Why a range was expected: the column's OWN values, its values on the near side of a HOLE,
# a RELATION to other columns, or the COMBINATION of values in the nearest cluster.
OWN, HOLE, RELATION, COMBINATION = range(4)


class Blame(NamedTuple):
    """Arrays of shape (columns, events). Bounds are in spreads."""

    weight: Floats32
    low: Floats32
    high: Floats32
    basis: Ints
    detail: Floats32  # the far side of a HOLE; the main predictor's column in a RELATION

    @classmethod
    def own(cls, weight: Floats32, usual: Floats32) -> Self:
        low, high = (np.repeat(bound[:, None], weight.shape[1], axis=1) for bound in usual.T)
        return cls(weight, low, high, np.full(weight.shape, OWN), np.zeros_like(weight))

    def expect(self, column: int | slice, where: Flags, *, basis: int, **values: Floats32) -> None:
        """Replace what is expected of some events."""
        np.copyto(self.basis[column], basis, where=where)
        for name, value in values.items():
            np.copyto(getattr(self, name)[column], value, where=where)
