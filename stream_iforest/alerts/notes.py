"""Tells the topic's detector of incidents, and follows a fault after the model has learned it."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from stream_iforest.alerts.findings import Departure, Diagnosis, Evidence
from stream_iforest.alerts.incidents import EVERYONE, MOST_ENTITIES, OpenIncident
from stream_iforest.problems.problem import LONGEST
from stream_iforest.problems.severity import CROWD, size_of
from stream_iforest.records import Codes, Finding, Floats, Reason
from stream_iforest.summaries import Note

_EACH_ALERT, NOTE_SECONDS = 5, 15.0  # each of the first alerts is noted, and then one so often
_PATIENCE_SECONDS, _PATIENCE_EVENTS, _CHECKPOINT_EVENTS = 90.0, 3, 40
_MOST_FINDINGS, _TELLING_SHARE = 3, 0.25
_LATEST = 16  # values that tell whether a measure is off, and the share of them for it...
_OFF = {False: 0.5, True: 0.25}  # ...to become so, and to stay so
_LATEST_GROUPS, _MOST = 10, 0.6
_UNSEEN_SECONDS = 3600


class Place(NamedTuple):
    """An event, and how fast events are coming."""

    place: tuple[int, int]
    time: float
    stated: float
    step: float  # seconds between two of the partition's events
    series: int  # how many signals take turns; 0 if events are no series


class Described(NamedTuple):
    """An alert in words, with the values of its entity and of what the rollups group by."""

    sentences: list[str]
    reasons: list[Reason]
    entity: dict[str, Any]
    group: dict[str, Any]


class Followed(Struct):
    entity: int
    began: float
    noted: float
    seen: float  # when its entity last had an event
    alerts: int = 0
    strength: float = 0.0
    groups: list[dict[str, Any]] = field(default_factory=list)  # of the last alerts that were noted
    departure: Departure | None = None
    is_off: bool = False
    is_learned: bool = False  # its incident has closed as the new normal

    @property
    def is_early(self) -> bool:
        return self.alerts <= _EACH_ALERT or self.alerts == CROWD


class Notes(Struct):
    followed: dict[str, Followed] = field(default_factory=dict)  # by incident

    def is_due(self, incident: OpenIncident, time: float) -> bool:
        """Count an incident's alert, and tell whether it needs a note."""
        if (own := self.followed.get(incident.id)) is None:
            own = self.followed[incident.id] = Followed(incident.entity, time, time, time)
        own.alerts, own.seen = incident.alerts, time
        return own.is_early or time - own.noted >= NOTE_SECONDS

    def on_alert(
        self, incident: OpenIncident, diagnosis: Diagnosis, at: Place, described: Described
    ) -> Note:
        own = self.followed[incident.id]
        if own.is_early or not own.departure:
            halfway = diagnosis.halfway
            own.departure = own.departure.or_milder(halfway) if own.departure else halfway
        note, (sentences, reasons, about, group) = _note(incident.id, own, at), described
        own.groups = [*own.groups[1 - _LATEST_GROUPS :], group]
        counts = Counter(pair for each in own.groups for pair in each.items())
        note.within = dict(pair for pair, n in counts.items() if n >= _MOST * len(own.groups))
        for rank, (evidence, reason) in enumerate(zip(diagnosis.findings, reasons, strict=False)):
            is_telling = not rank or reason["share"] >= _TELLING_SHARE
            if is_telling or (rank < _MOST_FINDINGS and evidence.fault in diagnosis.culprits):
                note.findings.append(_finding(about or note.within, reason))
                note.sentences.append(sentences[rank])
                note.sizes.append(_size(evidence, reason))
        own.strength = note.strength = own.strength + math.log1p(max(note.sizes, default=0))
        return note

    def on_close(self, incident: OpenIncident, at: Place) -> Note | None:
        if (own := self.followed.get(incident.id)) is None:
            return None
        if (
            incident.outcome == "new_normal"
            and own.is_off
            and len(self.followed) < 4 * MOST_ENTITIES
        ):
            own.is_learned = True
            return None
        return _note(incident.id, self.followed.pop(incident.id), at, incident.outcome)

    def on_checkpoint(self, rows: list[Floats], runs: list[Codes], at: Place) -> list[Note]:
        """Note the faults that the latest `rows`, of the entities in `runs`, still show."""
        watched = {key: own for key, own in self.followed.items() if own.alerts >= _EACH_ALERT}
        if not (watched and rows):
            return []
        values, entities = np.concatenate(rows), np.concatenate(runs) if runs else None
        notes = []
        for key, own in watched.items():
            if not own.departure:
                continue
            latest = values[:, own.departure.measure]
            if entities is not None and own.entity != EVERYONE:
                latest = latest[entities == np.uint64(own.entity)]
            if len(latest := latest[~np.isnan(latest)][-_LATEST:]):
                own.seen, own.is_off = at.time, own.departure.share_of(latest) > _OFF[own.is_off]
            own.is_off &= at.time - own.seen < _UNSEEN_SECONDS
            if own.is_learned and (not own.is_off or at.time - own.began > LONGEST):
                outcome = "new_normal" if own.is_off else "recovered"
                notes.append(_note(key, self.followed.pop(key), at, outcome))
            elif own.is_off and at.time - own.noted >= NOTE_SECONDS:
                notes.append(_note(key, own, at))
        return notes


def _note(incident: str, own: Followed, at: Place, outcome: Any = None) -> Note:
    own.noted = at.time
    step = 0.0 if math.isnan(at.step) else at.step
    gaps = [step * max(at.series, 1), (own.seen - own.began) / max(own.alerts - 1, 1)]
    patience = max(_PATIENCE_SECONDS, _PATIENCE_EVENTS * max(gaps))
    if own.alerts >= CROWD:  # it may be learned, and then only checkpoints tell of it
        patience = max(patience, _CHECKPOINT_EVENTS * step)
    stated = at.stated if at.stated > at.time else at.time
    return Note(
        incident,
        at.place,
        at.time,
        stated,
        own.alerts,
        own.strength,
        patience,
        at.series > 0,
        outcome=outcome,
    )


def _finding(about: dict[str, Any], reason: Reason) -> Finding:
    finding: Any = {"about": about, "field": reason["field"], "measure": "value"}
    kept: Finding = finding | {key: reason[key] for key in reason if key != "share"}  # type: ignore[literal-required]
    return kept


def _size(evidence: Evidence, reason: Reason) -> float:
    """Which text a field holds has no size; the rollups' shares tell how much that matters."""
    if evidence.value is not None and evidence.direction in ("high", "low"):
        return size_of(evidence.value, *evidence.expected)
    is_code = isinstance(reason.get("value"), int | float)
    return float(evidence.direction in ("missing", "stuck") or is_code)
