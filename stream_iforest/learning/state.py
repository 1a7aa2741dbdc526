"""Everything that a detector knows about one partition. A snapshot is this, as bytes."""

import math
from typing import Self

import numpy as np
from msgspec import Struct, field

from stream_iforest.alerts.budget import Rate
from stream_iforest.alerts.calibration import Calibration
from stream_iforest.alerts.incidents import Incidents, OpenIncident
from stream_iforest.features.clock import Clock
from stream_iforest.features.columns import Observed
from stream_iforest.features.encoder import Features
from stream_iforest.features.fields.survey import Survey, survey_size
from stream_iforest.forest.model import Model
from stream_iforest.learning.former import Former
from stream_iforest.learning.memory import Memory
from stream_iforest.learning.quarantine import Quarantine
from stream_iforest.learning.relapses import Relapses
from stream_iforest.learning.schedule import Schedule
from stream_iforest.learning.tempers import Tempers
from stream_iforest.records import Floats, Floats32
from stream_iforest.settings import Settings

# A count is exact, while the model's tails err toward caution and are discounted for their number.
_EVIDENCE_DISCOUNT = np.array(0.7, np.float32)


class Verdict(Struct):
    mean_length: Floats
    surprise: Floats32
    rarity: Floats


class Lesson(Struct, array_like=True, gc=False):
    """Scored events that wait for the next review."""

    observed: Observed
    surprise: Floats32
    rarity: Floats
    tags: dict[int, int]  # from a flagged event's ordinal to the tag of its incident

    @staticmethod
    def joined(lessons: list["Lesson"]) -> "Lesson":
        if len(lessons) == 1:
            return lessons[0]
        observed = Observed(
            np.concatenate([lesson.observed.rows for lesson in lessons]),
            np.concatenate([lesson.observed.absent for lesson in lessons]),
            np.concatenate([lesson.observed.keys for lesson in lessons], axis=1),
        )
        return Lesson(
            observed,
            np.concatenate([lesson.surprise for lesson in lessons]),
            np.concatenate([lesson.rarity for lesson in lessons]),
            {ordinal: tag for lesson in lessons for ordinal, tag in lesson.tags.items()},
        )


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
    dropped: list[OpenIncident] = field(default_factory=list)  # by a start over, and not yet closed
    quarantine: Quarantine = field(default_factory=Quarantine)
    relapses: Relapses = field(default_factory=Relapses)
    former: Former | None = None
    lessons: list[Lesson] = field(default_factory=list)
    canary: float = math.nan
    problem: str | None = None
    complaints: list[str] = field(default_factory=list)

    @classmethod
    def start(cls, settings: Settings, partition: int, partitions: int) -> Self:
        features = Features.start(settings, partitions)
        memory = Memory.empty(settings.reservoir.size)
        return cls(partition, partitions, features, memory, Schedule(survey_size(settings)))

    def judge(self, rows: Floats, evidence: Floats32 | None = None) -> Verdict:
        """`evidence` is each event's surprise on grounds that its row does not show."""
        assert self.model is not None
        if evidence is None:
            evidence = np.zeros(len(rows), np.float32)
        surprise = evidence - _EVIDENCE_DISCOUNT
        return Verdict(
            self.model.assess(rows, surprise), surprise, self.calibration.rarity(surprise)
        )
