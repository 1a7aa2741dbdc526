"""Groups alerts into incidents, and decides how each ends.

1. An alert joins the newest open incident of its entity that blames one of its fields.
2. It opens an incident if there is none, or if a field that no open incident blames would have
   flagged it by itself: that is a second fault. An incident that is still unfolding takes in
   other fields instead, unless their fault is far worse.
3. An incident closes once its entity has been quiet for a while. It is the new normal if the quiet
   came from learning the change, or if its measure is still far off, and has otherwise recovered.
"""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct, field

from stream_iforest.alerts.findings import Departure, Diagnosis, Fault
from stream_iforest.clock import FEWEST_LASTING, FEWEST_QUIET, Moment, is_quiet
from stream_iforest.keys import NO_KEY
from stream_iforest.records import Codes, Floats

Outcome = Literal["recovered", "new_normal"]

EVERYONE = int(NO_KEY)  # the entity of an incident that is not about one entity
MOST_ENTITIES = 1000  # with open incidents; any more share one
_UNFOLDING_ALERTS, _UNFOLDING_GAP = 16, 8  # so many alerts, at most so many events apart
_QUIET_OWN_EVENTS = 5
_MINUTE = 60.0
_GONE_SECONDS, _GONE_EVENTS = 3600, 10_000  # the second is for events without time
_SILENCED_GAP = 32  # events; an incident that was alerting so lately ends by what is accepted now
_LATEST, _MOSTLY = 8, 0.6  # a measure is still off if over this share of so many values are
_NEARLY_LASTING = 0.95  # the first alert may come a little after the change began


class OpenIncident(Struct):
    entity: int
    faults: list[Fault]
    opened: Moment
    last: Moment
    id: str = ""
    record: bytes = b""  # the opening record, as JSON
    last_time: str | None = None
    alerts: int = 0
    support: int = 0  # alerts that blame its fields, whichever incident they joined
    calm: int = 0  # events of its entity since its last alert, as of the last checkpoint
    weight: float = 0.0  # of its weightiest diagnosis
    learned: int = 0  # its `support` when a lasting change was last accepted
    departure: Departure | None = None  # of its first alert that has one
    is_off: bool = False  # the latest values are still out there, though they raise no alert

    @property
    def fields(self) -> list[str]:
        return [fault.field for fault in self.faults]

    @property
    def outcome(self) -> Outcome:
        lasted = self.last.progress - self.opened.progress >= _NEARLY_LASTING
        silenced = self.learned > 0.9 * self.support
        learned = self.support >= FEWEST_LASTING and (lasted or silenced)
        return "new_normal" if learned or self.is_off else "recovered"

    def is_over(self, moment: Moment, threshold: float) -> bool:
        events, seconds = moment.ordinal - self.last.ordinal, moment.elapsed - self.last.elapsed
        if events < FEWEST_QUIET or (self.is_off and moment.progress - self.opened.progress < 1):
            return False
        # A change that was learned cannot come back, so it needs quiet events but no time.
        if not is_quiet(
            events, max(seconds, _MINUTE) if self.outcome == "new_normal" else seconds, threshold
        ):
            return False
        # An entity that is never seen again must not keep its incident open for ever.
        usual_gap = (self.last.ordinal - self.opened.ordinal) / self.support
        is_long = events > _GONE_EVENTS if math.isnan(seconds) else seconds >= _GONE_SECONDS
        gone = is_long and events > 10 * usual_gap
        return self.entity == EVERYONE or self.calm >= _QUIET_OWN_EVENTS or gone

    def is_unfolding(self, moment: Moment) -> bool:
        """The first events of one disturbance may differ in what stands out."""
        close = self.entity != EVERYONE or moment.ordinal - self.last.ordinal <= _UNFOLDING_GAP
        return close and self.support < _UNFOLDING_ALERTS

    def takes_in(self, diagnosis: Diagnosis, moment: Moment) -> bool:
        """Whether an alert about other fields is part of this disturbance as it unfolds."""
        is_close = moment.ordinal - self.last.ordinal <= _UNFOLDING_GAP
        return is_close and self.is_unfolding(moment) and not self._is_outweighed(diagnosis)

    def is_eclipsed(self, diagnosis: Diagnosis, moment: Moment) -> bool:
        """The sentence of a lone, mild alert must not stand for a far worse fault that follows."""
        lone = self.support <= 2 and not self.is_unfolding(moment)
        return lone and self._is_outweighed(diagnosis)

    def _is_outweighed(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.culprits) and diagnosis.total > 2 * self.weight


class Incidents(Struct):
    open: dict[int, list[OpenIncident]] = field(default_factory=dict)  # by entity, oldest first
    dropped: list[OpenIncident] = field(default_factory=list)  # by a start over, and not yet closed
    entities: list[Codes] = field(default_factory=list)  # of the events since the last checkpoint

    def __iter__(self) -> Iterator[OpenIncident]:
        return (incident for incidents in self.open.values() for incident in incidents)

    def announced(self) -> list[OpenIncident]:
        """Those that have had an opening record, and no closing one."""
        return [incident for incident in (*self.dropped, *self) if incident.id]

    def assign(
        self, diagnosis: Diagnosis, entity: int, moment: Moment, threshold: float
    ) -> tuple[OpenIncident, list[OpenIncident]]:
        """The alert's incident, which is new if it has no id, and any that were over by now."""
        if entity not in self.open and len(self.open) >= MOST_ENTITIES:
            entity = EVERYONE
        incidents = self.open.setdefault(entity, [])
        over = [incident for incident in incidents if incident.is_over(moment, threshold)]
        for incident in over:
            incidents.remove(incident)
        blamed = diagnosis.culprits or {finding.fault for finding in diagnosis.findings}
        related = [incident for incident in incidents if not blamed.isdisjoint(incident.faults)]
        related = related or [each for each in incidents[-1:] if each.takes_in(diagnosis, moment)]
        if related and related[-1].is_eclipsed(diagnosis, moment):
            over.append(related.pop())
            incidents.remove(over[-1])
        news = blamed.difference(*[incident.faults for incident in related])
        if related and related[-1].is_unfolding(moment):
            related[-1].faults += sorted(news)
        elif not related or (news and diagnosis.culprits):
            incidents.append(OpenIncident(entity, sorted(news), moment, moment))
            related.append(incidents[-1])
        related[-1].weight = max(related[-1].weight, diagnosis.total)
        for incident in related:
            incident.last, incident.support, incident.calm = moment, incident.support + 1, 0
        related[-1].departure = related[-1].departure or diagnosis.departure
        related[-1].alerts += 1
        return related[-1], over

    def close(
        self, rows: list[Floats], moment: Moment, threshold: float, *, accepted: bool
    ) -> list[OpenIncident]:
        """At a checkpoint, take out those that are over.

        `rows` are the frames' since the last checkpoint. This one may have `accepted` a change.
        """
        runs, self.entities = self.entities, []
        if not self.open or not rows:
            return []
        values = rows[0] if len(rows) == 1 else np.concatenate(rows)
        entities = np.concatenate(runs) if runs else None
        for incident in self:
            calm = np.arange(
                max(incident.last.ordinal + 1 - (moment.ordinal - len(values)), 0), len(values)
            )
            if entities is not None and incident.entity != EVERYONE:
                calm = calm[entities[calm] == np.uint64(incident.entity)]
            incident.calm += len(calm)
            if len(calm) and (departure := incident.departure):
                latest = values[calm[-_LATEST:], departure.measure]
                incident.is_off = departure.share_of(latest) > _MOSTLY
            if accepted and moment.ordinal - incident.last.ordinal <= _SILENCED_GAP:
                incident.learned = incident.support
        over = [incident for incident in self if incident.is_over(moment, threshold)]
        for incident in over:
            self.open[incident.entity].remove(incident)
            if not self.open[incident.entity]:
                del self.open[incident.entity]
        return over

    def disown(self) -> None:
        """Make each open incident one that has had no alert yet."""
        for incident in self:
            incident.id, incident.alerts = "", 0
