"""The detector of a whole topic: partitions' summaries and people's commands in; problems out.

    summaries -> merger -> a judge for each rollup -> reports -> tracker -> problems
         '------------------- notes on incidents ------------------^

It does no I/O and reads no wall clock, so the same messages always give the same problems.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from stream_iforest import snapshot
from stream_iforest.frame import Record, Records
from stream_iforest.problems import sources
from stream_iforest.problems.state import TopicState
from stream_iforest.problems.tracker import Tracker
from stream_iforest.records import Problem, TopicStatus
from stream_iforest.rollups.judge import Judge
from stream_iforest.rollups.plan import wait
from stream_iforest.rollups.signals import NEW_NORMAL, ONGOING
from stream_iforest.settings import Settings
from stream_iforest.summaries import Interruption, Message, Summary

_ROLLUPS_SHARE = 0.25  # of the daily budget; incidents seldom use all of theirs
_DEFAULT_BUDGET = 24.0
_SPARE_NAMES = 50_000
_REPORT, _NOTE = range(2)  # the order of things that happen at the same time

Item = tuple[float, int, Any]  # a time, _REPORT or _NOTE, and that


class _Report(NamedTuple):
    record: Record  # of `rollups.board.REPORT`
    rollup: int
    every: float
    within: dict[str, Any]


class TopicDetector:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._state = TopicState()

    def read(self, pieces: Iterable[bytes]) -> list[Problem]:
        """Take in the next records of the summaries topic, as `summaries.encode` made them."""
        messages = (message for piece in pieces for message in self._state.assembler.add(piece))
        return [record for message in messages for record in self.process([message])]

    def process(self, messages: Iterable[Message]) -> list[Problem]:
        """Take in messages together, and act on what they hold in the order of its event times."""
        state, notes = self._state, []
        tracker, merger = Tracker(state.problems, state.judges, self.settings), state.merger
        for message in messages:
            if isinstance(message, Summary):
                notes += merger.add(message)
                state.names |= message.names
            elif isinstance(message, Interruption):
                merger.interrupt(message)
            else:
                tracker.obey(message, merger.foremost)
        items: list[Item] = [(n.time, _NOTE, n) for n in sorted(notes, key=lambda n: n.place)]
        items += self._judge_buckets()
        for (time, kind), same in groupby(sorted(items, key=itemgetter(0, 1)), itemgetter(0, 1)):
            # A tick comes after the reports of its buckets, and before later notes.
            tracker.advance(min(time - 1e-3 * (kind == _REPORT), merger.time))
            if kind == _REPORT:
                self._take_reports(tracker, [item[2] for item in same], time)
            else:
                for _, _, note in same:
                    tracker.take_note(note)
        for rollup in sorted(state.judges.keys() - merger.merged.keys()):  # no longer configured
            for key in state.judges.pop(rollup).alarms():
                tracker.end(sources.source_of(key), "", "new_normal", merger.time)
        tracker.advance(merger.time)
        self._trim_histories()
        self._forget_names()
        return tracker.records

    def _judge_buckets(self) -> Iterator[Item]:
        state, merger = self._state, self._state.merger
        budget = _ROLLUPS_SHARE * (self.settings.alerts.false_alarms_per_day or _DEFAULT_BUDGET)
        for buckets in merger.take_ready():
            if buckets.rollup not in state.judges:
                state.judges[buckets.rollup] = Judge()
            judge, share = state.judges[buckets.rollup], budget / len(merger.merged)
            reports = judge.judge(buckets, share, self.settings.time_zone)
            is_told = (reports["end"] > merger.history_until) | (reports["state"] != ONGOING)
            within = self._wider_groups(judge, reports["group"]) if is_told.any() else {}
            for report in reports[is_told]:
                wider = within.get(int(report["group"]), {})
                found = _Report(report, buckets.rollup, buckets.every, wider)
                yield float(report["end"]) + wait(buckets.every), _REPORT, found

    def _wider_groups(self, judge: Judge, groups: Records) -> dict[int, dict[str, Any]]:
        """The groups of other rollups that hold these, as a service may hold a route."""
        names, paths = self._state.names, self.settings.rollup_paths
        found: dict[int, dict[str, Any]] = {}
        for group, field, item in judge.constants(groups) if paths else ():
            if names.get(field) in paths and names.get(group) and item in names:
                found.setdefault(group, {})[names[field]] = names[item]
        return found

    def _take_reports(self, tracker: Tracker, reports: list[_Report], time: float) -> None:
        names, symptoms = self._state.names, []
        for report, rollup, every, within in reports:
            if report["state"] == ONGOING and (
                new := sources.of_report(report, rollup, every, names, within, self.settings)
            ):
                symptoms.append(new)
                continue
            source = sources.source_of(int(report["key"]))
            path = names.get(int(report["field"]), "")
            is_learned = report["state"] == NEW_NORMAL
            tracker.end(source, path, "new_normal" if is_learned else "recovered", time)
        tracker.take_reports(symptoms, time)

    def _trim_histories(self) -> None:
        state = self._state
        for problem in state.problems.open:
            problem.traces.catch_up(state.judges, state.merger.time)
        for judge in state.judges.values():
            judge.trim_history()

    def _forget_names(self) -> None:
        state = self._state
        if len(state.names) > 2 * state.names_in_use + _SPARE_NAMES:
            held = [feed.tallies for feed in state.merger.feeds.values()]
            keys = [rows[column] for rows in held for column in ("group", "field", "item")]
            keys += [judge.named_keys() for judge in state.judges.values()]
            used = np.unique(np.concatenate(keys)).tolist()
            state.names = {key: state.names[key] for key in used if key in state.names}
            state.names_in_use = len(state.names)

    @property
    def open_problems(self) -> list[Problem]:
        """A record of each, as it stands."""
        state = self._state
        return Tracker(state.problems, state.judges, self.settings).open_records(
            state.merger.foremost
        )

    @property
    def status(self) -> TopicStatus:
        merger, judges = self._state.merger, self._state.judges
        problems = [problem for problem in self._state.problems.open if problem.told]
        is_timed, pages = merger.time > 0, sum(problem.is_page for problem in problems)
        warm_up = min((judge.warm_up for judge in judges.values()), default=0.0)
        return TopicStatus(
            warm_up=1.0 if self.settings.rollups is None else warm_up,
            judged_until=merger.time if is_timed else math.nan,
            behind_seconds=max(merger.foremost - merger.time, 0.0) if is_timed else 0.0,
            waiting_for=merger.waiting_for,
            pages=pages,
            tickets=len(problems) - pages,
            groups=sum(judge.groups for judge in judges.values()),
            left_out=sum(judge.left_out for judge in judges.values()),
            late=sum(feed.late for feed in merger.feeds.values()),
        )

    def to_bytes(self) -> bytes:
        """The whole state as a snapshot. It holds event data, and no secrets."""
        return snapshot.encode_topic(self.settings.saved(), self._state)

    @classmethod
    def from_bytes(cls, data: bytes, settings: Settings | None = None) -> Self:
        saved, state = snapshot.decode_topic(data)
        detector = cls(settings or saved)
        detector._state = state
        return detector
