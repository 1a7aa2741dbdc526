"""Score and learn through `Detector`, beside streaming peers: CPU nanoseconds an event.

python -m benchmarks.detector
"""

import time
from collections.abc import Callable, Iterable

import numpy as np
import rcf3
from river import anomaly, preprocessing

from stream_iforest import Detector

WARM = 20_000


def events(fields: int, count: int) -> np.ndarray:
    """Skewed fields, some of them related."""
    rng = np.random.default_rng(fields)
    mixing = np.eye(fields) + (rng.random((fields, fields)) < 0.5 / fields)
    return np.exp(0.3 * rng.normal(size=(count, fields)) @ mixing)


def as_dicts(rows: np.ndarray) -> list[dict[str, float]]:
    return [{f"x{column}": value for column, value in enumerate(row)} for row in rows.tolist()]


def ours(warm: np.ndarray, **settings) -> Callable:
    detector = Detector(**settings)
    detector.process(warm)
    return detector.process


def river(model, warm: list) -> Callable:
    def step(event):
        model.score_one(event)
        model.learn_one(event)

    for event in warm:
        step(event)
    return step


def contenders(fields: int) -> dict[str, tuple[Callable, Iterable, int]]:
    """For each: what to call, on which batches, and how many events a batch holds."""
    warm, rows = np.split(events(fields, WARM + 100_000), [WARM])
    dicts, few = as_dicts(rows[:30_000]), as_dicts(warm[:300])
    online = rcf3.OnlineIForest(input_dim=fields, seed=0)
    for row in warm[:3000].tolist():
        online.update(row)
    faulty = rows[:10_000] + np.eye(fields)[0] * 100
    scaled = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    return {
        "arrays of 10,000": (ours(warm), np.split(rows, 10), 10_000),
        "arrays of 100": (ours(warm), np.split(rows[:50_000], 500), 100),
        "  classic forest, 10,000": (
            ours(warm, forest={"kind": "classic"}),
            np.split(rows, 10),
            10_000,
        ),
        "  SCiForest, 10,000": (
            ours(warm, forest={"kind": "sciforest"}),
            np.split(rows, 10),
            10_000,
        ),
        "  every event flagged": (ours(warm), np.split(faulty, 10), 1000),
        "rcf3 Online Isolation Forest": (online.update_and_score, rows[:5000].tolist(), 1),
        "10,000 dicts": (
            ours(warm),
            [dicts[i : i + 10_000] for i in (0, 10_000, 20_000)] * 2,
            10_000,
        ),
        "one dict": (ours(warm), dicts[:15_000], 1),
        "River half-space trees": (river(anomaly.HalfSpaceTrees(seed=0), few), dicts[:5000], 1),
        "  with the scaler they need": (river(scaled, few), dicts[:5000], 1),
    }


def measure(fields: int, turns: int = 5) -> dict[str, float]:
    """Contenders take turns at fresh events, so that all meet the same noise."""
    entries = contenders(fields)
    spent = dict.fromkeys(entries, 0.0)
    for turn in range(turns):
        for name, (call, batches, size) in entries.items():
            share = batches[turn * len(batches) // turns : (turn + 1) * len(batches) // turns]
            start = time.process_time()
            for batch in share:
                call(batch)
            spent[name] += (time.process_time() - start) * 1e9 / (len(batches) * size)
    return spent


def main() -> None:
    measure(2, turns=1)  # loads every kernel
    columns = {fields: measure(fields) for fields in (3, 30, 300)}
    print(
        "| ns an event |",
        " | ".join(f"{fields} fields" for fields in columns),
        "|\n|---|---|---|---|",
    )
    for name in columns[3]:
        print(f"| {name} |", " | ".join(f"{column[name]:,.0f}" for column in columns.values()), "|")


if __name__ == "__main__":
    main()
