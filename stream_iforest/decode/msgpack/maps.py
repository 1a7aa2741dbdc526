"""Events that are plain msgpack maps in one buffer."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from stream_iforest.decode import columns
from stream_iforest.decode.msgpack.scan import scan_maps
from stream_iforest.decode.objects import strict_each
from stream_iforest.decode.scalars.times import DATE_STYLES
from stream_iforest.decode.slots import plan
from stream_iforest.records import Bytes, Cells, Events, Flags, Floats, Ints, Messages
from stream_iforest.settings.input import InputSettings

read_map = msgspec.msgpack.Decoder(dict[str, Any], ext_hook=lambda code, data: bytes(data)).decode
_NO_TIMES = np.empty((0, 2), np.int64), np.empty(0)


class Maps(Events):
    """One row for each message. Only the rows that are `plain` are events."""

    def __init__(
        self,
        messages: Messages,
        buffer: Bytes,
        spans: Ints,
        settings: InputSettings,
        paths: tuple[str, ...],
    ) -> None:
        """`spans` is contiguous, and has each message's msgpack in the read-only `buffer`."""
        self._buffer, self._spans = buffer, spans
        self._key_buffer, self._keys = messages.buffer, messages.keys
        self._prefetched = paths = columns.paths_to_prefetch(paths, self._spans)
        count, time = len(messages.offsets), settings.time_path
        self.offsets, self.times = messages.offsets, messages.times
        self.indexes = np.zeros(count, np.int64)
        times = _NO_TIMES
        if time is not None:
            times = np.zeros((count, 2), np.int64), np.full(count, np.nan)
        self._cells, self.plain, self.all_plain = self._scan(self._spans, paths, time, times)
        if time is not None:
            self.times = self._seconds(*times, DATE_STYLES[settings.dates])

    def where(self, kept: Flags) -> Self:
        """The same without the other rows."""
        if kept.all():
            return self
        rows, other = np.flatnonzero(kept), copy.copy(self)
        other._spans, other._keys = self._spans.take(rows, axis=0), self._keys.take(rows, axis=0)
        other._cells = Cells._make(part.take(rows, axis=0) for part in self._cells)
        other.offsets, other.indexes = self.offsets[rows], self.indexes[rows]
        other.times, other.plain = self.times[rows], self.plain[rows]
        return other

    def cells(self, paths: tuple[str, ...]) -> Cells:
        if paths is self._prefetched:
            return columns.fill_keys(self._cells, paths, self._key_buffer, self._keys)
        return self.cells_in(paths, slice(None))

    def cells_in(self, paths: tuple[str, ...], part: slice) -> Cells:
        if paths == self._prefetched:
            cells = self._cells.part(part)
        else:
            cells = self._scan(self._spans[part], paths, None, _NO_TIMES)[0]
        return columns.fill_keys(cells, paths, self._key_buffer, self._keys[part])

    def originals(self, rows: Sequence[int]) -> list[Any]:
        return strict_each(list(self.maps(np.asarray(rows, np.int64))))

    def maps(self, rows: Ints) -> Iterator[dict[str, Any]]:
        """Some events as the library reads them."""
        data = self._buffer.data
        return (read_map(data[start:end]) for start, end in self._spans[rows].tolist())

    def key(self, row: int) -> str | None:
        return columns.key_at(self._key_buffer, self._keys[row])

    def _scan(
        self, spans: Ints, paths: tuple[str, ...], time: str | None, times: tuple[Ints, Floats]
    ) -> tuple[Cells, Flags, bool]:
        cells, plain = columns.empty_cells(len(spans), len(paths)), np.empty(len(spans), np.bool_)
        table, slots, slot_count = plan(paths, time)
        texts, numbers = times
        all_plain = scan_maps(
            self._buffer, spans, table, slots, slot_count, plain, texts, numbers, *cells
        )
        return cells, plain, all_plain

    def _seconds(self, texts: Ints, numbers: Floats, style: int) -> Floats:
        written = columns.times_from_texts(self._buffer, texts, style)
        return np.where(np.isnan(numbers), written, columns.times_from_numbers(numbers, style))
