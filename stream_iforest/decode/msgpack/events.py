"""msgpack events: plain maps, also in arrays, through their kernel; others through the library."""

from typing import Any

import msgpack
import msgspec
import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.columns import read_only
from stream_iforest.decode.json.framing import limited
from stream_iforest.decode.library_formats import decode_with
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.merged import merged, take_messages
from stream_iforest.decode.msgpack.maps import Maps, read_map
from stream_iforest.decode.msgpack.split import count_values, split
from stream_iforest.decode.objects import key_text
from stream_iforest.records import Events, Messages
from stream_iforest.settings.input import InputSettings


def decode_msgpack(messages: Messages, settings: InputSettings, paths: tuple[str, ...]) -> Events:
    """The events of msgpack messages. `paths` is a hint, as it is for `Decoder.decode`."""
    buffer, spans = read_only(messages.buffer), np.ascontiguousarray(messages.values)
    maps = Maps(messages, buffer, spans, settings, paths)
    if maps.all_plain:
        return maps
    (item_spans, rows, indexes), unread = split(buffer, spans), ~maps.plain
    items = Maps(take_messages(messages, rows), buffer, item_spans, settings, paths)
    items.indexes = indexes
    unread[rows] = False
    unread[rows[~items.plain]] = True
    parts: list[Events] = [maps.where(maps.plain), items.where(~unread[rows])]
    if unread.any():
        rest = take_messages(messages, np.flatnonzero(unread))
        rest.schema_ids = None  # msgpack has no schema, whatever a header says
        parts.append(decode_with(read_msgpack, rest, settings, paths))
    return merged(parts)


def read_msgpack(message: bytes) -> Any:
    """A message's value, or a list of its values. Raises Unreadable."""
    if len(message) > limits.VALUES_IN_MESSAGE:
        limits.check_expansion(count_values(read_only(message)), 0)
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
