"""Events that are plain msgpack maps in one buffer."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from stream_iforest.decode import columns
from stream_iforest.decode.json.scan import plan
from stream_iforest.decode.msgpack.scan import room_for, scan_maps
from stream_iforest.decode.objects import strict_each
from stream_iforest.decode.scalars.times import DATE_STYLES
from stream_iforest.records import Cells, Events, Floats, Ints, Messages
from stream_iforest.settings.input import InputSettings

read_map = msgspec.msgpack.Decoder(dict[str, Any], ext_hook=lambda code, data: bytes(data)).decode
_UNTIMED = np.empty((0, 2), np.int64), np.empty(0)


class Maps(Events):
    """One row for each message. A row means nothing unless it is `plain`."""

    def __init__(self, messages: Messages, settings: InputSettings, paths: tuple[str, ...]) -> None:
        """The messages' buffer must be read-only, and their spans contiguous."""
        count, time = len(messages.offsets), settings.time
        self._messages, self._paths, self.plain = messages, paths, np.empty(count, np.bool_)
        self.offsets, self.times = messages.offsets, messages.times
        self.indexes = np.zeros(count, np.int64)
        if time is None:
            self._cells, self.all_plain = self._scan(paths, None, *_UNTIMED)
        else:
            texts, numbers = np.zeros((count, 2), np.int64), np.full(count, np.nan)
            self._cells, self.all_plain = self._scan(paths, time, texts, numbers)
            self.times = self._times(texts, numbers, DATE_STYLES[settings.dates])

    def cells(self, paths: tuple[str, ...]) -> Cells:
        same = paths is self._paths or paths == self._paths
        cells = self._cells if same else self._scan(paths, None, *_UNTIMED)[0]
        return columns.fill_keys(cells, paths, self._messages.buffer, self._messages.keys)

    def originals(self, rows: Sequence[int]) -> list[Any]:
        return strict_each(list(self.maps(np.asarray(rows, np.int64))))

    def maps(self, rows: Ints) -> Iterator[dict[str, Any]]:
        """Some events as the library reads them."""
        data, spans = self._messages.buffer.data, self._messages.values[rows].tolist()
        return (read_map(data[start:end]) for start, end in spans)

    def key(self, row: int) -> str | None:
        return columns.key_at(self._messages.buffer, self._messages.keys[row])

    def _scan(
        self, paths: tuple[str, ...], time: str | None, texts: Ints, numbers: Floats
    ) -> tuple[Cells, bool]:
        messages, cells = self._messages, columns.empty_cells(len(self.plain), len(paths))
        table, slots = plan(paths, time)
        return cells, scan_maps(
            messages.buffer, messages.values, table, slots, room_for(slots),
            self.plain, texts, numbers, *cells,
        )  # fmt: skip

    def _times(self, texts: Ints, numbers: Floats, style: int) -> Floats:
        written = columns.times_from_texts(self._messages.buffer, texts, style)
        return np.where(np.isnan(numbers), written, columns.times_from_numbers(numbers, style))
