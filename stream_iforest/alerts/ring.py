"""The measures of a partition's recent events: each sample of a series, or else every n-th event.

Its size and n change only at checkpoints, so it holds the same in any batches.
"""

import math
from bisect import bisect_right
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, structs

from stream_iforest.frame import Frame
from stream_iforest.kernel import no_alloc
from stream_iforest.records import MISSING, UNUSABLE, Bytes, Codes, Events, Floats, Ints
from stream_iforest.summaries import PAST_POINTS
from stream_iforest.transforms import Transforms

ABSENT = 0  # the code of a value that is missing
_MOST_CELLS, _MOST_SERIES_CELLS = 1 << 16, 1 << 18
_SECONDS = 1200  # that it should span, if it cannot hold every event
# Primes, as sources often take turns.
_STRIDES = 1, 3, 7, 13, 23, 47, 97, 199, 401, 809, 1601, 3203, 6421, 12_809, 25_601, 51_203


class Run(Struct, gc=False):
    """A run of scored events. `settled` has the clock's time for each event of their batch."""

    events: Events
    rows: range
    settled: Floats
    frame: Frame
    transforms: Transforms
    done: int = 0  # how many have been offered to the ring


class Ring(Struct):
    fields: list[str]  # as the transforms had them, and their `group_paths`
    groups: list[str]
    names: list[str]  # the paths that are categories, or tell groups apart
    coded: Ints  # their columns among the cells
    values: Floats  # (rows, 1 + measures): the time, or without one the offset; then the measures
    codes: Codes  # (rows, coded)
    written: int = 0
    stride: int = 1
    skip: int = 0  # events before the next one that is kept

    @classmethod
    def of(cls, transforms: Transforms) -> Self:
        numbers = {each.field for each in transforms.measures if not each.over}
        categories = [path for path in transforms.fields if path not in numbers]
        names = list(
            dict.fromkeys([*categories, *transforms.entity_paths, *transforms.group_paths])
        )
        coded = np.array([transforms.paths.index(path) for path in names], np.int64)
        values = np.full((PAST_POINTS, 1 + len(transforms.measures)), np.nan)
        codes = np.zeros((PAST_POINTS, len(names)), np.uint64)
        return cls([*transforms.fields], [*transforms.group_paths], names, coded, values, codes)

    def fits(self, transforms: Transforms) -> bool:
        has_measures = self.values.shape[1] == 1 + len(transforms.measures)
        return has_measures and (self.fields, self.groups) == (
            transforms.fields,
            transforms.group_paths,
        )

    def plan(self, entities: int, events: int, step: float, *, is_series: bool) -> None:
        """Adapt to so many entities, and to so many `events` that come `step` seconds apart."""
        cells = _MOST_SERIES_CELLS if is_series else _MOST_CELLS
        most = cells // (self.values.shape[1] + self.codes.shape[1])
        rows = min(PAST_POINTS << max(entities - 1, 0).bit_length(), most)
        if (more := rows - len(self.values)) > 0:
            oldest = self.written % len(self.values)
            values, codes = (np.roll(each, -oldest, axis=0) for each in (self.values, self.codes))
            self.values = np.pad(values, [(0, more), (0, 0)], constant_values=np.nan)
            self.codes, self.written = np.pad(codes, [(0, more), (0, 0)]), len(values)
        spanned = min(events, _SECONDS / step if step > 0 else math.inf)
        wanted = 1 if is_series else max(spanned / len(self.values), 1)
        self.stride = _STRIDES[bisect_right(_STRIDES, wanted) - 1]
        self.skip = min(self.skip, self.stride)

    def offer(self, run: Run, stop: int) -> None:
        """Take in the run's events before its `stop`-th."""
        if (first := run.done + self.skip) < stop:
            events, frame = run.events, run.frame
            self.written = _write(
                self.values, self.codes, self.written, self.coded,
                frame.values, frame.cells.codes, frame.cells.kinds,
                events.times, events.offsets, run.settled,
                run.rows.start, first, stop, self.stride,
            )  # fmt: skip
            first = stop + (first - stop) % self.stride
        run.done, self.skip = stop, first - stop

    def row_of(self, run: Run) -> "Rows":
        """The last event that was offered, as the ring would hold it."""
        one = Ring([], [], [], self.coded, self.values[:1].copy(), self.codes[:1].copy())
        one.offer(structs.replace(run, done=run.done - 1), run.done)
        return Rows(one.values, one.codes)

    def place(self, path: str) -> int | None:
        """Of a path among the codes."""
        return self.names.index(path) if path in self.names else None

    def select(self, where: dict[int, int], until: float) -> "Rows":
        """The latest rows with these codes, in the order of their times."""
        chosen = self.values[:, 0] <= until
        for place, code in where.items():
            chosen &= self.codes[:, place] == np.uint64(code)
        rows = chosen.nonzero()[0]
        rows = rows[self.values[:, 0].take(rows).argsort(kind="stable")[-PAST_POINTS:]]
        return Rows(self.values.take(rows, 0), self.codes.take(rows, 0))


class Rows(NamedTuple):
    values: Floats
    codes: Codes


@no_alloc
def _write(
    values: Floats, codes: Codes, written: int, coded: Ints,
    measures: Floats, cell_codes: Codes, kinds: Bytes,
    times: Floats, offsets: Ints, settled: Floats,
    start: int, first: int, stop: int, stride: int,
) -> int:  # fmt: skip
    for i in range(first, stop, stride):
        row, event = written % len(values), start + i
        values[row, 0] = times[event] if settled[event] >= 0 else offsets[event]
        for j in range(1, values.shape[1]):
            values[row, j] = measures[i, j - 1]
        for j, column in enumerate(coded):
            lacks = kinds[i, column] == MISSING or kinds[i, column] == UNUSABLE
            codes[row, j] = np.uint64(ABSENT) if lacks else cell_codes[i, column]
        written += 1
    return written
