"""Writes the records that leave the detector."""

import base64
import hashlib
from typing import Any

import msgspec

from stream_iforest.alerts.findings import Diagnosis
from stream_iforest.alerts.incidents import EVERYONE, OpenIncident, Outcome
from stream_iforest.alerts.wording import describe
from stream_iforest.fields.entities import brought_entity
from stream_iforest.masking import MASK, fingerprint, is_credential, masked
from stream_iforest.paths import KAFKA_KEY, is_included, pruned, value_at
from stream_iforest.records import Alert, Events, Incident, Reason, Refusal, Reject, Source
from stream_iforest.settings import Settings
from stream_iforest.spelling import iso_time

LONGEST_RAW = 512 * 1024  # bytes; in base64 that still fits Kafka's default largest message
_LONGEST_ENTITY = 256  # characters


class RecordWriter:
    """Collects the records of one batch."""

    def __init__(self, settings: Settings, partition: int, events: Events) -> None:
        self._settings, self._partition, self._events = settings, partition, events
        self.alerts: list[Alert] = []
        self.incidents: list[Incident] = []
        self.rejects = [self._reject(refusal) for refusal in events.refusals]

    def alert(
        self,
        row: int,
        event: Any,
        score: float,
        rarity: float,
        diagnosis: Diagnosis,
        incident: OpenIncident,
    ) -> None:
        """Also opens the incident, if this is its first alert."""
        settings = self._settings
        include, name, source = settings.alerts.include, settings.detector_name, self.source(row)
        entity, event = self._entity(row, event), masked(event, include or ())
        sentences, reasons = self._describe(diagnosis, event)
        place = "{}\n{}\n{}\n{}\n{}".format(name, *source.values())
        alert_id = hashlib.blake2b(place.encode(), digest_size=8).hexdigest()
        time = iso_time(self._events.times.item(row))
        incident.last_time = time
        if not incident.id:
            said = [
                (reason["field"], text) for reason, text in zip(reasons, sentences, strict=False)
            ]
            own = [pair for pair in said if pair[0] in incident.fields]
            field, summary = (own or said or [("", sentences[0])])[0]
            record = Incident(
                id=alert_id,
                status="open",
                source=source.copy(),
                time=time,
                entity=None if incident.entity == EVERYONE else entity,
                field=field,
                summary=summary,
            )
            incident.id, incident.record = alert_id, msgspec.json.encode(record)
            self.incidents.append(record)
        self.alerts.append(
            {
                "id": alert_id,
                "detector": name,
                "time": time,
                "source": source,
                "score": round(score, 4),
                "rarity": round(rarity, 3),
                "incident": incident.id,
                "entity": entity,
                "summary": sentences[0],
                "reasons": reasons,
                "event": event if include is None else pruned(event, include),
            }
        )

    def close(self, incident: OpenIncident, outcome: Outcome) -> None:
        if not incident.id:
            return
        record: Incident = msgspec.json.decode(incident.record)
        record["status"], record["events"], record["outcome"] = "closed", incident.alerts, outcome
        record["last_time"] = incident.last_time
        self.incidents.append(record)

    def describe(self, diagnosis: Diagnosis, event: Any) -> tuple[list[str], list[Reason]]:
        """A sentence and a reason for each finding."""
        return self._describe(diagnosis, masked(event, self._settings.alerts.include or ()))

    def _describe(self, diagnosis: Diagnosis, event: Any) -> tuple[list[str], list[Reason]]:
        sentences, reasons = describe(diagnosis, event, self._settings.alerts.include)
        return sentences or ["no field stands out"], reasons

    def source(self, row: int) -> Source:
        return self._source(self._events.offsets.item(row), self._events.indexes.item(row))

    def _source(self, offset: int, index: int) -> Source:
        topic = self._settings.topic
        return {"topic": topic, "partition": self._partition, "offset": offset, "index": index}

    def _entity(self, row: int, event: Any) -> Any:
        """One field's value, or a map from path to value for several."""
        include = self._settings.alerts.include
        if not (paths := self._settings.entity_paths or brought_entity(event)):
            return None
        parts = {
            path: label_of(
                self._events.key(row) if path == KAFKA_KEY else value_at(event, path), path, include
            )
            for path in paths
            if is_included(path, include)
        }
        return parts.get(paths[0]) if len(paths) == 1 else parts or None

    def _reject(self, refusal: Refusal) -> Reject:
        source = self._source(refusal.offset, refusal.part)
        reject = Reject(source=source, cause=refusal.cause, reason=refusal.reason)
        if self._settings.alerts.include is None:
            reject["raw"] = base64.b64encode(refusal.raw[:LONGEST_RAW]).decode()
            if len(refusal.raw) > LONGEST_RAW:
                reject["truncated"] = True
        return reject


def label_of(value: Any, path: str, include: list[str] | None) -> Any:
    """An entity's value as records and states hold it: without a credential, and short."""
    shown = masked(value, include or (), path)
    if shown == MASK:
        return fingerprint(value)
    if shown != value or len(str(value)) > _LONGEST_ENTITY:
        return f"{str(shown)[:_LONGEST_ENTITY]}...{fingerprint(value)}"
    return value


def withhold_values(
    incident: OpenIncident, entity_paths: list[str], include: list[str] | None
) -> None:
    """Take out of an opening record the values that these settings do not let leave."""
    record: Incident = msgspec.json.decode(incident.record)
    if include is not None or is_credential(record["field"]):
        record["summary"] = f"unusual {', '.join(incident.fields[:5])}"
    # Without paths, the format has brought the entity.
    is_shown = all(is_included(path, include) for path in entity_paths)
    if not (is_shown if entity_paths else include is None):
        record["entity"] = None
    elif isinstance(entity := record["entity"], dict):
        record["entity"] = {path: label_of(value, path, include) for path, value in entity.items()}
    elif entity is not None and entity_paths:
        record["entity"] = label_of(entity, entity_paths[0], include)
    incident.record = msgspec.json.encode(record)
