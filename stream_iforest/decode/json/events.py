"""Events that are spans of regular JSON in one buffer."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.columns import (
    fill_from_texts,
    key_at,
    packed,
    read_only,
    times_from_texts,
)
from stream_iforest.decode.json import scan as json_scan
from stream_iforest.decode.json.connect import with_decimals
from stream_iforest.decode.json.framing import Broken, Part, json_parts
from stream_iforest.decode.json.scan import DECIMALS, EVENT, IRREGULAR, SKIPPED, Scan, scan
from stream_iforest.decode.objects import from_json
from stream_iforest.decode.scalars.times import DATE_STYLES
from stream_iforest.paths import KAFKA_KEY
from stream_iforest.records import Bytes, Cells, Events, Ints, Messages, Refusal
from stream_iforest.settings.input import InputSettings

_REFUSALS = {
    json_scan.IRREGULAR: limits.NOT_AN_EVENT,  # an array inside an array
    json_scan.DECIMALS: limits.NOT_AN_EVENT,  # a Connect envelope inside another
    json_scan.NOT_AN_EVENT: limits.NOT_AN_EVENT,
    json_scan.TOO_LARGE: limits.TOO_LARGE,
    json_scan.TOO_DEEP: limits.TOO_DEEP,
    json_scan.TOO_WIDE: limits.TOO_WIDE,
}


def raw_value(messages: Messages, row: int) -> bytes:
    start, end = messages.values[row].tolist()
    return messages.buffer[start : min(end, start + limits.MESSAGE_BYTES)].tobytes()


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
            self._mend(parts_of or (lambda row: json_parts(raw_value(messages, row))))
        if settings.time is not None:
            style = DATE_STYLES[settings.dates]
            self.times = times_from_texts(self._buffer, self._scan.spans, style, self._time_texts)

    def cells(self, paths: tuple[str, ...]) -> Cells:
        found = self._scan
        if paths != self._paths:
            found = scan(self._buffer, found.spans[:, :2].copy(), paths, unwrap=False)
        cells = found.cells
        if KAFKA_KEY in paths:
            keys = np.ascontiguousarray(self._keys)
            fill_from_texts(read_only(self._messages.buffer), keys, paths.index(KAFKA_KEY), *cells)
        return cells

    def originals(self, rows: Sequence[int]) -> list[Any]:
        text = self._buffer.data
        spans = self._scan.spans.take(np.asarray(rows, np.int64), axis=0).tolist()
        return [from_json(text[start:end]) for start, end, _, _ in spans]

    def key(self, row: int) -> str | None:
        return key_at(self._messages.buffer, self._keys[row])

    def _time_texts(self, rows: list[int]) -> list[str]:
        text, spans = self._buffer.data, self._scan.spans[rows, 2:].tolist()
        return [from_json(b'"' + text[start:end] + b'"') for start, end in spans]

    def _mend(self, parts_of: Callable[[int], list[Part]]) -> None:
        """Drop the messages that hold no event, and put in the events of the irregular ones."""
        verdicts = self._scan.verdicts
        self._refused: list[Refusal] = []
        self.skipped = int(np.count_nonzero(verdicts == SKIPPED))
        places, texts = [], []
        for row in np.flatnonzero(verdicts > SKIPPED).tolist():
            for index, part in enumerate(self._parts(row, parts_of)):
                if isinstance(part, Broken):
                    self._refuse(row, index, part)
                else:
                    places.append((row, index))
                    texts.append(part)
        rows = chosen = np.flatnonzero(verdicts == EVENT)
        if texts:
            rows, chosen = self._add(np.array(places), texts)
        self._scan = Scan._make(column.take(chosen, axis=0) for column in self._scan)
        self.offsets, self.indexes = self.offsets[rows], self.indexes[chosen]
        self.times, self._keys = self.times[rows], self._keys.take(rows, axis=0)
        self.refusals = sorted(self._refused)

    def _parts(self, row: int, parts_of: Callable[[int], list[Part]]) -> list[Part]:
        verdict = self._scan.verdicts.item(row)
        try:
            if verdict == DECIMALS:
                return [with_decimals(self._buffer[slice(*self._scan.spans[row, :2])].tobytes())]
            if verdict == IRREGULAR:
                parts = parts_of(row)
                self.skipped += not parts
                return parts
            cause, reason = _REFUSALS[verdict]
        except limits.Unreadable as error:
            cause, reason = error.cause, error.reason
        return [Broken(cause, reason, raw_value(self._messages, row))]

    def _add(self, places: Ints, texts: list[bytes]) -> tuple[Ints, Ints]:
        """Scan mended parts. Returns each event's message, and its row in the longer scan."""
        buffer, spans = packed(texts)
        more = scan(buffer, spans, self._paths, self._time, unwrap=True)
        if len(decimals := np.flatnonzero(more.verdicts == DECIMALS)):
            for part in decimals:
                texts[part] = with_decimals(buffer[slice(*more.spans[part, :2])].tobytes())
            buffer, spans = packed(texts)
            more = scan(buffer, spans, self._paths, self._time, unwrap=True)
        self.skipped += int(np.count_nonzero(more.verdicts == SKIPPED))
        for part in np.flatnonzero(more.verdicts > SKIPPED):
            row, index = places[part].tolist()
            self._refuse(row, index, Broken(*_REFUSALS[more.verdicts[part]], texts[part]))
        more.spans[:] += len(self._buffer)
        rows = np.concatenate([np.arange(len(self.indexes)), places[:, 0]])
        self._buffer = read_only(np.concatenate([self._buffer, buffer]))
        self._scan = Scan._make(
            np.concatenate([self._scan[at], more[at]]) for at in range(len(more))
        )
        self.indexes = np.concatenate([self.indexes, places[:, 1]])
        chosen = np.flatnonzero(self._scan.verdicts == EVENT)
        chosen = chosen[np.argsort(rows[chosen], kind="stable")]
        return rows[chosen], chosen

    def _refuse(self, row: int, index: int, part: Broken) -> None:
        offset = self._messages.offsets.item(row)
        self._refused.append(Refusal(offset, index, part.cause, part.reason, part.raw))
