"""Delays learning from a stream that has moved off the model without being flagged yet.

A fault that builds up over seconds would otherwise be learned step by step, and never flagged.
"""

import math

import numpy as np
from msgspec import Struct

from stream_iforest.learning.schedule import UNUSUAL
from stream_iforest.records import Floats
from stream_iforest.settings.base import seconds

TAG = 2**62  # of the rows that are held; no incident has it
_SHARE, _FEWEST = 0.1, 8  # of the events since the last review that are UNUSUAL
_PART = 4  # it lasts a quarter of `new_normal_after`, or of the stream so far


class Quarantine(Struct):
    since: int | None = None  # an ordinal

    def takes(self, rarity: Floats, ordinal: int, after: int | str, per_second: float) -> bool:
        """Whether these events are held. If not, those held before are due for release."""
        events = after if isinstance(after, int) else seconds(after) * per_second
        calm = np.count_nonzero(rarity > UNUSUAL) < max(_FEWEST, _SHARE * len(rarity))
        if calm or math.isnan(events):  # without event time, a ramp may well be a season
            self.since = None
            return False
        if self.since is None:
            self.since = ordinal - len(rarity)
        if ordinal - self.since > min(events, self.since) / _PART:
            self.since = None
        return self.since is not None
