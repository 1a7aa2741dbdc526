"""Alerts and incidents as the pages show them. Each has a bounded size, whatever its event held."""

import sys
from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

from stream_iforest.pages import name, quantity, sentence, value
from stream_iforest.records import Alert, Finding, Incident, Reason, Source
from stream_iforest.spelling import spell

MAX_REASONS = 5
ALERTS_PER_INCIDENT = 5


class Gauge(NamedTuple):
    """A value beside its expected range, as percentages of one line."""

    low: float
    high: float
    mark: float

    @classmethod
    def of(cls, reason: Reason | Finding) -> Self | None:
        """The gauge of a high or low number, or None for any other reason.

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
        show: Callable[[Any], str] = (
            quantity if reason["direction"] in ("high", "low", "stuck") else value
        )
        shown, gauge = show(reason["value"]) if "value" in reason else None, Gauge.of(reason)
        if gauge and isinstance(number := reason["value"], float):  # enough digits to tell it apart
            gap = min(abs(number - bound) for bound in reason["expected"]) / 10
            shown, show = spell(number, gap), partial(spell, gap=gap)
        return cls(
            name(reason["field"]),
            shown,
            format_expected(reason, show),
            reason["direction"],
            reason["share"],
            gauge,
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
    remark: str = ""  # why it is shown, if not for its rarity

    @classmethod
    def of(cls, alert: Alert) -> Self:
        return cls(
            value(alert["id"]),
            format_time(alert["time"]),
            alert["source"],
            alert["rarity"],
            format_entity(alert["entity"]),
            sentence(alert["summary"], alert["reasons"]),
            [ReasonCard.of(reason) for reason in alert["reasons"][:MAX_REASONS]],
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
    lead_field: str
    outcome: str | None = None  # None while it is open
    alerts: int = 0
    top_alerts: list[AlertCard] = field(default_factory=list)
    _extremes: dict[str, tuple[float, AlertCard]] = field(default_factory=dict)  # by direction

    @classmethod
    def of(cls, incident_id: str, record: Alert | Incident, lead_field: str) -> Self:
        time, entity = format_time(record["time"]), format_entity(record["entity"])
        summary = sentence(record["summary"], [{"field": lead_field}])
        return cls(
            value(incident_id), record["source"], summary, entity, time, time, name(lead_field)
        )

    def add_alert(self, alert: Alert) -> None:
        self.alerts += self.outcome is None
        for reason in alert["reasons"]:
            if name(reason["field"]) == self.lead_field:
                self._keep_if_extreme(alert, reason)
        self.last_time = max(self.last_time, format_time(alert["time"]))
        if (
            len(self.top_alerts) < ALERTS_PER_INCIDENT
            or alert["rarity"] > self.top_alerts[-1].rarity
        ):
            insort(self.top_alerts, AlertCard.of(alert), key=lambda card: -card.rarity)
            del self.top_alerts[ALERTS_PER_INCIDENT:]

    def _keep_if_extreme(self, alert: Alert, reason: Reason) -> None:
        """Rarity has a ceiling and a changing model, so the rarest value may not be the worst."""
        direction, number = reason["direction"], reason.get("value")
        if direction in ("high", "low") and isinstance(number, int | float):
            size = number if direction == "high" else -number
            if direction not in self._extremes or size > self._extremes[direction][0]:
                remark = f"its {direction}est {self.lead_field}"
                self._extremes[direction] = size, AlertCard.of(alert)._replace(remark=remark)

    @property
    def examples(self) -> list[AlertCard]:
        """The alerts with the highest and the lowest value of its field, and the strangest."""
        extremes = {card.id: card for _, card in self._extremes.values() if self.alerts > 1}
        return [*extremes.values(), *(card for card in self.top_alerts if card.id not in extremes)]

    def add_record(self, record: Incident) -> None:
        self.source, self.summary = record["source"], sentence(record["summary"], [record])
        self.entity, self.time = format_entity(record["entity"]), format_time(record["time"])
        if record["status"] == "closed":
            self.outcome = record.get("outcome", "recovered")
            self.alerts = record.get("events", self.alerts)
            self.last_time = format_time(record.get("last_time")) or self.last_time

    @property
    def rarity(self) -> float:
        return self.top_alerts[0].rarity if self.top_alerts else 0.0


def format_expected(reason: Reason | Finding, show: Callable[[Any], str]) -> str:
    """A range, or a category's usual values."""
    usual = [show(item) for item in reason.get("expected", [])[:5]]
    is_range = reason["direction"] in ("high", "low")
    return " to ".join(dict.fromkeys(usual)) if is_range else ", ".join(usual)


def format_time(iso: str | None) -> str:
    return (iso or "")[:19].replace("T", " ")


def format_entity(entity: Any) -> str:
    return "" if entity is None else value(entity)
