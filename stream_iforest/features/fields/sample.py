"""A stretch of whole events, kept until there are enough to decide what their fields are."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field

from stream_iforest.decode import as_events
from stream_iforest.decode.columns import empty_cells
from stream_iforest.features.keys import keys_of
from stream_iforest.paths import KAFKA_KEY, leaves
from stream_iforest.records import Cells, Codes, Events, Floats
from stream_iforest.settings.input import InputSettings

_LONGEST_TEXT = 1000
_KEY = f"${KAFKA_KEY}"  # the Kafka key, stored as one more field


class Sample(Struct):
    events: list[bytes] = field(default_factory=list)  # JSON, which holds integers of any length
    times: list[float] = field(default_factory=list)
    clock: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.events)

    def head(self, count: int) -> "Sample":
        return Sample(self.events[:count], self.times[:count], self.clock[:count])

    def add(self, events: Events, rows: Sequence[int], now: Floats) -> None:
        for row, event in zip(rows, events.originals(rows), strict=True):
            values = leaves(event)
            if str in map(type, values.values()):
                values |= {
                    path: value[:_LONGEST_TEXT]
                    for path, value in values.items()
                    if type(value) is str and len(value) > _LONGEST_TEXT
                }
            values[_KEY] = events.key(row)
            self.events.append(msgspec.json.encode(values))
            self.times.append(float(events.times[row]))
            self.clock.append(float(now[row]))


class SampledEvents(Events):
    """A sample, to be read like any events. Each original is a flat map from path to value."""

    def __init__(self, sample: Sample) -> None:
        self._flat: list[dict[str, Any]] = [msgspec.json.decode(event) for event in sample.events]
        self._events = as_events(self._flat, InputSettings())
        self.offsets, self.indexes = self._events.offsets, self._events.indexes
        self.times, self.now = np.array(sample.times), np.array(sample.clock)
        self._read: dict[str, Cells] = {}  # each path's column, as a scan costs as much for one

    @cached_property
    def seen(self) -> Counter[str]:
        """How many of the events have each path."""
        seen = Counter(chain.from_iterable(self._flat))
        del seen[_KEY]
        return seen

    @property
    def paths(self) -> list[str]:
        return sorted(self.seen)

    def cells(self, paths: tuple[str, ...]) -> Cells:
        if unread := [path for path in paths if path not in self._read]:
            found = self._events.cells(
                tuple(_KEY if path == KAFKA_KEY else path for path in unread)
            )
            for column, path in enumerate(unread):
                self._read[path] = Cells._make(plane[:, column] for plane in found)
        cells = empty_cells(len(self), len(paths))
        for column, path in enumerate(paths):
            known = self._read[path]
            cells.values[:, column], cells.codes[:, column], cells.kinds[:, column] = known
        return cells

    def keys(self, paths: list[str]) -> Codes:
        """One key for each event, from its values at `paths`."""
        return keys_of(self.cells(tuple(paths)), range(len(paths)))

    def originals(self, rows: Sequence[int]) -> list[Any]:
        return [self._flat[row] for row in rows]

    def column(self, path: str) -> list[Any]:
        key = _KEY if path == KAFKA_KEY else path
        return [event.get(key) for event in self._flat]
