"""The model from before a new normal, kept to notice when the stream goes back to it.

A long outage is learned. Once it is over it must be forgotten, or the next would pass unseen.
"""

import numpy as np
from msgspec import Struct

from stream_iforest.alerts.incidents import Moment, has_passed
from stream_iforest.forest.model import Model
from stream_iforest.records import Flags, Floats

_STRANGE = 3.5  # a surprise; the new normal was flagged, so most of it lies beyond
_SAMPLE = 64  # events at each review
_LONGEST_HALVINGS = 24  # of the reservoir's weights; by then the change is there to stay


class Former(Struct):
    model: Model
    age: float  # the memory's, when the new normal began
    departed: Moment  # the last review at which the stream was still strange to this model

    def finds_strange(self, rows: Floats) -> Flags:
        surprise = np.zeros(len(rows), np.float32)
        self.model.assess(rows, surprise)
        return surprise > _STRANGE

    def is_back(self, rows: Floats, moment: Moment, after: int | str) -> bool:
        """Whether the stream has been as it was for as long as a change takes to be learned."""
        if self.finds_strange(rows[:: 1 + len(rows) // _SAMPLE]).mean() > 0.1:
            self.departed = moment
        return has_passed(after, self.departed, moment)

    def is_history(self, age: float) -> bool:
        return bool(age - self.age > _LONGEST_HALVINGS * np.log(2))
