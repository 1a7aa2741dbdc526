"""CPU seconds an event of OTLP, line protocol and log lines, from Kafka to alert.

The peers of the first two only decode and flatten. That of log lines only mines templates.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from confluent_kafka import Message
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.kafka import peers
from benchmarks.kafka.contenders import broker, our_cost, peer_cost
from benchmarks.kafka.traffic import STEP, Traffic
from benchmarks.race import Plan, race
from benchmarks.table import WIDTHS, Row
from benchmarks.telemetry_streams import line_protocol, log_lines, otlp_points, otlp_spans
from benchmarks.workloads import WARM

EVENTS = 300_000


class Line(NamedTuple):
    feature: str
    messages: Callable[[np.random.Generator, int], list[bytes]]  # that hold so many events
    form: str
    batch: int  # messages in a record batch
    peer: str
    reader: Callable[[], Callable[[bytes], list[Any]]]  # makes the peer's function of a message
    factor: float


def _attributes(pairs: Any) -> dict[str, Any]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def flat_spans(message: bytes) -> list[Any]:
    events = []
    for resource in TracesData.FromString(message).resource_spans:
        shared = _attributes(resource.resource.attributes)
        for scope in resource.scope_spans:
            for span in scope.spans:
                own = {
                    "name": span.name,
                    "duration_ms": (span.end_time_unix_nano - span.start_time_unix_nano) / 1e6,
                    "status": span.status.code,
                    "kind": span.kind,
                    "trace_id": span.trace_id.hex(),
                    "span_id": span.span_id.hex(),
                    "time": span.end_time_unix_nano,
                }
                events.append(shared | _attributes(span.attributes) | own)
    return events


def flat_points(message: bytes) -> list[Any]:
    events = []
    for resource in MetricsData.FromString(message).resource_metrics:
        shared = _attributes(resource.resource.attributes)
        for scope in resource.scope_metrics:
            for metric in scope.metrics:
                for point in getattr(metric, metric.WhichOneof("data")).data_points:
                    value = getattr(point, point.WhichOneof("value"))
                    own = {"name": metric.name, "value": value, "time": point.time_unix_nano}
                    events.append(shared | _attributes(point.attributes) | own)
    return events


def flat_lines(message: bytes) -> list[Any]:
    """It splits plainly, and so knows no escapes or quoted text."""
    events = []
    for line in message.decode().splitlines():
        head, fields, time = line.split(" ")
        measurement, *tags = head.split(",")
        event = {"measurement": measurement, "time": int(time)}
        event.update(tag.split("=") for tag in tags)
        for field in fields.split(","):
            key, text = field.split("=")
            event[key] = int(text[:-1]) if text[-1] == "i" else float(text)
        events.append(event)
    return events


def drain() -> Callable[[bytes], list[Any]]:
    """With its default settings, which mask nothing, and without saving its state."""
    miner, decode = TemplateMiner(config=TemplateMinerConfig()), msgspec.json.decode
    return lambda message: [miner.add_log_message(decode(message)["message"])]


def _given(function: Any) -> Any:
    return function


_FLATTENING = "a loop that only flattens"
LINES = [
    Line("OTLP spans", otlp_spans, "otlp", 1, _FLATTENING, partial(_given, flat_spans), 0.6),
    Line("OTLP points", otlp_points, "otlp", 1, _FLATTENING, partial(_given, flat_points), 0.6),
    Line(
        "line protocol", line_protocol, "influx", 100, _FLATTENING, partial(_given, flat_lines), 0.6
    ),
    Line("log lines", log_lines, "json", 100, "Drain3 loop", drain, 5),
]


def loop(line: Line, job: peers.Job, count: peers.Count) -> None:
    read, (consumer, _) = line.reader(), peers._clients(job)
    while True:
        messages = consumer.consume(5000 if line.batch > 1 else 50, 0.1)
        count(sum(len(read(value)) for value in map(Message.value, messages)))


def rows(plan: Plan) -> Iterator[Row]:
    events = WARM + plan.count(EVENTS, least=2 * WARM) // WARM * WARM
    with broker() as bootstrap:
        for line in LINES:
            # Each message is sent once, as these have times of their own.
            messages = [
                (None, each) for each in line.messages(np.random.default_rng(plan.seed), events)
            ]
            settings = {"input": {"format": line.form}}
            stream = SimpleNamespace(
                lead=messages, pool=[], step=STEP, form=line.form, sample={}, settings=settings
            )
            with Traffic(bootstrap, stream, line.batch) as traffic:
                traffic.fill(len(messages))
                sent = SimpleNamespace(topic=traffic.topic, stream=stream, sent=events)
                theirs = partial(peer_cost, partial(loop, line), sent)
                costs = race({"ours": partial(our_cost, sent), line.peer: theirs}, rounds=2)
            ours = costs.pop("ours")
            yield Row("Kafka", line.feature, 100, min(WIDTHS), ours, costs, factor=line.factor)
