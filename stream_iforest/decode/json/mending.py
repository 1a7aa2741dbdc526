"""The events of a batch in which some message is not one regular event."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.columns import packed, read_only
from stream_iforest.decode.json.connect import with_decimals
from stream_iforest.decode.json.framing import Broken, Part
from stream_iforest.decode.json.scan import (
    DECIMALS,
    EVENT,
    IRREGULAR,
    NOT_AN_EVENT,
    SKIPPED,
    TOO_DEEP,
    TOO_LARGE,
    TOO_WIDE,
    Scan,
)
from stream_iforest.decode.json.split import split
from stream_iforest.records import Bytes, Flags, Ints, Messages, Refusal

_REFUSALS = {
    IRREGULAR: limits.NOT_AN_EVENT,  # an array inside an array
    DECIMALS: limits.NOT_AN_EVENT,  # a Connect envelope inside another
    NOT_AN_EVENT: limits.NOT_AN_EVENT,
    TOO_LARGE: limits.TOO_LARGE,
    TOO_DEEP: limits.TOO_DEEP,
    TOO_WIDE: limits.TOO_WIDE,
}


def raw_value(messages: Messages, row: int) -> bytes:
    start, end = messages.values[row].tolist()
    return messages.buffer[start : min(end, start + limits.MESSAGE_BYTES)].tobytes()


class Placed(NamedTuple):
    """Scanned values, with the message that each is from and its place there."""

    rows: Ints
    indexes: Ints
    scan: Scan

    def take(self, chosen: Ints) -> "Placed":
        scan = Scan._make(column.take(chosen, axis=0) for column in self.scan)
        return Placed(self.rows[chosen], self.indexes[chosen], scan)

    def where(self, kept: Flags) -> "Placed":
        return self if kept.all() else self.take(np.flatnonzero(kept))


class Mending:
    """Three ways to an event, each slower than the last: as scanned, split, and through Python."""

    def __init__(
        self, messages: Messages, buffer: Bytes, first: Scan, scan: Callable[[Bytes, Ints], Scan]
    ) -> None:
        self.buffer, self.skipped = buffer, 0
        self.refusals: list[Refusal] = []
        self._messages, self._first, self._scan = messages, first, scan
        self._found: list[Placed] = []
        self._unread = first.verdicts > SKIPPED
        self._keep(Placed(np.arange(len(messages)), np.zeros(len(messages), np.int64), first))

    def events(self, parts_of: Callable[[int], list[Part]]) -> Placed:
        """All events, in order. `parts_of(row)` reads an irregular message."""
        self._read_in_python(parts_of)
        self.refusals.sort()
        filled = [placed for placed in self._found if len(placed.rows)] or self._found[:1]
        if len(filled) == 1:
            return filled[0]
        rows, indexes, scans = zip(*filled, strict=True)
        scan = Scan._make(map(np.concatenate, zip(*scans, strict=True)))
        joined = Placed(np.concatenate(rows), np.concatenate(indexes), scan)
        return joined.take(np.argsort(joined.rows, kind="stable"))

    def split(self) -> None:
        """Read the irregular messages that are only several regular events."""
        irregular = np.flatnonzero(self._first.verdicts == IRREGULAR)
        items = split(self.buffer, self._first.spans[:, :2].take(irregular, axis=0))
        rows, scan = irregular[items[:, 2]], self._scan(self.buffer, items[:, :2].copy())
        self._unread[rows] = False
        self._unread[rows[scan.verdicts > SKIPPED]] = True
        self._keep(Placed(rows, items[:, 3].copy(), scan).where(~self._unread[rows]))

    def _read_in_python(self, parts_of: Callable[[int], list[Part]]) -> None:
        places, texts = [], []
        for row in np.flatnonzero(self._unread).tolist():
            for index, part in enumerate(self._parts(row, parts_of)):
                if isinstance(part, Broken):
                    self._refuse(row, index, part)
                else:
                    places.append((row, index))
                    texts.append(part)
        if not texts:
            return
        buffer, scan = self._scan_texts(texts)
        for at in np.flatnonzero(scan.verdicts > SKIPPED):
            self._refuse(*places[at], Broken(*_REFUSALS[scan.verdicts[at]], texts[at]))
        scan.spans[:] += len(self.buffer)
        self.buffer = read_only(np.concatenate([self.buffer, buffer]))
        rows, indexes = np.array(places).T.copy()
        self._keep(Placed(rows, indexes, scan))

    def _parts(self, row: int, parts_of: Callable[[int], list[Part]]) -> list[Part]:
        verdict = self._first.verdicts.item(row)
        try:
            if verdict == DECIMALS:
                return [with_decimals(self.buffer[slice(*self._first.spans[row, :2])].tobytes())]
            if verdict == IRREGULAR:
                parts = parts_of(row)
                self.skipped += not parts
                return parts
            cause, reason = _REFUSALS[verdict]
        except limits.Unreadable as error:
            cause, reason = error.cause, error.reason
        return [Broken(cause, reason, raw_value(self._messages, row))]

    def _scan_texts(self, texts: list[bytes]) -> tuple[Bytes, Scan]:
        buffer, spans = packed(texts)
        scan = self._scan(buffer, spans)
        if len(decimals := np.flatnonzero(scan.verdicts == DECIMALS)):
            for at in decimals:
                texts[at] = with_decimals(buffer[slice(*scan.spans[at, :2])].tobytes())
            buffer, spans = packed(texts)
            scan = self._scan(buffer, spans)
        return buffer, scan

    def _keep(self, placed: Placed) -> None:
        self.skipped += int(np.count_nonzero(placed.scan.verdicts == SKIPPED))
        self._found.append(placed.where(placed.scan.verdicts == EVENT))

    def _refuse(self, row: int, index: int, part: Broken) -> None:
        offset = self._messages.offsets.item(row)
        self.refusals.append(Refusal(offset, index, part.cause, part.reason, part.raw))
