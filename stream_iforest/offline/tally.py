"""The counts of a backtest, and the summary that they make."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field

from stream_iforest.offline.labels import Quality
from stream_iforest.records import Alert, Events, Reject, Result, Status


class Tally(Struct):
    events: int = 0
    scored: int = 0
    flagged: int = 0
    incidents: int = 0
    skipped: int = 0
    unusable: int = 0
    timed: int = 0
    earliest: float = np.inf
    latest: float = -np.inf
    gaps: list[float] = []  # the usual seconds from one event to the next, in some batches
    rejects: Counter[str] = field(default_factory=Counter)
    first_reject: Reject | None = None
    strangest: Alert | None = None

    def add(self, events: Events, result: Result) -> None:
        self.events += len(events)
        self.scored += int(np.count_nonzero(~np.isnan(result.rarity)))
        self.flagged += len(result.alerts)
        self.incidents += sum(incident["status"] == "open" for incident in result.incidents)
        self.skipped += events.skipped
        self.unusable += result.unusable
        self.rejects.update(reject["cause"] for reject in result.rejects)
        self.first_reject = self.first_reject or next(iter(result.rejects), None)
        alerts = [self.strangest, *result.alerts] if self.strangest else result.alerts
        self.strangest = max(alerts, key=lambda alert: alert["rarity"], default=None)
        times = events.times[np.isfinite(events.times)]
        if len(times):
            self.timed += len(times)
            self.earliest = min(self.earliest, float(times.min()))
            self.latest = max(self.latest, float(times.max()))
        if len(times) > 100 and len(self.gaps) < 10_000:  # percentiles, as some clocks are wrong
            self.gaps.append(float(np.ptp(np.percentile(times, [5, 95]))) / (0.9 * len(times)))

    @property
    def events_per_day(self) -> float | None:
        gap = float(np.median(self.gaps)) if self.gaps else 0
        return 86_400 / gap if gap else None

    def problem(self, status: Status) -> str | None:
        """Why the run says nothing about the file, when that is so."""
        if status.problem or self.scored:
            return status.problem
        if self.events:
            return f"nothing was scored: the input ended during warm-up, after {_count(self.events, 'event')}"
        return f"nothing was scored: {'every record was rejected' if self.rejects else 'the input holds no events'}"

    def lines(self) -> Iterator[tuple[str, str]]:
        """The summary, as headings and texts."""
        warming = (
            f", {self.events - self.scored:,} in warm-up" if 0 < self.scored < self.events else ""
        )
        yield "Events", f"{self.events:,} ({self.scored:,} scored{warming})"
        yield "Flagged", f"{_count(self.flagged, 'event')} in {_count(self.incidents, 'incident')}"
        if self.strangest:
            yield (
                "Strangest",
                f"offset {self.strangest['source']['offset']}: {self.strangest['summary']}",
            )
        if self.first_reject:
            first = f"offset {self.first_reject['source']['offset']}: {self.first_reject['reason']}"
            yield "Rejected", f"{_count(self.rejects.total(), 'record')}, the first at {first}"
        if self.skipped:
            yield "Skipped", _count(self.skipped, "delete")
        if self.unusable:
            yield (
                "Unusable",
                f"{_count(self.unusable, 'value')}, left out of events that were scored",
            )
        if self.timed:
            without = self.events - self.timed
            rest = f"; {_count(without, 'event')} without a readable time" if without else ""
            yield "Event time", f"{_moment(self.earliest)} to {_moment(self.latest)} UTC{rest}"
        elif self.events:
            yield (
                "Event time",
                "none (set input.time), so only alerts.false_alarm_share applied;"
                " live, these events may meet a stricter threshold",
            )


def quality_lines(quality: Quality) -> Iterator[tuple[str, str]]:
    yield "Labels", f"{quality.anomalies:,} of {quality.scored:,} scored events are anomalies"
    if quality.roc_auc is None:
        yield "", "ROC AUC and precision need both anomalies and healthy events"
        return
    yield "ROC AUC", f"{quality.roc_auc:.3f}"
    yield "Average precision", f"{quality.average_precision:.3f}"
    yield "Precision at N", f"{quality.precision_at_n:.3f} (N = {quality.anomalies:,})"
    for place, catch in enumerate(quality.catches):
        counts = f"catches {catch.caught:,} and flags {_count(catch.false, 'other')}"
        yield "" if place else "Budgets", f"{catch.budget:<26}{counts}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _moment(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")
