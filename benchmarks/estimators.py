"""Scoring and fitting on one thread, with 100 trees of 256 rows, beside the batch libraries."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, repeat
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
    dtype: type | None = None  # to which it would otherwise convert, inside the timing

    def input(self, events: np.ndarray) -> np.ndarray:
        return np.asarray(events, self.dtype)

    def fit(self, events: np.ndarray) -> Any:
        return self.make().fit(events)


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
MAIN = "classic forest", "default forest"
BATCH, WIDEST = 2000, 40  # the batch that has targets, and the width up to which they hold
FACTORS = {"classic forest": 15, "default forest": 6}  # for such a batch; one row must be level


def rows(plan: Plan) -> Iterator[Row]:
    for fields in sorted({*plan.widths, WIDEST}):
        events = _events(plan, fields)
        if not plan.full or fields not in plan.widths:
            yield from _scoring(plan, MAIN, events, (1, BATCH))
            continue
        yield from _scoring(plan, PEERS, events, sorted({*BATCHES, BATCH}))
        for row in _scoring(plan, MAIN, events.astype(np.float32), [BATCH]):
            yield replace(row, feature=f"{row.feature}, float32", factor=None)
        yield from _fitting(plan, events[:-FRESH])


def rows_without_avx512(plan: Plan) -> Iterator[Row]:
    for fields in plan.widths:
        for row in _scoring(
            plan, MAIN, _events(plan, fields), (1, BATCH) if plan.full else [BATCH]
        ):
            yield replace(row, feature=f"{row.feature}, no AVX-512", factor=None)


def _events(plan: Plan, fields: int) -> np.ndarray:
    return as_array(PLAIN.table(fields, plan.count(ROWS, 1000) + FRESH, plan.seed))


def _scoring(
    plan: Plan, ours: Collection[str], events: np.ndarray, batches: Sequence[int]
) -> Iterator[Row]:
    scorers = {}
    for name in dict.fromkeys(chain(ours, *(PEERS[name] for name in ours))):
        forest = FORESTS[name]
        past, fresh = np.split(forest.input(events), [-FRESH])
        scorers[name] = getattr(forest.fit(past), forest.method), fresh
    for batch in batches:
        turns = {
            name: timed(score, cycle(split(fresh, batch)), batch, 0.01)
            for name, (score, fresh) in scorers.items()
        }
        costs = race(turns, plan.count(8, 2))
        for name in ours:
            yield _row(name, batch, events, costs, name)


def _fitting(plan: Plan, events: np.ndarray) -> Iterator[Row]:
    turns = {name: timed(each.fit, repeat(each.input(events)), 1) for name, each in FORESTS.items()}
    costs = race(turns, plan.count(3))
    for name in PEERS:
        yield _row(name, len(events), events, costs, f"{name}, a fit")


def _row(name: str, batch: int, events: np.ndarray, costs: dict[str, float], feature: str) -> Row:
    peers, fields = {peer: costs[peer] for peer in PEERS[name]}, events.shape[1]
    is_held = feature in FACTORS and fields <= WIDEST
    factor = {1: 1, BATCH: FACTORS[name]}.get(batch) if is_held else None
    return Row("Estimators", feature, batch, fields, costs[name], peers, factor=factor)
