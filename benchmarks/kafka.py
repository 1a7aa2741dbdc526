"""The service on real Kafka, beside its peers. Linux only, as it reads CPU and memory in /proc.

    python -m benchmarks.kafka [PART]... [--long]

It uses KAFKA_BOOTSTRAP_SERVERS, or starts a broker of its own.
"""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks import kafka_rig as rig
from benchmarks.kafka_rig import Traffic, new_topic, our_rate, peer_rate, service
from tests.support.broker import Cluster
from tests.support.instances import Instance


def show(what: str, figure: str) -> None:
    print(f"{what:<66}{figure}", flush=True)


def race(title: str, rounds: int, contenders: dict[str, Callable[[], float]]) -> None:
    """Interleaved, best of `rounds`, each as a share of the first."""
    best = np.max([[rate() for rate in contenders.values()] for _ in range(rounds)], axis=0)
    print(f"\n{title}: events a CPU second, and how many times that the first is")
    for name, rate in zip(contenders, best, strict=True):
        show(f"  {name}", f"{rate:>10,.0f} {best[0] / rate:>7.2f}")


def throughput(bootstrap: str, long: bool) -> None:
    for fields in (10, 3, 30, 300) if long else (10,):
        total = (40 if long else 20) * 10**6 // max(fields, 10)
        with new_topic(bootstrap) as topic:
            Traffic(topic, fields).fill(total)
            ours = partial(our_rate, topic, total)
            contenders = {
                "stream-iforest run": ours,
                "  without snapshots": partial(ours, snapshots=False),
                "  exactly once": partial(ours, kafka__delivery="exactly_once"),
                "confluent-kafka, msgspec and coniferest, scoring only": partial(
                    peer_rate, "coniferest", topic, total // 2, fields
                ),
                "Quix Streams and River": partial(peer_rate, "quix", topic, total // 200, fields),
            }
            race(f"JSON of {fields} fields, 500 a batch", 5 if long else 2, contenders)
    with new_topic(bootstrap) as topic:
        Traffic(topic, form="msgpack").fill(total := 1_000_000)
        ours = partial(our_rate, topic, total, input__format="msgpack")
        race("msgpack of 10 fields", 1, {"stream-iforest run": ours})


def small_batches(bootstrap: str, long: bool) -> None:
    with new_topic(bootstrap) as topic:
        Traffic(topic, batch=1).fill(total := 2_000_000 if long else 200_000)
        contenders = {
            "stream-iforest run": partial(our_rate, topic, total),
            "stock aiokafka, reading only": partial(peer_rate, "aiokafka", topic, total),
        }
        race("JSON of 10 fields, one a batch", 3, contenders)


def latency(bootstrap: str, long: bool) -> None:
    with new_topic(bootstrap) as topic:
        Traffic(topic).fill(1_000_000)
        full = our_rate(topic, 1_000_000)
    print("\nFrom produce to the alert's append: median and 99th percentile, in ms")
    for rate in (full / 2, 1000):
        for name in ("stream-iforest run", "bare echo"):
            with new_topic(bootstrap) as topic, contextlib.ExitStack() as stack:
                alerts = topic.sibling("alerts", make=True, message_timestamp_type="LogAppendTime")
                traffic = Traffic(topic).fill(40_000)
                if name == "bare echo":
                    stack.callback(subprocess.Popen(rig.peer("echo", topic, 2**40)).kill)
                else:
                    stack.enter_context(service(topic))
                while not alerts.end():
                    time.sleep(0.1)
                produced, reached = _at_a_rate(traffic, rate, seconds=60 if long else 8)
                time.sleep(2)
                delays = [
                    message.timestamp()[1] + 0.5 - 1000 * produced[offset]
                    for message in alerts.messages()
                    if (offset := json.loads(message.value())["source"]["offset"]) in produced
                ]
            figure = "{:>10.1f} {:>7.1f}".format(*np.percentile(delays, [50, 99]))
            show(f"  {name}, {reached:,.0f} a second, {len(delays)} of {len(produced)}", figure)


def _at_a_rate(traffic: Traffic, rate: float, seconds: float) -> tuple[dict[int, float], float]:
    """When each fault was produced, by offset, and the rate that was reached."""
    produced, began, before = {}, time.time(), traffic.sent
    for tick in range(int(500 * seconds)):
        time.sleep(max(0, began + tick / 500 - time.time()))
        fault = tick % 10 == 0
        traffic.send(round(rate / 500), fault=fault)
        if fault:
            produced[traffic.sent - 1] = time.time()
    return produced, (traffic.sent - before) / (time.time() - began)


def starts(bootstrap: str, long: bool) -> None:
    print("\nStarting and idling, with 8 partitions")
    with new_topic(bootstrap, 8) as topic:
        traffic = Traffic(topic)
        for number in range(8):
            traffic.fill(200_000, number)
        resume = partial(service, topic, name=topic.group, kafka__session_timeout="2s")
        with resume() as instance:
            instance.until(lambda: topic.committed() == [200_000] * 8)
        with resume() as instance:
            seconds = _logged(instance.ready(), "ready") - _logged(instance, "assigned")
            show("  from assignment until all are scored again, after kill -9", f"{seconds:.2f} s")
            instance.stop()
        traffic.fill(100)
        began = time.time()
        with resume(prepare=rig.as_installed) as instance:
            rig.after_events(instance, 1)
            show("  from a warm start of the command to scoring", f"{time.time() - began:.2f} s")
            _idle(instance.ready(), 60 if long else 15)


def partitions(bootstrap: str, long: bool) -> None:
    print("\nOne process with 256 partitions")
    with new_topic(bootstrap, 256) as topic:
        traffic = Traffic(topic)
        for number in range(256):
            traffic.fill(20_000 if long else 6000, number)
        for delivery in ("at_least_once", "exactly_once") if long else ("at_least_once",):
            with service(topic, prepare=rig.as_installed, kafka__delivery=delivery) as instance:
                rig.after_events(instance, traffic.sent)
                show(f"  {delivery}, at its peak", f"{_megabytes(instance, 'VmHWM'):.0f} MB")
                _idle(instance.ready(), 10)


def memory(bootstrap: str, long: bool) -> None:
    print("\nMemory over time")
    with new_topic(bootstrap) as topic, service(topic, prepare=rig.as_installed) as instance:
        traffic = Traffic(topic)
        for goal in (10**7, 10**8) if long else (10**6, 5 * 10**6):
            while traffic.sent < goal:
                rig.after_events(instance, max(0, traffic.sent - 10**6))
                topic.truncate(max(0, traffic.sent - 10**6))
                traffic.fill(10**6)
            rig.after_events(instance, goal)
            show(
                f"  one partition, after {goal:,} events", f"{_megabytes(instance, 'VmRSS'):.0f} MB"
            )


def _idle(instance: Instance, seconds: int) -> None:
    time.sleep(3)
    before = instance.metric("process_cpu_seconds_total")
    time.sleep(seconds)
    share = (instance.metric("process_cpu_seconds_total") - before) / seconds
    show("  idle", f"{share:.2%} of a core, {_megabytes(instance, 'VmRSS'):.0f} MB")


def _megabytes(instance: Instance, field: str) -> float:
    status = Path(f"/proc/{instance.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def _logged(instance: Instance, start: str) -> float:
    lines = map(json.loads, instance.log.splitlines())
    line = next(line for line in lines if line["message"].startswith(start))
    return datetime.fromisoformat(line["time"]).timestamp()


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (throughput, small_batches, latency, starts, partitions, memory)
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--long", is_flag=True, help="More widths and rounds, and 100 million events.")
def main(parts: tuple[str, ...], long: bool) -> None:
    with contextlib.ExitStack() as stack:
        bootstrap = os.environ.get("KAFKA_BOOTSTRAP_SERVERS")
        bootstrap = bootstrap or stack.enter_context(Cluster()).bootstrap
        for part in parts or PARTS:
            PARTS[part](bootstrap, long)


if __name__ == "__main__":
    main()
