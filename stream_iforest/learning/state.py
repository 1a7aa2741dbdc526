"""Everything that a detector knows about one partition. A snapshot is this, as bytes."""

import math
from typing import NamedTuple, Self

from msgspec import Struct, field

from stream_iforest.alerts.budget import Rate
from stream_iforest.alerts.calibration import Calibration
from stream_iforest.alerts.incidents import Incidents
from stream_iforest.features.clock import Clock
from stream_iforest.features.columns import Observed
from stream_iforest.features.encoder import Features
from stream_iforest.features.survey import Survey, sample_size
from stream_iforest.forest.model import Model
from stream_iforest.learning.memory import Memory
from stream_iforest.learning.schedule import Schedule
from stream_iforest.learning.tempers import Tempers
from stream_iforest.records import Floats, Floats32
from stream_iforest.settings import Settings

# A count is exact, while the model's tails err toward caution and are discounted for their number.
_EVIDENCE_DISCOUNT = 0.7


class Verdict(NamedTuple):
    mean_length: Floats
    surprise: Floats32
    rarity: Floats


class Lesson(Struct, array_like=True):
    """Scored events that wait for the next review."""

    observed: Observed
    surprise: Floats32
    rarity: Floats
    tags: dict[int, int]  # from a flagged event's ordinal to the tag of its incident


class State(Struct):
    partition: int
    partitions: int
    features: Features
    memory: Memory
    schedule: Schedule
    ordinal: int = 0  # events so far
    offered: int = 0  # and records, which numbers those that come from Python
    clock: Clock = field(default_factory=Clock)
    rate: Rate = field(default_factory=Rate)
    survey: Survey = field(default_factory=Survey)
    model: Model | None = None  # None during warm-up
    calibration: Calibration = field(default_factory=Calibration)
    tempers: Tempers = field(default_factory=Tempers)
    threshold: float = math.nan
    incidents: Incidents = field(default_factory=Incidents)
    lessons: list[Lesson] = field(default_factory=list)
    canary: float = math.nan
    problem: str | None = None

    @classmethod
    def start(cls, settings: Settings, partition: int, partitions: int) -> Self:
        features, memory = (
            Features.start(settings, partitions),
            Memory.empty(settings.reservoir.size),
        )
        return cls(partition, partitions, features, memory, Schedule(sample_size(settings)))

    def judge(self, rows: Floats, evidence: Floats32) -> Verdict:
        assert self.model is not None
        mean_length, surprise = self.model.assess(rows, evidence - _EVIDENCE_DISCOUNT)
        return Verdict(mean_length, surprise, self.calibration.rarity(surprise))
