"""Kafka seen from outside, through a client that shares no code with the service."""

import json
import time
import uuid

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

PATIENCE = 240
WHILE_FENCED = KafkaError._TIMED_OUT, KafkaError.INVALID_REPLICATION_FACTOR


def eventually(condition, what="", seconds=PATIENCE):
    """The first true result of `condition`. `what` may be a function, asked on failure."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out: {what() if callable(what) else what}"
        time.sleep(0.1)
    return result


class Topic:
    """A new topic with a name of its own. `make=False` only names one."""

    def __init__(
        self,
        bootstrap,
        partitions=1,
        *,
        replicas=1,
        assignment=None,
        name=None,
        make=True,
        **config,
    ):
        self.bootstrap = bootstrap
        self.name = name or f"test-{uuid.uuid4().hex[:10]}"
        self.client = {"bootstrap.servers": bootstrap, "log_level": 0}
        self.admin = AdminClient(self.client)
        if make:
            config = {key.replace("_", "."): str(value) for key, value in config.items()}
            placing = (
                {"replica_assignment": assignment}
                if assignment
                else {"replication_factor": replicas}
            )
            new = NewTopic(self.name, partitions, config=config, **placing)
            eventually(lambda: self._made(new), "a broker to hold a new topic")
            eventually(lambda: len(self.partitions()) == partitions, "a new topic")

    def _made(self, new):
        """A broker that was frozen is fenced until its next heartbeat, and takes no topic."""
        try:
            self.admin.create_topics([new], request_timeout=15)[self.name].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TOPIC_ALREADY_EXISTS:  # by a try that timed out
                return True
            if error.args[0].code() not in WHILE_FENCED:
                raise
            self.admin = AdminClient(self.client)  # the old one keeps its empty list of brokers
            return False
        return True

    def sibling(self, suffix, **options):
        return Topic(self.bootstrap, name=f"{self.name}.{suffix}", **{"make": False} | options)

    def state(self, **options):
        return Topic(self.bootstrap, name=f"{self.group}.state", **{"make": False} | options)

    @property
    def group(self):
        return f"stream-iforest.{self.name}"

    def partitions(self):
        found = self.admin.list_topics(timeout=PATIENCE).topics.get(self.name)
        return found.partitions if found else {}

    def producer(self, **options):
        return Producer(self.client | {"enable.idempotence": True} | options)

    def send(self, values, partition=0, **options):
        """Bytes and None go as they are, anything else as JSON."""
        producer, errors = self.producer(**options), []
        for value in values:
            data = value if isinstance(value, bytes | None) else json.dumps(value)
            producer.produce(
                self.name, data, partition=partition, on_delivery=lambda e, _: errors.append(e)
            )
        assert producer.flush(PATIENCE) == 0
        assert not any(errors)

    def consumer(self, **options):
        fixed = {"enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 20}
        return Consumer(self.client | {"group.id": self.group} | fixed | options)

    def messages(self):
        """Every committed message that it holds now."""
        unfinished, messages = set(self.partitions()), []
        consumer = self.consumer(**{"group.id": "reader"})
        consumer.assign([TopicPartition(self.name, number, -2) for number in unfinished])
        deadline = time.monotonic() + PATIENCE
        while unfinished:
            assert time.monotonic() < deadline, f"cannot read {self.name}"
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
        consumer.close()
        return messages

    def records(self):
        return [json.loads(message.value()) for message in self.messages()]

    def end(self, partition=0):
        (found,) = self.admin.list_offsets(
            {TopicPartition(self.name, partition): OffsetSpec.latest()}
        ).values()
        return found.result().offset

    def committed(self):
        """The service's committed offset in each partition; negative where it has none."""
        consumer = self.consumer()
        places = [TopicPartition(self.name, number) for number in sorted(self.partitions())]
        try:
            return [place.offset for place in consumer.committed(places, PATIENCE)]
        except KafkaException:  # the coordinator is moving
            return []
        finally:
            consumer.close()

    def reset_offset(self, offset):
        consumer = self.consumer()
        consumer.commit(offsets=[TopicPartition(self.name, 0, offset)], asynchronous=False)
        consumer.close()

    def truncate(self, offset, partition=0):
        def truncated():  # refused until a change of cleanup.policy has taken hold
            (done,) = self.admin.delete_records(
                [TopicPartition(self.name, partition, offset)]
            ).values()
            return not done.exception() and done.result().low_watermark == offset

        eventually(truncated, f"truncating {self.name}")

    def configure(self, key, value):
        entry = ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", self.name, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()
