"""Traffic and running services for `kafka.py`."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.kafka_peers import Meter
from stream_iforest.kafka import partition
from stream_iforest.observe.metrics import Metrics
from stream_iforest.records import Result
from tests.support.instances import Instance
from tests.support.parts import COMMAND
from tests.support.topics import Topic

FIELDS = 10
FAULT_EVERY = 20_000


@cache
def payloads(fields: int = FIELDS, form: str = "json") -> tuple[list[bytes], list[bytes]]:
    """Healthy events of related fields, and faults."""
    rng, count = np.random.default_rng(0), 1_000_000 // max(fields, 10)
    rows = 100 + 10 * (rng.normal(size=(count, fields)) + rng.normal(size=(count, 1)))
    rows[np.arange(50), np.arange(50) % fields] *= rng.uniform(20, 90, 50)
    names, encode = [f"f{field}" for field in range(fields)], getattr(msgspec, form).encode
    events = [encode(dict(zip(names, row, strict=True))) for row in rows.round(3).tolist()]
    return events[50:], events[:50]


class Traffic:
    """Healthy events with a fault now and then. Only a fault has a key."""

    def __init__(
        self, topic: Topic, fields: int = FIELDS, form: str = "json", batch: int = 500
    ) -> None:
        self.topic, self.sent = topic, 0
        self._healthy, self._faults = map(itertools.cycle, payloads(fields, form))
        options = {"batch.num.messages": batch, "linger.ms": 1, "enable.idempotence": False}
        self._producer = topic.producer(**options, **{"queue.buffering.max.messages": 200_000})

    def send(self, count: int, partition: int = 0, *, fault: bool = False) -> None:
        produce, name = self._producer.produce, self.topic.name
        for value in itertools.islice(self._healthy, count - fault):
            produce(name, value, None, partition)
        if fault:
            produce(name, next(self._faults), b"fault", partition)
        self.sent += count
        self._producer.poll(0)
        while len(self._producer) > 100_000:
            self._producer.poll(0.001)

    def fill(self, count: int, partition: int = 0) -> "Traffic":
        for start in range(0, count, FAULT_EVERY):
            self.send(min(FAULT_EVERY, count - start), partition, fault=count >= FAULT_EVERY)
            self._producer.flush()
        return self


@contextlib.contextmanager
def new_topic(bootstrap: str, partitions: int = 1) -> Iterator[Topic]:
    topic = Topic(bootstrap, partitions)
    try:
        yield topic
    finally:
        made = [name for name in topic.admin.list_topics().topics if topic.name in name]
        for deleted in topic.admin.delete_topics(made).values():
            deleted.result()


def as_installed() -> None:
    """Be the real command, with its own start and memory, instead of a warm fork."""
    os.execv(COMMAND, sys.argv)


@contextlib.contextmanager
def service(
    topic: Topic, prepare: Callable[[], None] | None = None, **settings: object
) -> Iterator[Instance]:
    """By default in a group of its own, which starts at the topic's beginning."""
    settings = {"name": f"{topic.name}.{uuid.uuid4().hex}", "input__start": "earliest"} | settings
    with tempfile.TemporaryDirectory() as folder:
        instance = Instance(topic, Path(folder), prepare=prepare, **settings)
        try:
            yield instance
        finally:
            instance.kill()


def after_events(instance: Instance, count: int) -> None:
    instance.until(lambda: instance.metric("events_total") >= count)


def _metered(total: int, snapshots: bool) -> None:
    meter, scored = Meter(total // 20, total), Metrics.scored

    def count(self: Metrics, result: Result, *others: object) -> None:
        scored(self, result, *others)
        meter.add(len(result.offsets))

    Metrics.scored, sys.stdout = count, sys.stderr
    if not snapshots:
        partition.SNAPSHOT_INPUT_BYTES = 2**62


def our_rate(topic: Topic, total: int, *, snapshots: bool = True, **settings: object) -> float:
    """Events a CPU second over all threads, metered as the peers are."""
    with service(topic, partial(_metered, total, snapshots), **settings) as instance:
        instance.process.join()
        return float(instance.log.splitlines()[-1])


def peer(name: str, topic: Topic, total: int, fields: int = FIELDS) -> list[str]:
    arguments = [name, topic.bootstrap, topic.name, fields, total // 20, total]
    return [sys.executable, "-Wignore", "-m", "benchmarks.kafka_peers", *map(str, arguments)]


def peer_rate(name: str, topic: Topic, total: int, fields: int = FIELDS) -> float:
    with tempfile.TemporaryDirectory() as folder:  # Quix keeps state in the working folder
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        return float(
            subprocess.check_output(peer(name, topic, total, fields), cwd=folder, env=environment)
        )
