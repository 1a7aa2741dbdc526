"""One open problem, and its records."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct, field

from stream_iforest.problems import wording
from stream_iforest.problems.explaining import is_explained
from stream_iforest.problems.ranking import Ranked, rank
from stream_iforest.problems.symptoms import Outcome, Symptom, are_related
from stream_iforest.problems.traces import Traces
from stream_iforest.records import Problem
from stream_iforest.settings import Settings
from stream_iforest.spelling import iso_time

LONGEST = 86_400  # seconds
MOST_SYMPTOMS = 1000
_MOST_FINDINGS, _MOST_INCIDENTS = 10, 50
# Seconds for which a problem stays open after its last symptom, in case the fault comes back.
LONE_HOLD, _HOLD, FLAPPING_HOLD = 60, 600, 1800
_LONGEST_GAP = 3600


class OpenProblem(Struct, eq=False):
    """It is hidden while `told` is empty: before its first record, and while it is accepted."""

    began: float
    time: float  # as its records state it
    symptoms: dict[str, Symptom] = field(default_factory=dict)  # by source
    incidents: list[str] = field(default_factory=list)
    traces: Traces = field(default_factory=Traces)
    # The largest size of each change that had no room, since a symptom last ended.
    overflow: dict[str, float] = field(default_factory=dict)
    id: str = ""
    accepted_as: str = ""  # its id when it was accepted
    is_page: bool = False
    is_muted: bool = False
    hold: float = _HOLD
    is_changed: bool = True  # since it was last looked over
    calm_since: float = math.nan  # when its last symptom ended
    outcome: Outcome = "recovered"  # of that symptom
    told: str = ""  # a hash of the reach in its last record

    def name(self, lead: Symptom, detector: str) -> None:
        """Before its opening record."""
        seed = f"{detector}\n{lead.source}\n{lead.last!r}".encode()
        self.id = hashlib.blake2b(seed, digest_size=8).hexdigest()

    @property
    def active(self) -> list[Symptom]:
        return [symptom for symptom in self.symptoms.values() if not symptom.outcome]

    def add(self, symptom: Symptom) -> None:
        if known := self.symptoms.get(symptom.source):
            known.update(symptom)
        else:
            if len(self.symptoms) >= MOST_SYMPTOMS:
                self.symptoms = {each.source: each for each in self.active}
            if len(self.symptoms) < MOST_SYMPTOMS:
                self.symptoms[symptom.source] = symptom
            elif len(self.overflow) < MOST_SYMPTOMS:
                self.overflow[_change(symptom)] = max(
                    self.overflow.get(_change(symptom), 0), symptom.size
                )
        if symptom.incident and symptom.incident not in self.incidents:
            self.incidents += [symptom.incident][: _MOST_INCIDENTS - len(self.incidents)]
        self.revive()

    def has_enough_like(self, symptom: Symptom) -> bool:
        """Whether it has had no room for the same change, of about this size."""
        return bool(self.overflow) and symptom.size <= 2 * self.overflow.get(_change(symptom), -1)

    def revive(self) -> None:
        if not (math.isnan(self.calm_since) or self._is_lone):
            self.hold = max(self.hold, FLAPPING_HOLD)
        self.calm_since, self.is_changed = math.nan, True

    def end(self, symptom: Symptom, outcome: Outcome, time: float) -> None:
        if not symptom.outcome:
            symptom.outcome, symptom.ended, self.is_changed = outcome, time, True
            self.overflow = {}
            if all(each.outcome for each in self.symptoms.values()):
                self.calm_since, self.outcome = time, outcome

    def is_over(self, time: float) -> bool:
        return time - self.calm_since >= (LONE_HOLD if self._is_lone else self.hold)

    def follow(self, earlier: Iterable[Symptom]) -> None:
        """If the same fault ended not long before, wait twice that gap for it to come again."""
        new = next(iter(self.symptoms.values()))
        for old in earlier:
            is_same = (old.field, old.change_of) == (new.field, new.change_of) and not old.is_lone
            gap = self.began - old.ended
            if is_same and are_related(old.group, new.group) and 0 <= gap < _LONGEST_GAP:
                self.hold = max(self.hold, FLAPPING_HOLD, 2 * gap)

    def ranked(self, quiet_fields: set[str], explainers: list[Symptom]) -> list[Ranked]:
        """Of its active symptoms."""
        active, every = self.active, self.symptoms.values()
        if all(each.is_lone for each in active):  # odd events do not take over a fault's record
            active += [each for each in every if not each.is_lone]
        recovered = {s.field for s in explainers if s.outcome and s.change_of[1] and not s.is_lone}
        if all(each.is_mirror and each.field in recovered for each in active):
            return []
        return rank(active, quiet_fields, explainers)

    def worst(self) -> list[Ranked]:
        return rank([each.at_its_worst() for each in self.symptoms.values()], set())

    def explainers(self, time: float) -> Iterator[Symptom]:
        """A wider group may show a fault for a little longer than the group that has it."""
        every = self.symptoms.values()
        return (s for s in every if s.group and (not s.outcome or time - s.ended < _HOLD))

    def links(self, explainers: list[Symptom]) -> list[Symptom]:
        """What a new symptom may join: no odd events of a fault, nor its whole-topic echo."""
        every = [each for each in self.symptoms.values() if not each.is_lone]
        every = every or list(self.symptoms.values())
        return [each for each in every if each.group or not is_explained(each, explainers)]

    def make_way(self, path: str, explainers: list[Symptom]) -> None:
        """Another problem of this field opens. Together they may reach most of the topic."""
        for each in self.symptoms.values():
            each.is_echo |= each.field == path and not each.group and is_explained(each, explainers)

    def hide(self) -> None:
        """After its closing record. Its symptoms go on, and explain those that come with them."""
        self.accepted_as, self.told, self.incidents = self.id, "", []
        self.is_page = self.is_muted = False

    @property
    def _is_lone(self) -> bool:
        return not self.is_page and all(each.is_lone for each in self.symptoms.values())

    def record(
        self,
        status: Literal["open", "updated", "closed"],
        ranked: list[Ranked],
        time: float,
        settings: Settings,
    ) -> Problem:
        include, lead = settings.alerts.include, ranked[0].symptom
        findings = [
            wording.shown(each.symptom.finding, include) for each in ranked[:_MOST_FINDINGS]
        ]
        groups = {each.group for each, _ in ranked if each.group and _is_part_of(each, lead)}
        others = sum(not group >= lead.group for group in groups)
        summary = wording.about_group(findings[0]["about"], lead.sentence)
        if others:
            summary += f" (and {others:,} more group{'s' * (others > 1)})"
        record = Problem(
            id=self.id,
            detector=settings.detector_name,
            status=status,
            time=iso_time(self.time),
            known_at=iso_time(max(time, self.time)),
            severity="page" if self.is_page else "ticket",
            muted=self.is_muted,
            summary=summary,
            findings=findings,
            groups=len(groups),
            incidents=list(self.incidents),
        )
        if trace := self.traces.record([each.symptom for each in ranked], findings):
            record["trace"] = trace
        return record


def _change(symptom: Symptom) -> str:
    return repr(symptom.subject[1:])


def _is_part_of(symptom: Symptom, lead: Symptom) -> bool:
    """A few odd events count for a lasting fault only if they are like its own flagged numbers."""
    if lead.is_lone or not symptom.is_lone:
        return True
    return symptom.subject[1:] == lead.subject[1:] and lead.finding["direction"] in ("high", "low")
