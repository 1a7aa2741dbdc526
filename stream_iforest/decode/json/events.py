"""Events that are spans of regular JSON in one buffer."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stream_iforest.decode.columns import fill_keys, key_at, times_from_texts
from stream_iforest.decode.json.framing import Part, json_parts
from stream_iforest.decode.json.mending import Mending, raw_value
from stream_iforest.decode.json.scan import scan
from stream_iforest.decode.objects import from_json
from stream_iforest.decode.scalars.times import DATE_STYLES
from stream_iforest.records import Bytes, Cells, Events, Ints, Messages
from stream_iforest.settings.input import InputSettings


class JsonEvents(Events):
    def __init__(
        self,
        messages: Messages,
        buffer: Bytes,
        spans: Ints,
        settings: InputSettings,
        paths: tuple[str, ...],
        parts_of: Callable[[int], list[Part]] | None = None,
    ) -> None:
        """`spans` has each message's JSON, and `parts_of(row)` the events of an irregular one."""
        self._messages, self._buffer, self._paths = messages, buffer, paths
        self._time, self._keys = settings.time, messages.keys
        self._scan = scan(buffer, spans, paths, settings.time, unwrap=True)
        self.offsets, self.indexes = messages.offsets, np.zeros(len(spans), np.int64)
        self.times = messages.times
        if np.count_nonzero(self._scan.verdicts):
            self._mend(parts_of)
        if settings.time is not None:
            style = DATE_STYLES[settings.dates]
            self.times = times_from_texts(self._buffer, self._scan.spans, style, _unescaped)

    def cells(self, paths: tuple[str, ...]) -> Cells:
        found = self._scan
        if paths != self._paths:
            found = scan(self._buffer, found.spans[:, :2].copy(), paths, unwrap=False)
        return fill_keys(found.cells, paths, self._messages.buffer, self._keys)

    def originals(self, rows: Sequence[int]) -> list[Any]:
        buffer, spans = self.texts(rows)
        return [from_json(buffer.data[start:end]) for start, end in spans.tolist()]

    def texts(self, rows: Sequence[int] | Ints) -> tuple[Bytes, Ints]:
        """A buffer, and the spans of some events in it."""
        return self._buffer, self._scan.spans[np.asarray(rows, np.int64), :2]

    def key(self, row: int) -> str | None:
        return key_at(self._messages.buffer, self._keys[row])

    def _mend(self, parts_of: Callable[[int], list[Part]] | None) -> None:
        """Drop the messages that hold no event, and put in the events of the irregular ones."""
        messages = self._messages
        scan_more = functools.partial(scan, paths=self._paths, time=self._time, unwrap=True)
        mending = Mending(messages, self._buffer, self._scan, scan_more)
        if parts_of is None:
            mending.split()
        rows, self.indexes, self._scan = mending.events(
            parts_of or (lambda row: json_parts(raw_value(messages, row)))
        )
        self._buffer, self.refusals, self.skipped = (
            mending.buffer,
            mending.refusals,
            mending.skipped,
        )
        self.offsets, self.times = self.offsets[rows], self.times[rows]
        self._keys = self._keys.take(rows, axis=0)


def _unescaped(text: bytes) -> Any:
    return from_json(b'"' + text + b'"')
