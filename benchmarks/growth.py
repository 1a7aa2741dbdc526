"""What ten times the events, fields or entities cost a `Detector`, in time and in memory."""

import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from itertools import cycle, repeat
from typing import NamedTuple

import numpy as np

from benchmarks.race import Plan, race, split, timed
from benchmarks.table import ABOUT_TEN, LEVEL, TENTH, Row
from benchmarks.workloads import PLAIN, WARM, as_array
from stream_iforest import Detector

BATCH = 10_000
EVENTS, ENTITIES = 300_000, 1_000_000  # the larger of each pair
MOST_ENTITY_FIELDS = 30  # a million baselines of 300 fields would take gigabytes

row = partial(Row, "`Detector`, arrays")
ten_times = partial(row, unit="times", limit=ABOUT_TEN)


class Stream(NamedTuple):
    pool: list[np.ndarray]  # batches, which repeat
    batches: int
    keyed: bool  # so that each event is of a new entity

    def run(self) -> tuple[Detector, float]:
        """The warm-up does not count, in seconds or memory: it would flatter a longer stream."""
        detector, seconds = Detector(entity="x0") if self.keyed else Detector(), 0.0
        for number, events in zip(range(-WARM // BATCH, self.batches), cycle(self.pool)):
            if self.keyed:
                keys = number * BATCH + np.arange(BATCH)
                events = np.column_stack([keys % 1000 if number < 0 else keys, events])
            if number == 0:
                seconds = 0.0
                tracemalloc.reset_peak()
            start = time.process_time()
            detector.process(events)
            seconds += time.process_time() - start
        return detector, seconds

    def seconds(self) -> float:
        return self.run()[1]

    def megabytes(self) -> tuple[Detector, float]:
        """The most that it held at once."""
        tracemalloc.start()
        try:
            return self.run()[0], tracemalloc.get_traced_memory()[1] / 2**20
        finally:
            tracemalloc.stop()


def rows(plan: Plan) -> Iterator[Row]:
    pools = {
        fields: split(as_array(PLAIN.table(fields, WARM + 5 * BATCH, plan.seed)), BATCH)
        for fields in plan.widths
    }
    yield from _events(plan, pools)
    yield from _entities(plan, {n: pool for n, pool in pools.items() if n <= MOST_ENTITY_FIELDS})


def _events(plan: Plan, pools: dict[int, list[np.ndarray]]) -> Iterator[Row]:
    streams, seconds = _race(plan, pools, EVENTS, keyed=False)
    for fields in pools:
        yield ten_times(
            "10 times the events", BATCH, fields, seconds[fields, 10] / seconds[fields, 1]
        )
        (_, few), (_, many) = (streams[fields, times].megabytes() for times in (1, 10))
        yield row("10 times the events, memory", BATCH, fields, many, {TENTH: few}, "MB", LEVEL)
        if fields // 10 in pools:
            growth = seconds[fields, 10] / seconds[fields // 10, 10]
            yield ten_times("10 times the fields", BATCH, fields, growth)


def _entities(plan: Plan, pools: dict[int, list[np.ndarray]]) -> Iterator[Row]:
    streams, seconds = _race(plan, pools, ENTITIES, keyed=True)
    for fields in pools:
        yield ten_times(
            "10 times the entities", BATCH, fields, seconds[fields, 10] / seconds[fields, 1]
        )
        (_, few), (detector, many) = (streams[fields, times].megabytes() for times in (1, 10))
        name = f"{detector.status.entities:,} entities"
        yield row(f"{name}, memory", BATCH, fields, many, {TENTH: few}, "MB", factor=0.1)
        saved = timed(lambda it: it.from_bytes(it.to_bytes()), repeat(detector), 1)
        yield row(f"{name}, a save and restore", "", fields, race({name: saved}, 2)[name])


def _race(
    plan: Plan, pools: dict[int, list[np.ndarray]], count: int, *, keyed: bool
) -> tuple[dict[tuple[int, int], Stream], dict[tuple[int, int], float]]:
    """Streams of `count` events and of a tenth, by fields and tenths; and the seconds of each."""
    tenth = plan.count(count // 10 // BATCH)
    streams = {
        (fields, times): Stream(pool, times * tenth, keyed)
        for fields, pool in pools.items()
        for times in (1, 10)
    }
    return streams, race({key: stream.seconds for key, stream in streams.items()}, 2)
