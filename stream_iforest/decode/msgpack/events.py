"""msgpack events: plain maps through their kernel, and the others through the library."""

from collections.abc import Sequence
from typing import Any

import msgpack
import msgspec
import numpy as np

from stream_iforest.decode import columns, limits
from stream_iforest.decode.json.framing import limited
from stream_iforest.decode.json.scan import plan
from stream_iforest.decode.library_formats import decode_with
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.msgpack.scan import scan_maps
from stream_iforest.decode.objects import key_text, strict
from stream_iforest.decode.scalars.times import DATE_STYLES
from stream_iforest.paths import KAFKA_KEY
from stream_iforest.records import Cells, Events, Flags, Floats, Ints, Messages
from stream_iforest.settings.input import InputSettings

_one_map = msgspec.msgpack.Decoder(dict[str, Any], ext_hook=lambda code, data: bytes(data))


class MsgpackEvents(Events):
    def __init__(self, messages: Messages, settings: InputSettings, paths: tuple[str, ...]) -> None:
        self._all, self._paths, self._buffer = messages, paths, columns.read_only(messages.buffer)
        plain, self._cells, texts, numbers = self._scan(paths, settings.time)
        self.offsets, self.indexes = messages.offsets, np.zeros(len(plain), np.int64)
        self.times = (
            messages.times if settings.time is None else self._times(texts, numbers, settings)
        )
        self._others: Events | None = None
        self._order = np.flatnonzero(plain)  # of the messages, followed by the others' events
        if len(self._order) < len(plain):
            self._others = others = decode_with(
                read_msgpack, _some(messages, ~plain), settings, paths
            )
            self.refusals, self.skipped = others.refusals, others.skipped
            order = np.concatenate([self._order, len(plain) + np.arange(len(others))])
            offsets = np.concatenate([self.offsets, others.offsets])
            self._order = order[np.argsort(offsets[order], kind="stable")]
            self.offsets = offsets[self._order]
            self.indexes = self._merged(self.indexes, others.indexes)
            self.times = self._merged(self.times, others.times)

    def cells(self, paths: tuple[str, ...]) -> Cells:
        cells = self._cells if paths == self._paths else self._scan(paths, None)[1]
        if KAFKA_KEY in paths:
            keys = np.ascontiguousarray(self._all.keys)
            columns.fill_from_texts(self._buffer, keys, paths.index(KAFKA_KEY), *cells)
        if self._others is None:
            return cells
        return Cells._make(map(self._merged, cells, self._others.cells(paths)))

    def originals(self, rows: Sequence[int]) -> list[Any]:
        return list(map(self._original, self._order[np.asarray(rows, np.int64)].tolist()))

    def key(self, row: int) -> str | None:
        place = self._order.item(row)
        if self._others is not None and place >= len(self._all):
            return self._others.key(place - len(self._all))
        return columns.key_at(self._buffer, self._all.keys[place])

    def _original(self, place: int) -> Any:
        if self._others is not None and place >= len(self._all):
            return self._others.originals([place - len(self._all)])[0]
        return strict(_one_map.decode(self._buffer.data[slice(*self._all.values[place].tolist())]))

    def _merged(self, ours: Any, theirs: Any) -> Any:
        return np.concatenate([ours, theirs]).take(self._order, axis=0)

    def _scan(self, paths: tuple[str, ...], time: str | None) -> tuple[Flags, Cells, Ints, Floats]:
        count, spans = len(self._all), np.ascontiguousarray(self._all.values)
        plain, cells = np.empty(count, bool), columns.empty_cells(count, len(paths))
        texts, numbers = np.zeros((count, 2), np.int64), np.full(count, np.nan)
        table, slots = plan(paths, time)
        scan_maps(self._buffer, spans, table, slots, plain, texts, numbers, *cells)
        return plain, cells, texts, numbers

    def _times(self, texts: Ints, numbers: Floats, settings: InputSettings) -> Floats:
        def texts_at(rows: list[int]) -> list[str]:
            return [
                str(self._buffer.data[start:end], "utf-8") for start, end in texts[rows].tolist()
            ]

        style = DATE_STYLES[settings.dates]
        written = columns.times_from_texts(self._buffer, texts, style, texts_at)
        return np.where(np.isnan(numbers), written, columns.times_from_numbers(numbers, style))


def _some(messages: Messages, chosen: Flags) -> Messages:
    values, keys = messages.values[chosen], messages.keys[chosen]
    return Messages(messages.buffer, values, keys, messages.offsets[chosen], messages.times[chosen])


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
