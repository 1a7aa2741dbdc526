"""Gives notes the values of what they are about, before and after, for their problem's chart.

A note with findings gets the recent past of each. Later values follow in notes of their own: with
each sample of a series, and otherwise at checkpoints, for as long as the problem may be open.
"""

import math
from collections.abc import Mapping

from msgspec import Struct, field

from stream_iforest.alerts.findings import Diagnosis
from stream_iforest.alerts.notes import NOTE_SECONDS, Followed, Place
from stream_iforest.alerts.ring import Ring, Rows, Run
from stream_iforest.alerts.watches import Watch, condition_of
from stream_iforest.problems.problem import FLAPPING_HOLD, LONE_HOLD
from stream_iforest.problems.severity import CROWD
from stream_iforest.rollups.plan import Rollup
from stream_iforest.summaries import TICK, Note
from stream_iforest.transforms import Transforms

_MOST_ENTITIES, _MOST_EACH = 100, 32  # that have watches, the latest; and the watches of each


class Sampler(Struct):
    ring: Ring | None = None
    watches: dict[int, dict[str, Watch]] = field(default_factory=dict)  # by entity and source

    def advance(self, run: Run, stop: int, followed: Mapping[str, Followed]) -> list[Note]:
        """Take in the run's events before its `stop`-th."""
        ring, notes = self.ring, []
        if ring is None or not (run.done or ring.fits(run.transforms)):
            ring, self.watches = Ring.of(run.transforms), {}
            self.ring = ring
        if self.watches and run.transforms.series:
            for at, entity in enumerate(_entities(run, run.done, stop), run.done):
                if watches := self.watches.get(entity):
                    ring.offer(run, at + 1)
                    row, event = run.rows[at], ring.row_of(run)
                    place = run.events.offsets.item(row), run.events.indexes.item(row)
                    time = run.settled.item(row)
                    latest = max(time, run.events.times.item(row))  # its clock may be far ahead
                    for watch in watches.values():
                        if latest <= watch.end and watch.is_about(event):
                            notes.append(_note(watch, event, place, time))
                            _keep_open(notes[-1], watch, event, followed.get(watch.incident))
        ring.offer(run, stop)
        return notes

    def attach(self, note: Note, diagnosis: Diagnosis, run: Run, rollups: list[Rollup]) -> None:
        """To the note on the run's latest event that was taken in."""
        assert self.ring is not None
        by_field = {each.column.field: each for each in diagnosis.findings}
        for finding in note.findings:
            if finding.get("expected") and (condition := condition_of(by_field[finding["field"]])):
                finding["condition"] = condition
        [entity] = _entities(run, run.done - 1, run.done)
        if entity not in self.watches and len(self.watches) >= _MOST_ENTITIES:
            if note.alerts not in (1, CROWD):  # a flood gets few samples
                return
            del self.watches[next(iter(self.watches))]
        watches = self.watches[entity] = self.watches.pop(entity, {})
        event = self.ring.row_of(run)
        for finding in note.findings:
            evidence, source = by_field[finding["field"]], f"{note.incident}:{finding['field']}"
            new = Watch.of(note, finding, evidence, event, self.ring, run.transforms, rollups)
            if new is None:
                continue
            watch = watches.pop(source, new)
            watch = watches[source] = watch if watch.samples.key == new.samples.key else new
            watch.flag(event, note, finding, evidence)
            watch.prolong(_end_of(note))
            rows = self.ring.select(watch.where, watch.flagged[-1][0])
            note.samples.append(watch.tell(rows, note.time))
            if len(watches) > _MOST_EACH:
                del watches[next(iter(watches))]

    def on_checkpoint(
        self, notes: list[Note], transforms: Transforms, at: Place, events: int
    ) -> list[Note]:
        """`notes` are on the faults that go on without alerts, after so many `events` in all."""
        if self.ring is None:
            return []
        entities = len(transforms.entities) if transforms.entity_paths else 1
        self.ring.plan(entities, events, at.step, is_series=at.series > 0)
        if not self.watches:
            return []
        ends, told = {note.incident: _end_of(note) for note in notes if not note.outcome}, []
        until = at.time if at.time >= 0 else at.place[0]
        for entity, watches in list(self.watches.items()):
            for source, watch in list(watches.items()):
                watch.prolong(ends.get(watch.incident, -math.inf))
                if at.time > watch.end:
                    del watches[source]
                elif not at.series and at.time - watch.told >= NOTE_SECONDS:
                    rows = self.ring.select(watch.where, until)
                    if len(rows.values) and rows.values.item(-1, 0) > watch.since:
                        told.append(_note(watch, rows, at.place, at.time))
            if not watches:
                del self.watches[entity]
        return told


def _note(watch: Watch, rows: Rows, place: tuple[int, int], time: float) -> Note:
    return Note(watch.incident, place, time, time, 0, 0.0, 0.0, samples=[watch.tell(rows, time)])


def _keep_open(note: Note, watch: Watch, event: Rows, own: Followed | None) -> None:
    """A series may stay far off after only a few alerts, and no checkpoint comes in time."""
    if own and own.alerts < CROWD and watch.stays_off(event, note.time):
        note.alerts, note.patience = own.alerts, watch.patience
        watch.prolong(_end_of(note))


def _end_of(note: Note) -> float:
    """When its problem has closed, if nothing more happens."""
    return note.time + note.patience + TICK + (LONE_HOLD if note.alerts < CROWD else FLAPPING_HOLD)


def _entities(run: Run, start: int, stop: int) -> list[int]:
    columns = [run.transforms.paths.index(path) for path in run.transforms.entity_paths]
    sums: list[int] = run.frame.cells.codes[start:stop, columns].sum(axis=1).tolist()
    return sums
