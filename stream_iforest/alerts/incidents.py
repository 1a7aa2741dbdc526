"""Groups alerts into incidents, and decides how each ends.

1. An alert joins the newest open incident of its entity that blames one of its fields.
2. It opens an incident if there is none, or if a field that no open incident blames would have
   flagged it by itself: that is a second fault. A young incident takes such fields in instead.
3. An incident has recovered once its entity has been quiet for a while.
4. An incident that lasts for `alerts.new_normal_after` is the new normal.

While an incident flags a good part of its entity's events, the rest of them are suspect too.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field

from stream_iforest.alerts.findings import Case
from stream_iforest.features.keys import NO_KEY
from stream_iforest.records import Codes, Flags, Floats, Ints
from stream_iforest.settings.base import seconds

Outcome = Literal["recovered", "new_normal"]

EVERYONE = int(NO_KEY)  # the entity of an incident that is not about one entity
MOST_ENTITIES = 1000  # with open incidents; any more share one
LASTING_EVENTS = 500
UNTIMED_NEW_NORMAL = 10_000  # events
_YOUNG = 16  # alerts
_QUIET_EVENTS, _QUIET_SECONDS = 100, 60.0
_LONG_QUIET_EVENTS, _LONG_QUIET_SECONDS = 10, 3600.0
_QUIET_OWN_EVENTS = 5
_LEAD_IN, _STIRRING = 4, 1.3  # so many events this rare, before the first alert, are a slow rise


class Moment(NamedTuple):
    ordinal: int  # events so far
    now: float  # NaN without event time


class Suspects(NamedTuple):
    """For each event, the tag of the dense incident that it lies in, or 0."""

    tags: Ints
    sudden: Flags  # the incident came out of the blue, as the clumps of a slow signal do not


class OpenIncident(Struct):
    tag: int  # the ordinal of its first event, plus one
    entity: int
    fields: list[str]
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
        events, elapsed = (
            self.last.ordinal - self.opened.ordinal + 1,
            self.last.now - self.opened.now,
        )
        if isinstance(after, str) and not math.isnan(elapsed):
            lasted, after = elapsed >= seconds(after) and events >= LASTING_EVENTS, LASTING_EVENTS
        else:
            after = UNTIMED_NEW_NORMAL if isinstance(after, str) else after
            lasted = events >= after
        # One entity may have only a few of those events, but then most of its own are flagged.
        return lasted and (
            self.support >= min(LASTING_EVENTS, after // 2)
            or self.support >= max(20, self.seen / 2)
        )

    def has_just_begun(self, moment: Moment) -> bool:
        """The first events of one disturbance may differ in what stands out."""
        return self.support < _YOUNG and moment.ordinal == self.last.ordinal + 1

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
        named = {finding.column.field for finding in case.findings}
        blamed = case.culprits or named
        related = [incident for incident in incidents if not blamed.isdisjoint(incident.fields)]
        news = blamed.difference(*(incident.fields for incident in related))
        if not related and incidents and incidents[-1].has_just_begun(moment):
            related = incidents[-1:]
        if related and related[-1].support < _YOUNG:
            related[-1].fields += sorted(news)
        elif not related or (news and case.culprits):
            incidents.append(OpenIncident(moment.ordinal + 1, entity, sorted(news), moment, moment))
            related.append(incidents[-1])
        for incident in related:
            incident.last, incident.support, incident.calm = moment, incident.support + 1, 0
        related[-1].alerts += 1
        return related[-1], recovered

    def hold_everything(self, threshold: float) -> bool:
        """Whether every event is suspect."""
        return any(incident.is_dense(threshold) for incident in self.open.get(EVERYONE, ()))

    def disown(self) -> None:
        """Make each open incident one that has had no alert yet."""
        for incident in self:
            incident.id, incident.alerts = "", 0

    def suspects(self, entities: Codes, rarity: Floats, first: int, threshold: float) -> Suspects:
        """Take note of the events since the last review, of which `first` is the first ordinal."""
        suspects = Suspects(np.zeros(len(rarity), np.int64), np.zeros(len(rarity), np.bool_))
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
                suspects.tags[own] = incident.tag
                suspects.sudden[own] |= incident.sudden
        return suspects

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
