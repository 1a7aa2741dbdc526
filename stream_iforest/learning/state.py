"""Everything that a detector knows about one partition. Each part is a section of a snapshot."""

import math
from typing import Self

from msgspec import Struct, field

from stream_iforest.alerts.incidents import Incidents
from stream_iforest.alerts.notes import Notes
from stream_iforest.alerts.sampler import Sampler
from stream_iforest.clock import Clock, Moment
from stream_iforest.fields.discovery import Discovery, warm_up_size
from stream_iforest.learning.admission import Admission
from stream_iforest.learning.budget import Budget
from stream_iforest.learning.calibration import Calibration
from stream_iforest.learning.detour import Detour
from stream_iforest.learning.schedule import Schedule
from stream_iforest.rollups.summarizer import Summarizer
from stream_iforest.scorers.categories import Categories
from stream_iforest.scorers.model import Model
from stream_iforest.settings import Settings
from stream_iforest.transforms import Transforms


class Position(Struct):
    partition: int
    partitions: int
    ordinal: int = 0  # events so far
    offered: int = 0  # and records, which numbers those that come from Python


class Models(Struct):
    """What is fitted to the reservoir, and so can be fitted again."""

    current: Model
    canary: float = math.nan
    detour: Detour | None = None


class State(Struct):
    position: Position
    clock: Clock
    discovery: Discovery
    transforms: Transforms
    categories: Categories
    admission: Admission
    budget: Budget
    schedule: Schedule
    incidents: Incidents
    calibration: Calibration = field(default_factory=Calibration)
    models: Models | None = None  # None during the warm-up
    summarizer: Summarizer = field(default_factory=Summarizer)
    notes: Notes = field(default_factory=Notes)
    sampler: Sampler = field(default_factory=Sampler)

    @classmethod
    def start(cls, settings: Settings, partition: int, partitions: int) -> Self:
        series = None if settings.series == "auto" else bool(settings.series)
        transforms = Transforms.start(settings, partitions)
        transforms.group_paths = settings.rollup_paths
        return cls(
            Position(partition, partitions),
            Clock(),
            Discovery(series),
            transforms,
            Categories(),
            Admission.empty(settings.reservoir.size),
            Budget(),
            Schedule(warm_up_size(series)),
            Incidents(),
        )

    @property
    def moment(self) -> Moment:
        """The present. It is exact only between batches, as the clock runs ahead within one."""
        return self.clock.moment(self.position.ordinal)
