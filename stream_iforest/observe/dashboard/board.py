"""The recent problems and alerts of one detector, from all its instances, in bounded memory."""

import time
from bisect import insort
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from stream_iforest.masking import fingerprint
from stream_iforest.pages import value
from stream_iforest.pages.cards import ALERTS_PER_INCIDENT, AlertCard
from stream_iforest.pages.charts import Chart
from stream_iforest.pages.problems import Invocation
from stream_iforest.pages.traces import chart_of
from stream_iforest.problems.repeats import ABANDONED_SECONDS, Repeats
from stream_iforest.records import Alert, Incident, Messages, Problem
from stream_iforest.summaries import Mute

MAX_PROBLEMS = 2000
MAX_INCIDENTS = 4000
MAX_ALERTS = 2000
MAX_IDS = 100_000
MAX_TIMELINE_COUNTS = 30_000
MAX_NAMES = 50  # of fields, and of entities, by which one incident can be found
LONGEST_NAME = 100
STALE_SECONDS = 30


class Names(NamedTuple):
    """What the filters can find something by."""

    fields: set[str]
    entities: set[str]


@dataclass(eq=False)
class IncidentEntry:
    names: Names = field(default_factory=lambda: Names(set(), set()))
    top_alerts: list[AlertCard] = field(default_factory=list)


@dataclass
class ProblemEntry:
    record: Problem  # its latest, or how it has stood since
    published: float

    @cached_property
    def chart(self) -> Chart | None:
        return chart_of(self.record)

    @property
    def is_open(self) -> bool:
        is_abandoned = time.time() - self.published > ABANDONED_SECONDS
        return self.record["status"] != "closed" and not is_abandoned


class Board:
    """Takes records from the output topics, as a `kafka.readers.follow.RecordSink`."""

    def __init__(self, detector: str, invocation: Invocation | None = None) -> None:
        self.detector, self.invocation = detector, invocation or Invocation()
        self.trouble: str | None = "connecting to Kafka"
        self.scored_until: float | None = None
        self.stall: str | None = None
        self.faults: dict[str, list[int]] = {}
        self.warming: dict[int, float] = {}
        self.rollups_warm_up = 1.0
        self.mutes: list[Mute] = []
        self.problems: dict[str, ProblemEntry] = {}  # in the order of their latest records
        self.incidents: dict[str, IncidentEntry] = {}
        self.latest: deque[tuple[float, AlertCard, Names]] = deque(maxlen=MAX_ALERTS)
        # Alerts by second of publishing and by incident, which is None for skipped ones.
        self.timeline_counts: Counter[tuple[int, IncidentEntry | None]] = Counter()
        self.alerts = self.skipped = self.unrecognized = self.forgotten = 0
        self.unread_alerts = self.unread_problems = 0
        self.other_detectors: set[str] = set()  # whose records share the topics
        self._ids: OrderedDict[str, None] = OrderedDict()
        self._repeats = Repeats()

    @property
    def is_current(self) -> bool:
        """Whether the detector keeps up, and the board has what it found."""
        is_recent = time.time() - (self.scored_until or 0) < STALE_SECONDS
        return is_recent and not (self.trouble or self.stall)

    @property
    def scores_all(self) -> bool:
        """Whether the events that the detector reads get a score."""
        return not (self.faults or self.warming)

    @property
    def has_older_alerts(self) -> bool:
        return self.unread_alerts + self.skipped + self.alerts > len(self.latest)

    def take(self, messages: Messages) -> None:
        """Add this detector's problems and alerts among `messages`."""
        now, buffer = time.time(), messages.buffer.data
        spans, stamps = messages.values.tolist(), messages.times.tolist()
        for (start, end), stamp in zip(spans, stamps, strict=True):
            published = stamp if 0 < stamp < now else now
            try:
                record = msgspec.json.decode(buffer[start:end], type=dict)
                if "findings" in record:
                    if self._is_ours(problem := msgspec.convert(record, Problem)):
                        self.add_problem(problem, published)
                elif "status" in record:  # incidents may be set to share a topic with either
                    msgspec.convert(record, Incident)
                elif self._is_ours(alert := msgspec.convert(record, Alert)):
                    self.add_alert(alert, published)
            except (msgspec.DecodeError, ValueError, RecursionError):
                self.unrecognized += 1
        self._evict()

    def refresh(self, record: Problem) -> None:
        """Show an open problem as it now stands. Only the problem topic opens and closes them."""
        entry = self.problems.get(record["id"])
        if (
            entry
            and entry.is_open
            and (record["known_at"] or "") >= (entry.record["known_at"] or "")
        ):
            told = entry.record  # which may be the newer, as the two topics are read in turn
            record = {**record, "severity": told["severity"], "muted": told["muted"]}
            self.problems[record["id"]] = ProblemEntry(record, entry.published)

    def skip_problems(self, offsets: int, is_start: bool) -> None:
        self.unread_problems += offsets

    def skip_alerts(self, offsets: int, is_start: bool) -> None:
        """Count those that the reader passed over, when it started or later to keep up."""
        if is_start:
            self.unread_alerts += offsets
        elif offsets:
            self.skipped += offsets
            self.timeline_counts[int(time.time()), None] += offsets

    def add_problem(self, record: Problem, published: float) -> None:
        if self._repeats.is_new(record):
            self.problems.pop(record["id"], None)
            self.problems[record["id"]] = ProblemEntry(record, published)

    def add_alert(self, alert: Alert, published: float) -> None:
        card = AlertCard.of(alert)
        if card.id in self._ids:  # at-least-once delivery repeats records
            return
        self._ids[card.id] = None
        key = value(alert["incident"])
        entry = self.incidents[key] = self.incidents.pop(key, IncidentEntry())
        insort(entry.top_alerts, card, key=lambda each: -each.rarity)
        del entry.top_alerts[ALERTS_PER_INCIDENT:]
        fields = {name_of(reason["field"]) for reason in alert["reasons"][:MAX_NAMES]}
        names = Names(fields, set() if alert["entity"] is None else {name_of(alert["entity"])})
        for known, new in zip(entry.names, names, strict=True):
            if len(known) < MAX_NAMES:
                known.update(new)
        self.latest.append((published, card, names))
        self.timeline_counts[int(published), entry] += 1
        self.alerts += 1

    def incidents_of(self, record: Problem) -> list[IncidentEntry]:
        return [self.incidents[key] for key in record["incidents"] if key in self.incidents]

    def _is_ours(self, record: Alert | Problem) -> bool:
        if record["detector"] != self.detector and len(self.other_detectors) < MAX_NAMES:
            self.other_detectors.add(value(record["detector"], 250))
        return record["detector"] == self.detector

    def _evict(self) -> None:
        """Drop the oldest data past each limit. What is about an open problem goes last."""
        if (excess := len(self.problems) - MAX_PROBLEMS) > 0:
            for key in sorted(self.problems, key=lambda key: self.problems[key].is_open)[:excess]:
                del self.problems[key]
            self.forgotten += excess
        if (excess := len(self.incidents) - MAX_INCIDENTS) > 0:
            still_open = (entry.record for entry in self.problems.values() if entry.is_open)
            needed = {key for record in still_open for key in record["incidents"]}
            for key in sorted(self.incidents, key=needed.__contains__)[:excess]:
                self.incidents.pop(key).top_alerts.clear()  # the timeline still has the entry
        while len(self._ids) > MAX_IDS:
            self._ids.popitem(last=False)
        for second in list(
            islice(self.timeline_counts, max(0, len(self.timeline_counts) - MAX_TIMELINE_COUNTS))
        ):
            del self.timeline_counts[second]


def name_of(item: Any) -> str:
    """A field or an entity as the filters know it: short, and unlike any other's name."""
    name = value(item, 2**20).strip()
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 10] + fingerprint(name)
