"""Records on their way to Kafka, cut to fit a message."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_iforest.records import Messages, Result
from stream_iforest.settings import Settings

_USERS_DATA = ("event", "raw", "reasons", "summary", "entity")


class Outgoing(NamedTuple):
    key: bytes
    value: bytes
    produced: float = np.nan  # for an alert, when its event was produced


# One partition's records that Kafka has not yet confirmed, by topic and in order.
Outbox = dict[str, list[Outgoing]]


def post(outbox: Outbox, result: Result, messages: Messages, settings: Settings) -> int:
    """Add a result's records. Returns how many bytes they take."""
    if not (result.alerts or result.incidents or result.rejects):
        return 0
    encode = msgspec.json.encode
    rows = np.searchsorted(messages.offsets, [a["source"]["offset"] for a in result.alerts])
    alerts = zip(result.alerts, messages.times[rows].tolist(), strict=True)
    size = 0
    for topic, records in (
        (settings.alert_topic, [Outgoing(a["id"].encode(), encode(a), at) for a, at in alerts]),
        (
            settings.incident_topic,
            [Outgoing(i["id"].encode(), encode(i)) for i in result.incidents],
        ),
        (settings.reject_topic, [Outgoing(_place(r), encode(r)) for r in result.rejects]),
    ):
        if records:
            outbox.setdefault(topic, []).extend(records)
            size += sum(len(record.value) for record in records)
    return size


def cut_to_fit(value: bytes, room: int) -> bytes:
    """Shorten a record's longest texts and lists. Ids, source and scores stay whole."""
    if len(value) <= room:
        return value
    record = msgspec.json.decode(value) | {"truncated": True}
    keys = [key for key in _USERS_DATA if key in record]
    most = 1 << room.bit_length()  # a power of two, so that base64 stays valid
    while most >= 16:
        value = msgspec.json.encode(record | {key: _shorten(record[key], most) for key in keys})
        if len(value) <= room:
            return value
        most //= 2
    bare: dict[str, Any] = {"event": None, "raw": "", "reasons": [], "entity": None}
    return msgspec.json.encode(
        record | {key: bare.get(key, _shorten(record[key], 256)) for key in keys}
    )


def _shorten(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key[:most]: _shorten(item, most) for key, item in islice(value.items(), most)}
    if isinstance(value, list):
        return [_shorten(item, most) for item in value[:most]]
    return value[:most] if isinstance(value, str) else value


def _place(reject: Mapping[str, Any]) -> bytes:
    return "{topic}:{partition}:{offset}:{index}".format_map(reject["source"]).encode()
