"""One batch of events from parts that were decoded separately."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stream_iforest.decode.columns import empty_cells
from stream_iforest.records import Cells, Events, Ints, Messages


def take_messages(messages: Messages, rows: Ints) -> Messages:
    values, keys = messages.values.take(rows, axis=0), messages.keys.take(rows, axis=0)
    offsets, times = messages.offsets[rows], messages.times[rows]
    ids = None if messages.schema_ids is None else messages.schema_ids[rows]
    return Messages(messages.buffer, values, keys, offsets, times, ids)


def merged(parts: Sequence[Events]) -> Events:
    """The events and refusals of all parts, by offset. No two parts share a message."""
    filled = [part for part in parts if len(part) or part.refusals or part.skipped] or parts[:1]
    return filled[0] if len(filled) == 1 else Merged(filled, filled.__getitem__)


class Merged(Events):
    def __init__(self, parts: Iterable[Events], part_at: Callable[[int], Events]) -> None:
        """Keeps none of `parts`. `part_at(number)` gives one again, and may decode it anew."""
        self._part_at = part_at
        offsets, indexes, times, refusals, skipped = zip(
            *(
                (part.offsets, part.indexes, part.times, part.refusals, part.skipped)
                for part in parts
            ),
            strict=True,
        )
        self._firsts = np.cumsum([0, *map(len, offsets)])
        self._order = np.argsort(np.concatenate(offsets), kind="stable")
        self.offsets, self.indexes, self.times = (
            np.concatenate(column)[self._order] for column in (offsets, indexes, times)
        )
        self.refusals = sorted(refusal for some in refusals for refusal in some)
        self.skipped = sum(skipped)

    def cells(self, paths: tuple[str, ...]) -> Cells:
        return self.cells_in(paths, slice(None))

    def cells_in(self, paths: tuple[str, ...], part: slice) -> Cells:
        groups = self._by_part(self._order[part])
        cells = empty_cells(len(self._order[part]), len(paths))
        for number, places, rows in groups:
            found = self._part_at(number).cells_in(paths, slice(rows[0], rows[-1] + 1))
            cells.values[places], cells.codes[places], cells.kinds[places] = found
        return cells

    def originals(self, rows: Sequence[int]) -> list[Any]:
        found: dict[int, Any] = {}
        for number, places, inner in self._by_part(self._order[np.asarray(rows, np.int64)]):
            events = self._part_at(number).originals(inner.tolist())
            found.update(zip(places.tolist(), events, strict=True))
        return [found[place] for place in range(len(rows))]

    def key(self, row: int) -> str | None:
        position = self._order[row]
        number = int(self._firsts.searchsorted(position, "right")) - 1
        return self._part_at(number).key(int(position - self._firsts[number]))

    def _by_part(self, positions: Ints) -> list[tuple[int, Ints, Ints]]:
        """For each part with some of `positions`: its number, which those are, and their rows."""
        numbers = self._firsts.searchsorted(positions, "right") - 1
        places = {each: np.flatnonzero(numbers == each) for each in np.unique(numbers).tolist()}
        return [(each, at, positions[at] - self._firsts[each]) for each, at in places.items()]
