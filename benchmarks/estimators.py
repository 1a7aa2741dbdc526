"""Scoring and fitting on one thread, with 100 trees of 256 rows, beside the batch libraries."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, repeat
from typing import Any, NamedTuple

import isotree
import numpy as np
from coniferest.isoforest import IsolationForest as Coniferest
from sklearn.ensemble import IsolationForest as ScikitForest

from benchmarks.race import Plan, race, split, timed
from benchmarks.table import Row
from benchmarks.workloads import BATCHES, PLAIN, as_array
from stream_iforest import IsolationForest, RobustIsolationForest, SCiForest

ROWS = 100_000  # to fit on
FRESH = 30_000  # other rows to score, or a branch predictor would learn the paths of a small batch


class Forest(NamedTuple):
    make: Callable[[], Any]
    method: str = "anomaly_score"
    dtype: type = np.float64


_isotree = partial(
    isotree.IsolationForest,
    ntrees=100, sample_size=256, max_depth=8, missing_action="fail", nthreads=1,
)  # fmt: skip
FORESTS = {
    "classic forest": Forest(partial(IsolationForest, random_state=0)),
    "default forest": Forest(partial(RobustIsolationForest, random_state=0)),
    "SCiForest": Forest(partial(SCiForest, random_state=0)),
    "coniferest": Forest(partial(Coniferest, n_jobs=1, random_seed=0), "score_samples"),
    "scikit-learn": Forest(partial(ScikitForest, random_state=0), "score_samples", np.float32),
    "isotree": Forest(partial(_isotree, ndim=1), "predict"),
    "isotree's SCiForest": Forest(
        partial(_isotree, ndim=2, ntry=10, prob_pick_avg_gain=1, penalize_range=True), "predict"
    ),
}
CLASSIC = "coniferest", "scikit-learn", "isotree"
PEERS = {"classic forest": CLASSIC, "default forest": CLASSIC, "SCiForest": ["isotree's SCiForest"]}
FACTORS = {"classic forest": 12, "default forest": 4, "SCiForest": 4}
OFF = "classic forest", "default forest"  # also timed without AVX-512


def rows(plan: Plan) -> Iterator[Row]:
    for fields in plan.widths:
        past, fresh = _data(plan, fields)
        for batch, costs in _scoring(plan, list(FORESTS), past, fresh):
            for name in PEERS:
                both = _with_peers(name, costs)
                yield Row("Estimators", name, batch, fields, *both, factor=FACTORS[name])
        fits = {
            name: timed(lambda rows, make=make: make().fit(rows), repeat(past.astype(dtype)), 1)
            for name, (make, _, dtype) in FORESTS.items()
        }
        costs = race(fits, plan.count(3))
        for name in PEERS:
            both, factor = _with_peers(name, costs), 1 if name == "classic forest" else None
            yield Row("Estimators", f"{name}, a fit", len(past), fields, *both, factor=factor)


def rows_without_avx512(plan: Plan) -> Iterator[Row]:
    for fields in plan.widths:
        for batch, costs in _scoring(plan, [*OFF, *CLASSIC], *_data(plan, fields)):
            for name in OFF:
                both = _with_peers(name, costs)
                yield Row("Estimators", f"{name}, no AVX-512", batch, fields, *both)


def _data(plan: Plan, fields: int) -> list[np.ndarray]:
    table = PLAIN.table(fields, plan.count(ROWS, 1000) + FRESH, plan.seed)
    return np.split(as_array(table), [-FRESH])


def _scoring(
    plan: Plan, names: list[str], past: np.ndarray, fresh: np.ndarray
) -> Iterator[tuple[int, dict[str, float]]]:
    scorers = {
        name: getattr(FORESTS[name].make().fit(past), FORESTS[name].method) for name in names
    }
    for batch in BATCHES:
        turns = {
            name: timed(score, cycle(split(fresh.astype(FORESTS[name].dtype), batch)), batch, 0.01)
            for name, score in scorers.items()
        }
        yield batch, race(turns, plan.count(8, 2))


def _with_peers(name: str, costs: dict[str, float]) -> tuple[float, dict[str, float]]:
    return costs[name], {peer: costs[peer] for peer in PEERS[name]}
