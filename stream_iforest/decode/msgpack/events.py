"""msgpack events: plain maps through their kernel, and the others through the library."""

from collections.abc import Sequence
from typing import Any

import msgpack
import msgspec
import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.columns import read_only
from stream_iforest.decode.json.framing import limited
from stream_iforest.decode.library_formats import decode_with
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.msgpack.maps import Maps, read_map
from stream_iforest.decode.objects import key_text
from stream_iforest.records import Cells, Events, Flags, Messages
from stream_iforest.settings.input import InputSettings


def decode_msgpack(messages: Messages, settings: InputSettings, paths: tuple[str, ...]) -> Events:
    buffer, spans = read_only(messages.buffer), np.ascontiguousarray(messages.values)
    maps = Maps(msgspec.structs.replace(messages, buffer=buffer, values=spans), settings, paths)
    if maps.all_plain:
        return maps
    return _Merged(maps, decode_with(read_msgpack, _some(messages, ~maps.plain), settings, paths))


class _Merged(Events):
    """The plain maps and the events of the other messages, in the order of their offsets."""

    def __init__(self, maps: Maps, others: Events) -> None:
        self._maps, self._others = maps, others
        self.refusals, self.skipped = others.refusals, others.skipped
        order = np.concatenate([np.flatnonzero(maps.plain), len(maps) + np.arange(len(others))])
        offsets = np.concatenate([maps.offsets, others.offsets])
        self._order = order[np.argsort(offsets[order], kind="stable")]
        self.offsets = offsets[self._order]
        self.indexes = self._merged(maps.indexes, others.indexes)
        self.times = self._merged(maps.times, others.times)

    def cells(self, paths: tuple[str, ...]) -> Cells:
        return Cells._make(map(self._merged, self._maps.cells(paths), self._others.cells(paths)))

    def originals(self, rows: Sequence[int]) -> list[Any]:
        return [events.originals([row])[0] for events, row in map(self._place, rows)]

    def key(self, row: int) -> str | None:
        events, row = self._place(row)
        return events.key(row)

    def _place(self, row: int) -> tuple[Events, int]:
        place, maps = self._order.item(row), len(self._maps)
        return (self._maps, place) if place < maps else (self._others, place - maps)

    def _merged(self, ours: Any, theirs: Any) -> Any:
        return np.concatenate([ours, theirs]).take(self._order, axis=0)


def _some(messages: Messages, chosen: Flags) -> Messages:
    values, keys = messages.values[chosen], messages.keys[chosen]
    return Messages(messages.buffer, values, keys, messages.offsets[chosen], messages.times[chosen])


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
