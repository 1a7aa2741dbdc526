"""Formats that a library turns into Python objects, which then go the way of JSON."""

from collections.abc import Callable
from typing import Any

import msgpack
import msgspec
import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.framing import Part, limited, object_parts
from stream_iforest.decode.json_events import JsonEvents
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.objects import key_text
from stream_iforest.decode.python import lines_of
from stream_iforest.records import Events, Messages
from stream_iforest.settings.input import InputSettings

Reader = Callable[[bytes], Any]  # gives an event or a list of them, or raises Unreadable

_one_map = msgspec.msgpack.Decoder(dict[str, Any], ext_hook=lambda code, data: bytes(data))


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
    failures: dict[int, Unreadable] = {}
    for start, end in zip(starts, ends, strict=True):
        try:
            values.append(read(data[start:end]))
        except Unreadable as error:
            failures[len(values)] = error
            values.append([])  # a list is irregular, so `parts_of` is asked

    def parts_of(row: int) -> list[Part]:
        if oversized[row] or row in failures:
            raise Unreadable(*limits.TOO_LARGE) if oversized[row] else failures[row]
        return object_parts([values[row]])

    buffer, spans = lines_of(values)
    spans[tombstones] = -1
    return JsonEvents(messages, buffer, spans, settings, paths, parts_of)


def read_msgpack(message: bytes) -> Any:
    try:
        return _one_map.decode(message)
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError):
        return _read_irregular_msgpack(message)


def _read_irregular_msgpack(message: bytes) -> Any:
    if not message:
        raise Unreadable(*limits.EMPTY)
    unpacker = msgpack.Unpacker(
        strict_map_key=False,
        object_pairs_hook=lambda pairs: {key_text(key): value for key, value in pairs},
        unicode_errors="replace",
        ext_hook=lambda code, data: data,
        max_buffer_size=len(message),
    )
    unpacker.feed(message)
    values: list[Any] = []
    try:
        while unpacker.tell() < len(message):
            limited(values).append(unpacker.unpack())
    except msgpack.StackError:
        raise Unreadable(*limits.TOO_DEEP) from None
    except (msgpack.UnpackException, ValueError, TypeError, OverflowError):
        raise Unreadable("malformed", f"not msgpack at byte {unpacker.tell()}") from None
    # Any ASCII text reads as a run of small integers.
    if len(values) > 1 and not all(isinstance(value, dict) for value in values):
        raise Unreadable("malformed", "not msgpack: more bytes follow the first value")
    return values[0] if len(values) == 1 else values
