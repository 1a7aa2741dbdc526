"""What managed Kafka does differently, on a real broker with quotas or behind a stand-in."""

import asyncio
import time

import pytest
from aiokafka import errors
from aiokafka.protocol import admin, fetch, metadata, transaction

from stream_iforest.errors import ServiceError
from stream_iforest.kafka.readers.follow import follow
from stream_iforest.kafka.wire import connection, log
from stream_iforest.kafka.wire.topics import shape_of
from stream_iforest.settings.kafka import KafkaSettings
from stream_iforest.settings.loading import from_mapping
from tests.kafka.commands import invoke
from tests.kafka.streams import offsets, readings, unbroken
from tests.support import protocol
from tests.support.protocol import Proxy, decoded, set_quota
from tests.support.topics import PATIENCE, Topic

QUOTA = 600_000  # bytes a second; a chunk of a snapshot must fit the broker's window of a second
SMALL_BATCHES = {"batch.size": 50_000}


@pytest.fixture(scope="module")
def broker(own_cluster):
    """Measures quotas over a short window, so that it throttles early and briefly."""
    return own_cluster(properties={"quota.window.num": 2}).bootstrap


@pytest.fixture
def quota(broker):
    rates = "consumer_byte_rate", "producer_byte_rate"
    for rate in rates:
        set_quota(broker, rate, QUOTA)
    yield
    for rate in rates:
        set_quota(broker, rate, None)


def padded(events):
    return [event | {"note": "x" * 400} for event in events]


@pytest.mark.usefixtures("quota")
def test_run_check_and_explain_work_under_a_fetch_quota(broker, run):
    topic, events = Topic(broker), padded(readings(4000))
    topic.send(events[:2100], **SMALL_BATCHES)
    assert "2000 sampled events decode" in invoke("check", topic).stdout
    service = run(topic, input__start="latest").ready()
    topic.send(events[2100:], **SMALL_BATCHES)
    service.until(lambda: topic.committed() == [4000])
    assert service.metric("throttled_seconds_total") > 0
    assert (service.metric("failures_total"), service.metric("events_total")) == (0, 1900)
    assert {2500, 3000, 3500} <= set(offsets(topic.sibling("alerts").records()))
    service.stop()
    assert "Exact" in invoke("explain", topic, f"{topic.name}:0:2500").stdout


class Sink:
    trouble, taken = None, 0

    def take(self, messages):
        self.taken += len(messages)

    def skip_alerts(self, offsets, is_start):
        assert not offsets

    skip_problems = skip_alerts


async def follow_until(settings, sink, *steps):
    following = asyncio.create_task(follow(settings, sink))
    async with asyncio.timeout(PATIENCE):
        for is_done in steps:
            while not (is_done() or following.done()):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
    assert following.cancel()


@pytest.mark.usefixtures("quota")
def test_the_dashboard_waits_for_a_broker_and_reads_under_a_fetch_quota(broker):
    topic, sink = Topic(broker), Sink()
    topic.sibling("incidents", make=True)
    topic.sibling("alerts", make=True).send([b"x" * 1000] * 1500, **SMALL_BATCHES)
    with Proxy(broker) as proxy:
        proxy.is_down = True

        def has_noticed():
            proxy.is_down = "cannot connect" not in str(sink.trouble)
            return not proxy.is_down

        place = {"kafka.bootstrap_servers": proxy.address, "input.topic": topic.name}
        asyncio.run(follow_until(from_mapping(place), sink, has_noticed, lambda: sink.taken > 1499))
    assert sink.taken == 1500


@pytest.mark.usefixtures("quota")
def test_a_batch_that_can_never_fit_the_quota_is_a_clear_error(broker, monkeypatch):
    topic = Topic(broker)
    topic.send([b"x" * 990_000])
    set_quota(broker, "consumer_byte_rate", QUOTA * 2 // 3)
    monkeypatch.setattr(log, "THROTTLED_SECONDS", 0.1)

    async def read():
        async with connection.connected(KafkaSettings(broker)) as client:
            await shape_of(client, topic.name)
            for _ in range(100):  # until the quota has taken hold
                await log.Log(client, topic.name).fetch(0, {0: 0}, 1)

    with pytest.raises(ServiceError, match="raise this client's consumer_byte_rate"):
        asyncio.run(read())


def refuse_topic_settings(is_refused, error):
    def rule(version, body, forward):
        request = decoded(admin, "CreateTopicsRequest", version, body)
        ((name, _, replicas, _, config),) = request.create_topic_requests
        if not is_refused(replicas, dict(config)):
            return forward()
        return request.RESPONSE_TYPE(0, [(name, error.errno, "refused")]).encode()

    return {protocol.CREATE_TOPICS: rule}


def works_behind(proxy, broker, score, events=(), **settings):
    """Check and run a new topic through the proxy. Returns the topic."""
    topic, events = Topic(broker), [*readings(1600), *events]
    checked = invoke("check", topic, kafka__bootstrap_servers=proxy.address)
    assert checked.returncode == 0, checked.stdout
    assert "warning topic" not in checked.stdout
    service = score(topic, events, kafka__bootstrap_servers=proxy.address, **settings)
    assert 1500 in offsets(topic.sibling("alerts").records())
    assert service.metric("failures_total") == 0
    return topic


def test_msk_serverless_takes_only_the_cleanup_policy(broker, score):
    rules = refuse_topic_settings(
        lambda _, config: config.keys() - {"cleanup.policy"}, errors.PolicyViolationError
    )
    with Proxy(broker, rules) as proxy:
        topic = works_behind(proxy, broker, score)
    assert f'topic "{topic.state().name}" exists' in invoke("check", topic).stdout  # and compacts


def test_msk_with_iam_needs_a_permission_for_idempotent_writes(broker, run):
    denied = errors.ClusterAuthorizationFailedError.errno
    answer = transaction.InitProducerIdResponse_v0(0, denied, -1, -1).encode()
    with Proxy(broker, {protocol.INIT_PRODUCER_ID: lambda *_: answer}) as proxy:
        topic, via = Topic(broker), {"kafka__bootstrap_servers": proxy.address}
        service, checked = run(topic, **via), invoke("check", topic, **via)
        assert (checked.returncode, service.exit_status()) == (1, 1)
    assert "WriteDataIdempotently" in checked.stdout
    assert "WriteDataIdempotently" in service.log


def test_event_hubs_lists_no_replicas_and_hangs_up_on_a_large_request(broker, score):
    def list_no_replicas(version, _, forward):
        response = decoded(metadata, "MetadataResponse", version, forward())
        response.topics = [
            (*topic, [(*each[:3], [], [], *each[5:]) for each in partitions])
            for *topic, partitions in response.topics
        ]
        return response.encode()

    sizes = []

    def measure(_, body, forward):
        sizes.append(len(body))
        return forward()

    rules = {protocol.METADATA: list_no_replicas, protocol.PRODUCE: measure}
    with Proxy(broker, rules) as proxy:
        topic = works_behind(proxy, broker, score, [b"x" * 300_000] * 9)
    assert len(topic.sibling("rejects").messages()) == 9
    assert 400_000 < max(sizes) < 1_046_528


def test_event_hubs_forgets_idle_connections(broker, monkeypatch):
    topic, speed_up = Topic(broker), 300
    monkeypatch.setattr(connection, "IDLE_MS", connection.IDLE_MS / speed_up)

    async def ask_again_after_a_pause(address):
        async with connection.connected(KafkaSettings(address)) as client:
            await shape_of(client, topic.name)
            await asyncio.sleep(300 / speed_up)
            return await shape_of(client, topic.name)

    with Proxy(broker, idle_seconds=240 / speed_up) as proxy:
        assert asyncio.run(ask_again_after_a_pause(proxy.address)) == (1, 1)


def test_tiered_storage_gets_the_time_to_read_old_offsets(broker, score):
    topic, events, remote_ms = Topic(broker), readings(3000), 1500

    def time_out_like_kafka_3_7(version, body, forward):
        """A remote read that outlasts the fetch's wait brings no records."""
        request, answer = decoded(fetch, "FetchRequest", version, body), forward()
        ((name, ((_, _, offset, *_), *_)),) = request.topics
        if name != topic.name or offset >= 2000 or request.max_wait_time >= remote_ms:
            return answer
        time.sleep(request.max_wait_time / 1000)
        response = decoded(fetch, "FetchResponse", version, answer)
        response.topics = [(name, [(*each[:-1], b"") for each in response.topics[0][1]])]
        return response.encode()

    topic.send(events[:2000])
    with Proxy(broker, {protocol.FETCH: time_out_like_kafka_3_7}) as proxy:
        via = {"kafka__bootstrap_servers": proxy.address}
        score(topic, events[2000:2500], **via).crash()  # fetches them, and then replays them
        assert score(topic, events[2500:], **via).metric("failures_total") == 0
    assert topic.sibling("alerts").records() == unbroken(topic, events)[0]
