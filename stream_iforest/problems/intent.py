"""What people have said about problems: mutes, and acceptances."""

from datetime import datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim
from msgspec import Struct, field

from stream_iforest.problems.severity import size_of_finding
from stream_iforest.problems.symptoms import Group, Symptom, group_of, subject_of
from stream_iforest.records import Finding
from stream_iforest.settings import Settings
from stream_iforest.settings.base import seconds
from stream_iforest.settings.paging import MuteSettings
from stream_iforest.summaries import Mute

_NOT_MUCH_LARGER = 2.25
_MOST_ACCEPTED = 1000  # findings of a problem
_KEPT_AFTER_END = 7 * 86_400  # seconds; a partition's events may be that far behind


class Accepted(Struct):
    finding: Finding
    within: dict[str, Any]
    size: float
    has_parts: bool  # it covers narrower groups too

    @property
    def subject(self) -> tuple[Group, str, str, str, str]:
        return subject_of(group_of(self.finding["about"]), self.finding)

    def covers(self, symptom: Symptom) -> bool:
        """The same subject, and not much larger. A rollup's also covers its events' incidents."""
        group, _, measure, of, direction = self.subject
        is_here = group == group_of(symptom.finding["about"])
        if not (is_here or (self.has_parts and symptom.group >= group | group_of(self.within))):
            return False
        is_small = symptom.size <= _NOT_MUCH_LARGER * self.size
        if symptom.incident is None or measure == "value":
            return is_small and symptom.subject[2:] == (measure, of, direction)
        is_alike = symptom.change_of == (of, direction != "low")
        return is_alike and (is_small or measure == "share")


class Intent(Struct):
    mutes: dict[str, Mute] = field(default_factory=dict)
    accepted: dict[str, list[Accepted]] = field(default_factory=dict)  # by problem

    def mute(self, mute: Mute, now: float) -> None:
        self.mutes = {id_: m for id_, m in self.mutes.items() if m.end + _KEPT_AFTER_END > now}
        self.mutes[mute.id] = mute

    def accept(self, problem: str, findings: list[Finding], symptoms: list[Symptom]) -> None:
        """`symptoms` are the problem's, if it is still known; its records show only some."""
        lead = group_of(findings[0]["about"]) if findings else None
        sized: list[tuple[Finding, dict[str, Any], float]]
        sized = [(finding, {}, size_of_finding(finding)) for finding in findings]
        sized += [(symptom.finding, symptom.within, symptom.peak) for symptom in symptoms]
        found = self.accepted.get(problem, [])
        for finding, within, size in sized:
            # A wider finding was only the echo of the fault, and must not cover its other parts.
            has_parts = lead is not None and group_of(within | finding["about"]) >= lead
            found.append(Accepted(finding, within, size, has_parts))
        largest = {each.subject: each for each in sorted(found, key=lambda each: each.size)}
        self.accepted[problem] = list(largest.values())

    def extend(self, problem: str, symptom: Symptom) -> None:
        """Add a symptom that showed only after its problem was accepted."""
        if problem in self.accepted and not self.accepts(symptom):
            own = Accepted(symptom.finding, symptom.within, symptom.peak, bool(symptom.group))
            kept = [each for each in self.accepted[problem] if each.subject != own.subject]
            self.accepted[problem] = [*kept[-_MOST_ACCEPTED:], own]

    def cancel(self, id_: str) -> None:
        self.mutes.pop(id_, None)
        self.accepted.pop(id_, None)

    def accepts(self, symptom: Symptom) -> bool:
        every = (each for found in self.accepted.values() for each in found)
        return any(e.finding["field"] == symptom.field and e.covers(symptom) for e in every)

    def is_muted(self, symptoms: list[Symptom], time: float, settings: Settings) -> bool:
        """Whether each of the symptoms is covered by a mute that is in force."""
        in_force = [mute for mute in self.mutes.values() if mute.start <= time < mute.end]
        in_force += scheduled_mutes(settings, time)
        scopes = [(mute.field, group_of(mute.about)) for mute in in_force]
        return bool(scopes) and all(_is_within(symptom, scopes) for symptom in symptoms)


def _is_within(symptom: Symptom, scopes: list[tuple[str | None, Group]]) -> bool:
    return any(path in (None, symptom.field) and group <= symptom.group for path, group in scopes)


def scheduled_mutes(settings: Settings, time: float) -> list[Mute]:
    """Those of the settings that are in force at `time`. They have no id."""
    if not 0 < time < 2**37:
        return []
    latest = (
        Mute("", *_window(mute, time, settings.time_zone), dict(mute.about), mute.field)
        for mute in settings.mutes
    )
    return [mute for mute in latest if mute.start <= time < mute.end]


def _window(mute: MuteSettings, time: float, zone: str) -> tuple[float, float]:
    if mute.cron and mute.span:
        start = _last_start(mute.cron, time // 60, zone)
        return start, start + seconds(mute.span)
    return _epoch(mute.start or "", zone), _epoch(mute.end or "", zone)


@lru_cache(maxsize=256)
def _last_start(cron: str, minute: float, zone: str) -> float:
    moment = datetime.fromtimestamp(60 * minute + 59, ZoneInfo(zone))
    start = next(CronSim(cron, moment, reverse=True), None)
    return start.timestamp() if start else 0.0


def _epoch(text: str, zone: str) -> float:
    time = datetime.fromisoformat(text)
    return time.replace(tzinfo=time.tzinfo or ZoneInfo(zone)).timestamp()
