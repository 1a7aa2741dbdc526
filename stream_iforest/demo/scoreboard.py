"""Which planted faults were caught, judged only by what reached the alert and problem topics."""

from typing import NamedTuple

from stream_iforest.demo.payments import RATE, Payments, PlantedFault, number_of
from stream_iforest.observe.dashboard.board import Board
from stream_iforest.observe.metrics import PREFIX, Metrics
from stream_iforest.pages.problems import Invocation
from stream_iforest.records import Alert, Problem

BUCKET_SECONDS = 2
_JUDGED = "judged_timestamp_seconds"


class FaultOutcome(NamedTuple):
    fault: str
    outcome: str  # caught, missed or waiting
    why: str


class Scoreboard(Board):
    def __init__(
        self,
        payments: Payments,
        metrics: Metrics,
        detector: str,
        invocation: Invocation | None = None,
    ) -> None:
        super().__init__(detector, invocation)
        self.payments, self.false_alarms = payments, 0
        self._registry, self._labels = metrics.registry, {"detector": detector}
        self._catches: dict[int, str] = {}  # the first summary, by the fault's place in `planted`
        self._judged = 0  # payments that can no longer raise an alert

    def add_alert(self, alert: Alert, published: float) -> None:
        known = self.alerts
        super().add_alert(alert, published)
        number = number_of(alert["event"])
        for place, fault in enumerate(self.payments.planted):
            if number in fault.payments and not fault.finding:
                self._catches.setdefault(place, alert["summary"])
                return
        fields = {reason["field"] for reason in alert["reasons"]}
        lasting = (
            f.finding[0] for f in self.payments.planted if f.finding and number in f.payments
        )
        self.false_alarms += (self.alerts - known) * fields.isdisjoint(lasting)

    def add_problem(self, record: Problem, published: float) -> None:
        super().add_problem(record, published)
        lead = [(finding["field"], finding["about"]) for finding in record["findings"][:1]]
        for place, fault in enumerate(self.payments.planted):
            if fault.finding in lead and record["status"] != "closed":
                self._catches.setdefault(place, record["summary"])

    @property
    def scored(self) -> int:
        return self._metric("events_total")

    @property
    def is_up_to_date(self) -> bool:
        return self.scored >= self.payments.sent and self.alerts >= self._metric("alerts_total")

    @property
    def has_every_verdict(self) -> bool:
        """Whether it has the problems of all buckets but the last, which only silence closes."""
        end = self.payments.time_of(self.payments.sent) - 2 * BUCKET_SECONDS
        has_problems = len(self.problems) >= self._metric("problems_total", status="open")
        return self.is_up_to_date and self._metric(_JUDGED) >= end and has_problems

    def verdicts(self) -> list[FaultOutcome]:
        if self.is_up_to_date:
            self._judged = self.payments.sent
        elif self.alerts >= self._metric("alerts_total"):
            self._judged = max(self._judged, self.scored - 2 * RATE)  # partitions are not in step
        return [
            FaultOutcome(fault.name, "caught", self._catches[place])
            if place in self._catches
            else FaultOutcome(fault.name, "missed" if self._is_judged(fault) else "waiting", "")
            for place, fault in enumerate(self.payments.planted)
        ]

    def total(self) -> str:
        outcomes = [verdict.outcome for verdict in self.verdicts()]
        waiting = outcomes.count("waiting")
        return (
            f"Caught {outcomes.count('caught')} of {len(outcomes)} planted faults"
            + (f" ({waiting} not judged yet)" if waiting else "")
            + f". False alarms: {self.false_alarms:,} in {self.scored:,} payments."
        )

    def _is_judged(self, fault: PlantedFault) -> bool:
        if fault.finding:
            end = self.payments.time_of(fault.payments.stop)
            return self._metric(_JUDGED) > end + 4 * BUCKET_SECONDS
        return fault.payments.stop <= self._judged

    def _metric(self, name: str, **labels: str) -> int:
        return int(self._registry.get_sample_value(PREFIX + name, self._labels | labels) or 0)
