"""The open problems of a topic: symptoms and commands in; problem records out.

A record goes out at once when a problem opens, starts to page, or is accepted. All else happens at
a *tick*, once a minute of event time, so that records do not depend on how summaries were batched.
"""

import math
import zlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal

from msgspec import Struct, field

from stream_iforest.problems import joining, sources
from stream_iforest.problems.budget import Budget
from stream_iforest.problems.intent import Intent
from stream_iforest.problems.problem import LONGEST, OpenProblem
from stream_iforest.problems.ranking import Ranked, leading
from stream_iforest.problems.symptoms import Outcome, Symptom
from stream_iforest.problems.turnover import Turnover
from stream_iforest.records import Problem
from stream_iforest.rollups.judge import Judge
from stream_iforest.rollups.plan import last_closed, wait
from stream_iforest.settings import Settings
from stream_iforest.settings.base import seconds
from stream_iforest.summaries import TICK, Accept, Cancel, Command, Mute, Note

MOST_OPEN = 200  # beyond that, symptoms join the newest
_MOST_DISMISSED, _MOST_REMEMBERED = 10_000, 50
_UNFOLDING = 900  # seconds in which an acceptance grows with its problem
_REVIEWED_AT_ONCE = 32  # symptoms; a larger problem waits for its tick, or until it has doubled


class Problems(Struct):
    """The state."""

    open: list[OpenProblem] = field(default_factory=list)  # the oldest first
    closed: dict[str, list[Symptom]] = field(default_factory=dict)  # the latest, for `accept`
    dismissed: dict[str, None] = field(default_factory=dict)  # sources that count for nothing
    budget: Budget = field(default_factory=Budget)
    intent: Intent = field(default_factory=Intent)
    turnover: Turnover = field(default_factory=Turnover)
    ticked: float = -math.inf


class Tracker:
    """Changes `Problems`, and collects the records that this gives."""

    def __init__(self, state: Problems, judges: Mapping[int, Judge], settings: Settings) -> None:
        self._state, self._judges, self._settings = state, judges, settings
        self.records: list[Problem] = []

    def advance(self, time: float) -> None:
        """Pass every tick up to this event time."""
        state = self._state
        if time < state.ticked - 2 * TICK:
            state.ticked = -math.inf
        last = last_closed(time, TICK) + wait(TICK) if math.isfinite(time) else -math.inf
        while state.open and state.ticked < last:
            began = last_closed(min(problem.began for problem in state.open), TICK) + wait(TICK)
            state.ticked = min(max(state.ticked + TICK, began), last)
            for problem in list(state.open):
                self._tick(problem, state.ticked)
        state.ticked = max(state.ticked, last)

    def take_reports(self, symptoms: list[Symptom], time: float) -> None:
        """Take in what the rollups found in the buckets that closed at `time`."""
        for symptom in symptoms:
            self._state.turnover.observe(symptom)
        # The narrowest first, so that a wider one finds the problem that explains it.
        symptoms.sort(key=lambda each: (not each.is_new_text, -len(each.group)))
        for problem in self._place(symptoms, time):
            self._review(problem, time)

    def take_note(self, note: Note) -> None:
        changed = self._place(sources.of_note(note), note.time, note.stated)
        for samples in note.samples:
            source = f"{note.incident}:{samples.field}"
            if samples.points and (home := self._home_of(source)):
                home.traces.take(samples, home.symptoms[source], self._judges)
        for problem in changed:
            size = len(problem.symptoms)
            if not problem.told:
                self._review(problem, note.stated)
            elif not problem.is_page and (size <= _REVIEWED_AT_ONCE or size.bit_count() == 1):
                self._review(problem, note.time, tell_reach=False)
        for problem in () if note.findings or not note.alerts else self._state.open:
            for symptom in (s for s in problem.symptoms.values() if s.incident == note.incident):
                if note.outcome:
                    problem.end(symptom, note.outcome, note.time)
                else:
                    symptom.prolong(note.time, note.time + note.patience, note.alerts)
                    problem.revive()

    def _place(
        self, symptoms: Iterable[Symptom], time: float, stated: float | None = None
    ) -> list[OpenProblem]:
        """Add each symptom to its problem, and return those. `stated` is an event's own time."""
        state, changed = self._state, []
        for symptom in symptoms:
            if self._rolls_over(symptom, time):
                continue
            if problem := self._home_of(symptom.source) or self._home_for(symptom, time, stated):
                problem.add(symptom)
                problem.traces.follow(symptom, self._judges, time)
                state.budget.follow(symptom)
                if problem.accepted_as and time - problem.began < _UNFOLDING:
                    state.intent.extend(problem.accepted_as, symptom)
                self._homes[symptom.source] = problem
                changed += [problem] * (problem not in changed)
        return changed

    def end(self, source: str, path: str, outcome: Outcome, time: float) -> None:
        """A rollup's signal is no longer off."""
        self._state.dismissed.pop(source, None)
        if outcome == "recovered":
            self._state.turnover.recovered(path, source)
        if problem := self._home_of(source):
            problem.end(problem.symptoms[source], outcome, time)

    def obey(self, command: Command, time: float) -> None:
        state = self._state
        match command:
            case Mute():
                state.intent.mute(command, time)
            case Cancel():
                state.intent.cancel(command.id)
            case Accept():
                found = [each for each in state.open if each.id == command.id and each.told]
                known = [*found[0].symptoms.values()] if found else state.closed.get(command.id, [])
                state.intent.accept(command.id, command.findings, known)
                for problem in found:
                    self._tell_end(problem, "accepted", time)
                    problem.hide()
        for problem in state.open:
            self._review(problem, time)

    def open_records(self, time: float) -> list[Problem]:
        """A record of each open problem as it stands."""
        return [
            self._record(each, "updated", self._ranked(each, time) or each.worst(), time)
            for each in self._state.open
            if each.told
        ]

    @cached_property
    def _homes(self) -> dict[str, OpenProblem]:
        return {source: problem for problem in self._state.open for source in problem.symptoms}

    @cached_property
    def _every(self) -> float:
        own = [each.every for each in self._settings.rollups or () if not each.paths]
        return min(map(seconds, own), default=TICK)

    def _home_of(self, source: str) -> OpenProblem | None:
        problem = self._homes.get(source)
        return problem if problem and source in problem.symptoms else None

    def _home_for(self, symptom: Symptom, time: float, stated: float | None) -> OpenProblem | None:
        """The problem that a new symptom joins or opens, unless it counts for nothing."""
        state = self._state
        if symptom.source in state.dismissed:
            return None
        if any(problem.has_enough_like(symptom) for problem in state.open):
            return None  # joining looks at every symptom, which would be slow in a flood
        if any(joining.is_return(symptom, problem.symptoms.values()) for problem in state.open):
            self._dismiss([symptom])
            return None
        explainers = self._explainers(time)
        rules = [
            (rule, -place)
            for place, problem in enumerate(state.open)
            if (
                rule := joining.rule_for(
                    symptom, problem.links(explainers), problem.began, self._every
                )
            )
        ]
        is_known = state.turnover.is_known(symptom)
        if rules or len(state.open) >= MOST_OPEN:
            return state.open[-min(rules)[1] if rules else -1]
        if any(joining.is_stray(symptom, problem.active) for problem in state.open):
            return None
        if is_known or not state.budget.admits(symptom, self._settings.alerts.false_alarms_per_day):
            return None
        for earlier in state.open if symptom.group else ():
            earlier.make_way(symptom.field, explainers)
        problem = OpenProblem(symptom.began, stated or symptom.began, {symptom.source: symptom})
        problem.follow(old for symptoms in state.closed.values() for old in symptoms)
        state.open.append(problem)
        return problem

    def _rolls_over(self, symptom: Symptom, time: float) -> bool:
        is_about_values = sources.is_about_values(symptom.finding)
        return is_about_values and self._state.turnover.rolls_over(symptom.field, time)

    def _tick(self, problem: OpenProblem, time: float) -> None:
        for symptom in problem.active:
            if time >= symptom.quiet_at:
                problem.end(symptom, "recovered", time)
            elif self._rolls_over(symptom, time):
                problem.end(symptom, "new_normal", time)
        if problem.is_over(time):
            self._close(problem, problem.outcome, time)
        elif time - problem.began >= LONGEST:
            self._dismiss(problem.active)
            self._close(problem, "new_normal" if problem.active else problem.outcome, time)
        elif problem.is_changed or self._settings.mutes or self._state.intent.mutes:
            self._review(problem, time)

    def _review(self, problem: OpenProblem, time: float, *, tell_reach: bool = True) -> None:
        """Write a record if the problem's severity, muting or reach has changed."""
        ranked, intent = self._ranked(problem, time), self._state.intent
        telling = leading(ranked)
        if not (problem.active and ranked) or (
            not problem.told and all(map(intent.accepts, telling))
        ):
            problem.is_changed = bool(problem.active) and not ranked
            self._mute_calm(problem, time)
            return
        before = problem.is_page, problem.is_muted
        problem.is_page |= any(each.pages for each in ranked)
        problem.is_muted = intent.is_muted(telling, time, self._settings)
        reach = sorted({repr((sorted(e.group), e.field, e.incident is None)) for e, _ in ranked})
        told = str(zlib.crc32(repr(reach).encode()))
        if not problem.told:
            problem.name(telling[0], self._settings.detector_name)
            self.records.append(self._record(problem, "open", ranked, time))
        elif before != (problem.is_page, problem.is_muted) or (tell_reach and told != problem.told):
            self.records.append(self._record(problem, "updated", ranked, time))
        elif not tell_reach:
            return
        problem.told, problem.is_changed = told, False

    def _mute_calm(self, problem: OpenProblem, time: float) -> None:
        """A mute covers a problem whose fault has ended too. Only the fault's return unmutes it,
        so that the end of the mute sends no page for what is over."""
        intent = self._state.intent
        if problem.told and not problem.is_muted and (intent.mutes or self._settings.mutes):
            worst = problem.worst()
            if intent.is_muted(leading(worst), time, self._settings):
                problem.is_muted = True
                self.records.append(self._record(problem, "updated", worst, time))

    def _ranked(self, problem: OpenProblem, time: float) -> list[Ranked]:
        quiet_fields = self._state.turnover.unsettled(problem.active, time)
        return problem.ranked(quiet_fields, self._explainers(time))

    def _explainers(self, time: float) -> list[Symptom]:
        """Of all open problems, as the whole topic shows the sum of their faults."""
        return [each for problem in self._state.open for each in problem.explainers(time)]

    def _record(
        self,
        problem: OpenProblem,
        status: Literal["open", "updated", "closed"],
        ranked: list[Ranked],
        time: float,
    ) -> Problem:
        problem.traces.catch_up(self._judges, time)
        return problem.record(status, ranked, time, self._settings)

    def _tell_end(self, problem: OpenProblem, outcome: Outcome, time: float) -> None:
        record = self._record(problem, "closed", problem.worst(), time)
        self.records.append({**record, "outcome": outcome})

    def _close(self, problem: OpenProblem, outcome: Outcome, time: float) -> None:
        state = self._state
        state.open.remove(problem)
        self.__dict__.pop("_homes", None)
        if problem.told:
            self._tell_end(problem, outcome, time)
            kept = list(problem.symptoms.values())[: 2 * _REVIEWED_AT_ONCE]
            state.closed[problem.id] = [each.at_its_worst() for each in kept]
        if len(state.closed) > _MOST_REMEMBERED:
            del state.closed[next(iter(state.closed))]

    def _dismiss(self, symptoms: list[Symptom]) -> None:
        dismissed = self._state.dismissed
        dismissed |= dict.fromkeys(symptom.source for symptom in symptoms)
        while len(dismissed) > _MOST_DISMISSED:
            del dismissed[next(iter(dismissed))]
