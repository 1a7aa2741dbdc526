"""Kafka seen from outside, through a client that shares no code with the service."""

import contextlib
import functools
import json
import os
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

from tests.support import protocol

PATIENCE = int(os.environ.get("PATIENCE_SECONDS", "240"))
QUICK_RETRIES = {"reconnect.backoff.max.ms": 200, "retry.backoff.max.ms": 100}
WHILE_FENCED = KafkaError._TIMED_OUT, KafkaError.INVALID_REPLICATION_FACTOR, KafkaError.UNKNOWN


def eventually(condition, what="", seconds=PATIENCE):
    """The first true result of `condition`. `what` may be a function, asked on failure."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out: {what() if callable(what) else what}"
        time.sleep(0.03)
    return result


@functools.cache
def _shared_producer(bootstrap):
    """A new idempotent producer takes half a second to get its id."""
    # With more in flight, a new partition that refuses the first batch and takes the next loses it.
    quick = {"linger.ms": 1, "max.in.flight": 1} | QUICK_RETRIES
    return Producer(
        {"bootstrap.servers": bootstrap, "log_level": 0, "enable.idempotence": True} | quick
    )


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
        self.client = {"bootstrap.servers": bootstrap, "log_level": 0} | QUICK_RETRIES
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
            if error.args[0].code() == KafkaError.TOPIC_ALREADY_EXISTS:
                return bool(self.partitions())  # made by a try that timed out, or being deleted
            if error.args[0].code() not in WHILE_FENCED:
                raise
            self.admin = AdminClient(self.client)  # the old one keeps its empty list of brokers
            return False
        return True

    def sibling(self, suffix, **options):
        return Topic(self.bootstrap, name=f"{self.name}.{suffix}", **{"make": False} | options)

    def state(self, **options):
        return Topic(self.bootstrap, name=f"{self.group}.state", **{"make": False} | options)

    def summaries(self, **options):
        return Topic(self.bootstrap, name=f"{self.group}.summaries", **{"make": False} | options)

    @property
    def group(self):
        return f"stream-iforest.{self.name}"

    def partitions(self):
        found = self.admin.list_topics(timeout=PATIENCE).topics.get(self.name)
        return found.partitions if found else {}

    def producer(self, **options):
        return Producer(self.client | {"enable.idempotence": True} | options)

    def send(self, values, partition=0, **options):
        """Bytes and None go as they are, anything else as JSON. `options` are the producer's."""
        if options:
            producer = self.producer(**{"enable.idempotence": False} | options)
        else:
            producer = _shared_producer(self.bootstrap)
        producer.list_topics(self.name, PATIENCE)  # or it would look the topic up a second later
        errors = []
        for value in values:
            data = value if isinstance(value, bytes | None) else json.dumps(value)
            producer.produce(
                self.name, data, partition=partition, on_delivery=lambda e, _: errors.append(e)
            )
            producer.poll(0)
        assert producer.flush(PATIENCE) == 0
        assert not any(errors)

    @contextlib.contextmanager
    def traffic(self, *streams):
        """Send each partition its stream: about 1,000 a second during the block, then the rest."""
        ended = threading.Event()

        def paced(values):
            for value in values:
                yield value
                ended.wait(0.001)

        with ThreadPoolExecutor(len(streams)) as pool:
            jobs = [pool.submit(self.send, paced(each), n) for n, each in enumerate(streams)]
            try:
                yield
            finally:
                ended.set()
        for job in jobs:
            job.result()

    def consumer(self, **options):
        fixed = {"enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        return Consumer(self.client | {"group.id": self.group} | fixed | options)

    def messages(self):
        """Every committed message that it holds now."""
        unfinished, messages = set(self.partitions()), []
        consumer = self.consumer(**{"group.id": "reader"})
        if unfinished:  # or it would look the topic up a second later
            consumer.list_topics(self.name, PATIENCE)
        consumer.assign([TopicPartition(self.name, number, -2) for number in unfinished])
        deadline = time.monotonic() + PATIENCE
        while unfinished:
            assert time.monotonic() < deadline, f"cannot read {self.name}"
            for message in consumer.consume(10_000, 0.01):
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
        return [offset for offset, _ in self.commits()]

    def commits(self):
        """As `committed`, each with its metadata."""
        cluster = self.admin.list_topics(timeout=PATIENCE)
        brokers = ",".join(f"{broker.host}:{broker.port}" for broker in cluster.brokers.values())
        partitions = cluster.topics[self.name].partitions if self.name in cluster.topics else ()
        return (
            protocol.committed_offsets(brokers, self.group, self.name, partitions)
            if brokers
            else []
        )

    def expire_sessions(self):
        """End the sessions of the group's killed members now, as their timeout would."""
        group = self.admin.describe_consumer_groups([self.group])[self.group].result()
        for member in group.members:
            body = protocol.text(self.group) + protocol.text(member.member_id)
            host, port = group.coordinator.host, group.coordinator.port
            protocol.request(host, port, protocol.LEAVE_GROUP, body)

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
