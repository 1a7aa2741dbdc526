"""msgpack events: plain maps, also in arrays, through their kernel; others through the library."""

from typing import Any

import msgpack
import msgspec
import numpy as np
from msgspec.structs import replace

from stream_iforest.decode import limits
from stream_iforest.decode.columns import read_only
from stream_iforest.decode.json.framing import limited
from stream_iforest.decode.library_formats import decode_with
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.merged import merged, some
from stream_iforest.decode.msgpack.maps import Maps, read_map
from stream_iforest.decode.msgpack.split import split
from stream_iforest.decode.objects import key_text
from stream_iforest.records import Events, Messages
from stream_iforest.settings.input import InputSettings


def decode_msgpack(messages: Messages, settings: InputSettings, paths: tuple[str, ...]) -> Events:
    buffer, spans = read_only(messages.buffer), np.ascontiguousarray(messages.values)
    maps = Maps(replace(messages, buffer=buffer, values=spans), settings, paths)
    if maps.all_plain:
        return maps
    items, unread = split(buffer, spans), ~maps.plain
    rows = items[:, 2]
    spread = replace(some(messages, rows), buffer=buffer, values=items[:, :2].copy())
    inner = Maps(spread, settings, paths)
    inner.indexes = items[:, 3].copy()
    unread[rows] = False
    unread[rows[~inner.plain]] = True
    rest = decode_with(read_msgpack, some(messages, np.flatnonzero(unread)), settings, paths)
    return merged([(maps, maps.plain), (inner, ~unread[rows])], rest)


def read_msgpack(message: bytes) -> Any:
    try:
        return read_map(message)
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
