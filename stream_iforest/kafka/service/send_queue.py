"""Encoded records that wait for Kafka's acknowledgement, and cutting one to fit a message."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_iforest import summaries
from stream_iforest.kafka.wire import topics
from stream_iforest.records import Messages, Problem, Result
from stream_iforest.settings import Settings

_USERS_DATA = ("event", "raw", "reasons", "summary", "entity", "findings", "incidents")
_OVERHEAD_BYTES = 200  # of the Python objects around each value


class Outgoing(NamedTuple):
    key: bytes
    value: bytes
    produced: float = np.nan  # for an alert, when its event was produced


class SendQueue:
    """One partition's unacknowledged records, by topic and in order."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.topics: dict[str, list[Outgoing]] = {}
        self.size = 0  # the memory that they take, in bytes

    def add(self, result: Result, messages: Messages) -> None:
        """Encode and append a result's records. Its events are among `messages`."""
        if result.summaries:
            self.add_summaries(result.summaries)
        if not (result.alerts or result.incidents or result.rejects):
            return
        encode = msgspec.json.encode
        rows = np.searchsorted(messages.offsets, [a["source"]["offset"] for a in result.alerts])
        timed = zip(result.alerts, messages.times[rows].tolist(), strict=True)
        alerts = [Outgoing(a["id"].encode(), encode(a), at) for a, at in timed]
        incidents = [Outgoing(i["id"].encode(), encode(i)) for i in result.incidents]
        rejects = [Outgoing(_reject_key(r), encode(r)) for r in result.rejects]
        self._extend(self._settings.alert_topic, alerts)
        self._extend(self._settings.incident_topic, incidents)
        self._extend(self._settings.reject_topic, rejects)

    def add_summaries(self, messages: Iterable[summaries.Message]) -> None:
        key = topics.key_prefix(self._settings)
        pieces = [
            piece for each in messages for piece in summaries.encode(each, topics.PIECE_BYTES)
        ]
        self._extend(topics.summaries_topic(self._settings), [Outgoing(key, p) for p in pieces])

    def add_problems(self, problems: Iterable[Problem]) -> None:
        records = [Outgoing(each["id"].encode(), msgspec.json.encode(each)) for each in problems]
        self._extend(self._settings.problem_topic, records)

    def add_current_problems(self, problems: Iterable[Problem]) -> None:
        """Open problems as they stand, which only the dashboard reads."""
        key = topics.key_prefix(self._settings) + summaries.CURRENT_PROBLEM
        records = [Outgoing(key, msgspec.json.encode(each)) for each in problems]
        self._extend(topics.summaries_topic(self._settings), records)

    def _extend(self, topic: str, records: list[Outgoing]) -> None:
        if records:
            self.topics.setdefault(topic, []).extend(records)
            self.size += _size(records)

    def remove(self, topic: str, count: int) -> None:
        """Drop a topic's first `count` records."""
        waiting = self.topics[topic]
        self.size -= _size(waiting[:count])
        del waiting[:count]
        if not waiting:
            del self.topics[topic]


def _size(records: list[Outgoing]) -> int:
    return sum(_OVERHEAD_BYTES + len(record.value) for record in records)


def cut_to_fit(value: bytes, room: int) -> bytes:
    """Shorten a record's texts and lists to fit `room` bytes. Ids, source and scores stay whole."""
    if len(value) <= room:
        return value
    record = msgspec.json.decode(value) | {"truncated": True}
    record.pop("trace", None)
    keys = [key for key in _USERS_DATA if key in record]
    most = 1 << room.bit_length()  # a power of two, so that base64 stays valid
    while most >= 16:
        value = msgspec.json.encode(record | {key: _shorten(record[key], most) for key in keys})
        if len(value) <= room:
            return value
        most //= 2
    bare: dict[str, Any] = {"event": None, "raw": "", "entity": None}
    bare |= {key: [] for key in ("reasons", "findings", "incidents")}
    return msgspec.json.encode(
        record | {key: bare.get(key, _shorten(record[key], 256)) for key in keys}
    )


def _shorten(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key[:most]: _shorten(item, most) for key, item in islice(value.items(), most)}
    if isinstance(value, list):
        return [_shorten(item, most) for item in value[:most]]
    return value[:most] if isinstance(value, str) else value


def _reject_key(reject: Mapping[str, Any]) -> bytes:
    return "{topic}:{partition}:{offset}:{index}".format_map(reject["source"]).encode()
