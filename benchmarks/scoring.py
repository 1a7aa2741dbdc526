"""The estimators beside their peers, on one thread: nanoseconds a row, and time to fit.

python -m benchmarks.scoring [--long]
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import click
import isotree
import numpy as np
from coniferest.isoforest import IsolationForest as Coniferest
from sklearn.ensemble import IsolationForest as ScikitForest

from stream_iforest import IsolationForest, RobustIsolationForest, SCiForest

PEERS = "coniferest", "scikit-learn", "isotree"
WITHOUT_AVX512 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}

_isotree = partial(
    isotree.IsolationForest,
    ntrees=100, sample_size=256, max_depth=8, missing_action="fail", nthreads=1,
)  # fmt: skip
# How to make each forest, of 100 trees of 256 rows, and the name of its scoring method.
FORESTS: dict[str, tuple[Callable[[], Any], str]] = {
    "classic": (partial(IsolationForest, random_state=0), "anomaly_score"),
    "robust": (partial(RobustIsolationForest, random_state=0), "anomaly_score"),
    "sciforest": (partial(SCiForest, random_state=0), "anomaly_score"),
    "coniferest": (partial(Coniferest, n_jobs=1, random_seed=0), "score_samples"),
    "scikit-learn": (partial(ScikitForest, random_state=0), "score_samples"),
    "isotree": (partial(_isotree, ndim=1), "predict"),
    "isotree sci": (
        partial(_isotree, ndim=2, ntry=10, prob_pick_avg_gain=1, penalize_range=True),
        "predict",
    ),
}


def best_seconds(calls: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """The least CPU time of each call. They take turns, so that all meet the same noise."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            start, count = time.process_time(), 0
            while (spent := time.process_time() - start) < 0.005:
                call()
                count += 1
            best[name] = min(best[name], spent / count)
    return best


def print_row(*cells: str) -> None:
    print("".join(f"{cell:>13}" for cell in cells), flush=True)


def compare(fields: int, batch: int | str, seconds: dict[str, float], unit: float) -> None:
    peer = min(seconds[name] for name in PEERS)
    against = {"classic": peer, "robust": peer, "sciforest": seconds["isotree sci"]}
    figures = (f"{each / unit:,.0f}" for each in seconds.values())
    ratios = (f"{theirs / seconds[name]:.1f}x" for name, theirs in against.items())
    print_row(str(fields), str(batch), *figures, *ratios)


def measure(fields: int, batches: list[int], rounds: int) -> None:
    rng = np.random.default_rng(fields)
    rows = rng.normal(size=(100_000, fields))
    fits = {name: lambda make=make: make().fit(rows) for name, (make, _) in FORESTS.items()}
    scorers = {name: getattr(fits[name](), method) for name, (_, method) in FORESTS.items()}
    for batch in batches:
        # Fresh rows for each call, or a branch predictor would learn the paths of a small batch.
        fresh = cycle(np.split(rng.normal(size=(20_000, fields)), 20_000 // batch))
        calls = {name: lambda f=f, fresh=fresh: f(next(fresh)) for name, f in scorers.items()}
        compare(fields, batch, best_seconds(calls, rounds), 1e-9 * batch)
    compare(fields, "fit, us", best_seconds(fits, 2), 1e-6)


@click.command(help=__doc__)
@click.option("--long", is_flag=True, help="More rounds, and again with AVX-512 switched off.")
@click.option("--rounds", default=4, help="How often each call is timed.")
def main(long: bool, rounds: int) -> None:
    rounds *= 3 if long else 1
    print("Ratios are to the fastest classic peer, and for sciforest to isotree's.")
    print_row("fields", "batch", *FORESTS, "classic", "robust", "sciforest")
    for fields in 3, 30, 300:
        measure(fields, [1, 100, 10_000], rounds)
    for fields in 5, 20, 40:
        measure(fields, [2_000], rounds)
    if long:
        print("\nWith AVX-512 switched off in our kernels:", flush=True)
        command = [sys.executable, "-m", "benchmarks.scoring", "--rounds", str(rounds)]
        subprocess.run(command, env=os.environ | WITHOUT_AVX512, check=True)


if __name__ == "__main__":
    main()
