"""What a user would write instead of `run`. Each reads until it is killed, counting its events."""

import asyncio
import gc
import uuid
from collections.abc import Callable
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer
from confluent_kafka import Consumer, Message, Producer, TopicPartition
from coniferest.isoforest import IsolationForest
from quixstreams import Application
from river import anomaly, preprocessing

from benchmarks.formats import CODECS, Event
from benchmarks.kafka.traffic import EPOCH, STEP
from stream_iforest import Detector
from stream_iforest.decode import Decoder
from stream_iforest.decode.columns import packed
from stream_iforest.decode.python import unkeyed

LARGE_BATCHES = {"receive.message.max.bytes": 2**28}


class Job(NamedTuple):
    bootstrap: str
    topic: str
    form: str
    sample: Event
    folder: Path


Count = Callable[[int], None]
Peer = Callable[[Job, Count], None]


def hand_loop(job: Job, count: Count) -> None:
    """confluent-kafka, the format's library and coniferest. It only scores, with a forest fitted
    once: no learning, reasons, state or bad input."""
    names, decode = list(job.sample), CODECS[job.form](job.sample, job.folder).decode
    event = msgspec.defstruct("Event", [(name, float) for name in names], gc=False)
    decode_lines = msgspec.json.Decoder(event).decode_lines
    fields_of = {"Avro": itemgetter(*names), "Protobuf": attrgetter(*names)}
    as_tuple = fields_of.get(job.form, msgspec.structs.astuple)
    consumer, producer = _clients(job)
    forest, row = None, np.dtype((np.float32, len(names)))
    while True:
        values = list(map(Message.value, consumer.consume(5000, 0.1)))
        if not values:
            continue
        events = decode_lines(b"\n".join(values)) if job.form == "JSON" else map(decode, values)
        rows = np.fromiter(map(as_tuple, events), row, len(values))
        forest = forest or IsolationForest(n_jobs=1, random_seed=0).fit(rows)
        for strange in np.flatnonzero(forest.score_samples(rows) < -0.7):
            producer.produce(f"{job.topic}.alerts", values[strange])
        producer.poll(0)
        count(len(values))


def echo(job: Job, count: Count) -> None:
    """Passes on the planted faults, which it knows by their key."""
    consumer, producer = _clients(job, **{"linger.ms": 0, "enable.idempotence": True})
    while True:
        messages = consumer.consume(5000, 0.001)
        for message in filter(Message.key, messages):
            producer.produce(f"{job.topic}.alerts", b'{"source":{"offset":%d}}' % message.offset())
        count(len(messages))


def quix_with_river(job: Job, count: Count) -> None:
    """Half-space trees, scoring and learning."""
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)

    def is_strange(event: Event) -> bool:
        score = model.score_one(event)
        model.learn_one(event)
        count(1)
        return score > 0.99

    app = Application(
        job.bootstrap,
        consumer_group=uuid.uuid4().hex,
        auto_offset_reset="earliest",
        consumer_extra_config=LARGE_BATCHES,
        state_dir=job.folder,
        loglevel=None,
    )
    alerts = app.topic(f"{job.topic}.alerts")
    app.dataframe(app.topic(job.topic)).filter(is_strange).to_topic(alerts)
    app.run()


def aiokafka_reading(job: Job, count: Count) -> None:
    """Only takes the values out of `getmany`."""
    asyncio.run(_read_with_aiokafka(job, lambda values: count(len(values))))


def aiokafka_detecting(job: Job, count: Count) -> None:
    """Our decoder and detector behind `getmany`, with nothing published or committed."""
    detector = Detector()
    decoder, done = Decoder(detector.settings.input), 0

    def detect(values: list[bytes]) -> None:
        nonlocal done
        messages = unkeyed(*packed(values), done)
        messages.times = EPOCH + STEP * messages.offsets
        detector.process(decoder.decode(messages, detector.paths))
        done += len(values)
        count(len(values))

    asyncio.run(_read_with_aiokafka(job, detect))


async def _read_with_aiokafka(job: Job, take: Callable[[list[bytes]], None]) -> None:
    options = {"bootstrap_servers": job.bootstrap, "auto_offset_reset": "earliest"}
    async with AIOKafkaConsumer(job.topic, **options) as consumer:
        gc.freeze()
        while True:
            for records in (await consumer.getmany(timeout_ms=100)).values():
                take(list(map(attrgetter("value"), records)))


def _clients(job: Job, **producing: object) -> tuple[Consumer, Producer]:
    both = {"bootstrap.servers": job.bootstrap, "log_level": 0}
    consuming = {"group.id": "peer", "enable.auto.commit": False, "fetch.queue.backoff.ms": 1}
    consumer, producer = Consumer(both | consuming | LARGE_BATCHES), Producer(both | producing)
    consumer.assign([TopicPartition(job.topic, 0, 0)])
    producer.list_topics(f"{job.topic}.alerts")
    gc.freeze()
    return consumer, producer
