"""From producing a fault until the broker appends its alert, beside an echo that scores nothing."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial

import numpy as np

from benchmarks.kafka import peers
from benchmarks.kafka.contenders import broker, our_cost, running, service
from benchmarks.kafka.throughput import EVENTS
from benchmarks.kafka.traffic import Stream, Traffic
from benchmarks.race import Plan
from benchmarks.table import Row
from benchmarks.workloads import WARM

SENDS_A_SECOND, SENDS_A_FAULT = 500, 5
LEAD_IN_SECONDS = 10  # in which a new detector rebuilds often
# Otherwise the broker spends its core on taking fresh memory for, and writing back, gigabytes.
SHORT_LOGS = {
    "log.retention.bytes": 2**29,
    "log.segment.bytes": 2**26,
    "log.retention.check.interval.ms": 200,
    "log.initial.task.delay.ms": 0,
    "log.segment.delete.delay.ms": 0,
}
Start = Callable[[Traffic], AbstractContextManager[object]]


def rows(plan: Plan) -> Iterator[Row]:
    """Nothing is pinned, as the broker and the producer have to run meanwhile."""
    seconds, rounds = (20, 3) if plan.long else (plan.count(15), 1)
    with broker(SHORT_LOGS) as bootstrap:
        for fields in plan.widths:
            with Traffic(bootstrap, Stream(fields, plan.seed), 100) as traffic:
                full_load = 1 / our_cost(traffic.fill(WARM + plan.count(EVENTS[fields] // 2, WARM)))
            batch = round(full_load / 2 / SENDS_A_SECOND)
            stream = Stream(fields, plan.seed, fault_every=SENDS_A_FAULT * batch)
            delays = {service: [], partial(running, peers.echo): []}
            if fields == plan.widths[0]:  # a new broker takes a core to compile its own code
                for start in delays:
                    with Traffic(bootstrap, stream, batch) as traffic:
                        _delays(start, traffic, 0)
            for _ in range(rounds):
                for start, found in delays.items():
                    with Traffic(bootstrap, stream, batch) as traffic:
                        found += _delays(start, traffic, seconds)
            lines = [("median", 50, None)] * plan.full + [("99th percentile", 99, 0.5)]
            for name, percent, factor in lines:
                ours, echo = (np.percentile(found, percent) for found in delays.values())
                feature = f"produce to alert at half load, {name}"
                yield Row(
                    "Kafka", feature, "2 ms apart", fields, ours, {"echo": echo}, factor=factor
                )


def _delays(start: Start, traffic: Traffic, seconds: int) -> list[float]:
    alerts = traffic.topic.sibling("alerts", make=True, message_timestamp_type="LogAppendTime")
    _play(traffic, len(traffic.stream.lead) // traffic.batch + SENDS_A_FAULT)
    with start(traffic):
        while not alerts.end():
            time.sleep(0.1)
        began = time.time() + LEAD_IN_SECONDS
        produced = _play(traffic, (LEAD_IN_SECONDS + seconds) * SENDS_A_SECOND)
        time.sleep(0.5)
    appended = {
        json.loads(message.value())["source"]["offset"]: (message.timestamp()[1] + 0.5) / 1000
        for message in alerts.messages()
    }
    ended = time.time()  # an alert that has not come is at least this late
    return [appended.get(offset, ended) - at for offset, at in produced.items() if at >= began]


def _play(traffic: Traffic, sends: int) -> dict[int, float]:
    """When each fault was produced, by its offset."""
    produced, began = {}, time.time()
    for tick in range(sends):
        time.sleep(max(0, began + tick / SENDS_A_SECOND - time.time()))
        traffic.send(now := time.time())
        if traffic.sent % (SENDS_A_FAULT * traffic.batch) == 0:
            produced[traffic.sent - 1] = now
    return produced
