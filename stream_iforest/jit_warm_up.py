"""Made-up events that take a detector through all its kernels, so that none compiles later."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from stream_iforest.fields.discovery import SAMPLE_SIZE

# While it is set, what the detector logs is about made-up events.
IS_WARMING_UP = ContextVar("is_warming_up", default=False)


def made_up_events() -> list[dict[str, Any]]:
    """Their entity is `entity`, their time is `time`, and the last is a fault."""
    noise = np.random.default_rng(0).normal(size=(SAMPLE_SIZE + 300, 2))
    noise[SAMPLE_SIZE + 10 : SAMPLE_SIZE + 60 : 10, 1] = 3, 3.5, 4, 5, 6  # rare, and yet learned
    events: list[dict[str, Any]] = [
        {
            "time": i,
            "entity": i % 3,
            "kind": "ab"[i % 2],
            "a": a + 30 * (i % 2),
            "b": b,
            "c": b + a / 9,
            "value": a,
            "$counter": False,
            "total": i * i,
        }
        for i, (a, b) in enumerate(noise.tolist())
    ]
    events[-1] |= {"kind": "c", "a": 1e6, "b": None}
    return events


def warm_up(process: Callable[[list[dict[str, Any]]], object], count: int | None = None) -> None:
    """Give `process` the first `count` events, the last of them alone."""
    events = made_up_events()[:count]
    with warming_up():
        process(events[:-1])
        process(events[-1:])


@contextmanager
def warming_up() -> Iterator[None]:
    before = IS_WARMING_UP.set(True)
    try:
        yield
    finally:
        IS_WARMING_UP.reset(before)
