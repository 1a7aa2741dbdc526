"""What rollups cost: CPU and summaries' bytes on a busy topic, and memory with many groups.

Most of their cost comes once for each group and bucket, so it is timed over one whole bucket.
"""

import math
import uuid
from collections.abc import Iterator
from functools import partial

from benchmarks.kafka.contenders import as_installed, broker, our_cost, service
from benchmarks.kafka.traffic import EPOCH, Stream, Traffic
from benchmarks.race import Plan, race
from benchmarks.table import Row
from benchmarks.workloads import Workload
from tests.support.instances import Instance
from tests.support.topics import Topic

FIELDS, BATCH = 30, 100
BUSY_RATE, MODEST_RATE = 20_000, 2000  # events a second of event time
MEMORY_BUCKETS = 22  # past the rollups' warm-up
BY_ACCOUNT = [{"by": "account"}]

row = partial(Row, "Kafka", batch=BATCH, fields=FIELDS)


def rows(plan: Plan) -> Iterator[Row]:
    with broker() as bootstrap:
        yield from _busy(plan, bootstrap)
        rate = plan.count(MODEST_RATE, least=500)
        with (
            _filled(plan, bootstrap, 10, 10_000, rate, MEMORY_BUCKETS) as traffic,
            service(traffic, as_installed, rollups=BY_ACCOUNT) as instance,
        ):
            _until_judged(instance, MEMORY_BUCKETS - 1)
            name = f"peak memory, {instance.metric('groups'):,.0f} groups of 10 fields"
            yield row(name, ours=instance.peak_megabytes(), unit="MB", limit=500)


def _busy(plan: Plan, bootstrap: str) -> Iterator[Row]:
    rate = plan.count(BUSY_RATE, least=500)
    with _filled(plan, bootstrap, FIELDS, 1000, rate, 2.25) as traffic:
        cost = partial(our_cost, traffic, warm=traffic.sent - 60 * rate, seconds=math.inf)
        kinds = {"no rollups": None, "the default rollup": [], "1,000 groups": BY_ACCOUNT}
        costs = race({name: partial(cost, rollups=kinds[name]) for name in kinds}, rounds=3)
        without = {"no rollups": costs["no rollups"]}
        for name, factor in ("the default rollup", 0.9), ("1,000 groups", 0.7):
            feature = f"{name}, {rate:,} events a second"
            yield row(feature, ours=costs[name], peers=without, factor=factor)
            if not plan.full:
                continue
            sizes = [len(value) for _, value in traffic.stream.pool]
            of_input = 2 * 60 * rate * sum(sizes) / len(sizes)
            share = 100 * _summary_bytes(traffic, kinds[name], buckets=2) / of_input
            yield row(f"{feature}: summaries in the input's bytes", ours=share, unit="%", limit=1)


def _filled(
    plan: Plan, bootstrap: str, fields: int, groups: int, rate: int, buckets: float
) -> Traffic:
    workload = Workload({"ignore": ["account"]}, accounts=groups, step=1 / rate)
    traffic = Traffic(bootstrap, Stream(fields, plan.seed, workload), BATCH)
    return traffic.fill(round(buckets * 60 * rate))


def _summary_bytes(traffic: Traffic, rollups: object, buckets: int) -> int:
    name = f"{traffic.topic.name}.{uuid.uuid4().hex}"
    with service(traffic, name=name, rollups=rollups) as instance:
        _until_judged(instance, buckets)
    summaries = Topic(traffic.topic.bootstrap, name=f"{name}.summaries", make=False)
    return sum(len(message.key()) + len(message.value()) for message in summaries.messages())


def _until_judged(instance: Instance, buckets: int) -> None:
    instance.until(lambda: instance.metric("judged_timestamp_seconds") >= EPOCH + 60 * buckets)
