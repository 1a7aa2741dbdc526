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
from stream_iforest.records import Codes, Ints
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


class Moment(NamedTuple):
    ordinal: int  # events so far
    now: float  # NaN without event time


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
        news = case.culprits.difference(*(incident.fields for incident in related))
        if (
            not related
            and incidents
            and incidents[-1].support < _YOUNG
            and moment.ordinal - incidents[-1].last.ordinal == 1
        ):
            related = incidents[
                -1:
            ]  # one disturbance, whose first events differ in what stands out
        if related and related[-1].support < _YOUNG:
            related[-1].fields = sorted(blamed.union(related[-1].fields))
        elif news or not related:
            incidents.append(
                OpenIncident(moment.ordinal + 1, entity, sorted(news or blamed), moment, moment)
            )
            related.append(incidents[-1])
        for incident in related:
            incident.last, incident.support, incident.calm = moment, incident.support + 1, 0
        related[-1].alerts += 1
        return related[-1], recovered

    def disown(self) -> None:
        """Make each open incident one that has had no alert yet."""
        for incident in self:
            incident.id, incident.alerts = "", 0

    def suspects(self, entities: Codes, first_ordinal: int, threshold: float) -> Ints:
        """Note the events since the last review. Returns the tag of a dense incident for each, or 0."""
        tags = np.zeros(len(entities), np.int64)
        for incident in self:
            everyone = incident.entity == EVERYONE
            own = (
                np.arange(len(entities))
                if everyone
                else np.flatnonzero(entities == incident.entity)
            )
            own = own[np.searchsorted(own, incident.opened.ordinal - first_ordinal) :]
            incident.seen += len(own)
            incident.calm += len(own) - int(
                np.searchsorted(own, incident.last.ordinal - first_ordinal, "right")
            )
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
