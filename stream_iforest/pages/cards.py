"""Alerts and incidents as the pages show them. Each has a bounded size, whatever its event held."""

import sys
from bisect import insort
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from stream_iforest.pages import printable, value
from stream_iforest.records import Alert, Incident, Reason, Source

MOST_REASONS = 5
ALERTS_AN_INCIDENT = 5


class Gauge(NamedTuple):
    """A value beside its expected range, as percentages of one line."""

    low: float
    high: float
    mark: float

    @classmethod
    def of(cls, reason: Reason) -> Self | None:
        """
        >>> Gauge.of({"value": 40, "expected": [0, 10], "direction": "high"})
        Gauge(low=0.0, high=25.0, mark=100.0)
        """
        points: list[Any] = [*reason.get("expected", ()), reason.get("value")]
        if reason["direction"] not in ("high", "low") or len(points) != 3:
            return None
        if not all(type(p) in (int, float) and abs(p) <= sys.float_info.max for p in points):
            return None
        halves = [point / 2 for point in points]  # whole, their differences could overflow
        least, span = min(halves), max(halves) - min(halves) or 1
        return cls(*(round((half - least) / span * 100, 1) for half in halves))


class ReasonCard(NamedTuple):
    field: str
    value: str | None  # None where `alerts.include` withholds it
    expected: str
    direction: str
    share: float
    gauge: Gauge | None

    @classmethod
    def of(cls, reason: Reason) -> Self:
        usual = [value(item) for item in reason.get("expected", [])[:5]]
        is_range = reason["direction"] in ("high", "low")
        return cls(
            value(reason["field"]),
            value(reason["value"]) if "value" in reason else None,
            " to ".join(dict.fromkeys(usual)) if is_range else ", ".join(usual),
            reason["direction"],
            reason["share"],
            Gauge.of(reason),
        )


class AlertCard(NamedTuple):
    id: str
    time: str
    source: Source
    rarity: float
    entity: str
    summary: str
    reasons: list[ReasonCard]
    event: str

    @classmethod
    def of(cls, alert: Alert) -> Self:
        return cls(
            value(alert["id"]),
            plain_time(alert["time"]),
            alert["source"],
            alert["rarity"],
            plain_entity(alert["entity"]),
            printable(alert["summary"]),
            [ReasonCard.of(reason) for reason in alert["reasons"][:MOST_REASONS]],
            value(alert["event"], 1500),
        )


@dataclass(eq=False)
class IncidentCard:
    """An incident with its strangest alerts. Its records may come in any order, and repeated."""

    id: str
    source: Source
    summary: str
    entity: str
    time: str
    last_time: str
    lead_field: str = ""
    outcome: str | None = None  # None while it is open
    alerts: int = 0
    strangest: list[AlertCard] = field(default_factory=list)

    @classmethod
    def of(cls, incident_id: str, record: Alert | Incident) -> Self:
        time, summary = plain_time(record["time"]), printable(record["summary"])
        entity = plain_entity(record["entity"])
        return cls(value(incident_id), record["source"], summary, entity, time, time)

    def add_alert(self, alert: Alert) -> None:
        self.alerts += self.outcome is None
        if not self.lead_field and alert["reasons"]:
            self.lead_field = value(alert["reasons"][0]["field"])
        self.last_time = max(self.last_time, plain_time(alert["time"]))
        if len(self.strangest) < ALERTS_AN_INCIDENT or alert["rarity"] > self.strangest[-1].rarity:
            insort(self.strangest, AlertCard.of(alert), key=lambda card: -card.rarity)
            del self.strangest[ALERTS_AN_INCIDENT:]

    def add_record(self, record: Incident) -> None:
        self.source, self.summary = record["source"], printable(record["summary"])
        self.entity, self.time = plain_entity(record["entity"]), plain_time(record["time"])
        self.lead_field = value(record["field"])
        if record["status"] == "closed":
            self.outcome = record.get("outcome", "recovered")
            self.alerts = record.get("events", self.alerts)
            self.last_time = plain_time(record.get("last_time")) or self.last_time

    @property
    def rarity(self) -> float:
        return self.strangest[0].rarity if self.strangest else 0.0


def plain_time(iso: str | None) -> str:
    return (iso or "")[:19].replace("T", " ")


def plain_entity(entity: Any) -> str:
    return "" if entity is None else value(entity)
