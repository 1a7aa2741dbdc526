"""Scoring and learning through `Detector`, beside the streaming libraries.

No peer has categories, entities, windows, series or reasons, so those stand beside a peer that
scores and learns as many plain numbers.
"""

import json
from collections.abc import Callable, Iterator
from itertools import repeat
from statistics import mean
from typing import Any

import pyarrow as pa
import rcf3
from river import anomaly, preprocessing

from benchmarks.race import Contender, Plan, each, race, split, timed
from benchmarks.table import Row
from benchmarks.workloads import BATCHES, PLAIN, WARM, WORKLOADS, Workload, as_array, as_dicts
from stream_iforest import Detector

ROUNDS = 3
TURN = {1: 2000, 100: 10_000, 10_000: 10_000}  # events, by batch: enough to meet rebuilds
RCF3, RIVER, SCALED = "rcf3", "River", "River, scaled"
PEER_WARM = 2500  # past the windows of both


def rows(plan: Plan) -> Iterator[Row]:
    for fields in plan.widths:
        yield from _arrays(plan, fields)
        yield from _dicts(plan, fields)
        yield _snapshot(plan, fields)


def _arrays(plan: Plan, fields: int) -> Iterator[Row]:
    turns: dict[Any, Contender] = {RCF3: _rcf3(plan, fields)}
    for feature, workload in WORKLOADS.items():
        if not workload.mixed:
            table = _stream(plan, workload, fields)
            events, settings = as_array(table), _by_column(workload.settings, table)
            for batch, turn in _ours(plan, Detector(**settings), events[:WARM], events[WARM:]):
                turns[feature, batch] = turn
    costs = race(turns, plan.count(ROUNDS), mean)
    peer = {RCF3: costs.pop(RCF3)}
    for (feature, batch), cost in costs.items():
        factor = 4 if WORKLOADS[feature] is PLAIN else None
        yield Row("`Detector`, arrays", feature, batch, fields, cost, peer, factor=factor)


def _dicts(plan: Plan, fields: int) -> Iterator[Row]:
    turns: dict[Any, Contender] = {
        RIVER: _river(plan, fields, anomaly.HalfSpaceTrees(seed=0)),
        SCALED: _river(plan, fields, preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)),
    }
    for feature in "default forest", "categories":
        table = _stream(plan, WORKLOADS[feature], fields)
        for batch, turn in _ours(plan, Detector(), table[:WARM], as_dicts(table[WARM:])):
            turns[feature, batch] = turn
    costs, interface = race(turns, plan.count(ROUNDS), mean), "`Detector`, dicts"
    bare, scaled = {RIVER: costs.pop(RIVER)}, {SCALED: costs.pop(SCALED)}
    for (feature, batch), cost in costs.items():
        held = (feature, batch) == ("default forest", 1)
        yield Row(interface, feature, batch, fields, cost, bare, factor=1 if held else None)
        if held:
            yield Row(interface, "the same, beside a scaler", 1, fields, cost, scaled, factor=1)


def _snapshot(plan: Plan, fields: int) -> Row:
    past = as_array(_stream(plan, PLAIN, fields)[:WARM])
    (detector := Detector()).process(past)
    peer = _online_forest(past[:PEER_WARM].tolist())
    turns = {
        "ours": timed(lambda it: it.from_bytes(it.to_bytes()), repeat(detector), 1),
        RCF3: timed(lambda it: it.from_json(it.to_json()), repeat(peer), 1),
    }
    costs = race(turns, plan.count(ROUNDS, 2))
    return Row("`Detector`", "a snapshot, saved and restored", "", fields, costs.pop("ours"), costs)


def _stream(plan: Plan, workload: Workload, fields: int) -> pa.Table:
    return workload.table(fields, WARM + plan.count(ROUNDS) * max(BATCHES), plan.seed)


def _by_column(settings: dict[str, Any], table: pa.Table) -> dict[str, Any]:
    """An array's fields are named by their places."""
    text = json.dumps(settings)
    for place, name in enumerate(table.column_names):
        text = text.replace(f'"{name}"', f'"x{place}"')
    return json.loads(text)


def _ours(plan: Plan, detector: Detector, past: Any, fresh: Any) -> Iterator[tuple[int, Contender]]:
    detector.process(past)
    snapshot = detector.to_bytes()
    Detector.from_bytes(snapshot).process(fresh[:1])  # loads what is left of the kernels
    for batch in BATCHES:
        count = plan.count(TURN[batch] // batch)
        bare = batch == 1 and isinstance(fresh, list)  # a dict needs no list around it
        process = Detector.from_bytes(snapshot).process
        yield batch, _turns(process, fresh if bare else split(fresh, batch), count, batch)


def _turns(call: Callable[[Any], object], batches: list[Any], count: int, batch: int) -> Contender:
    """Each turn is the next `count` batches."""
    return timed(each(call), split(batches, count), count * batch)


def _online_forest(past: list[list[float]]) -> rcf3.OnlineIForest:
    forest = rcf3.OnlineIForest(input_dim=len(past[0]), seed=0)
    each(forest.update)(past)
    return forest


def _peer_stream(plan: Plan, fields: int) -> tuple[pa.Table, int]:
    count = plan.count(TURN[1])
    return PLAIN.table(fields, PEER_WARM + plan.count(ROUNDS) * count, plan.seed), count


def _rcf3(plan: Plan, fields: int) -> Contender:
    table, count = _peer_stream(plan, fields)
    events = as_array(table).tolist()
    return _turns(_online_forest(events[:PEER_WARM]).update_and_score, events[PEER_WARM:], count, 1)


def _river(plan: Plan, fields: int, model: Any) -> Contender:
    def step(event: dict[str, float]) -> None:
        model.score_one(event)
        model.learn_one(event)

    table, count = _peer_stream(plan, fields)
    events = as_dicts(table)
    each(model.learn_one)(events[:PEER_WARM])
    return _turns(step, events[PEER_WARM:], count, 1)
