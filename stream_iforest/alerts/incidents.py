"""Groups alerts into incidents, and decides how each ends.

1. An alert joins the newest open incident of its entity that blames one of its fields.
2. It opens an incident if there is none, or if a field that no open incident blames would have
   flagged it by itself: that is a second fault. An incident that is still unfolding takes such
   fields in instead.
3. An incident has recovered once its entity has been quiet for a while.
4. An incident that lasts for `alerts.new_normal_after` is the new normal.

While an incident flags a good part of its entity's events, the rest of them are suspect too.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field

from stream_iforest.alerts.findings import Case, Fault
from stream_iforest.features.keys import NO_KEY
from stream_iforest.records import Codes, Floats, Ints
from stream_iforest.settings.base import seconds

Outcome = Literal["recovered", "new_normal"]

EVERYONE = int(NO_KEY)  # the entity of an incident that is not about one entity
MOST_ENTITIES = 1000  # with open incidents; any more share one
LASTING_EVENTS = 500
UNTIMED_NEW_NORMAL = 10_000  # events
_YOUNG, _LONGEST_SWELL = 16, 200  # alerts
_CLOSE = 8  # events
_QUIET_EVENTS, _QUIET_SECONDS = 100, 60.0
_LONG_QUIET_EVENTS, _LONG_QUIET_SECONDS = 10, 3600.0
_QUIET_OWN_EVENTS = 5
_LEAD_IN, _STIRRING = 4, 1.3  # so many events this rare, before the first alert, are a slow rise


class Moment(NamedTuple):
    ordinal: int  # events so far
    now: float  # NaN without event time


def has_passed(after: int | str, start: Moment, end: Moment) -> bool:
    """Whether `alerts.new_normal_after` lies between two moments."""
    events, elapsed = end.ordinal - start.ordinal + 1, end.now - start.now
    if isinstance(after, int):
        return events >= after
    if math.isnan(elapsed):
        return events >= UNTIMED_NEW_NORMAL
    return elapsed >= seconds(after) and events >= LASTING_EVENTS


class OpenIncident(Struct):
    tag: int  # the ordinal of its first event, plus one
    entity: int
    faults: list[Fault]
    opened: Moment
    last: Moment
    id: str = ""
    record: bytes = b""  # the opening record, as JSON
    last_time: str | None = None
    alerts: int = 0
    support: int = 0  # alerts that blame its fields, whichever incident they joined
    seen: int = 0  # events of its entity since it opened, as of the last review
    calm: int = 0  # and since its last alert
    sudden: bool = True
    weight: float = 0.0  # of its weightiest case

    def is_quiet(self, moment: Moment, threshold: float) -> bool:
        events, elapsed = moment.ordinal - self.last.ordinal, moment.now - self.last.now
        # Past a tenth of the usual gap between false alarms, waiting would chain them together.
        waited = not elapsed < _QUIET_SECONDS or events > 10**threshold / 10
        long = elapsed >= _LONG_QUIET_SECONDS or (
            math.isnan(elapsed) and events > UNTIMED_NEW_NORMAL
        )
        if not ((events >= _QUIET_EVENTS and waited) or (events >= _LONG_QUIET_EVENTS and long)):
            return False
        return (
            self.entity == EVERYONE
            or self.calm >= _QUIET_OWN_EVENTS
            or (long and events > 10 * self._gap)
        )

    def has_lasted(self, after: int | str) -> bool:
        needed = min(LASTING_EVENTS, after // 2) if isinstance(after, int) else LASTING_EVENTS
        # One entity may have only a few of those events, but then most of its own are flagged.
        needed = min(needed, max(20, self.seen // 2))
        return self.support >= needed and has_passed(after, self.opened, self.last)

    @property
    def is_swell(self) -> bool:
        """Whether it rose slowly and passed soon, as the extremes of a slow signal do."""
        return not self.sudden and self.support < _LONGEST_SWELL

    def is_unfolding(self, moment: Moment) -> bool:
        """The first events of one disturbance may differ in what stands out."""
        close = self.entity != EVERYONE or moment.ordinal - self.last.ordinal <= _CLOSE
        return close and self.support < _YOUNG

    def is_eclipsed(self, case: Case, moment: Moment) -> bool:
        """The sentence of a lone, mild alert must not stand for a far worse fault that follows."""
        lone = self.support <= 2 and not self.is_unfolding(moment)
        return lone and bool(case.culprits) and case.total > 2 * self.weight

    @property
    def fields(self) -> list[str]:
        return [fault.field for fault in self.faults]

    def is_dense(self, threshold: float) -> bool:
        return self.support >= 4 and self.support > self.seen * max(0.02, 10 ** (1 - threshold))

    @property
    def _gap(self) -> float:
        return (self.last.ordinal - self.opened.ordinal) / self.support


class Incidents(Struct):
    open: dict[int, list[OpenIncident]] = field(default_factory=dict)  # by entity, oldest first

    def __iter__(self) -> Iterator[OpenIncident]:
        return (incident for incidents in self.open.values() for incident in incidents)

    def __len__(self) -> int:
        return sum(bool(incident.id) for incident in self)

    def assign(
        self, case: Case, entity: int, moment: Moment, threshold: float
    ) -> tuple[OpenIncident, list[OpenIncident]]:
        """The alert's incident, which is new if it has no id, and any that had recovered by now."""
        if entity not in self.open and len(self.open) >= MOST_ENTITIES:
            entity = EVERYONE
        incidents = self.open.setdefault(entity, [])
        recovered = [incident for incident in incidents if incident.is_quiet(moment, threshold)]
        for incident in recovered:
            incidents.remove(incident)
        blamed = case.culprits or {finding.fault for finding in case.findings}
        related = [incident for incident in incidents if not blamed.isdisjoint(incident.faults)]
        if related and related[-1].is_eclipsed(case, moment):
            recovered.append(related.pop())
            incidents.remove(recovered[-1])
        news = blamed.difference(*(incident.faults for incident in related))
        if related and related[-1].is_unfolding(moment):
            related[-1].faults += sorted(news)
        elif not related or (news and case.culprits):
            incidents.append(OpenIncident(moment.ordinal + 1, entity, sorted(news), moment, moment))
            related.append(incidents[-1])
        related[-1].weight = max(related[-1].weight, case.total)
        for incident in related:
            incident.last, incident.support, incident.calm = moment, incident.support + 1, 0
        related[-1].alerts += 1
        return related[-1], recovered

    def holding_everything(self, threshold: float) -> OpenIncident | None:
        """An incident that makes every event suspect."""
        return next(
            (each for each in self.open.get(EVERYONE, ()) if each.is_dense(threshold)), None
        )

    def disown(self) -> None:
        """Make each open incident one that has had no alert yet."""
        for incident in self:
            incident.id, incident.alerts = "", 0

    def suspects(self, entities: Codes, rarity: Floats, first: int, threshold: float) -> Ints:
        """Take note of the events since the last review, of which `first` is the first ordinal.

        Returns for each the tag of the dense incident that it lies in, or 0.
        """
        tags = np.zeros(len(rarity), np.int64)
        for incident in self:
            everyone = incident.entity == EVERYONE
            own = np.arange(len(rarity)) if everyone else (entities == incident.entity).nonzero()[0]
            start = np.searchsorted(own, incident.opened.ordinal - first)
            if not incident.seen and start >= _LEAD_IN:
                incident.sudden = bool(rarity[own[start - _LEAD_IN : start]].min() < _STIRRING)
            own = own[start:]
            incident.seen += len(own)
            incident.calm += int((own > incident.last.ordinal - first).sum())
            if incident.is_dense(threshold):
                tags[own] = incident.tag
        return tags

    def close(
        self, moment: Moment, threshold: float, after: int | str
    ) -> list[tuple[OpenIncident, Outcome]]:
        """Take out the incidents that have ended."""
        ended: list[tuple[OpenIncident, Outcome]] = []
        for incident in list(self):
            if incident.is_quiet(moment, threshold):
                ended.append((incident, "recovered"))
            elif incident.has_lasted(after):
                ended.append((incident, "new_normal"))
        for incident, _ in ended:
            self.open[incident.entity].remove(incident)
            if not self.open[incident.entity]:
                del self.open[incident.entity]
        return ended
