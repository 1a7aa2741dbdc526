"""What a user would write instead of `run`: `kafka_peers.py PEER BOOTSTRAP TOPIC FIELDS WARM ALL`.

Each prints its events a CPU second between the first WARM and ALL of them.
"""

import gc
import os
import sys
import time
from collections.abc import Iterator
from operator import attrgetter


def client(bootstrap: str, **options: object) -> dict[str, object]:
    return {"bootstrap.servers": bootstrap, "log_level": 0, **options}


def consumer_of(bootstrap: str, topic: str):
    from confluent_kafka import Consumer, TopicPartition

    options = {"group.id": f"peer-{time.time()}", "fetch.queue.backoff.ms": 1}
    consumer = Consumer(client(bootstrap, **options))
    consumer.assign([TopicPartition(topic, 0, 0)])
    return consumer


def coniferest(bootstrap: str, topic: str, fields: int) -> Iterator[int]:
    """Only scores, with a forest fitted once: no learning, reasons, state or bad input."""
    import msgspec
    import numpy as np
    from confluent_kafka import Message, Producer
    from coniferest.isoforest import IsolationForest

    names = [f"f{field}" for field in range(fields)]
    event = msgspec.defstruct("Event", [(name, float) for name in names], gc=False)
    decode, as_tuple = msgspec.json.Decoder(event).decode_lines, msgspec.structs.astuple
    consumer, producer = consumer_of(bootstrap, topic), Producer(client(bootstrap))
    forest, row = None, np.dtype((np.float32, fields))
    gc.freeze()
    while True:
        values = list(map(Message.value, consumer.consume(5000, 0.1)))
        if not values:
            continue
        rows = np.fromiter(map(as_tuple, decode(b"\n".join(values))), row, len(values))
        forest = forest or IsolationForest(n_jobs=1, random_seed=0).fit(rows)
        for strange in np.flatnonzero(forest.score_samples(rows) < -0.7):
            producer.produce(f"{topic}.peer", values[strange])
        producer.poll(0)
        yield len(values)


def aiokafka(bootstrap: str, topic: str, fields: int) -> Iterator[int]:
    """Only takes the values out of `getmany`: the most that stock aiokafka allows."""
    import asyncio

    from aiokafka import AIOKafkaConsumer

    async def start() -> AIOKafkaConsumer:
        consumer = AIOKafkaConsumer(
            topic, bootstrap_servers=bootstrap, auto_offset_reset="earliest"
        )
        await consumer.start()
        return consumer

    loop = asyncio.new_event_loop()
    consumer = loop.run_until_complete(start())
    gc.freeze()
    while True:
        for records in loop.run_until_complete(consumer.getmany(timeout_ms=100)).values():
            yield len(list(map(attrgetter("value"), records)))


def echo(bootstrap: str, topic: str, fields: int) -> Iterator[int]:
    """Passes on the planted faults, which it knows by their key."""
    from confluent_kafka import Message, Producer

    consumer = consumer_of(bootstrap, topic)
    producer = Producer(client(bootstrap, **{"linger.ms": 0, "enable.idempotence": True}))
    producer.list_topics(f"{topic}.alerts")
    gc.freeze()
    while True:
        messages = consumer.consume(5000, 0.001)
        for message in filter(Message.key, messages):
            producer.produce(f"{topic}.alerts", b'{"source":{"offset":%d}}' % message.offset())
        yield len(messages)


def quix(bootstrap: str, topic: str, meter: "Meter") -> None:
    """River's half-space trees, scoring and learning."""
    from quixstreams import Application
    from river import anomaly, preprocessing

    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)

    def is_strange(event: dict[str, float]) -> bool:
        score = model.score_one(event)
        model.learn_one(event)
        meter.add(1)
        return score > 0.99

    group = f"peer-{time.time()}"
    app = Application(bootstrap, consumer_group=group, auto_offset_reset="earliest", loglevel=None)
    app.dataframe(app.topic(topic)).filter(is_strange).to_topic(app.topic(f"{topic}.peer"))
    app.run()


class Meter:
    def __init__(self, warm: int, total: int) -> None:
        self.warm, self.total, self.count, self.start = warm, total, 0, None

    def add(self, count: int) -> None:
        self.count += count
        if self.start is None and self.count >= self.warm:
            self.start = self.count, time.process_time()
        elif self.count >= self.total:
            print((self.count - self.start[0]) / (time.process_time() - self.start[1]), flush=True)
            os._exit(0)


if __name__ == "__main__":
    peer, bootstrap, topic, *numbers = sys.argv[1:]
    fields, warm, total = map(int, numbers)
    meter = Meter(warm, total)
    if peer == "quix":
        quix(bootstrap, topic, meter)
    for count in {"coniferest": coniferest, "aiokafka": aiokafka, "echo": echo}[peer](
        bootstrap, topic, fields
    ):
        meter.add(count)
