"""Made-up streams, as lists of events."""

import numpy as np

START = 1_800_000_000


def rows_of(**columns):
    lists = [np.asarray(column).tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def noise(rng, count, names="xyz"):
    return rows_of(**{name: rng.normal(size=count) for name in names})


def clocked(events, step):
    return [event | {"at": START + i * step} for i, event in enumerate(events)]


def shop(rng, count):
    """Orders with something of everything, and a few faults."""
    store = rng.integers(0, 12, count)
    size = rng.lognormal(2, 0.4, count)
    events = rows_of(
        at=START + np.arange(count) * 3.0,
        store=[f"s{n}" for n in store],
        channel=rng.choice(["web", "app", "till"], count, p=[0.6, 0.3, 0.1]),
        price=(store + 1) * rng.lognormal(1, 0.1, count),
        size=size,
        weight=size * rng.normal(3, 0.05, count),
        sold_total=rng.integers(1, 9, count).cumsum(),
    )
    for i in rng.integers(0, count, count // 20):
        events[i]["tip"] = float(rng.exponential())
    for i in rng.integers(1100, count, 6):
        events[i] |= [{"price": 1e4}, {"channel": "fax"}, {"size": None}][i % 3]
    for event in events[count // 2 : count // 2 + 700]:
        event["weight"] += 500
    for event in events[1300:]:
        event["queue"] = float(rng.normal(40, 2))
    return events
