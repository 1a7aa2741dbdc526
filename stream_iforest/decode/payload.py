"""`input.payload`: the events that a message holds at a path, each beside its other values."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from msgspec.structs import replace

from stream_iforest.decode import limits
from stream_iforest.decode.columns import packed
from stream_iforest.decode.expanded import decode_expanded
from stream_iforest.decode.json.framing import BadPart, json_parts
from stream_iforest.decode.objects import each_original, to_json, with_nan
from stream_iforest.decode.telemetry import TIME, influx, otlp
from stream_iforest.decode.telemetry.formats import OTLP_KEYS
from stream_iforest.paths import BARE_VALUE
from stream_iforest.records import Events, Messages
from stream_iforest.settings.input import InputSettings

_ABSENT = object()
_NO_PAYLOAD = "not_an_event", "the message has nothing at the path of input.payload"
# Text that does not start as JSON does.
_PROSE = re.compile(r"\s*+(?!\{|\[\s*([{\]]|[-\d.eE]+\s*[,\]])|[-+\d.eE]+\s*$)\S")


def json_payloads(messages: Messages, settings: InputSettings, paths: tuple[str, ...]) -> Events:
    """The events inside JSON messages."""
    path = settings.payload or ""

    def expand(message: bytes) -> Iterator[Any]:
        for outer in _values(message):
            yield from [outer] if type(outer) is BadPart else _events_in(outer, path)

    return decode_expanded(expand, messages, settings, paths, TIME)


def payloads_of(outer: Events, settings: InputSettings, paths: tuple[str, ...]) -> Events:
    """The events inside those of another format."""
    texts = zip(outer.offsets.tolist(), map(to_json, each_original(outer)), strict=True)
    joined = [b"\n".join(text for _, text in same) for _, same in groupby(texts, lambda t: t[0])]
    offsets, firsts = np.unique(outer.offsets, return_index=True)
    keys = [outer.key(row) for row in firsts.tolist()]
    buffer, spans = packed([*joined, *((key or "").encode() for key in keys)])
    values, key_spans = spans[: len(joined)], spans[len(joined) :]
    key_spans[[key is None for key in keys]] = -1
    messages = Messages(buffer, values, key_spans, offsets, outer.times[firsts])
    events = json_payloads(messages, replace(settings, format="json"), paths)
    # A part that was refused before is numbered after those of the payloads.
    late = [
        each._replace(part=each.part + limits.EVENTS_IN_MESSAGE * (each.offset in offsets))
        for each in outer.refusals
    ]
    events.refusals = sorted([*events.refusals, *late])
    events.skipped += outer.skipped
    return events


def _values(text: bytes) -> Iterator[Any]:
    """The values of a JSON text, or a BadPart for each damaged one. Raises Unreadable."""
    if len(text) < limits.VALUES_IN_MESSAGE and text.startswith(b"{"):
        try:
            return iter([with_nan(text)])
        except ValueError:
            pass
    return (part if isinstance(part, BadPart) else with_nan(part) for part in json_parts(text))


def _events_in(outer: Any, path: str) -> Iterator[Any]:
    payload, others = _taken(outer, path)
    if payload is _ABSENT:
        yield BadPart(*_NO_PAYLOAD, to_json(outer))
        return
    if isinstance(payload, str) and influx.LINE.match(payload):
        payload = influx.points(payload.encode(errors="replace"))
    elif isinstance(payload, str) and _PROSE.match(payload):
        payload = {"message": payload.strip()}  # as a crash leaves among a log's lines of JSON
    elif isinstance(payload, str):
        try:
            payload = list(_values(payload.encode(errors="replace")))
        except limits.Unreadable as error:
            yield BadPart(error.cause, f"in input.payload: {error.reason}", to_json(outer))
            return
    is_many = isinstance(payload, list | Iterator)
    for item in payload if is_many else [] if payload is None else [payload]:
        if isinstance(item, dict) and len(item) == 1 and item.keys() <= OTLP_KEYS:
            yield from (others | event for event in otlp.events_of(to_json(item)))
        elif isinstance(item, dict):
            yield others | item
        elif type(item) in (int, float):
            yield others | {BARE_VALUE: item}
        else:
            yield item if type(item) is BadPart else BadPart(*limits.NOT_AN_EVENT, to_json(item))


def _taken(node: Any, path: str) -> tuple[Any, Any]:
    """The value at a path, or _ABSENT; and the object without it."""
    if isinstance(node, dict):
        if path in node:
            return node[path], {key: value for key, value in node.items() if key != path}
        for key, inner in node.items():
            if path.startswith(f"{key}."):
                found, rest = _taken(inner, path[len(key) + 1 :])
                if found is not _ABSENT:
                    return found, {k: v for k, v in (node | {key: rest}).items() if v != {}}
    return _ABSENT, node
