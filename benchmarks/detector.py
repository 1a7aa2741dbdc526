"""Scoring and learning through `Detector`, beside the streaming libraries.

No peer has categories, entities, windows, series or reasons, so those stand beside a peer that
scores and learns as many plain numbers. River's half-space trees expect values from 0 to 1, so they
are timed both bare and behind a scaler.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat
from statistics import mean
from typing import Any, NamedTuple

import pyarrow as pa
import rcf3
from river import anomaly, preprocessing

from benchmarks.race import Contender, Plan, each, race, split, timed
from benchmarks.table import Row
from benchmarks.workloads import (
    BATCHES,
    PLAIN,
    WARM,
    WORKLOADS,
    Workload,
    as_array,
    as_dicts,
    nested,
)
from stream_iforest import Detector

DEFAULT, CATEGORIES = "default forest", "categories"  # an array holds no category
FORMS = {"arrays": as_array, "data frames": pa.Table.to_pandas}
RCF3, RIVER, SCALED = "rcf3", "River", "River, scaled"
PEER_WARM, PEER_TURN = 2500, 2000  # events: past the windows of both; and in a turn


class Length(NamedTuple):
    """Of a race. It must be long enough to meet the rebuilds, which come ever more rarely."""

    rounds: int
    singly: int  # events in a turn, when they come one at a time
    batched: int

    def scaled(self, plan: Plan) -> "Length":
        return Length(plan.count(self.rounds), plan.count(self.singly), self.batched)

    def stream(self, workload: Workload, fields: int, seed: int) -> pa.Table:
        return workload.table(fields, WARM + self.rounds * max(self.singly, self.batched), seed)


def rows(plan: Plan) -> Iterator[Row]:
    others = [name for name in WORKLOADS if name not in (DEFAULT, CATEGORIES)]
    held, brief = Length(5, 2000, 20_000).scaled(plan), Length(2, 400, 10_000).scaled(plan)
    for fields in plan.widths:
        for row in _tables("arrays", [DEFAULT], held, fields, plan.seed):
            if plan.full or row.batch == max(BATCHES):
                yield replace(row, factor=1 if row.batch == 1 else 4)
        if plan.full:
            yield from _tables("arrays", others, brief, fields, plan.seed)
            yield _snapshot(fields, plan.seed)
            yield from _tables("data frames", [DEFAULT], brief, fields, plan.seed)
        for row in _dicts(Length(3, 2000, 10_000).scaled(plan), fields, plan.seed):
            if plan.full or (row.target and row.feature == DEFAULT):
                yield row


def _tables(
    form: str, features: list[str], length: Length, fields: int, seed: int
) -> Iterator[Row]:
    lists = as_array(_peer_stream(length, fields, seed)).tolist()
    score = _online_forest(lists[:PEER_WARM]).update_and_score
    turns: dict[Any, Contender] = {RCF3: _turns(score, lists[PEER_WARM:], PEER_TURN, 1)}
    for feature in features:
        table = length.stream(WORKLOADS[feature], fields, seed)
        detector = Detector(**_by_column(WORKLOADS[feature].settings, table))
        events = FORMS[form](table)
        turns |= _ours(feature, length, detector, events[:WARM], events[WARM:])
    costs = race(turns, length.rounds, mean)
    peer = {RCF3: costs.pop(RCF3)}
    for (feature, batch), cost in costs.items():
        yield Row(f"`Detector`, {form}", feature, batch, fields, cost, peer)


def _dicts(length: Length, fields: int, seed: int) -> Iterator[Row]:
    trees = partial(anomaly.HalfSpaceTrees, seed=0)
    dicts = as_dicts(_peer_stream(length, fields, seed))
    turns: dict[Any, Contender] = {
        RIVER: _river(trees(), dicts),
        SCALED: _river(preprocessing.MinMaxScaler() | trees(), dicts),
    }
    for feature in DEFAULT, CATEGORIES:
        table = length.stream(WORKLOADS[feature], fields, seed)
        turns |= _ours(feature, length, Detector(), nested(table[:WARM]), as_dicts(table[WARM:]))
    costs, row = race(turns, length.rounds, mean), partial(Row, "`Detector`, dicts")
    bare, scaled = {RIVER: costs.pop(RIVER)}, {SCALED: costs.pop(SCALED)}
    for (feature, batch), cost in costs.items():
        held = (feature, batch) == (DEFAULT, 1)
        yield row(feature, batch, fields, cost, bare, factor=1 if held else None)
        if held:
            yield row("the same, beside a scaler", 1, fields, cost, scaled, factor=1)


def _snapshot(fields: int, seed: int) -> Row:
    past = as_array(PLAIN.table(fields, WARM, seed))
    (detector := Detector()).process(past)
    peer = _online_forest(past[:PEER_WARM].tolist())
    turns = {
        "ours": timed(lambda it: it.from_bytes(it.to_bytes()), repeat(detector), 1),
        RCF3: timed(lambda it: it.from_json(it.to_json()), repeat(peer), 1),
    }
    costs = race(turns, 5)
    return Row("`Detector`, arrays", "a save and restore", "", fields, costs.pop("ours"), costs)


def _by_column(settings: dict[str, Any], table: pa.Table) -> dict[str, Any]:
    """An array's fields are named by their places."""
    text = json.dumps(settings)
    for place, name in enumerate(table.column_names):
        text = text.replace(f'"{name}"', f'"x{place}"')
    return json.loads(text)


def _ours(
    feature: str, length: Length, detector: Detector, past: Any, fresh: Any
) -> dict[tuple[str, int], Contender]:
    """A twin of one warmed detector for each size of batch."""
    detector.process(past)
    snapshot, turns = detector.to_bytes(), {}
    for events in fresh[:1], fresh[1:101]:  # loads the kernels for few rows, and for alerts
        detector.process(events)
    for batch in BATCHES:
        count = length.singly if batch == 1 else length.batched // batch
        batches = fresh[: length.rounds * count * batch]
        if batch > 1 or not isinstance(fresh, list):  # a dict needs no list around it
            batches = split(batches, batch)
        turns[feature, batch] = _turns(Detector.from_bytes(snapshot).process, batches, count, batch)
    return turns


def _turns(call: Callable[[Any], object], batches: list[Any], count: int, batch: int) -> Contender:
    """Each turn is the next `count` batches."""
    return timed(each(call), split(batches, count), count * batch)


def _peer_stream(length: Length, fields: int, seed: int) -> pa.Table:
    return PLAIN.table(fields, PEER_WARM + length.rounds * PEER_TURN, seed)


def _online_forest(past: list[list[float]]) -> rcf3.OnlineIForest:
    forest = rcf3.OnlineIForest(input_dim=len(past[0]), seed=0)
    each(forest.update)(past)
    return forest


def _river(model: Any, events: list[dict[str, float]]) -> Contender:
    def step(event: dict[str, float]) -> None:
        model.score_one(event)
        model.learn_one(event)

    each(step)(events[:PEER_WARM])
    return _turns(step, events[PEER_WARM:], PEER_TURN, 1)
