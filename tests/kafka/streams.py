"""A stream with planted faults, and what an undisturbed detector makes of it."""

import json

import numpy as np

from stream_iforest import Detector


def readings(count, seed=0, *, every=500):
    """From the 1,500th on, each `every`th reading is far out, in one field or another."""
    rng = np.random.default_rng(seed)
    values = rng.normal([200, 50, 7], [10, 2, 1], (count, 3)).round(3)
    for row in faults(count, every):
        values[row, row // every % 3] *= 20 + row % 7
    return [
        {"at": 1_700_000_000 + row, "ms": ms, "load": load, "queue": queue}
        for row, (ms, load, queue) in enumerate(values.tolist())
    ]


def faults(count, every=500):
    return list(range(1500, count, every))


def unbroken(topic, events, partition=0, partitions=1, **settings):
    """The alerts and incidents of one detector that is never stopped."""
    detector = Detector(
        partition=partition,
        partitions=partitions,
        input={"topic": topic.name, "time": "at"},
        **settings,
    )
    result = detector.process(events)
    return json.loads(json.dumps([result.alerts, result.incidents]))


def offsets(records):
    return [record["source"]["offset"] for record in records]


def distinct(records):
    """Without exact repeats, in order of first appearance."""
    return list({json.dumps(record, sort_keys=True): record for record in records}.values())
