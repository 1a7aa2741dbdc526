"""What the installed command takes to start, to idle and to hold, and how that grows."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from functools import partial
from pathlib import Path

from benchmarks.kafka.contenders import as_installed, broker, nothing, service
from benchmarks.kafka.throughput import EVENTS
from benchmarks.kafka.traffic import Stream, Traffic
from benchmarks.race import Plan
from benchmarks.table import ABOUT_TEN, LEVEL, TENTH, Row
from tests.support.instances import Instance

FIELDS, BATCH = 30, 100
PARTITIONS, MANY_PARTITIONS = 8, 250
MOST_MEGABYTES = 300

row = partial(Row, "Kafka", batch=BATCH, fields=FIELDS)


def rows(plan: Plan) -> Iterator[Row]:
    stream = Stream(FIELDS, plan.seed)
    with broker() as bootstrap:
        for part in _starts, _memory, _partitions:
            yield from part(plan, bootstrap, stream)


def _starts(plan: Plan, bootstrap: str, stream: Stream) -> Iterator[Row]:
    with Traffic(bootstrap, stream, BATCH, PARTITIONS).fill(plan.count(500) * BATCH) as traffic:
        with _resume(traffic) as instance:
            _until_committed(instance, traffic)
        with _resume(traffic) as instance:
            seconds = _logged(instance.ready(), "ready") - _logged(instance, "assigned")
            yield row(f"taking over {PARTITIONS} partitions after kill -9", ours=seconds)
            instance.stop()
        traffic.fill(BATCH)
        began = time.time()
        with _resume(traffic, as_installed) as instance:
            _after(instance, 1)
            yield row("from a warm start to scoring", ours=time.time() - began, limit=2)
            yield _idle(plan, instance, PARTITIONS)


def _memory(plan: Plan, bootstrap: str, stream: Stream) -> Iterator[Row]:
    for fields in plan.widths:
        count = plan.count(EVENTS[fields] // (1 if plan.long else 4), 10 * BATCH)
        with (
            Traffic(bootstrap, Stream(fields, plan.seed), BATCH) as traffic,
            service(traffic, as_installed) as instance,
        ):
            peaks = []
            for _ in range(10):
                _after(instance, traffic.fill(count).sent)
                peaks.append(_peak_megabytes(instance))
                traffic.topic.truncate(traffic.sent)
        yield row("peak memory", fields=fields, ours=peaks[-1], unit="MB", limit=MOST_MEGABYTES)
        tenth = {TENTH: peaks[0]}
        yield Row(
            "Kafka", "10 times the events, memory", BATCH, fields, peaks[-1], tenth, "MB", LEVEL
        )


def _partitions(plan: Plan, bootstrap: str, stream: Stream) -> Iterator[Row]:
    """From the assignment on, so that taking each partition over and warming it up count."""
    each, seconds = plan.count(200 if plan.long else 40, 20) * BATCH, []
    for count in MANY_PARTITIONS // 10, MANY_PARTITIONS:
        with (
            Traffic(bootstrap, stream, BATCH, count).fill(each) as traffic,
            _resume(traffic, as_installed) as instance,
        ):
            instance.until(lambda: "assigned" in instance.log)
            before = _cpu_so_far(instance)
            _until_committed(instance, traffic)
            seconds.append(_cpu_so_far(instance) - before)
            yield row(f"peak memory, {count} partitions", ours=_peak_megabytes(instance), unit="MB")
            if count == MANY_PARTITIONS:
                yield _idle(plan, instance, count)
    growth = seconds[1] / seconds[0]
    yield row("10 times the partitions", ours=growth, unit="times", limit=ABOUT_TEN)


def _resume(
    traffic: Traffic, prepare: Callable[[], None] = nothing
) -> AbstractContextManager[Instance]:
    """Always in the same group."""
    return service(traffic, prepare, name=traffic.topic.group, kafka__session_timeout="4s")


def _until_committed(instance: Instance, traffic: Traffic) -> None:
    """Asks the broker, as a scrape would cost the service time."""
    instance.until(lambda: sum(traffic.topic.committed()) == traffic.sent)


def _after(instance: Instance, events: int) -> None:
    instance.until(lambda: instance.metric("events_total") >= events)


def _idle(plan: Plan, instance: Instance, partitions: int) -> Row:
    seconds = 60 if plan.long else plan.count(8)
    instance.ready()
    time.sleep(2)  # for the last commit
    before = _cpu_so_far(instance)
    time.sleep(seconds)
    share = 100 * (_cpu_so_far(instance) - before) / seconds
    return row(f"a core when idle, {partitions} partitions", ours=share, unit="%", limit=1)


def _cpu_so_far(instance: Instance) -> float:
    """To the nanosecond, where the process's own metric counts hundredths of a second."""
    threads = Path(f"/proc/{instance.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def _peak_megabytes(instance: Instance) -> float:
    status = Path(f"/proc/{instance.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _logged(instance: Instance, start: str) -> float:
    lines = map(json.loads, instance.log.splitlines())
    line = next(line for line in lines if line["message"].startswith(start))
    return datetime.fromisoformat(line["time"]).timestamp()
