"""CPU seconds an event from Kafka to alert, with everything counted."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.formats import CODECS
from benchmarks.kafka import peers
from benchmarks.kafka.contenders import broker, our_cost, peer_cost
from benchmarks.kafka.traffic import Stream, Traffic
from benchmarks.race import Contender, Plan, race
from benchmarks.table import Row
from benchmarks.workloads import BATCHES, PLAIN, WARM, WORKLOADS, Workload

USUAL_BATCH, USUAL_FIELDS = 100, 30  # without --long, only targets are timed at other sizes
# Enough for the default to run past a commit and a snapshot.
EVENTS = {8: 2_000_000, 30: 600_000, 300: 60_000}
SINGLE_EVENTS = 300_000  # each takes a request to produce, but librdkafka reads 100,000 ahead
BACKLOG = "a backlog of 10 events a second"
FEATURES = {BACKLOG: Workload(step=0.1), **WORKLOADS}
# Times the hand loop's speed: by width, and for a feature or format.
PLAIN_TARGETS = {8: 5, 30: 3.5, 300: 2.5}
TARGETS = {BACKLOG: 3, "entities": 2, "windows": 2, "series": 1, "reasons in a flood": 0.6}
TARGETS |= {"Avro": 1.2, "Protobuf": 1.2}


class Line(NamedTuple):
    feature: str
    ours: Contender
    peer: str
    theirs: Contender
    factor: float | None = None


def rows(plan: Plan) -> Iterator[Row]:
    with broker() as bootstrap:
        for batch in BATCHES if plan.full else [USUAL_BATCH]:
            for fields in plan.widths:
                with contextlib.ExitStack() as stack:
                    lines = list(_lines(plan, fields, batch, bootstrap, stack))
                    turns = {turn: turn for line in lines for turn in (line.ours, line.theirs)}
                    costs = race(turns, rounds=3 if plan.long else 2)
                for feature, ours, peer, theirs, factor in lines:
                    beside = {peer: costs[theirs]}
                    yield Row("Kafka", feature, batch, fields, costs[ours], beside, factor=factor)


def _lines(
    plan: Plan, fields: int, batch: int, bootstrap: str, stack: contextlib.ExitStack
) -> Iterator[Line]:
    """A contender that stands in several lines takes only one turn a round."""

    def filled(share: float, *kind: object) -> Traffic:
        traffic = Traffic(bootstrap, Stream(fields, plan.seed, *kind), batch)
        count = min(EVENTS[fields] * share, SINGLE_EVENTS if batch == 1 else EVENTS[fields])
        return stack.enter_context(traffic).fill(WARM + plan.count(count, least=WARM))

    plain = filled(1)
    default, loop = partial(our_cost, plain), partial(peer_cost, peers.hand_loop, plain)
    yield Line("default forest", default, "hand loop", loop, PLAIN_TARGETS[fields])
    if batch == 1:
        detecting = partial(peer_cost, peers.aiokafka_detecting, plain)
        yield Line("beside our detector on stock aiokafka", default, "aiokafka", detecting, 1)
        reading = partial(peer_cost, peers.aiokafka_reading, plain)
        yield Line("beside stock aiokafka only reading", default, "aiokafka", reading)
    if batch != USUAL_BATCH and not plan.long:
        return
    quix = partial(peer_cost, peers.quix_with_river, plain, warm=1000)
    yield Line("beside Quix Streams with River", default, "Quix Streams", quix, factor=10)
    if fields != USUAL_FIELDS and not plan.long:
        return
    if plan.full:
        yield Line("without snapshots", partial(default, snapshots=False), "hand loop", loop)
        yield Line("exactly once", partial(default, delivery="exactly_once"), "hand loop", loop)
    for feature, workload in FEATURES.items():
        if workload is not PLAIN and (plan.full or feature in TARGETS):
            ours = partial(our_cost, filled(1 / 4, workload))
            # The loop has no such feature, and so keeps to plain numbers.
            yield Line(feature, ours, "hand loop on plain numbers", loop, TARGETS.get(feature))
    for form in list(CODECS)[1:]:
        if plan.full or form in TARGETS:
            traffic = filled(1 / 4, PLAIN, form)
            theirs = partial(peer_cost, peers.hand_loop, traffic)
            yield Line(form, partial(our_cost, traffic), "hand loop", theirs, TARGETS.get(form))
