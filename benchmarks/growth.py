"""What ten times the events, fields or entities cost a `Detector`, in time and in memory."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice, repeat

import numpy as np

from benchmarks.race import Plan, race, split, timed
from benchmarks.table import ABOUT_TEN, LEVEL, Row
from benchmarks.workloads import PLAIN, WARM, as_array
from stream_iforest import Detector

BATCH = 10_000
EVENTS, ENTITIES = 300_000, 1_000_000  # the larger of each pair
MOST_ENTITY_FIELDS = 30  # a million baselines of 300 fields would take gigabytes

Job = Callable[[], tuple[Detector, float]]  # runs, and gives the CPU seconds that count

row = partial(Row, "`Detector`, arrays")


def rows(plan: Plan) -> Iterator[Row]:
    pools = {fields: _pool(plan, fields) for fields in plan.widths}
    tenth = plan.count(EVENTS // 10 // BATCH)
    jobs = {
        (fields, times): partial(_stream, pool, times * tenth)
        for fields, pool in pools.items()
        for times in (1, 10)
    }
    seconds = _seconds(plan, jobs)
    for fields in pools:
        growth = seconds[fields, 10] / seconds[fields, 1]
        yield row("10 times the events", BATCH, fields, growth, unit="times", limit=ABOUT_TEN)
        few, many = (_peak(jobs[fields, times])[1] for times in (1, 10))
        fewer = {"a tenth of them": few}
        yield row("10 times the events, memory", BATCH, fields, many, fewer, "MB", factor=LEVEL)
        if fields // 10 in pools:
            growth = seconds[fields, 10] / seconds[fields // 10, 10]
            yield row("10 times the fields", BATCH, fields, growth, unit="times", limit=ABOUT_TEN)
    for fields, pool in pools.items():
        if fields <= MOST_ENTITY_FIELDS:
            yield from _entity_rows(plan, fields, pool)


def _entity_rows(plan: Plan, fields: int, pool: list[np.ndarray]) -> Iterator[Row]:
    tenth = plan.count(ENTITIES // 10 // BATCH)
    jobs = {times: partial(_entities, pool, times * tenth) for times in (1, 10)}
    seconds = _seconds(plan, jobs)
    growth = seconds[10] / seconds[1]
    yield row("10 times the entities", BATCH, fields, growth, unit="times", limit=ABOUT_TEN)
    (_, few), (detector, many) = map(_peak, jobs.values())
    name, fewer = f"{detector.status.entities:,} entities", {"a tenth of them": few}
    yield row(f"{name}, memory", BATCH, fields, many, fewer, "MB", factor=0.1)
    saved = timed(lambda it: it.from_bytes(it.to_bytes()), repeat(detector), 1)
    yield row(f"{name}, saved and restored", "", fields, race({name: saved}, 2)[name])


def _pool(plan: Plan, fields: int) -> list[np.ndarray]:
    return split(as_array(PLAIN.table(fields, WARM + 5 * BATCH, plan.seed)), BATCH)


def _stream(pool: list[np.ndarray], batches: int) -> tuple[Detector, float]:
    """The warm-up does not count: it would flatter the longer stream."""
    detector, stream = Detector(), cycle(pool)
    for events in islice(stream, WARM // BATCH):
        detector.process(events)
    start = time.process_time()
    for events in islice(stream, batches):
        detector.process(events)
    return detector, time.process_time() - start


def _entities(pool: list[np.ndarray], batches: int) -> tuple[Detector, float]:
    """Each event is of a new entity."""
    detector, seconds = Detector(entity="x0"), 0.0
    for number, values in enumerate(islice(cycle(pool), batches)):
        events = np.column_stack([number * BATCH + np.arange(BATCH), values])
        start = time.process_time()
        detector.process(events)
        seconds += time.process_time() - start
    return detector, seconds


def _seconds(plan: Plan, jobs: dict[object, Job]) -> dict[object, float]:
    next(iter(jobs.values()))()  # loads the kernels
    return race({name: lambda job=job: job()[1] for name, job in jobs.items()}, plan.count(2))


def _peak(job: Job) -> tuple[Detector, float]:
    """The most megabytes that the job held at once."""
    tracemalloc.start()
    try:
        return job()[0], tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
