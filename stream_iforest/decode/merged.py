"""Events that were read in several ways, such as most by a kernel and the rest by a library."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_iforest.records import Cells, Events, Flags, Ints, Messages


def some(messages: Messages, rows: Ints) -> Messages:
    values, keys = messages.values.take(rows, axis=0), messages.keys.take(rows, axis=0)
    return Messages(messages.buffer, values, keys, messages.offsets[rows], messages.times[rows])


def merged(quick: Sequence[tuple[Events, Flags]], rest: Events) -> Events:
    """The flagged rows of each of `quick`, and all of `rest` with its refusals, by offset."""
    parts = [part for part in [*quick, (rest, np.ones(len(rest), np.bool_))] if part[1].any()]
    if not parts:
        return rest
    events = parts[0][0] if len(parts) == 1 and parts[0][1].all() else _Merged(parts)
    events.refusals, events.skipped = rest.refusals, rest.skipped
    return events


class _Merged(Events):
    def __init__(self, parts: list[tuple[Events, Flags]]) -> None:
        self._parts = [events for events, _ in parts]
        self._firsts = np.cumsum([0, *map(len, self._parts)])
        self._order = np.flatnonzero(np.concatenate([kept for _, kept in parts]))
        offsets = self._joined([events.offsets for events in self._parts])
        self._order = self._order[np.argsort(offsets, kind="stable")]
        self.offsets = np.sort(offsets)
        self.indexes = self._joined([events.indexes for events in self._parts])
        self.times = self._joined([events.times for events in self._parts])

    def cells(self, paths: tuple[str, ...]) -> Cells:
        cells = [events.cells(paths) for events in self._parts]
        return Cells._make(map(self._joined, zip(*cells, strict=True)))

    def originals(self, rows: Sequence[int]) -> list[Any]:
        parts, places = self._places(rows)
        found = [iter(each.originals(places[parts == at])) for at, each in enumerate(self._parts)]
        return [next(found[part]) for part in parts.tolist()]

    def key(self, row: int) -> str | None:
        parts, places = self._places([row])
        return self._parts[int(parts[0])].key(places.item())

    def _places(self, rows: Sequence[int]) -> tuple[Any, Any]:
        """Which part has each row, and where."""
        places = self._order[np.asarray(rows, np.int64)]
        parts = self._firsts.searchsorted(places, "right") - 1
        return parts, places - self._firsts[parts]

    def _joined(self, columns: Sequence[Any]) -> Any:
        return np.concatenate(columns).take(self._order, axis=0)
