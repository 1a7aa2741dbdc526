"""How everything is timed: on one core, in CPU time, with the contenders taking turns."""

import contextlib
import gc
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, TypeVar
from unittest.mock import patch

from benchmarks.table import WIDTHS, Row

Name = TypeVar("Name")
Contender = Callable[[], float]  # takes one turn, and tells what that cost


@dataclass(frozen=True)
class Plan:
    """What the command line asks of every part."""

    seed: int = 0
    widths: tuple[int, ...] = WIDTHS
    scale: float = 1
    full: bool = False  # every feature, batch and width, and not only the main lines
    long: bool = False

    def count(self, usual: int, least: int = 1) -> int:
        """A number of events or rounds, under `--scale`."""
        return max(least, round(usual * self.scale))


def measured_apart(part: str, plan: Plan, environment: Mapping[str, str]) -> list[Row]:
    """The rows of `module:function`, from a process that meets no other's memory or threads."""
    spawn = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, environment), ProcessPoolExecutor(1, spawn) as process:
        return process.submit(_measured, part, plan).result()


def _measured(part: str, plan: Plan) -> list[Row]:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # standard output is for the table alone
    rows = []
    for row in resolve_name(part)(plan):
        print(f"{row.interface}, {row.feature}, {row.batch}, {row.fields}: {row}", flush=True)
        rows.append(row)
    return rows


@contextlib.contextmanager
def pinned() -> Iterator[None]:
    """Keep this thread, and the threads and processes that it starts, to one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def race(
    contenders: Mapping[Name, Contender],
    rounds: int,
    summary: Callable[[Sequence[float]], float] = min,
) -> dict[Name, float]:
    """Each one's least cost. A learner rebuilds only now and then, so it needs the mean instead."""
    # The collector would otherwise charge a contender for walking everyone's inputs.
    gc.freeze()
    try:
        with pinned():
            turns = [[turn() for turn in contenders.values()] for _ in range(rounds)]
    finally:
        gc.unfreeze()
    return dict(zip(contenders, map(summary, zip(*turns, strict=True)), strict=True))


def timed(
    call: Callable[[Any], object], batches: Iterable[Any], size: int, seconds: float = 0
) -> Contender:
    """CPU seconds an event. A turn calls with the next batch of `size`, until `seconds` pass."""
    batches = iter(batches)

    def turn() -> float:
        # Reading the CPU clock is a system call, too dear to make for each batch.
        calls, deadline, start = 0, time.perf_counter() + seconds, time.process_time()
        while not calls or time.perf_counter() < deadline:
            call(next(batches))
            calls += 1
        return (time.process_time() - start) / (calls * size)

    return turn


def each(call: Callable[[Any], object]) -> Callable[[Iterable[Any]], None]:
    """What takes one item, as what takes many."""

    def loop(items: Iterable[Any]) -> None:
        for item in items:
            call(item)

    return loop


def split(events: Any, size: int) -> list[Any]:
    """Whole batches of a list, an array or a table."""
    return [events[start : start + size] for start in range(0, len(events) - size + 1, size)]
