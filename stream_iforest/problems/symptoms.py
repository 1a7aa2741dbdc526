"""A symptom: one finding over time, from a rollup's signal or from an incident."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs
from msgspec import field as struct_field

from stream_iforest.problems.severity import CROWD
from stream_iforest.records import Finding
from stream_iforest.summaries import Signal

Group = frozenset[tuple[str, str]]
Outcome = Literal["recovered", "accepted", "new_normal"]

_MOST_PATHS = 4  # of a group whose every ancestor is looked up


def group_of(about: dict[str, Any]) -> Group:
    """Values as text, as settings and commands give them."""
    return frozenset((path, as_text(value)) for path, value in about.items())


def as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def ancestors(group: Group) -> Iterator[Group]:
    """The groups that contain this one, the whole topic included."""
    for size in range(len(group) if len(group) <= _MOST_PATHS else 2):
        yield from map(frozenset, combinations(sorted(group), size))


def are_related(one: Group, other: Group) -> bool:
    return one <= other or other <= one


class TraceRef(NamedTuple):
    key: str = ""  # among its problem's traces
    is_momentary: bool = False


class Symptom(Struct, dict=True):
    source: str  # the signal, or the incident and field
    finding: Finding
    sentence: str
    size: float
    began: float
    last: float  # the time of its latest evidence
    quiet_at: float = math.inf  # when it is over, unless more is heard
    change: float = 0.0  # of a rollup: from the usual value, that value, and its group's usual rate
    usual: float = 0.0
    rate: float = 0.0
    incident: str | None = None
    within: dict[str, Any] = struct_field(default_factory=dict)  # wider groups that hold its events
    alerts: int = 0
    strength: float = 0.0
    is_series: bool = False
    is_new_text: bool = False  # about a text value that was not seen before
    is_echo: bool = False  # the whole topic's, and left out for good: it sums up several problems
    is_template: bool = False
    trace: TraceRef = TraceRef()
    signal: Signal | None = None
    peak: float = 0.0  # its greatest size, with the finding, sentence, change and trace of then
    worst: tuple[Finding, str, float, TraceRef] | None = None
    outcome: Outcome | None = None  # None while it is active
    ended: float = -math.inf

    @cached_property
    def group(self) -> Group:
        return group_of(self.within | self.finding["about"])

    @property
    def field(self) -> str:
        return self.finding["field"]

    @property
    def is_rate(self) -> bool:
        return self.finding["measure"] == "count"

    @property
    def is_mirror(self) -> bool:
        """A value's share that rises names a fault, while the usual value's falls with it."""
        return self.finding["measure"] == "share" and self.finding["direction"] == "low"

    @property
    def is_lone(self) -> bool:
        return self.incident is not None and self.alerts < CROWD

    @property
    def subject(self) -> tuple[Group, str, str, str, str]:
        """Equal for the same finding from several partitions."""
        return subject_of(self.group, self.finding)

    @property
    def change_of(self) -> tuple[str, bool]:
        """The category value, if any, and whether there is more of it: alike for all measures."""
        *_, of, direction = self.subject
        return of, direction != "low"

    def update(self, later: "Symptom") -> None:
        """Take in more evidence from the same source."""
        # Single events vary, so an incident's size is an average of the last few.
        weight = 1 / min(later.alerts, 4) if self.incident else 1.0
        self.size += (later.size - self.size) * weight
        self.worst = None if later.size >= self.peak else self.worst or self._state
        self.peak = max(self.peak, later.size)
        self.finding, self.sentence, self.change = later.finding, later.sentence, later.change
        self.trace = later.trace if later.trace.key else self.trace
        self.is_new_text, self.usual, self.rate = later.is_new_text, later.usual, later.rate
        if self.incident:  # its events may come from more groups than the first did
            self.within = later.within
            self.__dict__.clear()
        self.prolong(later.last, later.quiet_at, later.alerts)

    @property
    def _state(self) -> tuple[Finding, str, float, TraceRef]:
        return self.finding, self.sentence, self.change, self.trace

    def at_its_worst(self) -> "Symptom":
        finding, sentence, change, trace = self.worst or self._state
        finding = {**finding, "about": self.finding["about"]}
        return structs.replace(
            self, finding=finding, sentence=sentence, change=change, trace=trace, size=self.peak
        )

    def prolong(self, last: float, quiet_at: float, alerts: int) -> None:
        self.last, self.quiet_at, self.alerts, self.outcome = last, quiet_at, alerts, None


def subject_of(group: Group, finding: Finding) -> tuple[Group, str, str, str, str]:
    direction, of = finding["direction"], finding.get("of")
    if finding["measure"] == "value" and direction in ("new", "rare"):
        direction, of = "rare", finding.get("value")
    return group, finding["field"], finding["measure"], as_text(of), direction
