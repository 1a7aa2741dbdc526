"""Formats that a library turns into Python objects, which then go the way of JSON."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.json.events import JsonEvents
from stream_iforest.decode.json.framing import Part, object_parts
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.python import lines_of
from stream_iforest.records import Events, Messages
from stream_iforest.settings.input import InputSettings

Reader = Callable[[bytes], Any]  # gives an event or a list of them, or raises Unreadable


def decode_with(
    read: Reader, messages: Messages, settings: InputSettings, paths: tuple[str, ...]
) -> Events:
    base = int(
        messages.values[:, 0].min(where=messages.values[:, 0] >= 0, initial=len(messages.buffer))
    )
    data = messages.buffer[base : messages.values[:, 1].max(initial=0)].tobytes()
    sizes = messages.values[:, 1] - messages.values[:, 0]
    tombstones, oversized = messages.values[:, 0] < 0, sizes > limits.MESSAGE_BYTES
    starts, ends = np.where((tombstones | oversized)[:, None], 0, messages.values - base).T.tolist()
    values: list[Any] = []
    failures: dict[int, tuple[str, str]] = {}  # not the errors, whose tracebacks hold this frame
    for start, end in zip(starts, ends, strict=True):
        try:
            values.append(read(data[start:end]))
        except Unreadable as error:
            failures[len(values)] = error.cause, error.reason
            values.append([])  # a list is irregular, so `parts_of` is asked

    def parts_of(row: int) -> list[Part]:
        if oversized[row] or row in failures:
            raise Unreadable(*(limits.TOO_LARGE if oversized[row] else failures[row]))
        return object_parts([values[row]])

    buffer, spans = lines_of(values)
    spans[tombstones] = -1
    return JsonEvents(messages, buffer, spans, settings, paths, parts_of)
