"""What the installed command takes to start, to idle and to hold, and how that grows."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.kafka.contenders import as_installed, broker, nothing, service
from benchmarks.kafka.throughput import EVENTS
from benchmarks.kafka.traffic import Stream, Traffic
from benchmarks.race import Plan
from benchmarks.table import ABOUT_TEN, LEVEL, TENTH, Row
from tests.support.instances import Instance

FIELDS, BATCH = 30, 100
PARTITIONS, MANY_PARTITIONS = 8, 250
MOST_MEGABYTES = 300

Prepare = Callable[..., None]
row = partial(Row, "Kafka", batch=BATCH, fields=FIELDS)


def rows(plan: Plan) -> Iterator[Row]:
    stream = Stream(FIELDS, plan.seed)
    parts = (_starts, _takeover, _memory, _partitions) if plan.full else (_starts, _memory)
    # pip compiles bytecode as it installs, and uv or an editable install leave that to a start.
    with broker() as bootstrap, TemporaryDirectory() as bytecode:
        environment = {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        installed = partial(_as_installed, environment)
        for part in parts:
            yield from part(plan, bootstrap, stream, installed)


def _starts(plan: Plan, bootstrap: str, stream: Stream, installed: Prepare) -> Iterator[Row]:
    def until_scoring(prepare: Prepare) -> float:
        traffic.fill(BATCH)
        began = time.time()
        with _resume(traffic, prepare) as instance:
            _after(instance, 1)
            seconds = time.time() - began
            _until_committed(instance, traffic)
            instance.stop()
        return seconds

    with (
        Traffic(bootstrap, stream, BATCH, PARTITIONS).fill(plan.count(500) * BATCH) as traffic,
        TemporaryDirectory() as empty,
    ):
        until_scoring(installed)  # leaves snapshots and bytecode
        warm = until_scoring(installed)
        yield row("from a warm start to scoring", ours=warm, limit=2)
        cold = until_scoring(partial(installed, NUMBA_CACHE_DIR=empty))
        yield row(
            "from a first start to scoring", ours=cold, peers={"a warm one": warm}, factor=0.1
        )


def _takeover(plan: Plan, bootstrap: str, stream: Stream, installed: Prepare) -> Iterator[Row]:
    with Traffic(bootstrap, stream, BATCH, PARTITIONS).fill(plan.count(500) * BATCH) as traffic:
        with _resume(traffic) as instance:
            _until_committed(instance, traffic)
        with _resume(traffic) as instance:
            seconds = _logged(instance.ready(), "ready") - _logged(instance, "assigned")
            yield row(f"taking over {PARTITIONS} partitions after kill -9", ours=seconds)
            instance.stop()
        with _resume(traffic, installed) as instance:
            yield _idle(plan, instance, PARTITIONS)


def _memory(plan: Plan, bootstrap: str, stream: Stream, installed: Prepare) -> Iterator[Row]:
    for fields in plan.widths if plan.full else plan.widths[-1:]:
        count = plan.count(EVENTS[fields] // (1 if plan.long else 4), 10 * BATCH)
        with (
            Traffic(bootstrap, Stream(fields, plan.seed), BATCH) as traffic,
            service(traffic, installed) as instance,
        ):
            peaks = []
            for _ in range(10):
                _after(instance, traffic.fill(count).sent)
                peaks.append(_peak_megabytes(instance))
                traffic.topic.truncate(traffic.sent)
        yield row("peak memory", fields=fields, ours=peaks[-1], unit="MB", limit=MOST_MEGABYTES)
        if plan.full:
            feature, tenth = "10 times the events, memory", {TENTH: peaks[0]}
            yield Row("Kafka", feature, BATCH, fields, peaks[-1], tenth, "MB", LEVEL)


def _partitions(plan: Plan, bootstrap: str, stream: Stream, installed: Prepare) -> Iterator[Row]:
    """From the assignment on, so that taking each partition over and warming it up count."""
    each, seconds = plan.count(200 if plan.long else 40, 20) * BATCH, []
    for count in MANY_PARTITIONS // 10, MANY_PARTITIONS:
        with (
            Traffic(bootstrap, stream, BATCH, count).fill(each) as traffic,
            _resume(traffic, installed) as instance,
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


def _as_installed(environment: dict[str, str], **more: str) -> None:
    os.environ.update(environment, **more)
    as_installed()


def _resume(traffic: Traffic, prepare: Prepare = nothing) -> AbstractContextManager[Instance]:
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
